//! Helpers that the suites share.

#![allow(dead_code, reason = "each suite uses some of them")]

pub mod globe;
pub mod scene;

use std::path::PathBuf;

use geo_types::Geometry;
use nearblock::{Blocks, Kernel, Matches, Points, Space};
use nearblock_harness::shape::{Shape, Xy};
use nearblock_harness::workload::Rows;
use wkt::TryFromWkt;

/// Blocks from WKT, with `NULL` for a missing one.
pub fn parse<S: Space>(space: S, texts: &[impl AsRef<str>]) -> Blocks<S> {
    let geometry = |text: &str| (text != "NULL").then(|| Geometry::try_from_wkt_str(text).unwrap());
    Blocks::from_geometries(space, texts.iter().map(|text| geometry(text.as_ref()))).unwrap()
}

pub fn blocks_of<S: Space>(space: S, shapes: &[Shape]) -> Blocks<S> {
    Blocks::from_geometries(space, shapes.iter().map(|shape| Some(shape.to_geometry()))).unwrap()
}

pub fn ask<S: Space>(space: S, kernel: &(impl Kernel<S> + ?Sized), points: &[Xy]) -> Matches {
    let rows: Rows = points.iter().copied().collect();
    kernel.nearest(Points::new(space, &rows.x, &rows.y).unwrap())
}

/// Fails on the first row whose block or bits differ.
#[track_caller]
pub fn assert_same(found: &Matches, expected: &Matches, context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    let bits = |matches: &Matches, row: usize| (matches.blocks[row], matches.distances[row].to_bits());
    if let Some(row) = (0..found.len()).find(|&row| bits(found, row) != bits(expected, row)) {
        panic!("{context} rows={} row={row}: {:?}, not {:?}", found.len(), found.row(row), expected.row(row));
    }
}

/// A file of the real data sets.
pub fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("NEARBLOCK_DATA").expect("NEARBLOCK_DATA names the data folder"))
        .join(name)
}

/// The seeds of a property test. `NEARBLOCK_SEEDS` multiplies their number.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("NEARBLOCK_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}
