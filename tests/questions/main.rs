//! The questions beyond the plain one: named cases, and seeded scenes against the slow reference.

mod cases;
mod details;
mod interface;
mod seeded;
#[path = "../support/mod.rs"]
mod support;

use nearblock::{Answers, Hit, Index, Points, Question, Space};
use nearblock_harness::shape::Xy;
use nearblock_harness::workload::Rows;

fn answer<S: Space>(space: S, index: &Index<S>, question: Question<'_>, points: &[Xy]) -> Answers {
    let rows: Rows = points.iter().copied().collect();
    index.prepare(question).unwrap().answer(Points::new(space, &rows.x, &rows.y).unwrap()).unwrap()
}

/// What one point finds among blocks given as WKT.
fn hits<S: Space>(space: S, point: Xy, blocks: &[impl AsRef<str>], question: Question<'_>) -> Vec<Hit> {
    answer(space, &Index::new(&support::parse(space, blocks)).unwrap(), question, &[point]).row(0).collect()
}

fn pairs(hits: impl IntoIterator<Item = Hit>) -> Vec<(usize, f64)> {
    hits.into_iter().map(|hit| (hit.block, hit.distance)).collect()
}
