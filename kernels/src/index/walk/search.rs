//! Walking the tree for each packet.

use std::cell::Cell;
use std::ops::Range;

use super::catalog::{Catalog, NO_BLOCK};
use super::collector::Collector;
use super::pace::Pace;
use super::packet::{MOST_STRIPS, Strip};
use super::queue::{Queue, Row};
use super::ruler::Ruler;
use super::{Ask, Finder, Sink};
use crate::Key;
use crate::bounds::Bounds;
use crate::index::tree::Route;
use crate::isa::dispatch;
use crate::lanes::{LANES, Machine, Real, Vector};
use crate::query::{Batch, Take};

/// The rows that are fetched at once, so that their reads overlap.
const FETCHED_ROWS: usize = 512;

impl<G: Ruler<D>, const D: usize> Finder for Catalog<G, D> {
    fn find(&self, ask: &Ask, batch: Batch<'_>, mut sink: Sink<'_, '_>) {
        sink.start(batch.len());
        let queue = Queue::new(self, batch, |row| sink.skip(row));
        // A margin needs the runner-up too, wherever it is.
        let (take, most_cost) = match ask.take {
            Take::Best(k) if ask.has_margin => (Take::Best(k + 1), f64::MAX),
            take => (take, greatest_cost(ask.radius)),
        };
        let seen = Seen::new(if self.sole_blocks.is_empty() { 0 } else { self.shapes.paths.blocks() });
        let walker = Walker { catalog: self, ask, take, most_cost, seen };
        dispatch!(self.shapes.cpu, |machine| walker.find(machine, batch, &queue, sink));
    }
}

/// The greatest cost whose root is at most `radius`.
fn greatest_cost(radius: f64) -> f64 {
    let mut cost = (radius * radius).next_up().next_up().next_up().min(f64::MAX);
    while cost.sqrt() > radius {
        cost = cost.next_down();
    }
    cost
}

/// The blocks that a packet has measured, where it can meet one twice.
struct Seen {
    words: Vec<Cell<u64>>,
}

impl Seen {
    fn new(blocks: usize) -> Self {
        Self { words: vec![Cell::new(0); blocks.div_ceil(64)] }
    }

    #[inline(always)]
    fn has(&self, block: u32) -> bool {
        self.words.get(block as usize / 64).is_some_and(|word| word.get() >> (block % 64) & 1 == 1)
    }

    #[inline(always)]
    fn flip(&self, block: u32) {
        self.words[block as usize / 64].update(|word| word ^ 1 << (block % 64));
    }
}

struct Walker<'a, G, const D: usize> {
    catalog: &'a Catalog<G, D>,
    ask: &'a Ask,
    take: Take,
    most_cost: f64,
    seen: Seen,
}

impl<G: Ruler<D>, const D: usize> Walker<'_, G, D> {
    #[inline(always)]
    fn find<M: Machine>(&self, machine: M, batch: Batch<'_>, queue: &Queue, mut sink: Sink<'_, '_>) {
        let mut strips = Vec::new();
        for _ in 0..queue.order.len().div_ceil(LANES).min(MOST_STRIPS) {
            strips.push(Strip::<M, G>::empty(machine, Collector::new(machine, self.take)));
        }
        let (mut pace, mut fetched, mut met) = (Pace::START, Vec::new(), Vec::new());
        for order in queue.order.chunks(FETCHED_ROWS) {
            queue.fetch(order, &mut fetched);
            let (mut waiting, unit) = (&fetched[..], G::unit_lengths(fetched[0].point[1])[1]);
            while let Some(first) = waiting.first() {
                let parts = self.catalog.parts_of(first.key);
                let (len, budget) = pace.next(waiting, parts.len());
                let (rows, later) = waiting.split_at(len);
                sink.prefetch(rows);

                let bounds = bounds_of(rows);
                let (centre, strips) = (G::centre(bounds.centre()), &mut strips[..len.div_ceil(LANES)]);
                let guess = if matches!(self.take, Take::Best(_)) {
                    pace.guess(parts.len()) * unit
                } else {
                    f64::INFINITY
                };
                let most_cost = self.most_cost.min(guess * guess);
                for (strip, rows) in strips.iter_mut().zip(rows.chunks(LANES)) {
                    strip.load(machine, rows, batch.ids, &centre, most_cost);
                }
                let is_narrow = bounds.extent() == 0.0;
                let budget = if is_narrow { usize::MAX } else { budget };
                let (measured, limit) = self.walk(machine, centre, strips, (parts, budget), &mut met);
                met.drain(..).for_each(|block| self.seen.flip(block));
                if measured > budget {
                    pace.gave_up(&bounds);
                    continue;
                }
                let mut cutoffs = machine.splat64(0.0);
                for strip in strips.iter() {
                    cutoffs = cutoffs.greater(strip.collector.cutoffs);
                }
                if most_cost < self.most_cost && cutoffs.less_bits(machine.splat64(most_cost)) != u8::MAX {
                    pace.guessed_short();
                    continue;
                }
                pace.finished(rows, later.first(), is_narrow, measured, limit / unit);

                for (strip, rows) in strips.iter_mut().zip(rows.chunks(LANES)) {
                    if !sink.write(machine, self.ask, rows, &mut strip.collector) {
                        return;
                    }
                }
                waiting = later;
            }
        }
    }

    /// Offers the strips every block of `parts` that could matter to a row. Returns how many it
    /// measured, and how far it had to look. It stops as soon as they are over the budget.
    #[inline(always)]
    fn walk<M: Machine>(
        &self,
        machine: M,
        mut centre: G::Centre,
        strips: &mut [Strip<M, G>],
        (parts, budget): (Range<usize>, usize),
        met: &mut Vec<u32>,
    ) -> (usize, f64) {
        let (catalog, mut limit, mut measured) = (self.catalog, limit_of(machine, strips), 0);
        catalog.tree.search(
            machine,
            Route { leaves: Some(parts), is_nearest_first: matches!(self.take, Take::Best(_)) },
            limit,
            #[inline(always)]
            |node, boxes| {
                let floors = G::floors(machine, &mut centre, boxes);
                let Some(sole_blocks) =
                    catalog.sole_blocks.get(node).filter(|_| node >= catalog.blocks.len().div_ceil(LANES))
                else {
                    return floors;
                };
                let mut least = [f64::NEG_INFINITY; LANES];
                for lane in 0..LANES {
                    if sole_blocks[lane] != NO_BLOCK && self.seen.has(sole_blocks[lane]) {
                        least[lane] = f64::INFINITY;
                    }
                }
                floors.greater(machine.f64s(least))
            },
            #[inline(always)]
            |part| {
                let block = catalog.blocks[part];
                if !catalog.sole_blocks.is_empty() {
                    if self.seen.has(block) {
                        return limit;
                    }
                    self.seen.flip(block);
                    met.push(block);
                }
                measured += 1;
                if measured > budget {
                    return f64::NEG_INFINITY;
                }
                let (shape, mut has_fallen) = (catalog.shapes.get(block, self.ask.is_boundary), false);
                for strip in strips.iter_mut() {
                    let costs = catalog.shapes.costs(machine, strip, &shape);
                    has_fallen |= self.offer(machine, strip, block, costs);
                }
                if has_fallen {
                    limit = limit_of(machine, strips);
                }
                limit
            },
        );
        (measured, limit)
    }

    /// Offers a block and its copies to the rows that do not exclude them. Returns whether the
    /// cutoffs may have fallen.
    #[inline(always)]
    fn offer<M: Machine>(&self, machine: M, strip: &mut Strip<M, G>, mut block: u32, costs: M::F64) -> bool {
        let (zero, none, mut has_fallen) = (machine.splat64(0.0), machine.splat64(f64::INFINITY), false);
        // Copies come in block order, so once a row has had k of them the rest lose.
        let mut taken = zero;
        loop {
            let mut offered = costs;
            if let Some(ids) = &self.ask.ids {
                let id = machine.splat64(Key::number(ids[block as usize]).into());
                offered = id.if_less(strip.ids, costs, strip.ids.if_less(id, costs, none));
            }
            has_fallen |= strip.collector.offer(offered, block);
            let Some(copy) = self.catalog.next_copy(block) else { return has_fallen };
            taken = taken + offered.if_less(none, machine.splat64(1.0), zero);
            let wanted = if let Take::Best(k) = self.take { machine.splat64(k as f64) } else { none };
            if taken.less_bits(wanted) & !strip.collector.cutoffs.less_bits(costs) == 0 {
                return has_fallen;
            }
            block = copy;
        }
    }
}

/// The floor from which a box holds nothing for any row.
#[inline(always)]
fn limit_of<M: Machine, G: Ruler<D>, const D: usize>(machine: M, strips: &[Strip<M, G>]) -> f64 {
    let (zero, mut limits) = (machine.splat64(0.0), machine.splat64(0.0));
    for strip in strips {
        limits = limits.greater(strip.collector.cutoffs.greater(zero).sqrt() + strip.offsets);
    }
    limits.greatest()
}

/// Two boxes grow in turn, so that neither waits for the other.
#[inline(always)]
fn bounds_of(rows: &[Row]) -> Bounds {
    let mut halves = [Bounds::around([rows[rows.len() - 1].point]); 2];
    for pair in rows.as_chunks::<2>().0 {
        halves =
            [0, 1].map(|half| halves[half].union(Bounds { low: pair[half].point, high: pair[half].point }));
    }
    halves[0].union(halves[1])
}
