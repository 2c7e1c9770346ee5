//! Ruling edges out in `f32`, eight at a time, so that few reach the deciding formula.

use crate::lanes::{LANES, Machine, Real, Vector};
use crate::segment::{Segment, cross, dot};

/// Eight edges in a local frame. Each is a stretch of a line, which needs no division to measure
/// and loses nothing to an end that is far away.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Pack {
    /// The line's unit direction.
    pub direction: [[f32; LANES]; 2],
    /// Where the edge starts and ends along that direction.
    pub span: [[f32; LANES]; 2],
    /// How far the line passes to the left of the origin.
    pub offset: [f32; LANES],
    /// The caller's number for the edge.
    pub ids: [u32; LANES],
}

impl Pack {
    /// Lanes that are farther from any row than an edge is.
    pub const EMPTY: Self = Self {
        direction: [[1.0; LANES], [0.0; LANES]],
        span: [[0.0; LANES]; 2],
        offset: [1e18; LANES],
        ids: [u32::MAX; LANES],
    };

    /// Stores an edge whose ends are already in the frame.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, ends: [[f64; 2]; 2], id: u32) {
        let Segment { a, b, step, length_sq } = Segment::new(ends);
        let shrink = length_sq.sqrt().recip();
        let unit = if length_sq > 1e-200 { [step[0] * shrink, step[1] * shrink] } else { [1.0, 0.0] };
        self.direction[0][lane] = unit[0] as f32;
        self.direction[1][lane] = unit[1] as f32;
        self.span[0][lane] = dot(unit, a) as f32;
        self.span[1][lane] = dot(unit, b) as f32;
        self.offset[lane] = cross(unit, a) as f32;
        self.ids[lane] = id;
    }

    /// The way from each edge's closest place to `point`: along the edge, and to its left.
    #[inline(always)]
    pub fn gap<M: Machine>(&self, machine: M, [x, y]: [M::F32; 2]) -> [M::F32; 2] {
        let (unit_x, unit_y) = (machine.f32s(self.direction[0]), machine.f32s(self.direction[1]));
        let along = unit_x.mul_add(x, unit_y * y);
        let closest = along.greater(machine.f32s(self.span[0])).lesser(machine.f32s(self.span[1]));
        [along - closest, unit_x * y - unit_y.mul_add(x, machine.f32s(self.offset))]
    }

    #[inline(always)]
    pub fn distance_sq<M: Machine>(&self, machine: M, point: [M::F32; 2]) -> M::F32 {
        let [along, across] = self.gap(machine, point);
        along.mul_add(along, across * across)
    }

    /// The lanes that are not proved to be beyond `limit_sq`. NaN proves nothing.
    #[inline(always)]
    pub fn within<M: Machine>(&self, machine: M, point: [M::F32; 2], limit_sq: f32) -> u8 {
        !machine.splat32(limit_sq).less_bits(self.distance_sq(machine, point))
    }
}

/// The least squared distance from `point` to any edge of `packs`.
#[inline(always)]
pub(crate) fn least_sq<M: Machine>(machine: M, packs: &[Pack], point: [M::F32; 2]) -> f32 {
    let mut least = machine.splat32(f32::INFINITY);
    for pack in packs {
        least = least.lesser(pack.distance_sq(machine, point));
    }
    least.least()
}

/// How far above the least screened distance the true winner's can lie.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Margin {
    pub factor: f32,
    pub term: f32,
}

impl Margin {
    /// For rows within `reach` of the origin and edges up to `longest`, both in the frame's unit.
    ///
    /// With `u` half of `f32::EPSILON`: each part of a gap is off by at most `4u * reach` from
    /// rounding the row, the direction, the products and their sum, `u * (reach + distance)` from
    /// rounding the span or offset, and `u * distance` from subtracting. With the squaring, a
    /// screened distance is within `7.1u * reach + 4u * distance` of the truth. Making the pack
    /// and the deciding formula, both in `f64`, add `16 * f64::EPSILON * longest` and a part of
    /// the distance that is lost in the rounding up below. The winner and the least can err
    /// opposite ways, so all of it counts twice. Squares under 1e-38 vanish, hence the 1e-18.
    #[inline(always)]
    pub fn new(reach: f64, longest: f64) -> Self {
        let term = 8.0 * f64::from(f32::EPSILON) * reach + 32.0 * f64::EPSILON * longest + 1e-18;
        Self { factor: 1.0 + 8.0 * f32::EPSILON, term: term as f32 }
    }

    /// The greatest screened squared distance that the winner can have.
    #[inline(always)]
    pub fn limit_sq(self, least_sq: f32) -> f32 {
        let limit = least_sq.sqrt() * self.factor + self.term;
        limit * limit
    }
}
