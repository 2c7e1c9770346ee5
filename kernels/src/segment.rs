//! The one formula that decides planar distance.

use crate::lanes::Real;

/// A straight edge from `a` to `b`, with what the formula needs worked out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Segment<R = f64> {
    pub a: [R; 2],
    pub b: [R; 2],
    pub step: [R; 2],
    pub length_sq: R,
}

/// Puts the lesser end first, so that an edge and its reverse give the same bits.
#[inline]
pub(crate) fn canonical([a, b]: [[f64; 2]; 2]) -> [[f64; 2]; 2] {
    if b < a { [b, a] } else { [a, b] }
}

impl<R: Real> Segment<R> {
    #[inline(always)]
    pub fn new([a, b]: [[R; 2]; 2]) -> Self {
        let step = difference(b, a);
        Self { a, b, step, length_sq: dot(step, step) }
    }

    /// The squared distance from `point` to the closest place on the edge.
    ///
    /// At or past an end it is measured to that vertex alone, so edges that share it tie exactly.
    /// Beside the edge it is one division, so equal distances on whole coordinates tie too.
    /// Its root is within `8 * EPSILON * (distance + length) + 1e-77` of the truth: the cross
    /// product carries four roundings of terms up to `length * (distance + length)`, the
    /// remaining steps four of the result, and a cross product under 1e-154 squares to nothing.
    #[inline(always)]
    pub fn distance_sq(&self, point: [R; 2]) -> R {
        let (from_a, from_b) = (difference(point, self.a), difference(point, self.b));
        let along = dot(from_a, self.step);
        let across = cross(self.step, from_a);
        let beside = across * across / self.length_sq;
        let to_end = dot(from_a, from_a).lesser(dot(from_b, from_b));
        // One test that is rarely true, where two would each be a coin toss for a scalar branch.
        along.constant(0.0).if_less(along.lesser(self.length_sq - along), beside, to_end)
    }
}

#[inline(always)]
pub(crate) fn difference<R: Real>(u: [R; 2], v: [R; 2]) -> [R; 2] {
    [u[0] - v[0], u[1] - v[1]]
}

#[inline(always)]
pub(crate) fn dot<R: Real>(u: [R; 2], v: [R; 2]) -> R {
    u[0] * v[0] + u[1] * v[1]
}

/// Positive where `v` points to the left of `u`.
#[inline(always)]
pub(crate) fn cross<R: Real>(u: [R; 2], v: [R; 2]) -> R {
    u[0] * v[1] - u[1] * v[0]
}
