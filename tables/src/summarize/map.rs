//! The geometry of each group, ready to map.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field};
use geo_types::{Coord, Geometry, GeometryCollection, MultiLineString, MultiPoint, MultiPolygon};
use serde_json::json;

use crate::error::Fault;
use crate::geojson::Shape;
use crate::geometry::map_paths;
use crate::job::Job;
use crate::json;
use crate::layer::Edges;
use crate::layer::geoparquet::to_wkb;
use crate::matcher::tracer::Tracer;

const NAME: &str = "geometry";

pub(super) struct Map {
    pub field: Field,
    /// For each block, the geometry of those that it owns.
    pub values: ArrayRef,
    /// What the file must say of it.
    pub notes: HashMap<String, String>,
}

/// In lon/lat, unless the blocks have no CRS that can be used.
pub(super) fn of_owners(job: &Job, owners: &[u32], is_geojson: bool) -> Result<Map, Fault> {
    let projection = job.atlas.ground.crs.as_ref().and_then(|crs| crs.projection("").ok());
    let tracer = Tracer { projection: projection.clone().unwrap_or_default(), geodesic: None };
    let moved = |path: &[Coord]| {
        let vertices: Vec<Coord> =
            path.iter().map(|&coord| tracer.projection.to_lon_lat(coord.into()).into()).collect();
        // With only its ends, an edge this wide would be read the other way round.
        let is_wide = vertices.windows(2).any(|edge| (edge[1].x - edge[0].x).abs() > 180.0);
        if is_wide { tracer.trace(path) } else { vertices }
    };
    let mut owned = vec![Vec::new(); owners.len()];
    for (&owner, geometry) in owners.iter().zip(&job.layer.geometries) {
        owned[owner as usize].extend(geometry.as_ref().map(|geometry| map_paths(geometry, &moved)));
    }
    let geometries = owned.into_iter().map(together);
    if is_geojson {
        let text = |geometry: Option<Geometry>| {
            geometry.map(|geometry| serde_json::to_string(&Shape::from(&geometry))).transpose()
        };
        let values = Arc::new(geometries.map(text).collect::<Result<StringArray, _>>()?);
        return Ok(Map { field: json::nested_field(NAME), values, notes: HashMap::new() });
    }
    let mut about = json!({"encoding": "WKB", "geometry_types": []});
    if projection.is_none() {
        about["crs"] = json!(null);
    }
    if job.layer.edges == Edges::Geodesic {
        about["edges"] = json!("spherical");
    }
    let geo = json!({"version": "1.1.0", "primary_column": NAME, "columns": {NAME: about}});
    Ok(Map {
        field: Field::new(NAME, DataType::Binary, true),
        values: Arc::new(to_wkb::<i32>(&geometries.collect::<Vec<_>>())?),
        notes: HashMap::from([("geo".to_owned(), geo.to_string())]),
    })
}

/// One multi-part geometry where all are of a kind, and otherwise a collection.
fn together(mut geometries: Vec<Geometry>) -> Option<Geometry> {
    if geometries.len() < 2 {
        return geometries.pop();
    }
    let (mut points, mut lines, mut polygons) = (Vec::new(), Vec::new(), Vec::new());
    geometries.reverse();
    while let Some(geometry) = geometries.pop() {
        match geometry {
            Geometry::Point(point) => points.push(point),
            Geometry::LineString(line) => lines.push(line),
            Geometry::Polygon(polygon) => polygons.push(polygon),
            Geometry::MultiPoint(parts) => points.extend(parts),
            Geometry::MultiLineString(parts) => lines.extend(parts),
            Geometry::MultiPolygon(parts) => polygons.extend(parts),
            Geometry::GeometryCollection(parts) => geometries.extend(parts.0.into_iter().rev()),
            Geometry::Line(_) | Geometry::Rect(_) | Geometry::Triangle(_) => {
                unreachable!("`map_paths` leaves none of these")
            }
        }
    }
    let kinds = [
        (points.is_empty(), MultiPoint(points).into()),
        (lines.is_empty(), MultiLineString(lines).into()),
        (polygons.is_empty(), MultiPolygon(polygons).into()),
    ];
    let mut kinds: Vec<Geometry> = kinds.into_iter().filter(|kind| !kind.0).map(|kind| kind.1).collect();
    if kinds.len() < 2 { kinds.pop() } else { Some(Geometry::GeometryCollection(GeometryCollection(kinds))) }
}
