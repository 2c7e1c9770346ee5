//! The nearest block of a key that has few edges. Measuring them all takes less than putting its
//! rows in order would.

use super::ruler::Ruler;
use super::shapes::Shapes;
use crate::lanes::{LANES, Machine, Real, Vector, prefetch};
use crate::query::{Batch, Slots};
use crate::space::sealed::Range;
use crate::{BlockId, Key};

/// Beyond about this many edges the walk was the quicker, at 1M rows on San Francisco.
const MOST_EDGES: usize = 80;

/// How many rows ahead a key's edges are fetched.
const AHEAD: usize = 12;

/// An edge in each lane, and its block.
#[repr(align(32))]
struct Bundle {
    ends: [[[f64; LANES]; 2]; 2],
    blocks: [u32; LANES],
}

/// The edges of each key that has few and no polygon, in block order.
#[derive(Default)]
pub(super) struct Bundles {
    bundles: Vec<Bundle>,
    /// Where each key's start, by its number, and where the last end.
    starts: Vec<u32>,
}

impl Bundles {
    /// `parts` has the block of each part of each key, from the number 1.
    pub fn new<'a, G: Ruler<D>, const D: usize>(
        shapes: &Shapes<G, D>,
        parts: impl ExactSizeIterator<Item = &'a [u32]>,
    ) -> Self {
        let (mut all, mut blocks, mut edges) =
            (Self { bundles: Vec::with_capacity(parts.len()), starts: vec![0; 2] }, Vec::new(), Vec::new());
        for parts in parts {
            blocks.clear();
            blocks.extend(parts.iter().take(MOST_EDGES + 1));
            blocks.sort_unstable();
            blocks.dedup();
            edges.clear();
            edges.extend(
                blocks
                    .iter()
                    .flat_map(|&block| shapes.edges_of(block).map(move |edge| (edge, block)))
                    .take(MOST_EDGES + 1),
            );
            let is_few = parts.len().max(edges.len()) <= MOST_EDGES
                && blocks.iter().all(|&block| shapes.areas_of(block).is_empty());
            for edges in edges.chunks(LANES).filter(|_| is_few) {
                let mut bundle = Bundle { ends: [[[0.0; LANES]; 2]; 2], blocks: [0; LANES] };
                for lane in 0..LANES {
                    let (edge, block) = edges[lane.min(edges.len() - 1)];
                    let ([a, b], [to_a, to_b]) = (shapes.edges[edge].0, &mut bundle.ends);
                    [to_a[0][lane], to_a[1][lane], to_b[0][lane], to_b[1][lane]] = [a[0], a[1], b[0], b[1]];
                    bundle.blocks[lane] = block;
                }
                all.bundles.push(bundle);
            }
            all.starts.push(all.bundles.len() as u32);
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.bundles.is_empty()
    }

    #[inline(always)]
    fn of(&self, key: Option<Key>) -> &[Bundle] {
        match self.starts.get(Key::number(key) as usize..) {
            Some(&[start, end, ..]) => &self.bundles[start as usize..end as usize],
            _ => &[],
        }
    }

    /// Answers the rows that it can, into one entry for each, and says of each whether it did.
    #[inline(always)]
    pub fn answer<M: Machine, G: Ruler<D>, const D: usize>(
        &self,
        machine: M,
        batch: Batch<'_>,
        radius: f64,
        slots: &mut Slots<'_>,
    ) -> Vec<bool> {
        let (keys, none, mut is_answered) =
            (batch.keys.unwrap_or_default(), machine.splat64(f64::INFINITY), vec![false; batch.len()]);
        for (row, ((&x, &y), &key)) in batch.x.iter().zip(&batch.y).zip(keys).enumerate() {
            if let Some(coming) = keys.get(row + AHEAD).and_then(|&key| self.of(key).first()) {
                coming.ends.as_flattened().iter().for_each(prefetch);
                prefetch(&coming.blocks);
            }
            let bundles = self.of(key);
            if bundles.is_empty() || !G::Space::is_usable([x, y]) {
                continue;
            }
            let (view, mut least, mut leaders) =
                (G::near_view([machine.splat64(G::wrap(x)), machine.splat64(y)]), none, none);
            for Bundle { ends: [a, b], blocks } in bundles {
                let costs = G::near_cost(
                    &view,
                    [[machine.f64s(a[0]), machine.f64s(a[1])], [machine.f64s(b[0]), machine.f64s(b[1])]],
                );
                let mut numbers = [0.0; LANES];
                (0..LANES).for_each(|lane| numbers[lane] = f64::from(blocks[lane] as i32));
                (leaders, least) =
                    (costs.if_less(least, machine.f64s(numbers), leaders), least.lesser(costs));
            }
            let cost = least.least();
            let (block, distance) =
                (machine.splat64(cost).if_less(least, none, leaders).least() as u32, cost.sqrt());
            (slots.blocks[row], slots.distances[row]) =
                if distance <= radius { (BlockId::new(block), distance) } else { (None, f64::INFINITY) };
            is_answered[row] = G::unsettled(&view, machine.splat64(cost)) == 0;
        }
        is_answered
    }
}
