//! Small inputs that other tools get wrong.

use nearblock::{Blocks, Detail, Hit, Index, Keys, Planar, Points, Question, Rows, Side, Wgs84};
use nearblock_harness::shape::{Shape, Xy};

use crate::support::{blocks_of, parse};
use crate::{answer, hits, pairs};

fn detailed(point: Xy, blocks: &[&str]) -> Hit {
    hits(Planar, point, blocks, Question::nearest().details(Detail::ALL))[0]
}

#[test]
fn the_closest_place_is_on_the_edge() {
    let hit = detailed([500.0, 1.0], &["LINESTRING(500 20,500 60)", "LINESTRING(0 0,1000 0)"]);
    assert_eq!((hit.block, hit.distance, hit.closest), (1, 1.0, Some([500.0, 0.0])));
    assert_eq!(
        (hit.along, hit.fraction, hit.bearing, hit.margin),
        (Some(500.0), Some(0.5), Some(180.0), Some(18.0))
    );
}

#[test]
fn a_junction_has_no_margin() {
    let arms =
        ["0.3 0.7,1 1", "0 0,0.3 0.7", "0.3 0.7,0 1", "1 0,0.3 0.7"].map(|arm| format!("LINESTRING({arm})"));
    let found = hits(Planar, [0.3, 0.7], &arms, Question::nearest().details(Detail::ALL));
    assert_eq!(pairs(found.clone()), [(0, 0.0)]);
    assert_eq!((found[0].margin, found[0].side, found[0].bearing), (Some(0.0), None, None));
}

#[test]
fn the_margin_looks_past_the_radius_and_is_absent_with_no_runner_up() {
    let stops = ["POINT(4 0)", "POINT(6 0)"];
    let margins = |question: Question<'_>| -> Vec<_> {
        hits(Planar, [0.0; 2], &stops, question.details([Detail::Margin]))
            .iter()
            .map(|hit| hit.margin)
            .collect()
    };
    assert_eq!(margins(Question::nearest().within(5.0)), [Some(2.0)]);
    assert_eq!(margins(Question::k_nearest(3)), [Some(2.0), None]);
    assert_eq!(margins(Question::nearest().subset(&[true, false])), [None]);
    assert_eq!(margins(Question::nearest().within(3.0)), []);
}

#[test]
fn a_detail_with_no_meaning_is_absent() {
    for block in ["POINT(0 0)", "LINESTRING(0 0,0 0)", "LINESTRING(0 0,1e-162 0)"] {
        let hit = detailed([3.0, 4.0], &[block]);
        assert_eq!((hit.distance, hit.closest), (5.0, Some([0.0; 2])), "{block}");
        assert_eq!((hit.along, hit.fraction, hit.side, hit.inside), (None, None, None, None), "{block}");
    }
    let hit = detailed([3.0, 0.5], &["POLYGON((0 0,1 0,1 1,0 1))"]);
    assert_eq!((hit.along, hit.side, hit.inside, hit.bearing), (None, None, Some(false), Some(270.0)));
    assert_eq!(detailed([12.0, 0.0], &["LINESTRING(0 0,10 0)"]).side, None);
    assert_eq!(hits(Planar, [3.0, 2.0], &["LINESTRING(0 0,10 0)"], Question::nearest())[0].along, None);
}

#[test]
fn polygons_have_holes_and_depth() {
    let hole = detailed([5.0; 2], &["POLYGON((0 0,10 0,10 10,0 10,0 0),(4 4,6 4,6 6,4 6,4 4))"]);
    assert_eq!((hole.distance, hole.inside), (1.0, Some(false)));
    let square = ["POLYGON((0 0,1 0,1 1,0 1,0 0))"];
    let within = detailed([0.5, 0.25], &square);
    assert_eq!((within.distance, within.inside, within.closest), (0.0, Some(true), Some([0.5, 0.25])));
    for question in [Question::nearest(), Question::k_nearest(2)] {
        let deep = hits(Planar, [0.5; 2], &square, question.boundary().details(Detail::ALL))[0];
        assert_eq!((deep.distance, deep.inside, deep.closest), (0.5, Some(true), Some([0.5, 0.0])));
    }
    for on_outline in [[0.0, 0.5], [1.0, 0.5], [0.5, 1.0], [1.0, 1.0]] {
        assert_eq!(detailed(on_outline, &square).inside, Some(true));
    }
}

#[test]
fn k_counts_blocks_and_not_edges() {
    let line = |y| Shape::line((-200..200).map(|x| [f64::from(x) / 100.0, y]).collect::<Vec<_>>());
    let index = Index::new(&blocks_of(Planar, &[line(3.0), line(1.0), line(2.0)])).unwrap();
    let found = answer(Planar, &index, Question::k_nearest(5), &[[0.0; 2]]);
    assert_eq!(pairs(found.row(0)), [(1, 1.0), (2, 2.0), (0, 3.0)]);
    assert_eq!(found.matches.distances[3..], [f64::INFINITY; 2]);
}

#[test]
fn a_radius_includes_its_edge() {
    let stops = ["POINT(1 0)", "POINT(3 4)", "POINT(0 10)"];
    assert_eq!(pairs(hits(Planar, [0.0; 2], &stops, Question::nearest().within(5.0))), [(0, 1.0)]);
    assert_eq!(pairs(hits(Planar, [0.0; 2], &stops, Question::all().within(5.0))), [(0, 1.0), (1, 5.0)]);
    let index = Index::new(&parse(Planar, &stops)).unwrap();
    let count = |radius| answer(Planar, &index, Question::count().within(radius), &[[0.0; 2]]).counts[0];
    assert_eq!([0.0, 5f64.next_down(), 5.0, f64::INFINITY].map(count), [0, 1, 2, 3]);
}

#[test]
fn a_match_is_decided_inside_the_search() {
    let line = |y| Shape::line([[-9.0, y], [9.0, y]]);
    let shapes: Vec<_> =
        (0..1_000).map(|nth| line(f64::from(nth) / 100.0)).chain([line(500.0), line(0.0)]).collect();
    let names = Keys::new([Some("Elm"); 1_000].into_iter().chain([Some("Oak"), None]));
    let query =
        Index::new(&blocks_of(Planar, &shapes)).unwrap().prepare(Question::nearest().matching(&names));
    let keys = names.find([Some("Oak"), Some("Ash"), None]);
    let found =
        query.unwrap().answer(Rows::from(Points::planar(&[0.0; 3], &[0.0; 3]).unwrap()).keys(&keys)).unwrap();
    assert_eq!([0, 1, 2].map(|row| pairs(found.row(row))), [vec![(1_000, 500.0)], vec![], vec![]]);
}

#[test]
fn a_table_joins_itself_by_excluding_ids() {
    let (points, ids) =
        (Points::planar(&[0.0, 0.0, 3.0], &[0.0; 3]).unwrap(), [Some("a"), Some("b"), Some("c")]);
    let (index, of_blocks) = (Index::new(&Blocks::from_points(points).unwrap()).unwrap(), Keys::new(ids));
    let query = index.prepare(Question::nearest().excluding(&of_blocks)).unwrap();
    let found = query.answer(Rows::from(points).ids(&of_blocks.find(ids))).unwrap();
    assert_eq!([0, 1, 2].map(|row| pairs(found.row(row))[0]), [(1, 0.0), (0, 0.0), (0, 3.0)]);

    let none = Keys::<u8>::new([None; 3]);
    let found = index
        .prepare(Question::nearest().excluding(&none))
        .unwrap()
        .answer(Rows::from(points).ids(&none.find([None; 3])));
    assert_eq!(pairs(found.unwrap().row(2)), [(2, 0.0)]);
}

#[test]
fn side_and_along_follow_the_way_that_a_line_runs() {
    let of = |point, line| {
        let hit = detailed(point, &[line]);
        (hit.side, hit.along.unwrap())
    };
    assert_eq!(of([3.0, 2.0], "LINESTRING(0 0,10 0)"), (Some(Side::Left), 3.0));
    assert_eq!(of([3.0, 2.0], "LINESTRING(10 0,0 0)"), (Some(Side::Right), 7.0));
    for bend in [
        "LINESTRING(0 0,10 0,0 1)",
        "LINESTRING(0 0,10 0,10 0,0 1)",
        "MULTILINESTRING((0 0,10 0),(10 0,0 1))",
    ] {
        assert_eq!(of([11.0, 0.5], bend), (Some(Side::Right), 10.0), "{bend}");
    }
    assert_eq!(of([11.0, -0.5], "LINESTRING(10 0,0 1,0 0,10 0)"), (Some(Side::Right), 0.0));
    assert_eq!(of([22.0, 1.0], "MULTILINESTRING((0 0,10 0),(20 0,30 0))"), (Some(Side::Left), 12.0));
}

#[test]
fn details_cross_the_antimeridian() {
    let of = |line| hits(Wgs84, [-179.95, 0.001], &[line], Question::nearest().details(Detail::ALL))[0];
    let (east, west) = (of("LINESTRING(179.9 0,-179.9 0)"), of("LINESTRING(180.1 0,179.9 0)"));
    assert_eq!((east.side, west.side), (Some(Side::Left), Some(Side::Right)));
    for (hit, fraction) in [(east, 0.75), (west, 0.25)] {
        assert!(
            (hit.fraction.unwrap() - fraction).abs() < 1e-9
                && (hit.closest.unwrap()[0] + 179.95).abs() < 1e-9
        );
        assert!(
            (hit.along.unwrap() - fraction * 22_263.898).abs() < 1e-3
                && (hit.bearing.unwrap() - 180.0).abs() < 1e-5
        );
    }
}

#[test]
fn many_copies_cost_no_more_than_one() {
    let stops = (0..=32).map(|y| [5.0, f64::from(y)]).chain(std::iter::repeat_n([0.0; 2], 100_000));
    let index =
        Index::new(&blocks_of(Planar, &stops.map(|stop| Shape::line([stop])).collect::<Vec<_>>())).unwrap();
    // With a visit to every copy, these rows would take minutes.
    let points: Vec<Xy> = (0..200_000).map(|row| [-f64::from(row), 0.0]).collect();
    let found = answer(Planar, &index, Question::k_nearest(3), &points);
    assert!((0..points.len()).all(|row| found.row(row).map(|hit| hit.block).eq(33..36)));
    assert_eq!(answer(Planar, &index, Question::count().within(1.0), &[[0.0; 2]]).counts, [100_000]);
}

#[test]
fn a_line_that_turns_back_or_runs_along_a_meridian_has_no_stray_side() {
    assert_eq!(detailed([11.0, 1.0], &["LINESTRING(0 0,10 0,0 0)"]).side, Some(Side::Left));
    assert_eq!(detailed([8.0, 9.0], &["LINESTRING(0 0,7 7,2 2)"]).side, Some(Side::Left));
    let ahead =
        hits(Wgs84, [10.0, 51.0], &["LINESTRING(10 50,10 50.01)"], Question::nearest().details(Detail::ALL));
    assert_eq!(ahead[0].side, None);
    assert_eq!(detailed([1.0, 0.0], &["LINESTRING(0 0,49 0)"]).closest, Some([1.0, 0.0]));
}

#[test]
fn a_block_of_many_polygons_holds_what_each_does() {
    let square = |nth: u32| {
        let [x, y] = [nth % 20, nth / 20].map(|step| 2.0 * f64::from(step));
        vec![vec![[x, y], [x + 1.0, y], [x + 1.0, y + 1.0], [x, y + 1.0], [x, y]]]
    };
    let shapes = [0, 1].map(|half| Shape {
        polygons: (0..400).filter(|nth| nth % 3 == half).map(square).collect(),
        ..Shape::default()
    });
    let (index, points) = (
        Index::new(&blocks_of(Planar, &shapes)).unwrap(),
        (0..400).map(|nth| square(nth)[0][0].map(|low| low + 0.5)),
    );
    let found = answer(Planar, &index, Question::k_nearest(2), &points.collect::<Vec<_>>());
    assert!((0..400).all(|row| found.row(row).all(|hit| (hit.distance == 0.0) == (hit.block == row % 3))));
}
