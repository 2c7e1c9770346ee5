//! Real cities, against answers from independent tools.

mod support;

use nearblock::{Blocks, Kernel, LocalProjection, Parallel, Points, Rule, Simd, Wgs84};
use nearblock_harness::workload::Rows;
use nearblock_tables::{read_blocks, read_points};
use support::data;

/// Each row's place, its least distance, and every block within 1 mm of that.
fn expected(name: &str) -> (Rows, Vec<(f64, Vec<usize>)>) {
    let mut reader = csv::Reader::from_path(data(name)).unwrap();
    let rows: Vec<(usize, f64, f64, f64, String)> = reader.deserialize().map(Result::unwrap).collect();
    let answers =
        rows.iter().map(|row| (row.3, row.4.split(' ').map(|block| block.parse().unwrap()).collect()));
    (rows.iter().map(|row| [row.1, row.2]).collect(), answers.collect())
}

fn blocks(name: &str) -> Blocks<Wgs84> {
    Blocks::from_geometries(Wgs84, read_blocks(&data(name)).unwrap().geometries).unwrap()
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn projected_scans_match_san_francisco() {
    let (streets, (rows, answers)) = (blocks("sf/streets.geojson.gz"), expected("sf/expected_streets.csv"));
    let map = LocalProjection::around(&streets);
    let (x, y) = map.points(Points::lon_lat(&rows.x, &rows.y).unwrap());
    let kernel = Parallel(Simd::new(&map.blocks(&streets).unwrap(), Rule::Nearest).unwrap());
    let found = kernel.nearest(Points::planar(&x, &y).unwrap());

    // The stated bow of a projected edge, for the 1 km that no street beside an incident exceeds.
    let bow_m = 1_000f64.powi(2) * (1.0 + 2.0 * 38f64.to_radians().tan()) / 5e7;
    let mut same_block = 0;
    for (row, (found, (distance, best))) in found.iter().flatten().zip(&answers).enumerate() {
        assert!((found.distance - distance).abs() < bow_m, "row {row}: {found:?}, not {distance}");
        same_block += usize::from(best.contains(&found.block));
    }
    assert!(same_block * 1_000 >= answers.len() * 999, "{same_block} of {}", answers.len());
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn the_published_tables_are_read_whole() {
    let incidents = read_points(&data("sf/incidents.csv.gz")).unwrap().points;
    assert_eq!((incidents.len(), incidents[0]), (28_993, [-122.405646994567, 37.7383221869053]));
    let cities = read_points(&data("world/cities.csv.gz")).unwrap().points;
    assert_eq!((cities.len(), cities[0]), (234_908, [1.56654, 42.53176]));
}
