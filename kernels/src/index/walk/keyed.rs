//! The nearest block that has each row's key, which needs no walk: a key has a plain index of its
//! own, or so few edges that all are measured.

use std::ops::Range;

use super::Matcher;
use super::areas::Areas;
use super::ruler::{Ruler, greatest_cost};
use crate::blocks::{MAX_ITEMS, PathKind, Paths};
use crate::index::edges::Edge;
use crate::index::hilbert::counting_sort;
use crate::index::search::Search;
use crate::isa::{Cpu, dispatch};
use crate::kernel::Tile;
use crate::lanes::{Machine, prefetch};
use crate::query::{Batch, Slots};
use crate::space::sealed::Range as _;
use crate::{BlockId, Error, Index, Key};

/// Beyond about this many edges an index was the quicker, at 1M rows on San Francisco.
const MOST_SCANNED: usize = 40;

/// How many rows ahead a key's edges are fetched.
const AHEAD: usize = 12;

/// The most rows of one key that are copied out at once. They stay in the second-level cache.
const GATHERED_ROWS: usize = 1 << 15;

pub(super) struct Keyed<G, const D: usize> {
    cpu: Cpu,
    /// Where each key starts, by its number, and where the last ends.
    starts: Vec<Start>,
    /// Of the keys that are scanned, in block order, and the block of each.
    edges: Vec<Edge>,
    edge_blocks: Vec<u32>,
    areas: Areas,
    area_blocks: Vec<u32>,
    /// Of the other keys, each with the blocks that it numbers from 0.
    indexes: Vec<(Search<G>, Vec<u32>)>,
}

#[derive(Clone, Copy, Default)]
struct Start {
    edge: u32,
    area: u32,
    index: u32,
}

impl<G: Ruler<D>, const D: usize> Keyed<G, D> {
    pub fn new(
        paths: &Paths,
        cpu: Cpu,
        (keys, subset): (&[Option<Key>], Option<&[bool]>),
        is_boundary: bool,
    ) -> Result<Self, Error> {
        let key_of = |block: usize| {
            if subset.is_none_or(|subset| subset[block]) { Key::number(keys[block]) as usize } else { 0 }
        };
        let (numbered, mut by_key) = ((0..keys.len()).map(key_of).zip(0u32..), vec![0; keys.len()]);
        let ends = counting_sort(numbered.clone(), numbered.map(|pair| pair.0 + 1).max().unwrap_or(1), &mut by_key);
        let (segments, has_areas) = (paths.segments(), !is_boundary && paths.has(PathKind::FirstRing));
        let mut keyed = Self {
            cpu,
            starts: vec![Start::default(); 2],
            edges: Vec::with_capacity(segments.min(MOST_SCANNED * ends.len())),
            edge_blocks: Vec::with_capacity(segments.min(MOST_SCANNED * ends.len())),
            areas: Areas::default(),
            area_blocks: Vec::new(),
            indexes: Vec::new(),
        };
        for blocks in ends.windows(2).map(|span| &by_key[span[0] as usize..span[1] as usize]) {
            let own = blocks.iter().map(|&block| paths.segments_of(block as usize)).sum::<usize>();
            if own > MOST_SCANNED {
                let paths = paths.select(blocks.iter().map(|&block| Some(block as usize)), is_boundary);
                let share = (Index::CACHE_BYTES as u64 * own as u64 / segments as u64) as usize;
                keyed.indexes.push((Search::new(&paths, cpu, share)?, blocks.to_vec()));
            } else {
                blocks.iter().for_each(|&block| keyed.push(paths, block, has_areas));
            }
            if keyed.edges.len() > MAX_ITEMS {
                return Err(Error::TooLarge);
            }
            let [edge, area, index] =
                [keyed.edges.len(), keyed.area_blocks.len(), keyed.indexes.len()].map(|len| len as u32);
            keyed.starts.push(Start { edge, area, index });
        }
        Ok(keyed)
    }

    fn push(&mut self, paths: &Paths, block: u32, has_areas: bool) {
        for path in paths.of(block as usize) {
            path.edges().for_each(|edge| G::cut(edge, &mut self.edges));
        }
        self.edge_blocks.resize(self.edges.len(), block);
        if has_areas {
            self.areas.push::<G>(paths.of(block as usize));
            self.area_blocks.resize(self.areas.polygons.len(), block);
        }
    }

    #[inline(always)]
    fn of(&self, key: Option<Key>) -> Range<Start> {
        match self.starts.get(Key::number(key) as usize..) {
            Some(&[start, end, ..]) => start..end,
            _ => Range::default(),
        }
    }

    /// Answers the rows whose keys have no index, and returns the others, each after its index.
    #[inline(always)]
    fn scan<M: Machine>(&self, machine: M, batch: Batch<'_>, radius: f64, slots: &mut Slots<'_>) -> Vec<[u32; 2]> {
        let (keys, most) = (batch.keys.unwrap_or_default(), greatest_cost(radius));
        let mut indexed = Vec::with_capacity(if self.indexes.is_empty() { 0 } else { keys.len() });
        for (row, ((&x, &y), &key)) in batch.x.iter().zip(&batch.y).zip(keys).enumerate() {
            let Range { start, end } = self.of(key);
            if start.index < end.index {
                indexed.push([start.index, row as u32]);
                continue;
            }
            if row % 64 == 0 && batch.stop.is_due() {
                break;
            }
            if let Some(coming) = keys.get(row + AHEAD).map(|&key| self.of(key).start.edge as usize) {
                self.edges[coming..].iter().take(4).step_by(2).for_each(prefetch);
                self.edge_blocks.get(coming).into_iter().for_each(prefetch);
            }
            let (point, edges) = ([G::wrap(x), y], &self.edges[start.edge as usize..end.edge as usize]);
            let mut found = (None, f64::INFINITY);
            if G::Space::is_usable([x, y]) {
                let mut best = G::nearest_of(machine, edges, point, most);
                if best.cost < f64::INFINITY {
                    best.position = self.edge_blocks[(start.edge + best.position) as usize];
                }
                for area in start.area as usize..end.area as usize {
                    if self.areas.hold(machine, area..area + 1, point) {
                        best.offer(0.0, self.area_blocks[area]);
                    }
                }
                if best.cost.sqrt() <= radius.min(f64::MAX) {
                    found = (BlockId::new(best.position), best.cost.sqrt());
                }
            }
            (slots.blocks[row], slots.distances[row]) = found;
        }
        indexed
    }
}

impl<G: Ruler<D>, const D: usize> Matcher for Keyed<G, D> {
    fn answer(&self, batch: Batch<'_>, radius: f64, slots: &mut Slots<'_>) {
        let indexed = dispatch!(self.cpu, |machine| self.scan(machine, batch, radius, slots));
        let mut rows = vec![0; indexed.len()];
        let ends =
            counting_sort(indexed.iter().map(|&[index, row]| (index as usize, row)), self.indexes.len(), &mut rows);
        let (mut x, mut y, mut blocks, mut distances, mut start) = (vec![], vec![], vec![], vec![], 0);
        for ((search, own_blocks), end) in self.indexes.iter().zip(ends) {
            for rows in rows[std::mem::replace(&mut start, end as usize)..end as usize].chunks(GATHERED_ROWS) {
                for (copy, column) in [(&mut x, batch.x), (&mut y, batch.y)] {
                    copy.clear();
                    copy.extend(rows.iter().map(|&row| column[row as usize]));
                }
                blocks.clear();
                blocks.resize(rows.len(), None);
                distances.resize(rows.len(), 0.0);
                search.answer(Tile { x: &x, y: &y, blocks: &mut blocks, distances: &mut distances }, radius, batch.stop);
                for ((&row, block), &distance) in rows.iter().zip(&blocks).zip(&distances) {
                    slots.blocks[row as usize] = block.and_then(|block| BlockId::new(own_blocks[block.index()]));
                    slots.distances[row as usize] = distance;
                }
            }
        }
    }
}
