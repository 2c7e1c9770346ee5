//! The lowest polygon that holds each row, by counting the edges that a ray to the right crosses.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::cells::{Cells, LazyCells};
use super::edges::{Edge, across_lanes, fill_last_leaf, gather};
use super::grid::{CELLS, Grid, Square};
use super::hilbert;
use super::metric::Metric;
use super::rows::{Group, RowSet};
use super::slot::{Content, Slot, Split};
use super::tree::Tree;
use crate::Error;
use crate::blocks::{MAX_ITEMS, PathKind, Paths};
use crate::bounds::Bounds;
use crate::isa::enter;
use crate::lanes::{LANES, Machine, Real, Vector, prefetch, set_lanes};
use crate::segment::{Ends, Segment, canonical, cross, difference};

/// In place of a block, where no polygon holds a row. It is above every block, and fits a slot.
const OUTSIDE: u32 = (1 << 30) - 1;

/// Marks, in a list, the last edge of each polygon.
const LAST_EDGE: u32 = 1 << 31;

/// The time to search the tree for a row, in that to test a quad of edges.
const SEARCH_COST: u32 = 64;

/// A square with more candidates than this gets no lists. Its cells are tried in their turn.
const MOST_CANDIDATES: usize = 1_024;

/// A row whose computed distance to an edge is 0 has a cross product with it below this: the
/// product itself squares to nothing, or the row is within 1e-162 of an end of an edge under 3e50 long.
const ON_EDGE: f64 = 1e-100;

/// Every polygon's edges, a polygon at a time.
///
/// An edge's box reaches left to where its polygon begins. The boxes that hold a point are then
/// those of the edges that its ray may cross, in the polygons that may hold it.
#[derive(Debug)]
pub(super) struct Interiors {
    edges: Vec<Edge>,
    /// Each edge's position in `polygons`.
    polygon_of: Vec<u32>,
    polygons: Vec<Polygon>,
    /// The number of edges, without those that fill the last leaf.
    len: usize,
    tree: Tree<2>,
    cells: LazyCells,
    cache_bytes: usize,
}

#[derive(Debug, Clone, Copy)]
struct Polygon {
    left: f64,
    block: u32,
}

/// What is known of a row.
#[derive(Clone, Copy)]
struct Finding {
    block: u32,
    /// Whether it may lie on an outline, whose block would tie.
    is_on_edge: bool,
}

/// The lanes whose edge the ray from `point` crosses, and those that the point may lie on.
/// An edge holds its lower end and not its upper one, so a vertex counts once.
#[inline(always)]
fn crossings<V: Vector<f64>>([x, y]: [V; 2], [a, b]: Ends<V>) -> (u8, u8) {
    let (side, zero) = (cross(difference(b, a), difference([x, y], a)), x.constant(0.0));
    let (is_below_a, is_below_b) = (y.less_bits(a[1]), y.less_bits(b[1]));
    let is_ahead =
        (is_below_b & zero.less_bits(side) | is_below_a & side.less_bits(zero)) & !b[0].less_bits(x);
    ((is_below_a ^ is_below_b) & is_ahead, side.abs().less_bits(x.constant(ON_EDGE)))
}

impl Interiors {
    /// `None` if the blocks have no polygon.
    pub fn new<G: Metric>(paths: &Paths, cache_bytes: usize) -> Result<Option<Self>, Error> {
        if !paths.has(PathKind::FirstRing) {
            return Ok(None);
        }
        let (mut ends, mut starts, mut owners) =
            (Vec::with_capacity(paths.segments()), Vec::new(), Vec::new());
        for block in 0..paths.blocks() {
            for ring in paths.of(block).filter(|path| path.kind != PathKind::Line) {
                if ring.kind == PathKind::FirstRing {
                    starts.push(ends.len());
                    owners.push(block as u32);
                }
                G::unroll(ring.vertices, &mut ends);
                if ends.len() > MAX_ITEMS {
                    return Err(Error::TooLarge);
                }
            }
        }
        starts.push(ends.len());
        let outline = |polygon: u32| &ends[starts[polygon as usize]..starts[polygon as usize + 1]];
        let bounds: Vec<_> = (0..owners.len() as u32)
            .map(|polygon| Bounds::around(outline(polygon).iter().map(|edge| edge[0])))
            .collect();
        let mut order: Vec<_> =
            (0..owners.len() as u32).filter(|&polygon| !outline(polygon).is_empty()).collect();
        hilbert::sort(&mut order, &|polygon| bounds[polygon as usize].centre(), &|run| run.sort_unstable());
        // A later copy of a polygon can never be the lowest that holds a row.
        order.dedup_by(|later, earlier| outline(*later) == outline(*earlier));

        let (mut edges, mut polygon_of) =
            (Vec::with_capacity(ends.len() + LANES), Vec::with_capacity(ends.len() + LANES));
        for (position, &polygon) in order.iter().enumerate() {
            edges.extend(outline(polygon).iter().map(|&edge| Edge(canonical(edge))));
            polygon_of.resize(edges.len(), position as u32);
        }
        let polygon = |&polygon: &u32| Polygon {
            left: bounds[polygon as usize].low[0],
            block: owners[polygon as usize],
        };
        let (polygons, len): (Vec<_>, _) = (order.iter().map(polygon).collect(), edges.len());
        fill_last_leaf(&mut edges);
        fill_last_leaf(&mut polygon_of);
        let leaves = edges.chunks(LANES).zip(polygon_of.chunks(LANES)).map(|(edges, of)| {
            let corners =
                edges.iter().zip(of).map(|(&Edge([a, b]), &of)| [[polygons[of as usize].left, a[1]], b]);
            Bounds::around(corners.flatten())
        });
        let tree = Tree::new(leaves.collect());
        Ok(Some(Self { edges, polygon_of, polygons, len, tree, cells: LazyCells::default(), cache_bytes }))
    }

    /// Gives each row that is in a polygon that block at no cost. Returns the rows that an outline
    /// may still win: those outside, or on one.
    #[inline(always)]
    pub fn answer<M: Machine, const N: usize>(&self, machine: M, group: &mut Group<N>) -> RowSet<N> {
        let make_cells = || {
            Cells::new(
                Grid::new(self.len, |edge| self.edges[edge].0, |_| 1.0),
                self.len,
                SEARCH_COST,
                self.cache_bytes,
            )
        };
        let (mut unlisted, mut is_on_edge) = (group.rows(), [false; N]);
        if let Some(cells) = self.cells.get(group, self.len, make_cells) {
            let slots = cells.locate_and_refine(group, 2, &mut |square, inherited, most| {
                enter!(machine, self.split(machine, square, inherited, most))
            });
            let listed = unlisted.which(|row| slots[row].is_list());
            unlisted = unlisted.which(|row| slots[row].is_unlisted());
            group.blocks = slots.map(Slot::value);
            listed.for_each(|row| prefetch(&cells.quads()[slots[row].first_quad()]));
            for row in listed {
                let first_edges = &cells.quads()[slots[row].first_quad()..].as_flattened()[..LANES];
                first_edges
                    .iter()
                    .for_each(|word| prefetch(&self.edges[(word.load(Relaxed) & !LAST_EDGE) as usize]));
            }
            for row in listed {
                let list = cells.quads()[slots[row].quads()].as_flattened();
                Finding { block: group.blocks[row], is_on_edge: is_on_edge[row] } =
                    self.find_in_list(machine, list, group.point(row));
            }
        }
        for row in unlisted {
            Finding { block: group.blocks[row], is_on_edge: is_on_edge[row] } =
                self.find_in_tree(machine, group.point(row));
        }
        group.costs = group.blocks.map(|block| if block == OUTSIDE { f64::INFINITY } else { 0.0 });
        group.rows().which(|row| (group.blocks[row] == OUTSIDE) | is_on_edge[row])
    }

    /// A list runs through its polygons in block order.
    #[inline(always)]
    fn find_in_list<M: Machine>(&self, machine: M, list: &[AtomicU32], point: [f64; 2]) -> Finding {
        let lanes = [machine.splat64(point[0]), machine.splat64(point[1])];
        let (mut holder, mut on_edge, mut carried) = (u32::MAX, 0, 0u8);
        for words in list.as_chunks::<LANES>().0 {
            let (mut ids, mut last_edges) = ([0; LANES], 0);
            for lane in 0..LANES {
                let word = words[lane].load(Relaxed);
                (ids[lane], last_edges) =
                    (word & !LAST_EDGE, last_edges | u8::from(word >= LAST_EDGE) << lane);
            }
            let (mut odd, on) = crossings(lanes, gather(machine, &self.edges, &ids));
            // A running parity. The first polygon to end on an odd count is the first that holds the point.
            odd ^= carried;
            odd ^= odd << 1;
            odd ^= odd << 2;
            odd ^= odd << 4;
            let holding = odd & last_edges;
            let first = ids[holding.trailing_zeros() as usize % LANES];
            holder = std::hint::select_unpredictable((holding != 0) & (holder == u32::MAX), first, holder);
            (on_edge, carried) = (on_edge | on, odd >> 7);
        }
        let block =
            self.polygon_of.get(holder as usize).map_or(OUTSIDE, |&of| self.polygons[of as usize].block);
        Finding { block, is_on_edge: on_edge != 0 }
    }

    /// Shows `visit` each leaf whose box meets `rows`, in order, until it declines.
    #[inline(always)]
    fn leaves_over<M: Machine>(&self, machine: M, rows: Bounds, mut visit: impl FnMut(usize) -> bool) {
        let (low, high) = (rows.low, rows.high);
        // Boxes within 1e-150 are as good as met, and share a bound so that they keep their order.
        let (near, zero) = (machine.splat64(1e-300), machine.splat64(0.0));
        self.tree.search(
            machine,
            0.5,
            #[inline(always)]
            |boxes| boxes.distance_sq(machine, low, high).if_less(near, zero, machine.splat64(1.0)),
            #[inline(always)]
            |leaf| if visit(leaf) { 0.5 } else { 0.0 },
        );
    }

    #[inline(always)]
    fn find_in_tree<M: Machine>(&self, machine: M, point: [f64; 2]) -> Finding {
        let mut finding = Finding { block: OUTSIDE, is_on_edge: false };
        if !(point[0].is_finite() && point[1].is_finite()) {
            return finding;
        }
        // The polygon that has been crossed an odd number of times, if the latest one has.
        let mut odd = None;
        let lowest = |odd: Option<u32>, block: u32| {
            // A polygon that begins to the right may show only some of its edges.
            let holder =
                odd.map(|odd| self.polygons[odd as usize]).filter(|polygon| polygon.left <= point[0]);
            holder.map_or(block, |polygon| polygon.block.min(block))
        };
        let lanes = [machine.splat64(point[0]), machine.splat64(point[1])];
        self.leaves_over(
            machine,
            Bounds { low: point, high: point },
            #[inline(always)]
            |leaf| {
                let (crossed, on_edge) =
                    crossings(lanes, across_lanes(machine, &self.edges.as_chunks().0[leaf]));
                finding.is_on_edge |= on_edge != 0;
                for edge in set_lanes(crossed).map(|lane| leaf * LANES + lane).filter(|&edge| edge < self.len)
                {
                    if odd == Some(self.polygon_of[edge]) {
                        odd = None;
                    } else {
                        finding.block = lowest(odd.replace(self.polygon_of[edge]), finding.block);
                    }
                }
                true
            },
        );
        Finding { block: lowest(odd, finding.block), ..finding }
    }

    /// Lists, for each cell, the polygons whose outline meets it, by the edges that its rays can
    /// cross. See [`super::cells::Splitter`].
    #[inline(always)]
    fn split<M: Machine>(
        &self,
        machine: M,
        square: &Square<'_>,
        inherited: &[u32],
        most_candidates: usize,
    ) -> Option<Split> {
        let rows = square.bounds();
        let candidate = |id: u32| (self.polygon_of[id as usize], id, self.edges[id as usize].0);
        let listed = inherited.iter().rposition(|&word| word >= LAST_EDGE).map_or(0, |last| last + 1);
        let mut candidates: Vec<_> =
            inherited[..listed].iter().map(|word| candidate(word & !LAST_EDGE)).collect();
        if inherited.is_empty() {
            self.leaves_over(machine, rows, |leaf| {
                let edges = (leaf * LANES..self.len.min((leaf + 1) * LANES)).map(|id| candidate(id as u32));
                candidates.extend(edges.filter(|&(of, _, ends)| {
                    self.polygons[of as usize].left <= rows.high[0] && is_in_reach(ends, &rows)
                }));
                candidates.len() <= MOST_CANDIDATES
            });
            if candidates.len() > most_candidates.min(MOST_CANDIDATES) {
                return (candidates.len() > MOST_CANDIDATES).then(Split::unlisted);
            }
            candidates.sort_by_key(|&(of, ..)| (self.polygons[of as usize].block, of));
        }

        let (mut split, mut band) = (Split::unlisted(), Vec::with_capacity(candidates.len()));
        for cell in 0..CELLS {
            let (rows, start, mut holder) = (square.cell(cell).bounds(), split.ids.len(), OUTSIDE);
            if cell % 4 == 0 {
                band.clear();
                band.extend(candidates.iter().filter(|edge| is_in_reach(edge.2, &rows)).copied());
            }
            for polygon in band.chunk_by(|a, b| a.0 == b.0) {
                let in_reach = polygon.iter().filter(|edge| edge.2[1][0] >= rows.low[0]);
                let is_met = in_reach.clone().any(|edge| may_meet(edge.2, &rows));
                let holds_all =
                    !is_met && in_reach.clone().filter(|edge| crosses(rows.low, edge.2)).count() % 2 == 1;
                if is_met || (holds_all && split.ids.len() > start) {
                    split.ids.extend(in_reach.map(|edge| edge.1));
                    split.ids.last_mut().into_iter().for_each(|last| *last |= LAST_EDGE);
                }
                if holds_all {
                    holder = self.polygons[polygon[0].0 as usize].block;
                    break;
                }
            }
            match split.ids[start..].last() {
                Some(&last) => split.end_list(cell, start, LANES, last & !LAST_EDGE),
                None => split.contents[cell] = Content::Constant(holder),
            }
        }
        Some(split)
    }
}

/// Whether a ray from anywhere in `rows` can touch the edge.
#[inline(always)]
fn is_in_reach([a, b]: Ends, rows: &Bounds) -> bool {
    (b[0] >= rows.low[0])
        & (a[1].lesser(b[1]) <= rows.high[1])
        & ((a[1] >= rows.low[1]) | (b[1] >= rows.low[1]))
}

/// [`crossings`] for one edge that is clear of the point.
#[inline(always)]
fn crosses(point: [f64; 2], [a, b]: Ends) -> bool {
    ((point[1] < a[1]) != (point[1] < b[1]))
        & ((cross(difference(b, a), difference(point, a)) > 0.0) == (a[1] < b[1]))
}

/// False only if an edge in reach is so clear of `rows` that no cross product there has a wrong sign or none.
///
/// The product is linear, so its extremes are at corners. Computing it, there and at a row,
/// rounds four times each, on terms up to `size`.
#[inline(always)]
fn may_meet(ends: Ends, rows: &Bounds) -> bool {
    let (Segment { a, step, .. }, sides) = (Segment::new(ends), difference(rows.high, rows.low));
    let from_a = difference(rows.low, a);
    let (up, right) = (step[0] * sides[1], -step[1] * sides[0]);
    let size = (step[0] * from_a[1]).abs() + (step[1] * from_a[0]).abs() + up + right.abs();
    let (side, slack) = (cross(step, from_a), 8.0 * f64::EPSILON * size + ON_EDGE);
    a[0] <= rows.high[0] && side + up + right.max(0.0) >= -slack && side + right.min(0.0) <= slack
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::Portable;
    use crate::margins::assert_enough_and_needed;

    #[test]
    fn an_edge_that_a_row_seems_to_lie_on_meets_its_cell() {
        assert_enough_and_needed(|random| {
            let high = random.point(1.0);
            let (ends, rows) = (
                canonical(random.edge_at(high, 0.0, 3.0)),
                Bounds { low: high.map(|value| value - 0.3), high },
            );
            let is_on =
                crossings(high.map(|value| Portable.splat64(value)), Portable.transpose([&ends; LANES])).1
                    != 0;
            let (step, sides) = (difference(ends[1], ends[0]), difference(rows.high, rows.low));
            let greatest = cross(step, difference(rows.low, ends[0]))
                + step[0] * sides[1]
                + (-step[1] * sides[0]).max(0.0);
            [may_meet(ends, &rows), greatest >= 0.0].map(|meets| meets || !is_on)
        });
    }
}
