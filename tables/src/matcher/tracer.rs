//! Edges that are straight in a projection, or geodesics, as pieces that are straight in lon/lat.

use geo_types::Coord;
use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};

use crate::crs::Projection;

/// How far a piece that is straight in lon/lat may part from the edge that it stands for.
const MOST_BOW_M: f64 = 3e-4;

/// An edge can cross its chord in the middle, so a longer one is halved whatever that shows.
const LONGEST_PIECE_M: f64 = 20_000.0;

/// Short of the poles, an edge within this on each axis bows by under [`MOST_BOW_M`].
const SHORT_M: f64 = 20.0;
const MOST_HALVINGS: u32 = 18;

const DEGREE_M: f64 = 111_700.0;

/// Follows paths into lon/lat, with as many more vertices as keep each edge where it is.
pub(crate) struct Tracer {
    pub projection: Projection,
    pub geodesic: Option<Geodesic>,
}

/// In the file's coordinates, and in lon/lat.
type Vertex = [[f64; 2]; 2];

impl Tracer {
    pub fn is_idle(&self) -> bool {
        self.projection.is_wgs84() && self.geodesic.is_none()
    }

    pub fn trace(&self, path: &[Coord]) -> Vec<Coord> {
        if self.is_idle() {
            return path.to_vec();
        }
        let (mut traced, mut earlier) = (Vec::with_capacity(path.len()), None);
        for vertex in path.iter().map(|&coord| self.vertex(coord.into())) {
            earlier
                .replace(vertex)
                .into_iter()
                .for_each(|earlier| self.fill(earlier, vertex, 0, &mut traced));
            traced.push(vertex[1].into());
        }
        traced
    }

    fn vertex(&self, place: [f64; 2]) -> Vertex {
        [place, self.projection.to_lon_lat(place)]
    }

    /// Adds the vertices between two. They are the same from either end.
    fn fill(&self, from: Vertex, to: Vertex, halvings: u32, traced: &mut Vec<Coord>) {
        let [a, b] = if from[0] <= to[0] { [from, to] } else { [to, from] };
        let east_m = DEGREE_M * a[1][1].abs().min(b[1][1].abs()).to_radians().cos();
        let way_to = |[lon, lat]: [f64; 2]| {
            [((lon - a[1][0] + 540.0).rem_euclid(360.0) - 180.0) * east_m, (lat - a[1][1]) * DEGREE_M]
        };
        if way_to(b[1]).iter().all(|part| part.abs() < SHORT_M) && a[1][1].abs() < 80.0 {
            return;
        }
        let middle = self.vertex(match &self.geodesic {
            None => [0, 1].map(|axis| 0.5 * (a[0][axis] + b[0][axis])),
            Some(earth) => {
                let (length, azimuth, _, _): (f64, f64, f64, f64) =
                    earth.inverse(a[0][1], a[0][0], b[0][1], b[0][0]);
                let (lat, lon) = earth.direct(a[0][1], a[0][0], azimuth, length / 2.0);
                [lon, lat]
            }
        });
        let (step, to_middle) = (way_to(b[1]), way_to(middle[1]));
        let (length, span) = (step[0].hypot(step[1]), to_middle[0].abs() + to_middle[1].abs());
        let is_bowed = (step[0] * to_middle[1] - step[1] * to_middle[0]).abs() > MOST_BOW_M * length;
        if halvings < MOST_HALVINGS && (is_bowed || length.max(span) > LONGEST_PIECE_M) {
            self.fill(from, middle, halvings + 1, traced);
            traced.push(middle[1].into());
            self.fill(middle, to, halvings + 1, traced);
        }
    }
}
