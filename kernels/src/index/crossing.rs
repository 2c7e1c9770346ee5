//! Whether the ray to the right of a point crosses an edge.

use crate::bounds::Bounds;
use crate::lanes::{Real, Vector};
use crate::segment::{Ends, Segment, cross, difference};

/// A row whose computed distance to an edge is 0 has a cross product with it below this: the
/// product itself squares to nothing, or the row is within 1e-162 of an end of an edge under 3e50 long.
const ON_EDGE: f64 = 1e-100;

/// The lanes whose edge the ray from `point` crosses, and those that the point may lie on, or within `blur` of.
/// An edge holds its lower end and not its upper one, so a vertex counts once.
#[inline(always)]
pub(super) fn crossings<V: Vector<f64>>([x, y]: [V; 2], [a, b]: Ends<V>, blur: f64) -> (u8, u8) {
    let step = difference(b, a);
    let near = (step[0] + step[1].abs()) * x.constant(blur) + x.constant(ON_EDGE);
    let (side, zero) = (cross(step, difference([x, y], a)), x.constant(0.0));
    let (is_below_a, is_below_b) = (y.less_bits(a[1]), y.less_bits(b[1]));
    let is_ahead =
        (is_below_b & zero.less_bits(side) | is_below_a & side.less_bits(zero)) & !b[0].less_bits(x);
    ((is_below_a ^ is_below_b) & is_ahead, side.abs().less_bits(near))
}

/// Whether a ray from anywhere in `rows` can touch the edge.
#[inline(always)]
pub(super) fn is_in_reach([a, b]: Ends, rows: &Bounds) -> bool {
    (b[0] >= rows.low[0])
        & (a[1].lesser(b[1]) <= rows.high[1])
        & ((a[1] >= rows.low[1]) | (b[1] >= rows.low[1]))
}

/// [`crossings`] for one edge that is clear of the point.
#[inline(always)]
pub(super) fn crosses(point: [f64; 2], [a, b]: Ends) -> bool {
    ((point[1] < a[1]) != (point[1] < b[1]))
        & ((cross(difference(b, a), difference(point, a)) > 0.0) == (a[1] < b[1]))
}

/// False only if an edge in reach is so clear of `rows` that no cross product there has a wrong sign or none.
///
/// The product is linear, so its extremes are at corners. Computing it, there and at a row,
/// rounds four times each, on terms up to `size`.
#[inline(always)]
pub(super) fn may_meet(ends: Ends, rows: &Bounds) -> bool {
    let (Segment { a, step, .. }, sides) = (Segment::new(ends), difference(rows.high, rows.low));
    let from_a = difference(rows.low, a);
    let (up, right) = (step[0] * sides[1], -step[1] * sides[0]);
    let size = (step[0] * from_a[1]).abs() + (step[1] * from_a[0]).abs() + up + right.abs();
    let (side, slack) = (cross(step, from_a), 8.0 * f64::EPSILON * size + ON_EDGE);
    a[0] <= rows.high[0] && side + up + right.max(0.0) >= -slack && side + right.min(0.0) <= slack
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::{LANES, Machine, Portable};
    use crate::margins::assert_enough_and_needed;
    use crate::segment::canonical;

    #[test]
    fn an_edge_that_a_row_seems_to_lie_on_meets_its_cell() {
        assert_enough_and_needed(|random| {
            let high = random.point(1.0);
            let (ends, rows) = (
                canonical(random.edge_at(high, 0.0, 3.0)),
                Bounds { low: high.map(|value| value - 0.3), high },
            );
            let is_on =
                crossings(high.map(|value| Portable.splat64(value)), Portable.transpose([&ends; LANES]), 0.0)
                    .1
                    != 0;
            let (step, sides) = (difference(ends[1], ends[0]), difference(rows.high, rows.low));
            let greatest = cross(step, difference(rows.low, ends[0]))
                + step[0] * sides[1]
                + (-step[1] * sides[0]).max(0.0);
            [may_meet(ends, &rows), greatest >= 0.0].map(|meets| meets || !is_on)
        });
    }
}
