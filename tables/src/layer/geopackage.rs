//! GeoPackages.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, StringArray};
use geo_types::Geometry;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

use super::{Choice, Edges, Layer, table_of};
use crate::crs::Crs;
use crate::error::Fault;
use crate::well_known::from_wkb;

pub(super) fn read(path: &Path, choice: Choice<'_>) -> Result<Layer, Fault> {
    let database = Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut listing = database
        .prepare("SELECT table_name FROM gpkg_geometry_columns ORDER BY 1")
        .map_err(|cause| format!("it is damaged, or not a GeoPackage of features ({cause})"))?;
    let layers = listing.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
    let layer = choice.among(&layers)?;
    let (geometry_column, id, authority, code, wkt): (
        String,
        i64,
        Option<String>,
        Option<i64>,
        Option<String>,
    ) = database.query_row(
        "SELECT column_name, srs_id, organization, organization_coordsys_id, definition \
         FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id) WHERE table_name = ?1",
        [layer],
        |row| row.try_into(),
    )?;
    let by_code = authority.zip(code).map(|(authority, code)| Crs::new(&format!("{authority}:{code}")));
    // The ids -1 and 0 stand for no CRS, as does an engineering one.
    let wkt = wkt.filter(|wkt| wkt.contains('['));
    let is_stated =
        id > 0 && !wkt.as_ref().is_some_and(|wkt| wkt.starts_with("LOCAL_CS") || wkt.starts_with("ENGCRS"));
    let crs = by_code
        .clone()
        .filter(|crs| crs.projection("").is_ok())
        .or(wkt.map(|wkt| Crs::new(&wkt)))
        .or(by_code);

    let mut declared = database.prepare("SELECT name, type FROM pragma_table_info(?1)")?;
    let declared =
        declared.query_map([layer], |row| row.try_into())?.collect::<Result<Vec<(String, String)>, _>>()?;
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let names: Vec<_> = declared.iter().map(|(name, _)| quoted(name)).collect();
    let mut select = database.prepare(&format!("SELECT {} FROM {}", names.join(", "), quoted(layer)))?;
    let (mut rows, mut cells) = (select.query([])?, vec![Vec::new(); names.len()]);
    while let Some(row) = rows.next()? {
        for (position, column) in cells.iter_mut().enumerate() {
            column.push(row.get::<_, Value>(position)?);
        }
    }

    let (mut geometries, mut columns) = (None, Vec::new());
    for ((name, declared), cells) in declared.into_iter().zip(cells) {
        if name.eq_ignore_ascii_case(&geometry_column) {
            let read =
                |(feature, cell)| geometry(cell).map_err(|cause| format!("feature {feature}: {cause}"));
            geometries = Some(cells.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?);
        } else {
            columns.push((name, array(&cells, &declared)));
        }
    }
    let geometries =
        geometries.ok_or_else(|| format!("layer `{layer}` lacks its column `{geometry_column}`"))?;
    Ok(Layer {
        table: table_of(columns, geometries.len()),
        geometries,
        is_geocoded: false,
        crs: crs.filter(|_| is_stated),
        edges: Edges::Straight,
    })
}

/// WKB after a header, whose flags tell the size of its box.
fn geometry(cell: &Value) -> Result<Option<Geometry>, Fault> {
    let Value::Blob(blob) = cell else { return Ok(None) };
    let [b'G', b'P', _, flags, ..] = blob[..] else {
        return Err("the geometry has no GeoPackage header".into());
    };
    let wkb = [0, 32, 48, 48, 64].get(usize::from(flags >> 1 & 7)).and_then(|bounds| blob.get(8 + bounds..));
    from_wkb(wkb.ok_or("the geometry's header is damaged")?)
}

/// SQLite lets a column hold any mix of types, and then it is text here.
fn array(cells: &[Value], declared: &str) -> ArrayRef {
    fn all<'a, T, A: FromIterator<Option<T>>>(
        cells: &'a [Value],
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Option<A> {
        cells
            .iter()
            .map(|cell| if *cell == Value::Null { Some(None) } else { read(cell).map(Some) })
            .collect()
    }
    let whole = |cell: &Value| if let Value::Integer(whole) = *cell { Some(whole) } else { None };
    let has_values = cells.iter().any(|cell| *cell != Value::Null);
    if let Some(truths) = all::<_, BooleanArray>(cells, |cell| Some(whole(cell)? != 0))
        .filter(|_| declared.eq_ignore_ascii_case("BOOLEAN"))
    {
        Arc::new(truths)
    } else if let Some(wholes) = all::<_, Int64Array>(cells, whole).filter(|_| has_values) {
        Arc::new(wholes)
    } else if let Some(reals) =
        all::<_, Float64Array>(cells, |cell| if let Value::Real(real) = *cell { Some(real) } else { None })
            .filter(|_| has_values)
    {
        Arc::new(reals)
    } else if let Some(blobs) =
        all::<_, BinaryArray>(cells, |cell| if let Value::Blob(blob) = cell { Some(&blob[..]) } else { None })
            .filter(|_| has_values)
    {
        Arc::new(blobs)
    } else {
        let text = |cell: &Value| match cell {
            Value::Null => None,
            Value::Integer(whole) => Some(whole.to_string()),
            Value::Real(real) => Some(real.to_string()),
            Value::Text(text) => Some(text.clone()),
            Value::Blob(blob) => Some(String::from_utf8_lossy(blob).into_owned()),
        };
        Arc::new(cells.iter().map(text).collect::<StringArray>())
    }
}
