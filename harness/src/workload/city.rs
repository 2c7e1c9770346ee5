//! A real city, from its block file and a table of points.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use nearblock::{Blocks, LocalProjection, Wgs84};
use nearblock_tables::{Location, read_blocks, read_points};

use super::{NOISE_M, Workload};
use crate::reference::PLANAR_LIMITS;
use crate::shape::{Shape, Xy, is_within};

const DEGREE_LIMITS: Xy = [360.0, 90.0];

/// The contents of the two files.
#[derive(Debug, Clone)]
pub struct City {
    name: String,
    shapes: Vec<Shape>,
    points: Vec<Xy>,
    location: Location,
    is_lon_lat: bool,
}

impl City {
    /// Reads GeoJSON blocks and CSV points. Both are lon/lat, or both are in one planar CRS.
    pub fn read(blocks_path: &Path, points_path: &Path) -> Result<Self> {
        let (file, table) = (read_blocks(blocks_path)?, read_points(points_path)?);
        let shapes =
            |limits| file.geometries.iter().map(move |geometry| Shape::new(geometry.as_ref(), limits));
        let usable = |limits| shapes(limits).filter(|shape| !shape.is_empty()).count();
        let in_any_unit = usable(PLANAR_LIMITS);
        ensure!(in_any_unit > 0, "{} has no usable block", blocks_path.display());
        let is_lon_lat = file.other_crs.is_none() && 2 * usable(DEGREE_LIMITS) > in_any_unit;
        if !is_lon_lat && !matches!(table.location, Location::Xy(..)) {
            let crs = file.other_crs.as_deref().unwrap_or("coordinates that are not degrees");
            bail!(
                "{} is in {crs}, but {} has lon/lat in {}; give the blocks in WGS84 lon/lat, or the points \
                 as columns x and y in the blocks' coordinates",
                blocks_path.display(),
                points_path.display(),
                table.location,
            );
        }
        Ok(Self {
            name: blocks_path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            shapes: shapes(if is_lon_lat { DEGREE_LIMITS } else { PLANAR_LIMITS }).collect(),
            points: table.points,
            location: table.location,
            is_lon_lat,
        })
    }

    /// The city on a plane, with lon/lat projected to metres, and a line on what was read.
    pub fn workload(&self) -> Result<(Workload, String)> {
        let (shapes, points) = match self.is_lon_lat {
            true => self.projected()?,
            false => (self.shapes.clone(), self.points.clone()),
        };
        let sites: Vec<_> = points.into_iter().filter(|&point| is_within(point, PLANAR_LIMITS)).collect();
        let usable = sites.len();
        ensure!(
            usable > 0,
            "none of the {} points in {} is usable and near the blocks; are longitude and latitude swapped?",
            self.points.len(),
            self.location,
        );
        let unit = if self.is_lon_lat { "m" } else { "the file's unit" };
        let workload = Workload { unit, ..Workload::new(&self.name, shapes, sites, NOISE_M)? };
        let summary = format!(
            "{} blocks ({} unusable); {} points from {} ({} unusable)",
            workload.blocks.len(),
            workload.blocks.unusable(),
            self.points.len(),
            self.location,
            self.points.len() - usable,
        );
        Ok((workload, summary))
    }

    fn projected(&self) -> Result<(Vec<Shape>, Vec<Xy>)> {
        let blocks =
            Blocks::from_geometries(Wgs84, self.shapes.iter().map(|shape| Some(shape.to_geometry())))?;
        let map = LocalProjection::around(&blocks);
        map.blocks(&blocks).with_context(|| format!("{} is too wide for the planar kernels", self.name))?;
        let project = |[lon, lat]: Xy| map.point(lon, lat);
        let shapes = self.shapes.iter().map(|shape| shape.map(project));
        // Geocoders write 0,0 when they fail.
        let points =
            self.points.iter().map(|&point| if point == [0.0; 2] { [f64::NAN; 2] } else { project(point) });
        Ok((shapes.collect(), points.collect()))
    }
}
