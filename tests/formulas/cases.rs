//! What formulas are for, on small inputs.

use nearblock::{Answers, Columns, Index, Planar, Points, Question, Rows, Wgs84};
use nearblock_harness::shape::Shape;

use crate::support::{blocks_of, parse};

fn at_origin(index: &Index, question: Question<'_>) -> Answers {
    index.prepare(question).unwrap().answer(Points::planar(&[0.0], &[0.0]).unwrap()).unwrap()
}

/// Points along the x axis.
fn stops(places: impl IntoIterator<Item = f64>) -> Index {
    Index::new(&blocks_of(Planar, &places.into_iter().map(|x| Shape::line([[x, 0.0]])).collect::<Vec<_>>()))
        .unwrap()
}

#[test]
fn a_score_can_need_a_far_block() {
    let index = stops([1.0].into_iter().chain([2.0; 100]).chain([50.0]));
    let columns = Columns::new().numbers("weight", [&[1.0; 101][..], &[100.0]].concat());
    let hit = at_origin(&index, Question::nearest().score("distance / block.weight").columns(&columns))
        .row(0)
        .next()
        .unwrap();
    assert_eq!((hit.block, hit.distance, hit.score), (101, 50.0, Some(0.5)));
}

#[test]
fn the_ellipse_is_not_the_nearest() {
    let index =
        Index::new(&parse(Planar, &["LINESTRING(-100 -1,100 -1)", "LINESTRING(-30 14,30 14)"])).unwrap();
    let ellipse = Question::nearest()
        .filter("start_distance + end_distance < 1.2 * span")
        .score("start_distance + end_distance");
    assert_eq!(
        [Question::nearest(), ellipse].map(|question| at_origin(&index, question)
            .row(0)
            .next()
            .unwrap()
            .block),
        [0, 1]
    );
}

#[test]
fn a_score_with_no_bound_is_scanned_and_says_so() {
    let index = stops((1..=500).map(f64::from));
    for (score, block, scanned_rows) in
        [("-distance", 499, 1), ("sin(distance)", 343, 1), ("distance ** 3", 0, 0)]
    {
        let found = at_origin(&index, Question::nearest().score(score));
        assert_eq!(
            (found.row(0).next().unwrap().block, found.scanned_rows),
            (block, scanned_rows),
            "{score}"
        );
    }
}

#[test]
fn blocks_lost_to_missing_values_are_counted() {
    let (index, columns) =
        (stops([1.0, 2.0, 3.0, 4.0]), Columns::new().numbers("lanes", vec![f64::NAN, 1.0, f64::NAN, 3.0]));
    let cases = [
        (Question::nearest().filter("block.lanes >= 2"), 2, 3),
        (Question::nearest().filter("not block.lanes < 2"), 2, 3),
        (Question::nearest().filter("distance < 9 and block.lanes >= 2"), 2, 3),
        (Question::nearest().filter("block.lanes > distance - 3").subset(&[false, true, true, true]), 1, 1),
        (Question::nearest().filter("block.lanes >= 2 or distance > 2"), 0, 2),
        (Question::nearest().filter("coalesce(block.lanes, 2) >= 2"), 0, 0),
        (Question::nearest().score("distance / block.lanes"), 2, 3),
    ];
    for (question, lost, block) in cases {
        let question = question.columns(&columns);
        assert_eq!(index.prepare(question.clone()).unwrap().lost_to_missing(), lost, "{question:?}");
        assert_eq!(at_origin(&index, question).row(0).next().unwrap().block, block);
    }
}

#[test]
fn a_total_sums_in_block_order() {
    let (index, columns) = (
        stops([4.0, 1.0, 3.0, 2.0, 9.0]),
        Columns::new().numbers("jobs", vec![1e16, 1.0, f64::NAN, -1e16, 5.0]),
    );
    let query = index.prepare(Question::total("block.jobs").columns(&columns).within(4.0)).unwrap();
    let totals = query.answer(Points::planar(&[0.0, 99.0, f64::NAN], &[0.0; 3]).unwrap()).unwrap().totals;
    assert!(totals[..2] == [0.0; 2] && totals[2].is_nan(), "{totals:?}");
    assert_eq!(at_origin(&index, Question::total("distance < 3.5").within(f64::INFINITY)).totals, [3.0]);
}

#[test]
fn a_heading_picks_the_carriageway() {
    let lines = [
        "LINESTRING(10 50,10.01 50)",
        "LINESTRING(10.01 50.0002,10.005 50.0002,10 50.0002)",
        "POINT(10.004 50)",
    ];
    let index = Index::new(&parse(Wgs84, &lines)).unwrap();
    let query =
        index.prepare(Question::nearest().filter("angle_between(point.heading, direction) < 30")).unwrap();
    let headings = Columns::new().numbers("heading", vec![80.0, -85.0, 0.0, f64::NAN]);
    let found = query
        .answer(Rows::from(Points::lon_lat(&[10.004; 4], &[50.0; 4]).unwrap()).columns(&headings))
        .unwrap();
    assert!(found.matches.iter().map(|found| found.map(|found| found.block)).eq([
        Some(0),
        Some(1),
        None,
        None
    ]));
}

#[test]
fn geometry_has_the_stated_values() {
    let blocks = [
        "LINESTRING(3 4,3 0,-5 0,-5 12)",
        "MULTILINESTRING((0 2,1 2),(5 5,5 7))",
        "POLYGON((1 0,2 0,2 1,1 1))",
        "POINT(0 1)",
    ];
    let index = Index::new(&parse(Planar, &blocks)).unwrap();
    let expected: [(&str, &[f64]); 6] = [
        ("start_distance", &[5.0, -1.0, -1.0, 1.0]),
        ("end_distance", &[13.0, -1.0, -1.0, 1.0]),
        ("span", &[128f64.sqrt(), -1.0, -1.0, 0.0]),
        ("length", &[24.0, 3.0, 4.0, 0.0]),
        ("along", &[7.0, 0.0, -1.0, -1.0]),
        ("direction", &[270.0, 90.0, -1.0, -1.0]),
    ];
    for (name, values) in expected {
        let found = at_origin(&index, Question::k_nearest(4).score(&format!("coalesce({name}, -1)")));
        assert!(
            found.row(0).count() == 4 && found.row(0).all(|hit| hit.score == Some(values[hit.block])),
            "{name}: {found:?}"
        );
    }
}

#[test]
fn pieces_read_their_own_rows_columns() {
    let (index, wanted) =
        (stops((0..10).map(f64::from)), (0..5_000).map(|row| f64::from(row % 10)).collect::<Vec<_>>());
    let query = index
        .prepare(Question::all().within(20.0).filter("distance <= point.most").score("-distance"))
        .unwrap();
    let (columns, zeros) = (Columns::new().numbers("most", &wanted), vec![0.0; 5_000]);
    for piece in
        query.pieces(Rows::from(Points::planar(&zeros, &zeros).unwrap()).columns(&columns), 999).unwrap()
    {
        let (rows, found) = piece.unwrap();
        assert!(found.matches.len() <= 999);
        assert!(rows.zip(0..).all(|(row, at)| found.row(at).map(|hit| hit.block).eq((0..=row % 10).rev())));
    }
}
