//! A tight bound on the distance from a point that is thousands of kilometres away.
//!
//! At that range the ellipsoid's flattening blurs a ranking by chords over tens of kilometres, so a
//! whole city would have to be decided. One exact geodesic, to an anchor among the nearest edges,
//! removes the blur around the anchor.
//!
//! The ellipsoid nowhere curves more than a ball of the polar radius does. So by the hinge
//! comparison theorem, a triangle on it with two given sides and the angle between them has a third
//! side at least as long as on that ball, while the two sides sum to under half a great circle.
//! Let the ball touch the ellipsoid at the anchor, and lay the geodesic along it to get the point's
//! image. A place near the anchor is then no nearer to the point than its image is to the point's.

use std::cell::Cell;
use std::f64::consts::PI;

use super::chords::{Chords, with_error};
use super::tree::Boxes;
use crate::bounds::Bounds;
use crate::ellipsoid::{ECCENTRICITY_SQ, POLAR_RADIUS_M, Place, difference3, dot3};
use crate::geodesic::far_geodesic;
use crate::lanes::{Machine, Real, Vector};

/// The bound is used up to this chord from the anchor, where a geodesic is at most 1.002 chords.
const RANGE_M: f64 = 1e6;

/// A place at `t` from the anchor is within `DRIFT * t²` of its image. The two geodesics set off
/// together; their curvatures differ by under `0.0068 / R`, and within the range their normals part
/// by under 0.0017, so their accelerations differ by under `0.0085 / R`. Half of that is rounded up.
const DRIFT: f64 = 0.005 / POLAR_RADIUS_M;

/// At this range the drift is 30 m.
const SUITED_M: f64 = 2e5;

pub(super) struct Anchor {
    position: [f64; 3],
    image: [f64; 3],
    range_sq: f64,
    /// No winner's image is this far from the point's, in a straight line.
    limit: Cell<f64>,
}

impl Anchor {
    /// Anchors at `vertex`, knowing that some edge is `best_m` from `point`.
    pub fn new(point: [f64; 2], vertex: [f64; 2], best_m: f64) -> Self {
        let (place, (length, [east, north])) = (Place::new(vertex), far_geodesic(point, vertex));
        let (sin, cos) = (length / POLAR_RADIUS_M).sin_cos();
        let image = std::array::from_fn(|axis| {
            let back = -(east * place.east()[axis] + north * place.north()[axis]);
            place.position_m[axis] + POLAR_RADIUS_M * (sin * back - (1.0 - cos) * place.up()[axis])
        });
        let range = ((PI * POLAR_RADIUS_M - length) / 1.002).clamp(0.0, RANGE_M);
        let anchor =
            Self { position: place.position_m, image, range_sq: range * range, limit: f64::INFINITY.into() };
        anchor.improve(best_m);
        anchor
    }

    /// Anchors in the middle of a box, if it is small enough to gain.
    pub fn within(point: [f64; 2], bounds: &Bounds<3>) -> Option<Self> {
        let [x, y, z] = bounds.centre();
        let middle = [y.atan2(x), z.atan2((1.0 - ECCENTRICITY_SQ) * x.hypot(y))].map(f64::to_degrees);
        (bounds.extent() < SUITED_M && x.is_finite()).then(|| Self::new(point, middle, f64::INFINITY))
    }

    /// Whether a box is near enough for a new anchor not to repay its geodesic.
    pub fn suits(&self, bounds: &Bounds<3>) -> bool {
        let gap = difference3(bounds.centre(), self.position);
        dot3(gap, gap) < SUITED_M * SUITED_M
    }

    /// No place in the box is nearer to the point than this.
    pub fn floor_m(&self, Bounds { low, high }: &Bounds<3>) -> f64 {
        let farthest =
            [0, 1, 2].map(|axis| (self.position[axis] - low[axis]).max(high[axis] - self.position[axis]));
        let gap =
            [0, 1, 2].map(|axis| (low[axis] - self.image[axis]).max(self.image[axis] - high[axis]).max(0.0));
        let chord = dot3(gap, gap).sqrt() - DRIFT * dot3(farthest, farthest);
        match dot3(farthest, farthest) < self.range_sq {
            true => 2.0 * POLAR_RADIUS_M * (0.5 * chord / POLAR_RADIUS_M).min(1.0).asin(),
            false => 0.0,
        }
    }

    pub fn improve(&self, best_m: f64) {
        let half_angle = (0.5 * with_error(best_m) / POLAR_RADIUS_M).min(0.5 * PI);
        self.limit.set(self.limit.get().min(2.0 * POLAR_RADIUS_M * half_angle.sin()));
    }

    /// `value`, or infinity in the lanes whose box is proved to hold no winner.
    #[inline(always)]
    pub fn unless_box_loses<M: Machine>(&self, machine: M, boxes: &Boxes<3>, value: M::F64) -> M::F64 {
        let mut farthest_sq = machine.splat64(0.0);
        for axis in 0..3 {
            let anchor = machine.splat64(self.position[axis]);
            let span =
                (anchor - machine.f64s(boxes.low[axis])).greater(machine.f64s(boxes.high[axis]) - anchor);
            farthest_sq = farthest_sq + span * span;
        }
        self.unless_loses(boxes.distance_sq(machine, self.image, self.image).sqrt(), farthest_sq, value)
    }

    /// The same for the edges of a leaf.
    #[inline(always)]
    pub fn unless_edge_loses<V: Vector<f64>>(&self, chords: &Chords<V>, value: V) -> V {
        let anchor = [
            value.constant(self.position[0]),
            value.constant(self.position[1]),
            value.constant(self.position[2]),
        ];
        let (to_a, to_b) = (difference3(chords.ends[0], anchor), difference3(chords.ends[1], anchor));
        let farthest = dot3(to_a, to_a).greater(dot3(to_b, to_b)).sqrt() + chords.bow_m;
        self.unless_loses(chords.distance_m(self.image) - chords.bow_m, farthest * farthest, value)
    }

    #[inline(always)]
    fn unless_loses<R: Real>(&self, from_image: R, farthest_sq: R, value: R) -> R {
        let limit = value.constant(self.limit.get()) + farthest_sq * value.constant(DRIFT);
        let bounded = limit.if_less(from_image, value.constant(f64::INFINITY), value);
        farthest_sq.if_less(value.constant(self.range_sq), bounded, value)
    }
}

#[cfg(test)]
mod tests {
    use geographiclib_rs::{DirectGeodesic, Geodesic};

    use super::*;
    use crate::margins::assert_enough_and_needed;

    #[test]
    fn a_place_as_near_as_the_best_is_never_ruled_out() {
        let earth = Geodesic::wgs84();
        assert_enough_and_needed(|random| {
            let (lat, azimuth, length) =
                (random.between(-89.0, 89.0), random.between(0.0, 360.0), random.between(2e6, 19.9e6));
            let at = |azimuth, length| {
                let (lat, lon): (f64, f64) = earth.direct(lat, 0.0, azimuth, length);
                [lon, lat]
            };
            let vertex = at(azimuth + random.between(-8.0, 8.0), length + random.between(-5e4, 5e4));
            let (anchor, rival) =
                (Anchor::new([0.0, lat], vertex, length), Place::new(at(azimuth, length)).position_m);
            let gap_sq = |from| dot3(difference3(rival, from), difference3(rival, from));
            let (from_image, from_anchor_sq) = (gap_sq(anchor.image).sqrt(), gap_sq(anchor.position));
            [
                anchor.unless_loses(from_image, from_anchor_sq, 0.0) == 0.0,
                from_image <= anchor.limit.get() || from_anchor_sq >= anchor.range_sq,
            ]
        });
    }
}
