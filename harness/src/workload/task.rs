//! The questions beyond the plain one, as work to time.

use std::sync::Arc;

use anyhow::Result;
use nearblock::{Detail, Index, Kernel, Keys, Points, Question, Space, Wgs84};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{AnyBlocks, Rows, Workload};

/// The radius of `all` and `count`, in the workload's unit.
pub const RADIUS: f64 = 100.0;

const KEY_COUNTS: [u32; 4] = [2, 30, 500, 10_000];

/// What is asked of each row.
#[derive(Debug, Clone)]
pub enum Task {
    /// The k nearest blocks.
    KNearest(usize),
    /// Every block within [`RADIUS`].
    All,
    /// Their number.
    Count,
    /// The nearest block that has the row's label.
    Match(Arc<Labels>),
    /// The nearest block, with every detail but the margin.
    Details,
}

/// Labels dealt to the blocks at random.
#[derive(Debug)]
pub struct Labels {
    /// Each block's, from 0.
    pub of_blocks: Vec<u32>,
    /// The same as the index takes them.
    pub keys: Keys<u32>,
    /// Whether a row has its nearest block's label. Otherwise it has any block's.
    is_near: bool,
}

impl Task {
    /// The question that the index is asked.
    pub fn question(&self) -> Question<'_> {
        match self {
            Self::KNearest(k) => Question::k_nearest(*k),
            Self::All => Question::all().within(RADIUS),
            Self::Count => Question::count().within(RADIUS),
            Self::Match(labels) => Question::nearest().matching(&labels.keys),
            Self::Details => Question::nearest()
                .details(Detail::ALL.into_iter().filter(|&detail| detail != Detail::Margin)),
        }
    }

    /// The most blocks that a row can have, if that is known beforehand.
    pub fn k(&self) -> Option<usize> {
        match self {
            Self::KNearest(k) => Some(*k),
            Self::Match(_) | Self::Details => Some(1),
            Self::All | Self::Count => None,
        }
    }
}

impl Workload {
    /// Each question on these blocks, and those that a k-d tree can answer on their centroids too.
    pub fn questions(&self) -> Result<Vec<Self>> {
        let spatial = |workload: &Self, k| {
            [
                workload.asking(&format!("k = {k}"), Task::KNearest(k)),
                workload.asking(&format!("all within {RADIUS}"), Task::All),
                workload.asking(&format!("count within {RADIUS}"), Task::Count),
            ]
        };
        let mut all = Vec::from(spatial(self, if self.is_points() { 10 } else { 5 }));
        for count in KEY_COUNTS {
            all.extend([true, false].map(|is_near| self.matching(count, is_near)));
        }
        all.push(self.asking("every detail but the margin", Task::Details));
        if !self.is_points() {
            all.extend(spatial(&self.centroids()?, 10));
        }
        Ok(all)
    }

    /// The same blocks and rows, with another question.
    pub fn asking(&self, name: &str, task: Task) -> Self {
        Self { task: Some(task), ..self.renamed(name) }
    }

    /// The same, matched by one of `count` labels.
    pub fn matching(&self, count: u32, is_near: bool) -> Self {
        let random = &mut ChaCha8Rng::seed_from_u64(count.into());
        let of_blocks: Vec<_> = self.shapes.iter().map(|_| random.random_range(0..count)).collect();
        let labels = Labels { keys: Keys::new(of_blocks.iter().copied().map(Some)), of_blocks, is_near };
        let name = format!("match, {count} keys, {}", if is_near { "near" } else { "across town" });
        self.asking(&name, Task::Match(labels.into()))
    }

    /// Gives the rows whatever else the task needs.
    pub(super) fn complete(&self, rows: &mut Rows, random: &mut ChaCha8Rng) {
        fn nearest<S: Space>(space: S, blocks: &nearblock::Blocks<S>, rows: &Rows) -> Result<Vec<usize>> {
            let found = Index::new(blocks)?.nearest(Points::new(space, &rows.x, &rows.y)?);
            Ok(found.iter().map(|found| found.map_or(0, |found| found.block)).collect())
        }
        let Some(Task::Match(labels)) = &self.task else { return };
        let blocks = match (labels.is_near, &*self.blocks) {
            (true, AnyBlocks::Planar(blocks)) => nearest(nearblock::Planar, blocks, rows),
            (true, AnyBlocks::Wgs84(blocks)) => nearest(Wgs84, blocks, rows),
            (false, _) => Ok(rows.x.iter().map(|_| random.random_range(0..self.shapes.len())).collect()),
        };
        let blocks = blocks.expect("blocks that fit in memory can be indexed");
        rows.labels = blocks.into_iter().map(|block| labels.of_blocks[block]).collect();
        rows.keys = labels.keys.find_all(rows.labels.iter().copied().map(Some));
    }
}
