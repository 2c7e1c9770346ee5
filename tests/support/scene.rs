//! Awkward planar inputs grown from a seed.

use nearblock_harness::shape::{Shape, Xy};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A square of 16 units, at a scale from 1e-6 to 1e9 and often far from the origin.
pub struct Scene {
    pub random: ChaCha8Rng,
    scale: f64,
    offset: Xy,
    /// Whether places fall on a lattice, which makes ties common.
    is_lattice: bool,
}

impl Scene {
    pub fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let scale = 10f64.powi(random.random_range(-6..=9));
        let offset = [(); 2].map(|()| scale * [0.0, -8.0, 1e3, -1e6, 1e9].choose(&mut random).unwrap());
        Self { random, scale, offset, is_lattice: seed.is_multiple_of(3) }
    }

    pub fn place(&mut self) -> Xy {
        self.near(self.offset.map(|value| value + 8.0 * self.scale), 8.0)
    }

    fn near(&mut self, centre: Xy, reach: f64) -> Xy {
        centre.map(|value| {
            let step = self.random.random_range(-reach..=reach);
            value + self.scale * if self.is_lattice { (2.0 * step).round() / 2.0 } else { step }
        })
    }

    fn walk(&mut self, start: Xy, vertices: usize) -> Vec<Xy> {
        let stride = *[0.0, 1e-7, 0.3, 1.0, 1.0, 2.0, 40.0].choose(&mut self.random).unwrap();
        std::iter::successors(Some(start), |&last| Some(self.near(last, stride))).take(vertices).collect()
    }

    /// Points and lines, with shared corners, copies, reversals, near-copies and empty blocks.
    pub fn lines(&mut self) -> Vec<Shape> {
        let mut shapes: Vec<Shape> = Vec::new();
        for _ in 0..self.random.random_range(1..150) {
            let earlier = shapes.choose(&mut self.random).and_then(|shape| shape.lines.first()).cloned();
            let (start, vertices) = (self.place(), self.random.random_range(1..6));
            shapes.push(match (self.random.random_range(0..12), earlier) {
                (0, Some(line)) => Shape::line(line),
                (1, Some(line)) => Shape::line(line.into_iter().rev().collect::<Vec<_>>()),
                (2, Some(line)) => {
                    Shape::line(line.into_iter().map(|vertex| self.near(vertex, 1e-7)).collect::<Vec<_>>())
                }
                (3 | 4, Some(line)) => Shape::line(self.walk(line[0], vertices)),
                (5, Some(line)) => {
                    Shape { lines: vec![self.walk(start, vertices), line], ..Shape::default() }
                }
                (6, _) => Shape::default(),
                _ => Shape::line(self.walk(start, vertices)),
            });
        }
        shapes
    }

    /// Polygons that overlap, share edges, cross themselves and have holes, and some lines.
    pub fn polygons(&mut self) -> Vec<Shape> {
        let mut shapes = self.lines();
        let keeps_lines = self.random.random_bool(0.3);
        for shape in &mut shapes {
            if shape.lines.first().is_some_and(|line| line.len() > 2) || !keeps_lines {
                let rings = shape.lines.drain(..).map(|line| [&line[..], &line[..1]].concat());
                let rings: Vec<_> = rings.collect();
                shape.polygons = match self.random.random_bool(0.5) {
                    true => vec![rings],
                    false => rings.into_iter().map(|ring| vec![ring]).collect(),
                };
            }
        }
        shapes
    }

    /// Rows in the square, on vertices, a hair from them, far away, and unusable.
    pub fn points(&mut self, shapes: &[Shape], count: usize) -> Vec<Xy> {
        let vertices: Vec<Xy> = shapes.iter().flat_map(Shape::paths).flatten().copied().collect();
        let mut point = || {
            let anywhere = self.place();
            let vertex = vertices.choose(&mut self.random).copied().unwrap_or(anywhere);
            match self.random.random_range(0..40) {
                0..3 => vertex,
                3..6 => self.near(vertex, 1e-6),
                6..8 => self.near(vertex, 1e2),
                8 => self.near(vertex, 1e7),
                9 => [anywhere[0], f64::NAN],
                _ => anywhere,
            }
        };
        (0..count).map(|_| point()).collect()
    }
}
