//! The blocks, indexed in the space where distance is measured.

use std::path::{Path, PathBuf};

use geo_types::Geometry;
use nearblock::{Blocks, Index, Isa, Planar, Space, Wgs84};

use super::ground::Ground;
use crate::error::InFile;
use crate::layer::Layer;
use crate::{Error, Options};

pub(crate) struct Atlas {
    /// What messages call the blocks.
    pub path: PathBuf,
    pub ground: Ground,
    pub index: AnyIndex,
    pub len: usize,
    pub unusable: usize,
}

pub(crate) enum AnyIndex {
    Planar(Index<Planar>),
    Wgs84(Index<Wgs84>),
}

impl Atlas {
    /// It takes failed geocodes out of the layer.
    pub fn new(path: &Path, layer: &mut Layer, options: &Options) -> Result<Self, Error> {
        if layer.is_geocoded && !options.keep_zero && (layer.crs.is_some() || options.blocks_crs.is_some()) {
            let origin = Geometry::Point([0.0; 2].into());
            layer.geometries.iter_mut().for_each(|geometry| _ = geometry.take_if(|only| *only == origin));
        }
        let (ground, geometries) = Ground::new(layer, options).in_file(path)?;
        let (index, unusable) = match ground.is_planar {
            true => indexed(Planar, &geometries, AnyIndex::Planar),
            false => indexed(Wgs84, &geometries, AnyIndex::Wgs84),
        }
        .in_file(path)?;
        Ok(Self { path: path.to_owned(), ground, index, len: geometries.len(), unusable })
    }
}

fn indexed<S: Space>(
    space: S,
    geometries: &[Option<Geometry>],
    wrap: fn(Index<S>) -> AnyIndex,
) -> Result<(AnyIndex, usize), nearblock::Error> {
    let blocks = Blocks::from_geometries(space, geometries.iter().map(Option::as_ref))?;
    Ok((wrap(Index::lazy(&blocks, Isa::best())?), blocks.unusable()))
}
