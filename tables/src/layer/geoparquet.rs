//! GeoParquet, in WKB and in the native encodings.

use std::fs::File;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatchReader};
use arrow_cast::cast;
use arrow_schema::{DataType, Schema};
use arrow_select::concat::concat_batches;
use geo_types::{Coord, Geometry, LineString, MultiLineString, MultiPoint, MultiPolygon, Point, Polygon};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{Edges, Layer, from_wkb};
use crate::chunk::Chunk;
use crate::crs::Crs;
use crate::error::Fault;
use crate::location::Table;

/// What a file says of its main column of geometry.
pub(crate) struct Described {
    pub column: usize,
    pub crs: Option<Crs>,
    encoding: String,
    edges: Edges,
}

pub(crate) fn describe(schema: &Schema) -> Result<Option<Described>, Fault> {
    let Some(text) = schema.metadata().get("geo") else { return Ok(None) };
    let geo: serde_json::Value =
        serde_json::from_str(text).map_err(|cause| format!("its `geo` metadata is damaged: {cause}"))?;
    let name = geo["primary_column"].as_str().unwrap_or_default();
    let (Ok(column), about) = (schema.index_of(name), &geo["columns"][name]) else { return Ok(None) };
    Ok(Some(Described {
        column,
        // A CRS that is left out is lon/lat, and one that is null is not known.
        crs: about.get("crs").map_or(Some(Crs::wgs84()), |crs| (!crs.is_null()).then(|| Crs::from_json(crs))),
        encoding: about["encoding"].as_str().unwrap_or_default().to_lowercase(),
        edges: if about["edges"] == "spherical" { Edges::Geodesic } else { Edges::Straight },
    }))
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Fault {
    format!("the Parquet file is cut short or damaged ({cause})").into()
}

/// A Parquet file with no geometry of its own is read as a CSV file would be.
pub(super) fn read(path: &Path) -> Result<Layer, Fault> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?).map_err(damaged)?;
    let (schema, reader) =
        (builder.schema().clone(), builder.with_batch_size(1 << 16).build().map_err(damaged)?);
    let batch = concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>().map_err(damaged)?)?;
    let table = Chunk::of_batch(schema.clone(), &batch, None, 0);
    let Some(Described { column, crs, encoding, edges }) = describe(&schema)? else {
        return Layer::from_table(table);
    };
    Ok(Layer { geometries: geometries(&table, batch.column(column), &encoding)?, crs, edges, table })
}

pub(crate) fn is_geometry(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.find("x").is_some() && fields.find("y").is_some(),
        _ => matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView),
    }
}

/// Bytes are WKB whatever the `encoding`.
pub(crate) fn geometries(
    table: &Chunk,
    array: &ArrayRef,
    encoding: &str,
) -> Result<Vec<Option<Geometry>>, Fault> {
    if is_geometry(array.data_type()) && array.as_struct_opt().is_none() {
        let read = |(row, bytes): (usize, Option<&[u8]>)| {
            bytes.map_or(Ok(None), from_wkb).map_err(|cause| table.fault(row, cause.to_string()))
        };
        return cast(array, &DataType::LargeBinary)?
            .as_binary::<i64>()
            .iter()
            .enumerate()
            .map(read)
            .collect();
    }
    fn all<T: Into<Geometry>>(values: Option<Vec<T>>) -> Option<Vec<Geometry>> {
        Some(values?.into_iter().map(Into::into).collect())
    }
    let points = |array: &dyn Array| Some(coords(array)?.into_iter().map(Point).collect());
    let lines = |array: &dyn Array| lists(array, &coords, LineString);
    let polygons = |array: &dyn Array| {
        lists(array, &lines, |mut rings| {
            Polygon::new(if rings.is_empty() { LineString::empty() } else { rings.remove(0) }, rings)
        })
    };
    let geometries = match encoding {
        "point" => all(points(array)),
        "linestring" => all(lines(array)),
        "polygon" => all(polygons(array)),
        "multipoint" => all(lists(array, &points, MultiPoint)),
        "multilinestring" => all(lists(array, &lines, MultiLineString)),
        "multipolygon" => all(lists(array, &polygons, MultiPolygon)),
        _ => None,
    };
    let geometries = geometries.ok_or_else(|| {
        format!("geometry encoded as `{encoding}` in {} is not GeoParquet", array.data_type())
    })?;
    Ok(geometries
        .into_iter()
        .enumerate()
        .map(|(row, geometry)| array.is_valid(row).then_some(geometry))
        .collect())
}

fn coords(array: &dyn Array) -> Option<Vec<Coord>> {
    let axis = |name| array.as_struct_opt()?.column_by_name(name)?.as_primitive_opt::<Float64Type>();
    let number = |value: Option<f64>| value.unwrap_or(f64::NAN);
    Some(axis("x")?.iter().zip(axis("y")?).map(|(x, y)| Coord { x: number(x), y: number(y) }).collect())
}

/// Makes one value of each list's items.
fn lists<T: Clone, U>(
    array: &dyn Array,
    items: &dyn Fn(&dyn Array) -> Option<Vec<T>>,
    make: impl Fn(Vec<T>) -> U,
) -> Option<Vec<U>> {
    let (values, offsets): (_, Vec<usize>) = match (array.as_list_opt::<i32>(), array.as_list_opt::<i64>()) {
        (Some(list), _) => (list.values(), list.offsets().iter().map(|&offset| offset as usize).collect()),
        (_, list) => (list?.values(), list?.offsets().iter().map(|&offset| offset as usize).collect()),
    };
    let items = items(values)?;
    Some(offsets.windows(2).map(|span| make(items[span[0]..span[1]].to_vec())).collect())
}
