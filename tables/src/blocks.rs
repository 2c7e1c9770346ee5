//! Blocks from GeoJSON.

use std::io::Read;
use std::path::Path;

use geo_types::{
    Coord, Geometry, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon, Point,
    Polygon,
};
use serde::Deserialize;

use crate::Error;
use crate::source::open_text;

/// The geometry of a block file, in file order.
#[derive(Debug, Clone, PartialEq)]
pub struct BlockFile {
    /// `None` where a feature has no geometry.
    pub geometries: Vec<Option<Geometry>>,
    /// The name of the file's CRS, unless it is WGS84 lon/lat or not stated.
    pub other_crs: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a GeoJSON FeatureCollection")]
struct Collection {
    features: Vec<Feature>,
    /// Dropped from the standard in 2016, but GDAL still writes it.
    #[serde(default)]
    crs: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(expecting = "a GeoJSON Feature")]
struct Feature {
    geometry: Option<Shape>,
}

/// Not the `geojson` crate's type, which refuses a whole file over one empty point or null number.
#[derive(Deserialize)]
#[serde(tag = "type")]
enum Shape {
    Point { coordinates: Position },
    MultiPoint { coordinates: Vec<Position> },
    LineString { coordinates: Vec<Position> },
    MultiLineString { coordinates: Vec<Vec<Position>> },
    Polygon { coordinates: Vec<Vec<Position>> },
    MultiPolygon { coordinates: Vec<Vec<Vec<Position>>> },
    GeometryCollection { geometries: Vec<Shape> },
}

/// JSON has no NaN, so writers put null.
type Position = Vec<Option<f64>>;

struct ShortPosition;

/// Reads a GeoJSON `FeatureCollection`, gzipped or not.
pub fn read_blocks(path: &Path) -> Result<BlockFile, Error> {
    let mut bytes = Vec::new();
    open_text(path)
        .and_then(|mut text| text.read_to_end(&mut bytes))
        .map_err(|cause| Error::new(path, cause))?;
    let collection: Collection = serde_json::from_str(&String::from_utf8_lossy(&bytes))
        .map_err(|cause| Error::new(path, format_args!("not a GeoJSON FeatureCollection: {cause}")))?;

    let geometries = collection.features.into_iter().enumerate().map(|(block, feature)| {
        (feature.geometry.map(Shape::into_geometry).transpose()).map_err(|_| {
            Error::new(path, format_args!("feature {block}: a position has fewer than two numbers"))
        })
    });
    let crs = &collection.crs;
    let name = crs["properties"]["name"].as_str().map_or_else(|| crs.to_string(), str::to_owned);
    let is_wgs84 = crs.is_null() || ["CRS84", ":4326", "/4326"].iter().any(|code| name.ends_with(code));
    Ok(BlockFile {
        geometries: geometries.collect::<Result<_, _>>()?,
        other_crs: (!is_wgs84).then_some(name),
    })
}

impl Shape {
    fn into_geometry(self) -> Result<Geometry, ShortPosition> {
        Ok(match self {
            Self::Point { coordinates } if coordinates.is_empty() => {
                MultiPoint::<f64>::new(Vec::new()).into()
            }
            Self::Point { coordinates } => Point(coord(coordinates)?).into(),
            Self::MultiPoint { coordinates } => MultiPoint(line(coordinates)?.into_points()).into(),
            Self::LineString { coordinates } => line(coordinates)?.into(),
            Self::MultiLineString { coordinates } => MultiLineString(each(coordinates, line)?).into(),
            Self::Polygon { coordinates } => polygon(coordinates)?.into(),
            Self::MultiPolygon { coordinates } => MultiPolygon(each(coordinates, polygon)?).into(),
            Self::GeometryCollection { geometries } => {
                Geometry::GeometryCollection(GeometryCollection(each(geometries, Self::into_geometry)?))
            }
        })
    }
}

fn each<T, U>(parts: Vec<T>, convert: fn(T) -> Result<U, ShortPosition>) -> Result<Vec<U>, ShortPosition> {
    parts.into_iter().map(convert).collect()
}

fn coord(position: Position) -> Result<Coord, ShortPosition> {
    let [x, y] = position.first_chunk().ok_or(ShortPosition)?.map(|value| value.unwrap_or(f64::NAN));
    Ok(Coord { x, y })
}

fn line(positions: Vec<Position>) -> Result<LineString, ShortPosition> {
    each(positions, coord).map(LineString)
}

fn polygon(rings: Vec<Vec<Position>>) -> Result<Polygon, ShortPosition> {
    let mut rings = each(rings, line)?.into_iter();
    Ok(Polygon::new(rings.next().unwrap_or_else(LineString::empty), rings.collect()))
}
