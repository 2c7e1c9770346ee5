//! Geometry as WKT and WKB.

use arrow_array::{GenericBinaryArray, OffsetSizeTrait};
use geo_traits::to_geo::{ToGeoGeometry, ToGeoPoint};
use geo_traits::{GeometryCollectionTrait, GeometryTrait, GeometryType, MultiPointTrait};
use geo_types::{Geometry, MultiPoint};
use wkt::TryFromWkt;

use crate::error::Fault;

/// Collections inside collections, past which a geometry is refused.
const MOST_NESTING: usize = 32;

pub(super) fn from_wkt(text: &str) -> Result<Geometry, Fault> {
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

pub(crate) fn to_wkb<O: OffsetSizeTrait>(
    geometries: &[Option<Geometry>],
) -> Result<GenericBinaryArray<O>, Fault> {
    let wkb = |geometry: &Geometry| {
        let mut bytes = Vec::new();
        wkb::writer::write_geometry(&mut bytes, geometry, &Default::default()).map(|()| bytes)
    };
    Ok(geometries.iter().map(|geometry| geometry.as_ref().map(wkb).transpose()).collect::<Result<_, _>>()?)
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
