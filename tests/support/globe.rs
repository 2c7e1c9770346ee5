//! Awkward lon/lat inputs grown from a seed.

use nearblock_harness::shape::{Shape, Xy};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const CENTRES: [Xy; 8] = [
    [0.0, 0.0],
    [180.0, -16.0],
    [-179.99, 65.0],
    [30.0, 90.0],
    [-70.0, -89.9],
    [-122.4, 37.8],
    [15.6, 78.2],
    [300.0, -40.0],
];

/// A patch of the Earth from ten metres to a continent wide, often on a pole or the antimeridian.
pub struct Patch {
    random: ChaCha8Rng,
    centre: Xy,
    radius_deg: f64,
}

impl Patch {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let radius_deg = 10f64.powf(random.random_range(-4.0..1.5));
        Self { random, centre: CENTRES[seed as usize % CENTRES.len()], radius_deg }
    }

    fn near(&mut self, [lon, lat]: Xy, share: f64) -> Xy {
        let reach = share * self.radius_deg;
        let lat = lat + self.random.random_range(-reach..=reach);
        let lat = if lat.abs() > 90.0 { (180.0 - lat.abs()).max(-90.0) * lat.signum() } else { lat };
        let sideways = (reach / lat.to_radians().cos()).min(170.0);
        let lon = (lon + self.random.random_range(-sideways..=sideways)).rem_euclid(360.0);
        // Both ways of writing a longitude.
        [if lon > 180.0 && self.random.random_bool(0.8) { lon - 360.0 } else { lon }, lat]
    }

    /// Points, lines that share corners, and if asked, rings that may cross themselves.
    pub fn shapes(&mut self, has_polygons: bool) -> Vec<Shape> {
        let mut shapes: Vec<Shape> = Vec::new();
        for _ in 0..self.random.random_range(1..40) {
            let corner =
                shapes.choose(&mut self.random).and_then(|shape| shape.paths().next()).map(|path| path[0]);
            let (fresh, stride) =
                (self.near(self.centre, 1.0), *[0.01, 0.1, 0.4].choose(&mut self.random).unwrap());
            let (start, vertices) = (
                corner.filter(|_| self.random.random_bool(0.3)).unwrap_or(fresh),
                self.random.random_range(1..6),
            );
            let mut path: Vec<_> = std::iter::successors(Some(start), |&last| Some(self.near(last, stride)))
                .take(vertices)
                .collect();
            shapes.push(if has_polygons && vertices > 2 {
                path.push(start);
                Shape { polygons: vec![vec![path]], ..Shape::default() }
            } else {
                Shape::line(path)
            });
        }
        shapes
    }

    /// Rows in the patch, on and beside vertices, well outside, and anywhere on Earth.
    pub fn points(&mut self, shapes: &[Shape], count: usize) -> Vec<Xy> {
        let vertices: Vec<Xy> = shapes.iter().flat_map(Shape::paths).flatten().copied().collect();
        let mut point = || {
            let vertex = *vertices.choose(&mut self.random).unwrap();
            match self.random.random_range(0..100) {
                0..4 => vertex,
                4..20 => self.near(vertex, 0.01),
                20..26 => self.near(vertex, 5.0),
                26..29 => [self.random.random_range(-360.0..360.0), self.random.random_range(-90.0..90.0)],
                29 => [vertex[0], 90f64.copysign(vertex[1])],
                30 => self.near([vertex[0] + 180.0, -vertex[1]], 1.0),
                _ => self.near(self.centre, 1.0),
            }
        };
        (0..count).map(|_| point()).collect()
    }
}
