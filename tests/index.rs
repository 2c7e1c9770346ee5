//! What only the index answers: polygons, lon/lat and a maximum distance, by its tree and its lists.

mod support;

use geographiclib_rs::{DirectGeodesic, Geodesic};
use nearblock::{
    Blocks, Error, Index, Isa, Kernel, Matches, Parallel, Planar, Points, Rule, Simd, Space, Wgs84,
};
use nearblock_harness::reference::{Verdict, tolerance_m};
use nearblock_harness::shape::{Shape, Xy};
use nearblock_harness::workload::{SpaceName, Town};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use support::globe::Patch;
use support::scene::Scene;
use support::{ask, assert_same, blocks_of, parse, seeds};

fn nearest<S: Space>(space: S, [x, y]: Xy, blocks: &[&str]) -> (usize, f64) {
    let blocks = parse(space, blocks);
    let found = by_every_path(space, &blocks, &[[x, y]; 3_000], "one case").row(0).unwrap();
    (found.block, found.distance)
}

/// The answers of the tree alone, once lists of every depth on every instruction set have given the same.
fn by_every_path<S: Space>(space: S, blocks: &Blocks<S>, points: &[Xy], context: &str) -> Matches {
    let mut by_tree = Matches::default();
    // An index makes no lists for its first two thousand rows.
    for few in points.chunks(1_500) {
        let found = ask(space, &Index::new(blocks).unwrap(), few);
        by_tree.blocks.extend(found.blocks);
        by_tree.distances.extend(found.distances);
    }
    for isa in Isa::ALL.into_iter().filter(|isa| isa.is_available()) {
        let index = Index::with_isa(blocks, isa).unwrap();
        let singly = |when: &str| {
            for (row, &[x, y]) in points.iter().enumerate().take(200) {
                assert_eq!(
                    index.nearest_one(space, x, y),
                    by_tree.row(row),
                    "{context} {isa} {when} row={row}"
                );
            }
        };
        singly("fresh");
        for pass in 0..4 {
            assert_same(
                &ask(space, &Parallel(&index), points),
                &by_tree,
                &format!("{context} {isa} pass={pass}"),
            );
        }
        singly("warm");
    }
    by_tree
}

#[test]
fn lists_give_the_scans_bits() {
    for seed in seeds(60) {
        let mut scene = Scene::new(seed);
        let shapes = scene.lines();
        let (blocks, points) = (blocks_of(Planar, &shapes), scene.points(&shapes, 12_000));
        let scanned = ask(Planar, &Simd::new(&blocks, Rule::Nearest).unwrap(), &points);
        assert_same(
            &by_every_path(Planar, &blocks, &points, &format!("seed={seed}")),
            &scanned,
            &format!("seed={seed}"),
        );
    }
}

#[test]
fn polygons_agree_with_the_reference() {
    let mut inside = 0;
    for seed in seeds(60) {
        let mut scene = Scene::new(seed);
        let shapes = scene.polygons();
        let points = scene.points(&shapes, 12_000);
        let found = by_every_path(Planar, &blocks_of(Planar, &shapes), &points, &format!("seed={seed}"));
        for (row, &point) in points.iter().enumerate().take(300) {
            let checked = Verdict::planar(&shapes, Rule::Nearest, point).check(found.row(row));
            checked.unwrap_or_else(|fault| panic!("seed={seed} row={row}: {fault}"));
            inside += usize::from(found.distances[row] == 0.0);
        }
    }
    assert!(inside > 3_000);
}

#[test]
fn lon_lat_agrees_with_the_reference() {
    for seed in seeds(32) {
        let mut patch = Patch::new(seed);
        let shapes = patch.shapes(seed / 8 % 2 == 1);
        let points = patch.points(&shapes, 3_000);
        let found = by_every_path(Wgs84, &blocks_of(Wgs84, &shapes), &points, &format!("seed={seed}"));
        for (row, &point) in points.iter().enumerate().take(40) {
            let checked =
                Verdict::wgs84(&shapes, point, |distance, _| stated_error_m(distance)).check(found.row(row));
            checked.unwrap_or_else(|fault| panic!("seed={seed} row={row} {point:?}: {fault}"));
        }
    }
}

/// The deciding formula's own bound, which pruning relies on. It is well inside the promised one.
fn stated_error_m(distance_m: f64) -> f64 {
    1e-4 + 2e-8 * distance_m
}

#[test]
fn distances_keep_their_stated_error_at_every_range() {
    let (earth, random) = (Geodesic::wgs84(), &mut ChaCha8Rng::seed_from_u64(1));
    for _ in 0..300 {
        let (lon, lat) = (random.random_range(-180.0..180.0), 90.0 * random.random_range(-1.6f64..1.6).sin());
        let index =
            Index::new(&Blocks::from_points(Points::lon_lat(&[lon], &[lat]).unwrap()).unwrap()).unwrap();
        for _ in 0..300 {
            let distance = 10f64.powf(random.random_range(-1.0..7.29));
            let (far_lat, far_lon): (f64, f64) =
                earth.direct(lat, lon, random.random_range(0.0..360.0), distance);
            let found = index.nearest_one(Wgs84, far_lon, far_lat).unwrap().distance;
            assert!(
                (found - distance).abs() <= stated_error_m(distance),
                "{found}, not {distance}, from {lon} {lat}"
            );
        }
    }
}

#[test]
fn lon_lat_cases() {
    let cases: [(Xy, &[&str], usize, f64); 16] = [
        ([10.0, 60.0], &["POINT(10 60.001)", "POINT(10.0015 60)"], 1, 83.700),
        ([20.0, 0.0], &["POINT(20.01 0)", "POINT(20 0.01005)"], 1, 1111.271),
        ([0.001, 0.0001], &["LINESTRING(0 0.001,0.002 0.001)", "LINESTRING(0 0,0.1 0)"], 1, 11.057),
        ([179.999, 0.0], &["POINT(179.99 0)", "POINT(-179.999 0)"], 1, 222.639),
        ([180.0, 0.001], &["LINESTRING(179.9 0,-179.9 0)"], 0, 110.574),
        ([0.0, 89.999], &["POINT(0 89.99)", "POINT(180 89.999)"], 1, 223.388),
        ([-105.0, 40.99], &["LINESTRING(-109 41,-102 41)"], 0, 1110.538),
        ([0.0, 60.0], &["LINESTRING(40 50,40 80)", "POINT(0 41)"], 0, 2_092_182.909),
        ([-1.0, 0.001], &["LINESTRING(358 0,2 0)"], 0, 110.574),
        ([0.0, 0.001], &["LINESTRING(-180 0,180 0)"], 0, 110.574),
        ([-179.0, 0.0], &["POLYGON((170 -5,-170 -5,-170 5,170 5,170 -5))"], 0, 0.0),
        (
            [180.0, 0.0],
            &["POLYGON((170 -5,-170 -5,-170 5,170 5,170 -5),(-179 -1,179 -1,179 1,-179 1,-179 -1))"],
            0,
            110_574.389,
        ),
        ([0.0, 0.0], &["POLYGON((-180 -10,180.00000000000006 -10,180.00000000000006 10,-180 10))"], 0, 0.0),
        ([33.0, 90.0], &["POLYGON((0 80,120 80,-120 80,0 80))"], 0, 0.0),
        (
            [33.0, -85.0],
            &["POLYGON((0 80,120 80,-120 80,0 80))", "POLYGON((0 -80,120 -80,-120 -80,0 -80))"],
            1,
            0.0,
        ),
        ([33.0, -85.0], &["POLYGON((-180 -90,180 -90,180 -80,-180 -80,-180 -90))"], 0, 0.0),
    ];
    for (point, blocks, block, distance) in cases {
        let found = nearest(Wgs84, point, blocks);
        assert!(
            found.0 == block && (found.1 - distance).abs() < tolerance_m(distance),
            "{blocks:?}: {found:?}"
        );
    }
}

#[test]
fn lon_lat_ties_go_to_the_lowest_block() {
    let corner = ["LINESTRING(10.1 50.7,10.7 50.7)", "LINESTRING(10.7 50.7,10.7 50.1)"];
    let two_way = ["LINESTRING(170.3 40.1,-160.2 47.7)", "LINESTRING(-160.2 47.7,170.3 40.1)"];
    let seam = ["LINESTRING(179.9 1,180 0)", "LINESTRING(-180 0,-179.9 1)"];
    let pole = ["LINESTRING(0 89,0 90)", "LINESTRING(20 90,20 89)"];
    let rows: [&[Xy]; 4] = [
        &[[10.7001, 50.7001], [11.0, 51.0], [60.0, 75.0]],
        &[[180.0, 42.6], [175.0, 0.0], [-165.0, 60.0], [0.0, 0.0]],
        &[[179.999, -0.001], [-179.0, -3.0]],
        &[[-170.0, 89.999], [180.0, 70.0]],
    ];
    for ([first, second], points) in [corner, two_way, seam, pole].into_iter().zip(rows) {
        for &point in points {
            assert_eq!(nearest(Wgs84, point, &[first, second]).0, 0, "{first} {point:?}");
            assert_eq!(nearest(Wgs84, point, &[second, first]).0, 0, "{second} {point:?}");
        }
    }
}

#[test]
fn a_row_on_a_lon_lat_outline_goes_to_the_lowest_block() {
    let halves = ["POLYGON((1.8 59.9,2.5 59.9,2.5 60.6))", "POLYGON((1.8 59.9,1.8 60.6,2.5 60.6))"];
    let diagonal: Vec<Xy> =
        (0..7_000).map(|step| [f64::from(18_000 + step) / 1e4, f64::from(599_000 + step) / 1e4]).collect();
    let found = by_every_path(Wgs84, &parse(Wgs84, &halves), &diagonal, "halves");
    let first_alone = by_every_path(Wgs84, &parse(Wgs84, &halves[..1]), &diagonal, "one half");
    assert!(
        found
            .iter()
            .zip(first_alone.distances)
            .all(|(found, to_first)| (found.unwrap().block == 0) == (to_first == 0.0))
    );

    let cap = "POLYGON((0 80,120 80,-120 80))";
    assert_eq!(nearest(Wgs84, [-45.0, 90.0], &["POLYGON((60 90,90 90,90 30))", cap]), (0, 0.0));
    assert_eq!(nearest(Wgs84, [180.0, 85.0], &["POLYGON((170 84,180 84,180 86))", cap]), (0, 0.0));
}

#[test]
fn a_ring_that_winds_round_a_pole_many_times_follows_the_even_odd_rule() {
    let spiral = (0..30_003).map(|step| [f64::from(step % 3 * 120 - 120), 50.0 + f64::from(step) / 1e3]);
    let shapes =
        [Shape { polygons: vec![vec![spiral.chain([[-120.0, 50.0]]).collect()]], ..Shape::default() }];
    // Each lap is 0.003 degrees north of the last, so rows 0.003 apart are alternately in and out.
    let points: Vec<Xy> = (0..40).map(|step| [0.0, 60.0 + 0.003 * f64::from(step) + 0.0005]).collect();
    let found = ask(Wgs84, &Index::new(&blocks_of(Wgs84, &shapes)).unwrap(), &points);
    assert!(found.distances.windows(2).all(|pair| (pair[0] == 0.0) != (pair[1] == 0.0)));
}

#[test]
fn copied_and_nested_polygons_give_the_lowest_that_holds_a_row() {
    let polygon =
        |ring: &[Xy]| Shape { polygons: vec![vec![[ring, &ring[..1]].concat()]], ..Shape::default() };
    let halves =
        [polygon(&[[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]]), polygon(&[[0.0, 0.0], [0.0, 1.0], [1.0, 1.0]])];
    let copies = blocks_of(Planar, &halves.iter().cycle().take(20_000).cloned().collect::<Vec<_>>());
    let found = by_every_path(Planar, &copies, &[[0.7, 0.2], [0.2, 0.7]].repeat(2_000), "copies");
    assert!(found.iter().enumerate().all(|(row, found)| found.unwrap().block == row % 2));

    let squares = (1..=2_000)
        .map(f64::from)
        .map(|half| polygon(&[[-half, -half], [half, -half], [half, half], [-half, half]]));
    let points: Vec<Xy> = (0..3_000).map(|row| [0.25, f64::from(row % 1_500) + 0.5]).collect();
    let found = by_every_path(Planar, &blocks_of(Planar, &squares.collect::<Vec<_>>()), &points, "nested");
    assert!(found.iter().enumerate().all(|(row, found)| found.unwrap().block == row % 1_500));
}

#[test]
fn lon_lat_out_of_range_is_unusable() {
    let blocks = parse(Wgs84, &["POINT(0 91)", "POINT(361 0)", "POLYGON((-9 -9,9 -9,9 9,-9 9))"]);
    let points = [[361.0, 0.0], [0.0, -90.1], [f64::NAN, 0.0], [0.0, f64::NAN], [-360.0, 0.0]].repeat(1_000);
    let found = by_every_path(Wgs84, &blocks, &points, "out of range");
    let found: Vec<_> = found.iter().take(5).map(|found| found.map(|found| found.block)).collect();
    assert_eq!((blocks.unusable(), found), (2, vec![None, None, None, None, Some(2)]));
}

#[test]
fn polygon_cases() {
    let holed = "POLYGON((0 0,10 0,10 10,0 10,0 0),(4 4,6 4,6 6,4 6,4 4))";
    let square = "POLYGON((0 0,0 1,1 1,1 0,0 0))";
    assert_eq!(nearest(Planar, [5.0, 5.0], &[holed]), (0, 1.0));
    assert_eq!(nearest(Planar, [0.5, 0.5], &["POINT(9 9)", square, holed]), (1, 0.0));
    assert_eq!(nearest(Planar, [0.5, 0.5], &["LINESTRING(0 0,2 2)", square]), (0, 0.0));
    for pair in [[square, "POLYGON((1 0,2 0,2 1,1 1))"], ["POLYGON((1 0,2 0,2 1,1 1))", square]] {
        assert_eq!(nearest(Planar, [1.0, 0.5], &pair), (0, 0.0));
    }
    assert_eq!(nearest(Planar, [0.5, 2.0], &["POLYGON((0 0,4 4,4 0,0 4,0 0))"]), (0, 0.0));
    assert_eq!(nearest(Planar, [1.0, 1.0], &["POLYGON((1 1))", holed]), (0, 0.0));
    let overlapping = "MULTIPOLYGON(((0 0,4 0,4 4,0 4,0 0)),((1 1,5 1,5 5,1 5,1 1)))";
    assert_eq!(nearest(Planar, [2.5, 2.5], &[overlapping]), (0, 0.0));

    let open_ring =
        Blocks::from_polygons(Points::planar(&[0.0, 4.0, 0.0], &[0.0, 0.0, 4.0]).unwrap(), &[0, 3], &[0, 1]);
    assert_eq!(
        ask(Planar, &Index::new(&open_ring.unwrap()).unwrap(), &[[1.0, 1.0], [-2.0, 1.0]]).distances,
        [0.0, 2.0]
    );
}

#[test]
fn a_maximum_distance_includes_its_edge() {
    fn check<S: Space>(space: S, shapes: &[Shape], points: &[Xy]) {
        let index = Index::new(&blocks_of(space, shapes)).unwrap();
        let all = ask(space, &index, points);
        for (&[x, y], found) in points.iter().zip(all.iter()).take(200).filter(|pair| pair.1.is_some()) {
            let (fresh, distance) = (Index::new(&blocks_of(space, shapes)).unwrap(), found.unwrap().distance);
            assert_eq!(fresh.within(distance).unwrap().nearest_one(space, x, y), found);
            assert!(
                distance == 0.0
                    || fresh.within(distance.next_down()).unwrap().nearest_one(space, x, y).is_none()
            );
        }
        let radius = all.iter().flatten().next().unwrap().distance;
        let limited =
            ask(space, &Index::new(&blocks_of(space, shapes)).unwrap().within(radius).unwrap(), points);
        assert!(limited.iter().eq(all.iter().map(|found| found.filter(|found| found.distance <= radius))));
    }
    for seed in 0..16 {
        let (mut scene, mut patch) = (Scene::new(seed), Patch::new(seed));
        let (flat, round) =
            (if seed % 2 == 0 { scene.lines() } else { scene.polygons() }, patch.shapes(seed > 7));
        check(Planar, &flat, &scene.points(&flat, 5_000));
        check(Wgs84, &round, &patch.points(&round, 3_000));
    }
    let index = Index::new(&parse(Planar, &["POINT(0 0)"])).unwrap();
    assert_eq!(index.within(-1.0).err(), Some(Error::BadRadius(-1.0)));
    assert!(index.within(f64::NAN).is_err());
}

#[test]
fn awkward_and_large_towns_give_the_scans_bits() {
    let small = Town::new(3_000, 2).streets(SpaceName::Planar);
    for town in small.awkward().unwrap().into_iter().chain([Town::new(200_000, 3).streets(SpaceName::Planar)])
    {
        let (blocks, rows) = (town.planar().unwrap(), town.rows(600_000, 1));
        let found = Index::new(blocks).unwrap().nearest(Points::planar(&rows.x, &rows.y).unwrap());
        let sampled: Vec<_> = (0..600_000).step_by(400).map(|row| rows.point(row)).collect();
        let scanned = ask(Planar, &Simd::new(blocks, Rule::Nearest).unwrap(), &sampled);
        assert!(found.iter().step_by(400).eq(scanned.iter()), "{}", town.name);
    }
}
