//! The details, against their definitions, GeographicLib and shapely.

use std::io::Write;
use std::process::{Command, Stdio};

use geographiclib_rs::{Geodesic, InverseGeodesic};
use nearblock::{Detail, Hit, Index, Planar, Question, Side, Space, Wgs84};
use nearblock_harness::reference::{planar_tolerance, tolerance_m};
use nearblock_harness::shape::{Shape, Xy};
use nearblock_harness::workload::{SpaceName, Town};
use wkt::ToWkt;

use crate::answer;
use crate::seeded::with_large_blocks;
use crate::support::globe::Patch;
use crate::support::scene::Scene;
use crate::support::{ask, blocks_of, seeds};

/// The three nearest blocks of each point, with every detail.
fn described<S: Space>(space: S, shapes: &[Shape], points: &[Xy], is_boundary: bool) -> Vec<(Xy, Hit)> {
    let question = Question::k_nearest(3).details(Detail::ALL);
    let index = Index::new(&blocks_of(space, shapes)).unwrap();
    let found = answer(space, &index, if is_boundary { question.boundary() } else { question }, points);
    points.iter().enumerate().flat_map(|(row, &point)| found.row(row).map(move |hit| (point, hit))).collect()
}

fn turn(from: f64, to: f64) -> f64 {
    (to - from + 540.0) % 360.0 - 180.0
}

/// The place at `along`, and the whole length, for lines whose edges have these lengths.
fn walk(edges: &[[Xy; 2]], length: impl Fn([Xy; 2]) -> f64, along: f64) -> (Vec<Xy>, f64) {
    let (mut places, mut walked) = (Vec::new(), 0.0);
    for &[a, b] in edges.iter().filter(|[a, b]| a != b) {
        let (share, slack) = ((along - walked) / length([a, b]), 1e-7 * along / length([a, b]));
        places.extend(
            (-slack..=1.0 + slack)
                .contains(&share)
                .then(|| [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]))),
        );
        walked += length([a, b]);
    }
    (places, walked)
}

#[test]
fn planar_details_keep_their_definitions() {
    let length = |[a, b]: [Xy; 2]| (b[0] - a[0]).hypot(b[1] - a[1]);
    for seed in seeds(60) {
        let mut scene = Scene::new(seed);
        let shapes = with_large_blocks(if seed % 2 == 0 { scene.lines() } else { scene.polygons() });
        for (point, hit) in described(Planar, &shapes, &scene.points(&shapes, 200), seed % 4 == 1) {
            let (shape, closest, context) =
                (&shapes[hit.block], hit.closest.unwrap(), format!("seed={seed} {point:?} {hit:?}"));
            let slack = planar_tolerance(shape, point) + planar_tolerance(shape, [0.0; 2]);
            assert!((length([point, closest]) - hit.distance).abs() <= slack, "{context}");
            let alone = |shape: Shape, point| {
                ask(Planar, &Index::new(&blocks_of(Planar, &[shape])).unwrap(), &[point]).distances[0]
            };
            assert!(alone(shape.clone(), closest) <= slack, "{context}");
            let is_inside = alone(Shape { lines: Vec::new(), ..shape.clone() }, point) == 0.0;
            assert!(
                hit.inside
                    == shape.polygons.iter().flatten().any(|ring| !ring.is_empty()).then_some(is_inside)
                    || hit.distance == 0.0 && !shape.lines.is_empty(),
                "{context}"
            );

            assert_eq!(hit.bearing.is_some(), hit.distance > 0.0, "{context}");
            if let Some(bearing) = hit.bearing {
                let truth = (closest[0] - point[0]).atan2(closest[1] - point[1]).to_degrees();
                assert!((0.0..360.0).contains(&bearing), "{context}");
                assert!(turn(truth, bearing).abs() <= 1e-10 + 100.0 * slack / hit.distance, "{context}");
            }
            if let Some(along) = hit.along {
                let edges: Vec<_> = Shape { polygons: Vec::new(), ..shape.clone() }.edges().collect();
                let (places, whole) = walk(&edges, length, along);
                assert!(places.iter().any(|&place| length([place, closest]) <= 300.0 * slack), "{context}");
                assert!((hit.fraction.unwrap() - along / whole).abs() <= 1e-12, "{context}");
            }
        }
    }
}

/// A point is left of a simple ring that runs anticlockwise exactly when it is inside, also past its bends.
#[test]
fn the_side_of_a_closed_line_is_its_inside() {
    fn check<S: Space>(space: S, [x, y]: Xy, size: f64) {
        let spike = |nth: u32| {
            let (radius, angle) =
                (size * [1.0, 0.15, 0.7, 0.3][nth as usize % 4], f64::from(nth % 24 * 15).to_radians());
            [x + radius * angle.cos(), y + radius * angle.sin()]
        };
        let ring: Vec<_> = (0..=24).map(spike).collect();
        let backward: Vec<_> = ring.iter().rev().copied().collect();
        let shapes = [
            Shape::line(ring.clone()),
            Shape::line(backward),
            Shape { polygons: vec![vec![ring]], ..Shape::default() },
        ];
        let steps = || (-30..30).map(|step| size * (f64::from(step) + 0.37) / 20.0);
        let points: Vec<_> =
            steps().flat_map(|east| steps().map(move |north| [x + east, y + 0.99 * north])).collect();
        for three in described(space, &shapes, &points, true).chunks(3) {
            let of = |block| three.iter().find(|found| found.1.block == block).unwrap().1;
            let sides =
                if of(2).inside.unwrap() { [Side::Left, Side::Right] } else { [Side::Right, Side::Left] };
            assert_eq!([of(0).side, of(1).side], sides.map(Some), "{three:?}");
        }
    }
    check(Planar, [3.0, -2.0], 1.0);
    for (centre, size) in [([10.0, 60.0], 0.004), ([180.0, -20.0], 0.01), ([-70.0, 30.0], 12.0)] {
        check(Wgs84, centre, size);
    }
}

#[test]
fn lon_lat_details_agree_with_geographiclib() {
    let earth = Geodesic::wgs84();
    let geodesic =
        |from: Xy, to: Xy| -> (f64, f64, f64, f64) { earth.inverse(from[1], from[0], to[1], to[0]) };
    for seed in seeds(32) {
        let mut patch = Patch::new(seed);
        let shapes = patch.shapes(seed / 8 % 2 == 1);
        for (point, hit) in described(Wgs84, &shapes, &patch.points(&shapes, 60), false) {
            let (shape, closest, context) =
                (&shapes[hit.block], hit.closest.unwrap(), format!("seed={seed} {point:?} {hit:?}"));
            let (distance, azimuth, ..) = geodesic(point, closest);
            assert!((distance - hit.distance).abs() <= tolerance_m(distance), "{context}");
            let index = Index::new(&blocks_of(Wgs84, std::slice::from_ref(shape))).unwrap();
            assert!(ask(Wgs84, &index, &[closest]).distances[0] <= tolerance_m(0.0), "{context}");
            if let Some(bearing) = hit.bearing {
                assert!(turn(azimuth, bearing).abs() <= 1e-4 + 1e-3 / distance, "{context}: {azimuth}");
            }
            if let (Some(along), Some(fraction)) = (hit.along, hit.fraction) {
                let length = |[a, b]: [Xy; 2]| {
                    let at = |step: u32| {
                        [
                            a[0] + turn(a[0], b[0]) * f64::from(step) / 300.0,
                            a[1] + (b[1] - a[1]) * f64::from(step) / 300.0,
                        ]
                    };
                    (0..300).map(|step| geodesic(at(step), at(step + 1)).0).sum::<f64>()
                };
                let whole: f64 = shape.edges().map(length).sum();
                assert!((along - fraction * whole).abs() <= 1e-3 + 1e-5 * whole, "{context}: {whole}");
            }
        }
    }
}

/// Where the closest place lies between two vertices, the geodesic to it meets the line squarely.
#[test]
fn a_lon_lat_line_is_met_squarely_at_the_stated_distance_along() {
    let earth = Geodesic::wgs84();
    let (start, end): (Xy, Xy) = ([24.0, 65.0], [24.3, 65.1]);
    let at = |share: f64| [0, 1].map(|axis| start[axis] + share * (end[axis] - start[axis]));
    let points: Vec<Xy> = [1e-4, 3e-3, 8e-3, 0.05].map(|aside| [24.1, 65.033 + aside]).into();
    for (point, hit) in described(Wgs84, &[Shape::line([start, end])], &points, false) {
        let [lon, lat] = hit.closest.unwrap();
        let share = (lon - start[0]) / (end[0] - start[0]);
        let step =
            |from: Xy, to: Xy| -> (f64, f64, f64, f64) { earth.inverse(from[1], from[0], to[1], to[0]) };
        let (heading, arrival) = (step(at(share - 1e-3), at(share + 1e-3)), step(point, [lon, lat]).2);
        let miss_m = hit.distance * (turn((heading.1 + heading.2) / 2.0, arrival).abs() - 90.0).to_radians();
        let along: f64 = (0..1_000)
            .map(f64::from)
            .map(|nth| step(at(share * nth / 1e3), at(share * (nth + 1.0) / 1e3)).0)
            .sum();
        assert!(
            miss_m.abs() <= 1e-3 && (hit.along.unwrap() - along).abs() <= 1e-3,
            "{hit:?}: {miss_m} {along}"
        );
    }
}

#[test]
#[ignore = "needs NEARBLOCK_PYTHON, an interpreter that has shapely"]
fn along_and_closest_agree_with_shapely() {
    let town = Town::new(3_000, 4).streets(SpaceName::Planar);
    let grouped = town.shapes.chunks(3).map(|parts| Shape {
        lines: parts.iter().map(|part| part.lines[0].clone()).collect(),
        ..Shape::default()
    });
    let (shapes, rows): (Vec<_>, _) =
        (town.shapes.iter().cloned().chain(grouped).collect(), town.rows(2_000, 1));
    let found = described(Planar, &shapes, &(0..2_000).map(|row| rows.point(row)).collect::<Vec<_>>(), false);

    let mut python = Command::new(std::env::var_os("NEARBLOCK_PYTHON").unwrap())
        .args(["-c", include_str!("shapely_details.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    for ([x, y], hit) in &found {
        let line = geo_types::MultiLineString::from_iter(shapes[hit.block].lines.clone());
        writeln!(python.stdin.as_mut().unwrap(), "POINT({x} {y});{}", line.wkt_string()).unwrap();
    }
    let printed = String::from_utf8(python.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(printed.lines().count(), found.len());
    for (line, (_, hit)) in printed.lines().zip(&found) {
        let ours =
            [hit.closest.unwrap()[0], hit.closest.unwrap()[1], hit.along.unwrap(), hit.fraction.unwrap()];
        let theirs = line.split(' ').map(|value| value.parse::<f64>().unwrap());
        assert!(theirs.zip(ours).all(|(theirs, ours)| (theirs - ours).abs() <= 1e-9), "{line}, not {hit:?}");
    }
}
