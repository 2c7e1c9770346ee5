//! The shape of WGS84.

pub(crate) const EQUATORIAL_RADIUS_M: f64 = 6_378_137.0;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
pub(crate) const ECCENTRICITY_SQ: f64 = FLATTENING * (2.0 - FLATTENING);

/// The radius of curvature at the poles. A ball this size that touches the ellipsoid anywhere
/// contains it.
pub(crate) const GREATEST_RADIUS_M: f64 = EQUATORIAL_RADIUS_M / (1.0 - FLATTENING);

/// A place on the ellipsoid with its directions, in Earth-centred coordinates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Place {
    pub position_m: [f64; 3],
    pub east: [f64; 3],
    pub north: [f64; 3],
    pub up: [f64; 3],
}

impl Place {
    #[inline(always)]
    pub fn new([lon, lat]: [f64; 2]) -> Self {
        let ((sin_lon, cos_lon), (sin_lat, cos_lat)) =
            (lon.to_radians().sin_cos(), lat.to_radians().sin_cos());
        let radius = EQUATORIAL_RADIUS_M / (1.0 - ECCENTRICITY_SQ * sin_lat * sin_lat).sqrt();
        let up = [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat];
        Self {
            position_m: [radius * up[0], radius * up[1], radius * (1.0 - ECCENTRICITY_SQ) * up[2]],
            east: [-sin_lon, cos_lon, 0.0],
            north: [-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat],
            up,
        }
    }

    /// The straight way through the Earth to `other`.
    #[inline(always)]
    pub fn chord_to(&self, other: &Self) -> [f64; 3] {
        std::array::from_fn(|axis| other.position_m[axis] - self.position_m[axis])
    }
}

#[inline(always)]
pub(crate) fn dot3(u: [f64; 3], v: [f64; 3]) -> f64 {
    u[0] * v[0] + u[1] * v[1] + u[2] * v[2]
}
