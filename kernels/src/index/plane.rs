//! Searching the tree on a plane.

use super::edges::{Edges, across_lanes};
use super::metric::{Distortion, Metric, Scratch};
use super::rows::{Group, RowSet};
use super::sweep::Frontier;
use super::tree::{Tree, leaf_bounds};
use crate::Planar;
use crate::bounds::Bounds;
use crate::lanes::{LANES, Machine, Real, Vector, set_lanes};
use crate::matches::Best;
use crate::segment::{Ends, Segment, canonical, difference, dot};

/// The deciding formula can fall short of the truth by `8 * EPSILON * (distance + length)`.
/// Each edge's box is widened by this share of its length, which covers the second term.
const BOX_SLACK: f64 = 8.0 * f64::EPSILON;

/// The first term is 16 `EPSILON` of a squared distance, and measuring a box rounds by 3 more.
const LIMIT_SLACK: f64 = 24.0 * f64::EPSILON;

/// Above the square of the formula's 1e-77, and above 0, so that a box at the limit is searched.
const LIMIT_FLOOR: f64 = 1e-130;

/// Fewer rows are searched one by one, as are rows that meet more boxes than this on a level.
const FEWEST_TOGETHER: usize = 4;
const BOXES_PER_ROW: usize = 24;

#[derive(Debug)]
pub(super) struct Plane(Tree<2>);

/// A box at this squared distance or more holds no edge that costs `cost` or less.
#[inline(always)]
fn limit_sq(cost: f64) -> f64 {
    cost * (1.0 + LIMIT_SLACK) + LIMIT_FLOOR
}

#[inline(always)]
fn leaf_costs<M: Machine>(machine: M, edges: &Edges, leaf: usize, [x, y]: [f64; 2]) -> M::F64 {
    let (point, leaf) = ([machine.splat64(x), machine.splat64(y)], &edges.leaves()[leaf]);
    match edges.is_points {
        true => Plane::cost_of_point(&point, across_lanes(machine, leaf)[0]),
        false => Plane::cost(&point, across_lanes(machine, leaf)),
    }
}

#[inline(always)]
fn leaf_blocks<M: Machine>(machine: M, edges: &Edges, leaf: usize) -> M::F64 {
    let (owners, mut blocks) = (&edges.owners.as_chunks::<LANES>().0[leaf], [0.0; LANES]);
    (0..LANES).for_each(|lane| blocks[lane] = f64::from(owners[lane] as i32));
    machine.f64s(blocks)
}

impl Metric for Plane {
    type Space = Planar;

    type View<R: Real> = [R; 2];

    const SEARCH_COST: u32 = 24;

    const BLUR: f64 = 0.0;

    #[inline(always)]
    fn cut(edge: Ends, pieces: &mut Vec<Ends>) {
        pieces.push(canonical(edge));
    }

    fn unroll(ring: &[[f64; 2]], edges: &mut Vec<Ends>) {
        edges.extend(ring.array_windows::<2>());
    }

    #[inline(always)]
    fn new<M: Machine>(machine: M, edges: &Edges) -> Self {
        let mut leaves = Vec::with_capacity(edges.leaves().len());
        for leaf in edges.leaves() {
            let ends = across_lanes(machine, leaf);
            leaves.push(leaf_bounds(ends, Segment::new(ends).length_sq.sqrt() * machine.splat64(BOX_SLACK)));
        }
        Self(Tree::new(leaves))
    }

    #[inline(always)]
    fn wrap(x: f64) -> f64 {
        x
    }

    #[inline(always)]
    fn view<R: Real>(point: [R; 2]) -> [R; 2] {
        point
    }

    #[inline(always)]
    fn cost<R: Real>(point: &[R; 2], ends: Ends<R>) -> R {
        Segment::new(ends).distance_sq(*point)
    }

    #[inline(always)]
    fn cost_of_point<R: Real>(point: &[R; 2], vertex: [R; 2]) -> R {
        dot(difference(*point, vertex), difference(*point, vertex))
    }

    #[inline(always)]
    fn search_together<M: Machine, const N: usize>(
        &self,
        machine: M,
        edges: &Edges,
        group: &mut Group<N>,
        rows: RowSet<N>,
        within: f64,
        frontier: &mut Frontier,
    ) -> RowSet<N> {
        if rows.len() < FEWEST_TOGETHER || edges.len == 0 {
            return rows;
        }
        // Each lane keeps its own least cost, and the lowest block that has it.
        let none = machine.splat64(f64::INFINITY);
        let (guesses, mut limits_sq, mut leaders) = (edges.guess(group, rows), [0.0; N], [[none; 2]; N]);
        rows.for_each(|row| edges.prefetch(guesses[row] as usize));
        for row in rows {
            let leaf = guesses[row] as usize;
            leaders[row] =
                [leaf_costs(machine, edges, leaf, group.point(row)), leaf_blocks(machine, edges, leaf)];
        }
        rows.for_each(|row| limits_sq[row] = limit_sq(leaders[row][0].least().lesser(within * within)));
        if !self.0.sweep(machine, (group, rows), (&limits_sq, &guesses), BOXES_PER_ROW * rows.len(), frontier)
        {
            return rows;
        }
        frontier.items[..frontier.len].iter().for_each(|&leaf| edges.prefetch(leaf as usize));
        for (&leaf, &row) in frontier.items[..frontier.len].iter().zip(&frontier.rows) {
            let (leaf, row) = (leaf as usize, usize::from(row) % N);
            let (costs, blocks) =
                (leaf_costs(machine, edges, leaf, group.point(row)), leaf_blocks(machine, edges, leaf));
            let [least, leader] = leaders[row];
            leaders[row] = [
                least.lesser(costs),
                costs.if_less(least, blocks, least.if_less(costs, leader, leader.lesser(blocks))),
            ];
        }
        for row in rows {
            let [costs, blocks] = leaders[row];
            let cost = costs.least();
            group.set(
                row,
                Best { cost, position: machine.splat64(cost).if_less(costs, none, blocks).least() as u32 },
            );
        }
        RowSet::first(0)
    }

    #[inline(always)]
    fn search<M: Machine>(
        &self,
        machine: M,
        edges: &Edges,
        point: [f64; 2],
        within: f64,
        _: &mut Scratch,
    ) -> Best {
        let mut best = Best::NONE;
        self.0.search_near(
            machine,
            [point; 2],
            limit_sq(within * within),
            #[inline(always)]
            |leaf| {
                let costs = leaf_costs(machine, edges, leaf, point);
                let least = costs.least();
                if least <= best.cost {
                    for lane in set_lanes(!machine.splat64(least).less_bits(costs)) {
                        best.offer(least, edges.owners[leaf * LANES + lane]);
                    }
                }
                limit_sq(best.cost.lesser(within * within))
            },
        );
        best
    }

    #[inline(always)]
    fn leaves_within<M: Machine>(
        &self,
        machine: M,
        centre: [f64; 2],
        radius: f64,
        mut take: impl FnMut(usize) -> bool,
    ) {
        let limit_sq = limit_sq(radius * radius);
        self.0.search_near(machine, [centre; 2], limit_sq, |leaf| if take(leaf) { limit_sq } else { 0.0 });
    }

    #[inline(always)]
    fn unit_lengths(_: f64) -> [f64; 2] {
        [1.0; 2]
    }

    #[inline(always)]
    fn flat_range(_: &Bounds) -> Option<f64> {
        Some(f64::INFINITY)
    }

    #[inline(always)]
    fn distortion(_: &Bounds, _: f64) -> Distortion {
        Distortion::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::margins::assert_enough_and_needed;

    #[test]
    fn an_edge_is_never_pruned_at_its_own_cost() {
        assert_enough_and_needed(|random| {
            let (height, length) = (random.between(1.0, 2.0), random.between(1.0, 2.0));
            let cost = Plane::cost(&[0.5, height], [[0.0, 0.0], [length, 0.0]]);
            [limit_sq(cost), cost.next_up()].map(|limit| height * height < limit)
        });
    }

    #[test]
    fn nor_where_its_cost_vanishes() {
        assert_enough_and_needed(|random| {
            let height = random.between(1e-120, 1e-100);
            let cost = Plane::cost(&[5e-60, height], [[0.0, 0.0], [1e-59, 0.0]]);
            [limit_sq(cost), cost * (1.0 + LIMIT_SLACK)].map(|limit| height * height < limit)
        });
    }

    #[test]
    fn a_box_is_widened_by_as_much_as_the_formula_falls_short() {
        assert_enough_and_needed(|random| {
            // Whole coordinates, so that the truth can be had in integers.
            let point = random.point(1e12).map(f64::round);
            let [a, b] = random.edge_at(point, 10.0, 1e14).map(|end| end.map(f64::round));
            let [step, from_a] = [b, point].map(|to| difference(to, a).map(|part| part as i128));
            let length = Segment::new([a, b]).length_sq.sqrt();
            let truth = (step[0] * from_a[1] - step[1] * from_a[0]).abs() as f64 / length;
            [BOX_SLACK, 0.0]
                .map(|slack| truth - slack * length < limit_sq(Plane::cost(&point, [a, b])).sqrt())
        });
    }
}
