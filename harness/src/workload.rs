//! What is timed: blocks, and an endless seeded supply of rows.

mod city;
mod town;

use anyhow::Result;
use nearblock::{Blocks, Planar};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

pub use city::City;
pub use town::Town;

use crate::shape::{Shape, Xy};

/// The noise that keeps resampled rows apart, as a standard deviation on each axis.
const NOISE_M: f64 = 30.0;

/// The segments of the town that is timed when no files are given.
pub const TOWN_SEGMENTS: usize = 750;

/// Blocks in each form that a variant needs, and the places that rows gather around.
#[derive(Debug, Clone)]
pub struct Workload {
    /// What reports call it.
    pub name: String,
    /// The blocks as the kernels take them.
    pub blocks: Blocks,
    /// The blocks as plain coordinates.
    pub shapes: Vec<Shape>,
    /// The unit of the coordinates.
    pub unit: &'static str,
    sites: Vec<Xy>,
    noise: f64,
}

/// Two columns of coordinates.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rows {
    /// x or longitude.
    pub x: Vec<f64>,
    /// y or latitude.
    pub y: Vec<f64>,
}

impl Workload {
    /// Blocks whose rows fall around `sites`, with normal noise of this standard deviation.
    pub fn new(name: &str, shapes: Vec<Shape>, sites: Vec<Xy>, noise: f64) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            blocks: Blocks::from_geometries(Planar, shapes.iter().map(|shape| Some(shape.to_geometry())))?,
            shapes,
            unit: "m",
            sites,
            noise,
        })
    }

    /// The first `count` rows of the stream with this seed.
    pub fn rows(&self, count: usize, seed: u64) -> Rows {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut row = || {
            let site = self.sites.choose(&mut random).copied().unwrap_or([f64::NAN; 2]);
            site.map(|value| value + self.noise * random.sample::<f64, _>(StandardNormal))
        };
        (0..count).map(|_| row()).collect()
    }
}

impl Rows {
    /// The coordinates of one row.
    pub fn point(&self, row: usize) -> Xy {
        [self.x[row], self.y[row]]
    }
}

impl FromIterator<Xy> for Rows {
    fn from_iter<I: IntoIterator<Item = Xy>>(points: I) -> Self {
        let (x, y) = points.into_iter().map(|[x, y]| (x, y)).unzip();
        Self { x, y }
    }
}
