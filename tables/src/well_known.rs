//! Geometry as WKT and WKB, also as PostGIS writes them: in hexadecimal, and with an SRID.

use geo_traits::to_geo::{ToGeoGeometry, ToGeoPoint};
use geo_traits::{GeometryCollectionTrait, GeometryTrait, GeometryType, MultiPointTrait};
use geo_types::{Geometry, MultiPoint};
use wkt::TryFromWkt;

use crate::error::Fault;

/// Collections inside collections, past which a geometry is refused.
const MOST_NESTING: usize = 32;

const WKT_WORDS: [&str; 5] = ["POINT", "LINESTRING", "POLYGON", "MULTI", "GEOMETRYCOLLECTION"];

/// In the type of extended WKB.
const HAS_SRID: u32 = 1 << 29;

/// Whether a text is WKB, or starts as WKT does.
pub(crate) fn is_well_known(text: &str) -> bool {
    let wkt = split_srid(text.trim_start()).1;
    let starts_with =
        |word: &&str| wkt.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    match hex_in(text) {
        Some(_) => from_text(text).is_ok(),
        None => {
            WKT_WORDS.iter().any(starts_with)
                && (wkt.contains('(') || wkt.to_ascii_uppercase().ends_with("EMPTY"))
        }
    }
}

/// `None` for an empty point.
pub(crate) fn from_text(text: &str) -> Result<Option<Geometry>, Fault> {
    match (hex_in(text), split_srid(text)) {
        (Some(digits), _) => from_wkb(&hex::decode(digits).map_err(|cause| cause.to_string())?),
        (_, (Some(_), wkt)) => from_wkt(wkt).or_else(|_| from_wkt(&without_heights(wkt))).map(Some),
        (_, (None, wkt)) => from_wkt(wkt).map(Some),
    }
}

/// The EPSG code that a text states.
pub(crate) fn srid_in(text: &str) -> Option<u32> {
    match hex_in(text) {
        Some(digits) => srid_in_wkb(&hex::decode(digits.get(..18)?).ok()?),
        None => split_srid(text).0.filter(|&srid| srid > 0),
    }
}

pub(crate) fn srid_in_wkb(bytes: &[u8]) -> Option<u32> {
    let (&order, rest) = bytes.split_first()?;
    let &[kind, srid, ..] = rest.as_chunks().0 else { return None };
    let [kind, srid] = [kind, srid].map(if order == 0 { u32::from_be_bytes } else { u32::from_le_bytes });
    (kind & HAS_SRID != 0 && srid > 0).then_some(srid)
}

/// The place of a geometry that is one point, and NaN for one that is missing or empty.
pub(crate) fn as_place(geometry: Option<&Geometry>) -> Option<[f64; 2]> {
    let point = match geometry {
        None => None,
        Some(Geometry::Point(point)) => Some(point),
        Some(Geometry::MultiPoint(points)) if points.len() < 2 => points.0.first(),
        _ => return None,
    };
    Some(point.map_or([f64::NAN; 2], |point| point.0.into()))
}

/// WKB starts with its byte order.
fn hex_in(text: &str) -> Option<&str> {
    Some(text.strip_prefix("\\x").unwrap_or(text))
        .filter(|text| text.starts_with("00") || text.starts_with("01"))
}

/// PostGIS writes a third number with no `Z` to announce it.
fn without_heights(wkt: &str) -> String {
    let flatten = |piece: &str| {
        let words = piece.trim_end_matches([',', ')']);
        words.split_whitespace().take(2).collect::<Vec<_>>().join(" ") + &piece[words.len()..]
    };
    wkt.split_inclusive(['(', ',', ')']).map(flatten).collect()
}

fn split_srid(text: &str) -> (Option<u32>, &str) {
    let stated = || {
        let (code, wkt) = text.strip_prefix("SRID=")?.split_once(';')?;
        Some((Some(code.parse().ok()?), wkt))
    };
    stated().unwrap_or((None, text))
}

fn from_wkt(text: &str) -> Result<Geometry, Fault> {
    let mut depths = text.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'(') - i32::from(byte == b')');
        Some(*depth)
    });
    if depths.any(|depth| depth > MOST_NESTING as i32) {
        return Err("it nests too deep".into());
    }
    Ok(Geometry::try_from_wkt_str(text).map_err(|cause| cause.to_string())?)
}

/// `None` for an empty point.
pub(crate) fn from_wkb(bytes: &[u8]) -> Result<Option<Geometry>, Fault> {
    let geometry =
        wkb::reader::read_wkb(bytes).map_err(|cause| format!("the geometry is not WKB: {cause}"))?;
    Ok(without_empty_points(&geometry))
}

/// `geo-types` has no empty point, and its own conversion drops the whole of what holds one.
fn without_empty_points(geometry: &impl GeometryTrait<T = f64>) -> Option<Geometry> {
    match geometry.as_type() {
        GeometryType::MultiPoint(parts) => {
            Some(MultiPoint(parts.points().filter_map(|part| part.try_to_point()).collect()).into())
        }
        GeometryType::GeometryCollection(parts) => Some(Geometry::GeometryCollection(
            parts.geometries().filter_map(|part| without_empty_points(&part)).collect(),
        )),
        _ => geometry.try_to_geometry(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_point_does_not_take_its_collection_with_it() {
        let text = "GEOMETRYCOLLECTION(POINT EMPTY,MULTIPOINT((1 2)),LINESTRING(0 0,1 1))";
        let mut bytes = Vec::new();
        wkb::writer::write_geometry(&mut bytes, &text.parse::<wkt::Wkt>().unwrap(), &Default::default())
            .unwrap();
        assert_eq!(from_wkb(&bytes).unwrap(), from_wkt(&text.replace("POINT EMPTY,", "")).ok());
    }
}
