//! The questions beyond the plain one, and how their rows are shared out.

mod answers;
mod keys;
mod pieces;
mod question;
mod rows;

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;

pub(crate) use answers::Slots;
pub use answers::{Answers, Hit, Side};
pub use keys::{Key, Keys};
pub use pieces::Pieces;
pub(crate) use question::Take;
pub use question::{Detail, Question};
pub(crate) use rows::Batch;
pub use rows::Rows;

use crate::index::walk::{Ask, Finder, Layout, Lists, Sink};
use crate::{Error, Index, Kernel, Planar, Points, Space};

/// The rows that are put in spatial order at once, and the most entries that they may have. Twice
/// the rows make tighter packets, and lose as much to the caches; lists already do at half.
const TILE_ROWS: usize = 1 << 18;
const TILE_ENTRIES: usize = 1 << 23;

/// Rows that take longer than waking a thread does.
const ROWS_PER_TASK: usize = 256;

/// A [`Question`] that is ready for any number of rows, from any number of threads.
///
/// ```
/// use nearblock::{Blocks, Detail, Index, Points, Question};
///
/// let stops = Index::new(&Blocks::from_points(Points::planar(&[0.0, 9.0, 4.0], &[0.0; 3])?)?)?;
/// let query = stops.prepare(Question::k_nearest(2).details([Detail::Bearing]))?;
///
/// let answers = query.answer(Points::planar(&[7.0], &[0.0])?)?;
/// let found: Vec<_> = answers.row(0).map(|hit| (hit.block, hit.distance, hit.bearing)).collect();
/// assert_eq!(found, [(1, 2.0, Some(90.0)), (2, 3.0, Some(270.0))]);
/// # Ok::<(), nearblock::Error>(())
/// ```
#[derive(Clone)]
pub struct Query<S: Space = Planar> {
    index: Index<S>,
    way: Way<S>,
    ask: Ask,
    is_matching: bool,
    details: Vec<Detail>,
    is_parallel: bool,
}

#[derive(Clone)]
enum Way<S: Space> {
    /// The plain query's fast path, on the blocks that are eligible.
    Plain(Index<S>),
    Walk(Arc<dyn Finder>),
}

impl<S: Space> Index<S> {
    /// Checks a question, and does all that does not depend on the rows.
    pub fn prepare(&self, question: Question<'_>) -> Result<Query<S>, Error> {
        question.check(self.len())?;
        let Question { take, radius, subset, keys, ids, is_boundary, details } = question;
        let has_margin = details.contains(&Detail::Margin);
        let way = match take == Take::Best(1) && keys.is_none() && ids.is_none() && !has_margin {
            true => Way::Plain(self.select(subset, is_boundary)?),
            false => Way::Walk(self.finder(subset, keys)?),
        };
        let ask = Ask {
            take,
            radius: radius.unwrap_or(f64::INFINITY),
            ids: ids.map(Into::into),
            is_boundary,
            has_margin,
        };
        Ok(Query { index: self.clone(), way, ask, is_matching: keys.is_some(), details, is_parallel: false })
    }
}

impl<S: Space> Query<S> {
    /// The same on rayon's threads, in the pool that it is called from. The answers do not change.
    #[must_use]
    pub fn parallel(self) -> Self {
        Self { is_parallel: true, ..self }
    }

    /// Answers every row. Fails if they lack what the question needs, or the result fits no memory.
    pub fn answer<'a>(&self, rows: impl Into<Rows<'a, S>>) -> Result<Answers, Error> {
        let mut answers = Answers::default();
        self.answer_into(rows, &mut answers).map(|()| answers)
    }

    /// The same into earlier answers, whose memory it uses again. After a failure they are empty.
    pub fn answer_into<'a>(&self, rows: impl Into<Rows<'a, S>>, answers: &mut Answers) -> Result<(), Error> {
        let filled = self.checked(rows.into()).and_then(|rows| self.fill(rows, answers));
        filled.inspect_err(|_| *answers = Answers::default())
    }

    fn checked<'a>(&self, rows: Rows<'a, S>) -> Result<Batch<'a>, Error> {
        rows.checked(self.is_matching, self.ask.ids.is_some())
    }

    fn fill(&self, rows: Batch<'_>, answers: &mut Answers) -> Result<(), Error> {
        answers.k = 0;
        answers.offsets.clear();
        let counted = if self.ask.take == Take::Count { rows.len() } else { 0 };
        answers::fit(&mut answers.counts, 0..counted)?;
        match (self.ask.take, &self.way) {
            (Take::Best(k), _) => self.fill_best(rows, k, answers),
            (Take::All, Way::Walk(finder)) => self.fill_all(&**finder, rows, answers),
            (_, way) => {
                self.count(way, rows, &mut answers.counts);
                answers.slots(0, 0, &[]).map(drop)
            }
        }
    }

    fn fill_best(&self, rows: Batch<'_>, k: usize, answers: &mut Answers) -> Result<(), Error> {
        answers.k = k;
        let mut slots = answers.slots(0, rows.len().saturating_mul(k), &self.details)?;
        let tasks = self.tiles(rows, Take::Best(k)).map(|tile| (tile, slots.take_front(tile.len() * k)));
        self.run(tasks.collect(), |(tile, mut slots)| {
            match &self.way {
                Way::Plain(index) => index.within(self.ask.radius)?.nearest_into(
                    Points::<S>::of_columns(tile.x, tile.y),
                    slots.blocks,
                    slots.distances,
                )?,
                Way::Walk(finder) => finder.find(&self.ask, tile, Sink::Best(k, &mut slots)),
            }
            self.describe(tile, Layout::Width(k), slots)
        })
    }

    /// A tile's lists are made in spatial order. Once their lengths are known, they are copied to their places.
    fn fill_all(&self, finder: &dyn Finder, rows: Batch<'_>, answers: &mut Answers) -> Result<(), Error> {
        let tiles: Vec<_> = self.tiles(rows, Take::All).collect();
        let (mut lists, mut entries) = (vec![Lists::default(); self.threads(rows)], 0);
        answers.offsets.reserve(rows.len() + 1);
        answers.offsets.push(0);
        for tiles in tiles.chunks(lists.len()) {
            self.run(tiles.iter().zip(&mut lists).collect(), |(&tile, lists)| {
                finder.find(&self.ask, tile, Sink::Lists(lists));
                lists.check()
            })?;
            let first = entries;
            for &count in lists[..tiles.len()].iter().flat_map(|lists| &lists.counts) {
                entries += count as usize;
                answers.offsets.push(entries as u64);
            }
            let mut slots = answers.slots(first, entries, &self.details)?;
            let tasks =
                tiles.iter().zip(&lists).map(|(&tile, lists)| (tile, lists, slots.take_front(lists.len)));
            self.run(tasks.collect(), |(tile, lists, mut slots)| {
                lists.copy_to(&mut slots);
                self.describe(tile, Layout::Counts(&lists.counts), slots)
            })?;
        }
        answers.slots(entries, entries, &self.details).map(drop)
    }

    fn count(&self, way: &Way<S>, rows: Batch<'_>, mut counts: &mut [u32]) {
        let Way::Walk(finder) = way else { unreachable!("only the nearest block has the plain way") };
        let ask = Ask { take: Take::Count, ..self.ask.clone() };
        let tasks =
            self.tiles(rows, Take::Count).map(|tile| (tile, answers::take_front(&mut counts, tile.len())));
        let counted = self.run(tasks.collect(), |(tile, counts)| {
            finder.find(&ask, tile, Sink::Counts(counts));
            Ok(())
        });
        counted.expect("counting does not fail");
    }

    fn describe(&self, rows: Batch<'_>, layout: Layout<'_>, slots: Slots<'_>) -> Result<(), Error> {
        if self.details.iter().any(|&detail| detail != Detail::Margin) {
            self.index.geometry()?.describe(rows, layout, self.ask.is_boundary, slots);
        }
        Ok(())
    }

    /// Size is tested first because asking for the thread count starts rayon's global pool.
    fn threads(&self, rows: Batch<'_>) -> usize {
        match self.is_parallel && rows.len() >= 2 * ROWS_PER_TASK {
            true => rayon::current_num_threads().min(rows.len() / ROWS_PER_TASK),
            false => 1,
        }
    }

    /// Equal runs of rows, as many for each thread.
    fn tiles<'a>(&self, rows: Batch<'a>, take: Take) -> impl Iterator<Item = Batch<'a>> + use<'a, S> {
        let most_rows = match take {
            Take::Best(k) => TILE_ROWS.min(TILE_ENTRIES / k),
            Take::All => TILE_ROWS / 2,
            Take::Count => TILE_ROWS,
        };
        let tiles = rows.len().div_ceil(most_rows).next_multiple_of(self.threads(rows));
        let size = rows.len().div_ceil(tiles.max(1)).max(1);
        (0..rows.len()).step_by(size).map(move |start| rows.part(start..rows.len().min(start + size)))
    }

    fn run<T: Send>(
        &self,
        tasks: Vec<T>,
        work_on: impl Fn(T) -> Result<(), Error> + Send + Sync,
    ) -> Result<(), Error> {
        if self.is_parallel && tasks.len() > 1 {
            return tasks.into_par_iter().try_for_each(work_on);
        }
        tasks.into_iter().try_for_each(work_on)
    }
}

impl<S: Space> fmt::Debug for Query<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("index", &self.index)
            .field("take", &self.ask.take)
            .field("radius", &self.ask.radius)
            .field("details", &self.details)
            .finish_non_exhaustive()
    }
}
