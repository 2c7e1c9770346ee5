//! The local projection against GeographicLib.

mod support;

use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};
use nearblock::{Error, LocalProjection, Points, Wgs84};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use support::parse;

/// Earth-centred coordinates are rounded to about a nanometre, several times over.
const ROUNDING_M: f64 = 2e-8;

#[test]
fn the_stated_error_holds_and_is_nearly_reached() {
    let (earth, random) = (Geodesic::wgs84(), &mut ChaCha8Rng::seed_from_u64(1));
    let mut worst_share: f64 = 0.0;
    for _ in 0..20_000 {
        let (lon, lat) = (random.random_range(-180.0..=180.0), random.random_range(-90.0..=90.0));
        let (map, radius) =
            (LocalProjection::new(lon, lat).unwrap(), 10f64.powf(random.random_range(3.0..5.99)));
        let [(lat_a, lon_a), (lat_b, lon_b)]: [(f64, f64); 2] = [(); 2].map(|()| {
            earth.direct(lat, lon, random.random_range(0.0..360.0), radius * random.random::<f64>().powf(0.2))
        });
        let truth: f64 = earth.inverse(lat_a, lon_a, lat_b, lon_b);
        let (a, b) = (map.point(lon_a, lat_a), map.point(lon_b, lat_b));
        let error = ((a[0] - b[0]).hypot(a[1] - b[1]) - truth).abs();
        let share = error / (LocalProjection::max_relative_error(radius) * truth + ROUNDING_M);
        assert!(share <= 1.0, "{share} of the bound at {lon} {lat}, radius {radius}");
        worst_share = worst_share.max(share);
    }
    assert!(worst_share > 0.85);
}

#[test]
fn a_town_on_the_antimeridian_or_a_pole_is_centred() {
    for texts in [["POINT(179.99 -16)", "POINT(-179.99 -16)"], ["POINT(0 89.99)", "POINT(180 89.99)"]] {
        let blocks = parse(Wgs84, &texts);
        assert_eq!(LocalProjection::around(&blocks).blocks(&blocks).unwrap().unusable(), 0);
    }
}

#[test]
fn far_rows_are_unusable_and_far_blocks_are_refused() {
    let map = LocalProjection::new(10.0, 60.0).unwrap();
    let (x, y) =
        map.points(Points::lon_lat(&[10.0, -170.0, 10.0, 370.0], &[60.1, -60.0, 91.0, 60.0]).unwrap());
    assert_eq!(Points::planar(&x, &y).unwrap().unusable(), 3);
    let blocks = parse(Wgs84, &["NULL", "POINT(10 60)", "LINESTRING(10 60,10 40)"]);
    assert_eq!(map.blocks(&blocks), Err(Error::BeyondProjection { block: 2 }));
    let stray = parse(Wgs84, &["POINT(-122.4 37.7)", "POINT(-122.5 37.8)", "POINT(0 0)"]);
    assert_eq!(LocalProjection::around(&stray).blocks(&stray), Err(Error::BeyondProjection { block: 2 }));
    assert_eq!(LocalProjection::new(0.0, 95.0), Err(Error::BadCentre { lon: 0.0, lat: 95.0 }));
}
