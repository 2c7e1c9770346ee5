//! Searching the tree for many rows at once, a level at a time.
//!
//! It takes no branch on what it finds and lets the rows' reads overlap, so it is several times as
//! fast as searching for each row in turn.

use super::rows::{Group, RowSet};
use super::tree::Tree;
use crate::bounds::Bounds;
use crate::lanes::{LANES, Machine, Vector, set_lanes};

/// The most boxes of a level that all rows start from.
const MOST_SHARED: usize = 3;

/// Boxes still to be looked into, each with the row that looks.
#[derive(Default)]
pub(super) struct Frontier {
    /// Positions within a level. Only `len` count; the rest is room to write whole vectors.
    pub items: Vec<u32>,
    pub rows: Vec<u8>,
    pub len: usize,
    lanes: Vec<u8>,
    next: (Vec<u32>, Vec<u8>),
}

/// For each set of lanes, their positions.
static SET_LANES: [[u8; LANES]; 256] = {
    let (mut table, mut entry) = ([[0; LANES]; 256], 0);
    while entry < 256 * LANES {
        let (bits, lane) = (entry / LANES, entry % LANES);
        if bits >> lane & 1 == 1 {
            table[bits][(bits & ((1 << lane) - 1)).count_ones() as usize] = lane as u8;
        }
        entry += 1;
    }
    table
};

impl Tree<2> {
    /// Leaves in `frontier` every leaf that is under a row's limit, but for the one that it has
    /// `seen`. Gives up, and returns false, at more than `most` boxes on a level.
    #[inline(always)]
    pub fn sweep<M: Machine, const N: usize>(
        &self,
        machine: M,
        (group, rows): (&Group<N>, RowSet<N>),
        (limits_sq, seen): (&[f64; N], &[u32; N]),
        most: usize,
        frontier: &mut Frontier,
    ) -> bool {
        let Frontier { items, rows: owners, len, lanes, next } = frontier;
        if items.len() < most + LANES {
            [&mut *items, &mut next.0].into_iter().for_each(|items| items.resize(most + LANES, 0));
            [&mut *owners, &mut *lanes, &mut next.1]
                .into_iter()
                .for_each(|bytes| bytes.resize(most + LANES, 0));
        }
        // Rows that lie close together share the way down for as long as it is narrow.
        let bounds = Bounds::around(rows.map(|row| group.point(row)));
        let widest = machine.splat64(rows.map(|row| limits_sq[row]).fold(0.0, f64::max));
        let (mut levels, mut shared) = (self.levels().peekable(), ([0; MOST_SHARED], 1));
        while levels.len() > 1 {
            let (nodes, mut below) = (levels.peek().copied().unwrap_or_default(), ([0; MOST_SHARED], 0));
            for &item in &shared.0[..shared.1] {
                for lane in set_lanes(
                    nodes[item as usize].distance_sq(machine, bounds.low, bounds.high).less_bits(widest),
                ) {
                    below.0[below.1 % MOST_SHARED] = item * LANES as u32 + lane as u32;
                    below.1 += 1;
                }
            }
            if below.1 > MOST_SHARED {
                break;
            }
            (shared, _) = (below, levels.next());
        }
        *len = 0;
        for &item in &shared.0[..shared.1] {
            for row in rows {
                (items[*len], owners[*len], *len) = (item, row as u8, *len + 1);
            }
        }

        while let Some(nodes) = levels.next() {
            let is_last = levels.len() == 0;
            let mut children = 0;
            for ((&item, &row), lanes) in items[..*len].iter().zip(&*owners).zip(&mut *lanes) {
                let (point, limit_sq) = (group.point(usize::from(row) % N), limits_sq[usize::from(row) % N]);
                *lanes = nodes[item as usize]
                    .distance_sq(machine, point, point)
                    .less_bits(machine.splat64(limit_sq));
                let seen = seen[usize::from(row) % N];
                *lanes &= !(u8::from(is_last & (seen / LANES as u32 == item)) << (seen % LANES as u32));
                children += lanes.count_ones() as usize;
            }
            if children > most {
                return false;
            }
            let mut at = 0;
            for ((&item, &row), &lanes) in items[..*len].iter().zip(&*owners).zip(&*lanes) {
                let mut set = [0; LANES];
                (0..LANES).for_each(|nth| {
                    set[nth] = item * LANES as u32 + u32::from(SET_LANES[usize::from(lanes)][nth])
                });
                next.0[at..at + LANES].copy_from_slice(&set);
                next.1[at..at + LANES].fill(row);
                at += lanes.count_ones() as usize;
            }
            std::mem::swap(items, &mut next.0);
            std::mem::swap(owners, &mut next.1);
            *len = children;
        }
        true
    }
}
