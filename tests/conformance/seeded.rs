//! Seeded inputs, against the slow reference and against the plain loop's bits.

use nearblock::{Matches, Naive, Planar, Rule};
use nearblock_harness::reference::Verdict;
use nearblock_harness::shape::{Shape, Xy};
use nearblock_harness::workload::{SpaceName, Town};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Subject;
use crate::support::scene::Scene;
use crate::support::{ask, assert_same, blocks_of, seeds};

const WIDEST_LANES: usize = 8;

pub fn every_length_with_the_winner_in_every_lane(subject: Subject) {
    for length in 0..=4 * WIDEST_LANES + 1 {
        let posts: Vec<_> = (0..length).map(|at| Shape::line([[at as f64, 0.0], [at as f64, 1.0]])).collect();
        let kernel = subject.prepare(&blocks_of(Planar, &posts), Rule::Nearest).unwrap();
        for rows in 0..=4 * WIDEST_LANES + 1 {
            let winner = |row: usize| (row + rows).checked_rem(length);
            let points: Vec<Xy> =
                (0..rows).map(|row| [winner(row).unwrap_or(0) as f64 + 0.25, 0.5]).collect();
            let found = ask(Planar, &kernel, &points);
            let found: Vec<_> =
                found.iter().map(|found| found.map(|found| (found.block, found.distance))).collect();
            let expected: Vec<_> = (0..rows).map(|row| winner(row).map(|block| (block, 0.25))).collect();
            assert_eq!(found, expected, "blocks={length} rows={rows}");
        }
    }
}

pub fn nearest_agrees_with_the_reference(subject: Subject) {
    agrees_with_the_reference(subject, Rule::Nearest);
}

pub fn ellipse_agrees_with_the_reference(subject: Subject) {
    agrees_with_the_reference(subject, Rule::ELLIPSE);
}

fn agrees_with_the_reference(subject: Subject, rule: Rule) {
    let mut matched = 0;
    for seed in seeds(60) {
        let mut scene = Scene::new(seed);
        let shapes = scene.lines();
        let (blocks, points) = (blocks_of(Planar, &shapes), scene.points(&shapes, 100));
        let found = subject.ask(&blocks, rule, &points);
        for (row, &point) in points.iter().enumerate() {
            let checked = Verdict::planar(&shapes, rule, point).check(found.row(row));
            checked.unwrap_or_else(|fault| panic!("seed={seed} row={row}: {fault}"));
        }
        assert_same(
            &found,
            &ask(Planar, &Naive::new(&blocks, rule).unwrap(), &points),
            &format!("seed={seed}"),
        );
        matched += found.iter().flatten().count();
    }
    assert!(matched > 2_000, "only {matched} rows tested a match");
}

pub fn batches_and_row_order_change_nothing(subject: Subject) {
    let (town, random) = (Town::new(200, 5).streets(SpaceName::Planar), &mut ChaCha8Rng::seed_from_u64(5));
    let (kernel, rows) =
        (subject.prepare(town.planar().unwrap(), Rule::Nearest).unwrap(), town.rows(9_000, 1));
    let points: Vec<Xy> = (0..9_000).map(|row| rows.point(row)).collect();
    let three_threads = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let whole = three_threads.install(|| ask(Planar, &kernel, &points));

    let mut order: Vec<usize> = (0..points.len()).collect();
    order.shuffle(random);
    let (mut pieced, mut left) = (Matches::unmatched(points.len()), &order[..]);
    while !left.is_empty() {
        let batch = left.split_off(..random.random_range(1..700).min(left.len())).unwrap();
        let found = ask(Planar, &kernel, &batch.iter().map(|&row| points[row]).collect::<Vec<_>>());
        for (at, &row) in batch.iter().enumerate() {
            (pieced.blocks[row], pieced.distances[row]) = (found.blocks[at], found.distances[at]);
        }
    }
    assert_same(&pieced, &whole, "in shuffled batches");
}
