//! Refusals, pieces and buffers.

use nearblock::{Answers, Detail, Error, Index, Keys, Planar, Points, Question, Rows};
use nearblock_harness::workload::{SpaceName, Town};

use crate::answer;
use crate::support::parse;

#[test]
fn a_question_that_makes_no_sense_says_why() {
    let (index, keys) = (Index::new(&parse(Planar, &["POINT(0 0)"])).unwrap(), Keys::new([Some(1), Some(2)]));
    let refusals = [
        (Question::k_nearest(0), "k must be from 1 to 10000, not 0"),
        (Question::k_nearest(usize::MAX), "k must be from 1 to 10000"),
        (Question::all(), "need a radius"),
        (Question::count(), "need a radius"),
        (Question::count().within(1.0).details([Detail::Side]), "name no block"),
        (Question::all().within(1.0).details([Detail::Margin]), "no runner-up"),
        (Question::nearest().within(f64::NAN), "must be 0 or more"),
        (Question::nearest().subset(&[]), "the subset has 0 entries for 1 blocks"),
        (Question::nearest().matching(&keys), "match by has 2 entries for 1 blocks"),
        (Question::nearest().excluding(&keys), "exclude by has 2 entries for 1 blocks"),
    ];
    for (question, reason) in refusals {
        let error = index.prepare(question).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert_eq!("angle".parse::<Detail>(), Err(Error::UnknownDetail("angle".into())));
    assert!(Detail::ALL.iter().all(|detail| detail.to_string().parse() == Ok(*detail)));
}

#[test]
fn rows_must_have_what_the_question_needs() {
    let (index, keys) = (Index::new(&parse(Planar, &["POINT(0 0)"])).unwrap(), Keys::new([Some(1)]));
    let (found, too_few, foreign) = (keys.find([None]), keys.find([]), Keys::new([Some(1)]).find([Some(1)]));
    let rows = Rows::from(Points::planar(&[0.0], &[0.0]).unwrap());
    let refusals = [
        (Question::nearest().matching(&keys), rows, "no `keys`"),
        (Question::nearest().excluding(&keys), rows, "no `ids`"),
        (Question::nearest(), rows.keys(&found), "not `matching`"),
        (Question::nearest(), rows.ids(&found), "not `excluding`"),
        (Question::nearest().matching(&keys), rows.keys(&too_few), "0 entries for 1 points"),
        (Question::nearest().matching(&keys), rows.keys(&foreign), "not found in the `Keys`"),
    ];
    for (question, rows, reason) in refusals {
        let error = index.prepare(question).unwrap().answer(rows).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_result_that_fits_no_memory_is_refused() {
    let (index, origin) = (Index::new(&parse(Planar, &["POINT(0 0)"])).unwrap(), ndarray::arr1(&[0.0]));
    let column = origin.broadcast(1 << 45).unwrap();
    let (query, points) =
        (index.prepare(Question::k_nearest(1_000)).unwrap(), Points::planar(column, column).unwrap());
    assert_eq!(query.answer(points).unwrap_err(), Error::TooManyResults(1_000 << 45));
    let (rows, piece) = query.pieces(points, 5_000).unwrap().nth(1).unwrap().unwrap();
    assert_eq!((rows, piece.matches.len()), (5..10, 5_000));
}

#[test]
fn offsets_reach_past_32_bits() {
    let mut answers = Answers::default();
    answers.offsets = vec![0, 1 << 32, (1 << 32) + 5];
    assert_eq!(answers.entries(1), 1 << 32..(1 << 32) + 5);
}

#[test]
fn no_blocks_and_no_points_are_answered() {
    for blocks in [&[][..], &["NULL", "LINESTRING EMPTY"]] {
        let index = Index::new(&parse(Planar, blocks)).unwrap();
        let all = Question::all().within(1.0).details([Detail::Side]);
        for question in
            [Question::nearest().details([Detail::Along]), Question::k_nearest(2).details(Detail::ALL), all]
        {
            assert!(answer(Planar, &index, question.clone(), &[]).is_empty());
            let found = answer(Planar, &index, question, &[[0.0; 2]; 3]);
            assert!(
                found.len() == 3
                    && found.row(2).next().is_none()
                    && found.along.iter().all(|along| along.is_nan())
            );
        }
    }
}

#[test]
fn pieces_threads_and_used_buffers_give_the_whole_answer() {
    let town = Town::new(3_000, 1).streets(SpaceName::Planar);
    let (index, rows) = (Index::new(town.planar().unwrap()).unwrap(), town.rows(300_000, 1));
    let (points, mut used) = (Points::planar(&rows.x, &rows.y).unwrap(), Answers::default());
    let questions = [
        Question::all().within(60.0).details([Detail::Along]),
        Question::count().within(60.0),
        Question::k_nearest(2).within(30.0).details([Detail::Margin]),
        Question::nearest().details([Detail::Side]),
        Question::all().within(20.0),
    ];
    for question in questions {
        let query = index.prepare(question).unwrap();
        let whole = query.answer(points).unwrap();
        let is_same = |piece: &Answers, row: usize, at: usize| {
            piece.row(at).eq(whole.row(row)) && piece.counts.get(at) == whole.counts.get(row)
        };
        query.clone().parallel().answer_into(points, &mut used).unwrap();
        assert!(
            used.len() == points.len() && (0..used.len()).all(|row| is_same(&used, row, row)),
            "{query:?}"
        );

        let mut next_row = 0;
        for piece in query.pieces(points, 50_000).unwrap() {
            let (span, piece) = piece.unwrap();
            assert!(span.start == next_row && span.len() == piece.len() && piece.matches.len() <= 50_000);
            assert!(span.clone().zip(0..).all(|(row, at)| is_same(&piece, row, at)), "{query:?}");
            next_row = span.end;
        }
        assert_eq!(next_row, points.len());
    }
    let (query, few) =
        (index.prepare(Question::all().within(1e9)).unwrap(), Points::planar(&[0.0; 2], &[0.0; 2]).unwrap());
    let sizes: Vec<_> = query.pieces(few, 0).unwrap().map(|piece| piece.unwrap().1.matches.len()).collect();
    assert_eq!(sizes, [index.len(); 2]);
}

#[test]
fn every_question_gives_up_soon_after_it_is_told_to() {
    let index = Index::new(&parse(Planar, &["LINESTRING(0 0,9 9)", "POINT(3 1)"])).unwrap();
    let along: Vec<_> = (0..20_000).map(f64::from).collect();
    let questions = [
        Question::nearest(),
        Question::k_nearest(2).details([Detail::Side]),
        Question::all().within(1e9),
        Question::count().within(1e9),
    ];
    for question in questions {
        let asked = std::sync::atomic::AtomicUsize::new(0);
        let is_due = || asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 20;
        let rows = Rows::from(Points::planar(&along, &along).unwrap()).stop_when(&is_due);
        assert_eq!(index.prepare(question).unwrap().answer(rows).unwrap_err(), Error::Stopped);
        assert!(asked.into_inner() < 30);
    }
}
