//! The space in which distance is measured, and bringing the blocks there.

use std::borrow::Cow;

use geo_types::Geometry;
use geographiclib_rs::Geodesic;

use super::tracer::Tracer;
use crate::crs::{Crs, Projection, moved_box};
use crate::error::Fault;
use crate::geometry::{for_each_vertex, map_paths, with_rings_together};
use crate::layer::{Edges, Layer};
use crate::{Error, Options};

/// How far a patch reaches past the blocks, as a share of their extent.
const PATCH_PAD: f64 = 0.25;

const NO_CORNERS: [[f64; 2]; 2] = [[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]];

type Moved<'a> = Cow<'a, [Option<Geometry>]>;

pub(crate) struct Ground {
    pub is_planar: bool,
    /// Whether that was said, and does not just follow from there being no CRS.
    pub is_said_planar: bool,
    /// The blocks'.
    pub crs: Option<Crs>,
    /// That of the blocks' CRS, if it can be used, and the lon/lat box in which it is quick.
    pub projection: Option<Projection>,
    pub surroundings: [[f64; 2]; 2],
    /// The low and the high corner of the blocks, in the space of the distances.
    pub corners: [[f64; 2]; 2],
}

impl Ground {
    /// Also returns the blocks in that space.
    pub fn new<'a>(layer: &'a Layer, options: &Options) -> Result<(Self, Moved<'a>), Fault> {
        let crs = options.blocks_crs.as_deref().map(Crs::new).or_else(|| layer.crs.clone());
        let is_degrees = |[x, y]: [f64; 2]| x.abs() <= 360.0 && y.abs() <= 90.0;
        let (mut degrees, mut vertices, mut own_corners) = (0, 0, NO_CORNERS);
        for_each_vertex(&layer.geometries, |vertex| {
            (degrees, vertices) = (degrees + usize::from(is_degrees(vertex)), vertices + 1);
            widen(&mut own_corners, vertex);
        });
        let (is_geographic, has_few_degrees) =
            (crs.as_ref().is_some_and(|crs| crs.is_geographic), 2 * degrees < vertices);
        let holds_lon_lat = layer.is_geocoded && layer.crs.as_ref().is_some_and(|crs| crs.is_geographic);
        let refusal = match (&crs, options.planar) {
            (None, false) if degrees == vertices && vertices > 0 => Some(
                "it has no CRS, and its coordinates could be degrees; say --blocks-crs EPSG:4326 if they are, or --planar if not".to_owned(),
            ),
            (Some(crs), true) if is_geographic && !has_few_degrees => {
                Some(format!("it is in degrees ({}), in which --planar distances mean nothing; leave that out", crs.name))
            }
            (Some(crs), false) if is_geographic && has_few_degrees => Some(format!(
                "its coordinates are not the degrees of {}, or are swapped; give their CRS with --blocks-crs, or say --planar",
                crs.name
            )),
            (Some(crs), _) if !is_geographic && holds_lon_lat && degrees == vertices && vertices > 0 => Some(format!(
                "its columns hold longitudes and latitudes, and not the coordinates of {}; leave out --blocks-crs",
                crs.name
            )),
            _ => None,
        };
        refusal.map_or(Ok(()), |reason| Err(Error::usage(reason)))?;

        // GeoJSON that names no CRS is taken for lon/lat, which --planar has now shown to be wrong.
        let crs = crs.filter(|_| !(is_geographic && options.planar));
        let is_planar = options.planar || crs.is_none();
        let [low, high] = own_corners;
        let pad = PATCH_PAD * (high[0] - low[0]).max(high[1] - low[1]);
        let surroundings = [low.map(|axis| axis - pad), high.map(|axis| axis + pad)];
        let projection = match crs.as_ref().map(|crs| crs.projection("--blocks-crs")) {
            Some(Err(refusal)) if !is_planar => return Err(refusal),
            made => made.and_then(Result::ok).map(|projection| projection.with_patch_between(surroundings)),
        };
        let tracer = Tracer {
            projection: projection.clone().filter(|_| !is_planar).unwrap_or_default(),
            geodesic: (layer.edges == Edges::Geodesic && is_geographic).then(Geodesic::wgs84),
        };
        let moved = |geometry: &Geometry| {
            let moved = map_paths(geometry, &|path| tracer.trace(path));
            if layer.edges == Edges::LooseHoles { with_rings_together(moved) } else { moved }
        };
        let move_all = |geometries: &[Option<Geometry>]| -> Vec<_> {
            geometries.iter().map(|geometry| geometry.as_ref().map(moved)).collect()
        };
        let geometries = match tracer.is_idle() {
            true if layer.edges != Edges::LooseHoles => Cow::Borrowed(&layer.geometries[..]),
            true => move_all(&layer.geometries).into(),
            false => std::thread::scope(|scope| {
                let shares = layer.geometries.chunks(layer.geometries.len() / options.threads() + 1);
                let threads: Vec<_> = shares.map(|share| scope.spawn(|| move_all(share))).collect();
                threads
                    .into_iter()
                    .flat_map(|thread| thread.join().expect("tracing does not panic"))
                    .collect()
            }),
        };
        let mut corners = if tracer.is_idle() { own_corners } else { NO_CORNERS };
        for_each_vertex(if tracer.is_idle() { &[] } else { &geometries }, |vertex| {
            widen(&mut corners, vertex)
        });
        let surroundings =
            moved_box(surroundings, |place| projection.as_ref().map_or(place, |way| way.to_lon_lat(place)));
        Ok((
            Self { is_planar, is_said_planar: options.planar, crs, projection, surroundings, corners },
            geometries,
        ))
    }

    /// The length of the unit of distance, if it is known.
    pub fn unit_m(&self) -> Option<f64> {
        if self.is_planar { self.crs.as_ref()?.unit_m() } else { Some(1.0) }
    }

    pub fn named_unit(&self) -> Option<&'static str> {
        match self.unit_m()? {
            1.0 => Some("m"),
            length => ((length - 0.3048).abs() < 1e-5).then_some("ft"),
        }
    }
}

#[inline]
fn widen([low, high]: &mut [[f64; 2]; 2], vertex: [f64; 2]) {
    for axis in 0..2 {
        low[axis] = if vertex[axis] < low[axis] { vertex[axis] } else { low[axis] };
        high[axis] = if vertex[axis] > high[axis] { vertex[axis] } else { high[axis] };
    }
}
