//! Whether one given block's polygons hold a point.

use std::ops::Range;

use crate::blocks::{Path, PathKind};
use crate::bounds::Bounds;
use crate::index::crossing::crossings;
use crate::index::edges::{Edge, gather_from};
use crate::index::hilbert;
use crate::index::metric::Metric;
use crate::index::tree::Tree;
use crate::isa::enter;
use crate::lanes::{LANES, Machine, first_lanes};
use crate::segment::{Ends, canonical};

/// A polygon with more edges has a tree over them, in their stored order.
const MOST_SCANNED: usize = 64;

/// Likewise a block with more polygons, in spatial order.
const MOST_POLYGONS: usize = 24;

/// Every polygon, a block at a time.
#[derive(Default)]
pub(super) struct Areas {
    pub polygons: Vec<Area>,
    edges: Vec<Edge>,
    /// For each block that has many polygons: where they start, and a tree over them.
    trees: Vec<(usize, Tree<2>)>,
    unrolled: Vec<Ends>,
}

pub(super) struct Area {
    pub bounds: Bounds,
    edges: Range<usize>,
    tree: Option<Box<Tree<2>>>,
}

impl Areas {
    /// Adds the polygons among a block's paths.
    pub fn push<'a, G: Metric>(&mut self, paths: impl Iterator<Item = Path<'a>>) {
        let first_polygon = self.polygons.len();
        let mut rings = paths.filter(|path| path.kind != PathKind::Line).peekable();
        while let Some(first) = rings.next() {
            self.unrolled.clear();
            let mut bounds = Bounds::EMPTY;
            for ring in
                std::iter::successors(Some(first), |_| rings.next_if(|ring| ring.kind == PathKind::LaterRing))
            {
                let start = self.unrolled.len();
                G::unroll(ring.vertices, &mut self.unrolled);
                bounds = bounds.union(Bounds::around(self.unrolled[start..].iter().flatten().copied()));
                // A ring that lies wholly on the antimeridian unrolls to nothing.
                if self.unrolled.len() == start {
                    bounds =
                        bounds.union(Bounds::around(ring.vertices.iter().map(|&[x, y]| [G::wrap(x), y])));
                }
            }
            let start = self.edges.len();
            self.edges.extend(self.unrolled.iter().map(|&edge| Edge(canonical(edge))));
            let leaves =
                self.unrolled.chunks(LANES).map(|leaf| Bounds::around(leaf.iter().flatten().copied()));
            let tree = (self.unrolled.len() > MOST_SCANNED).then(|| Box::new(Tree::new(leaves)));
            self.polygons.push(Area { bounds, edges: start..self.edges.len(), tree });
        }
        if self.polygons.len() - first_polygon > MOST_POLYGONS {
            let mut unsorted: Vec<_> = self.polygons.drain(first_polygon..).map(Some).collect();
            let bounds: Vec<_> = unsorted.iter().flatten().map(|area| area.bounds).collect();
            let mut order: Vec<_> = (0..bounds.len() as u32).collect();
            hilbert::sort(&mut order, &|area| bounds[area as usize].centre(), &|_| {});
            self.polygons.extend(order.iter().filter_map(|&area| unsorted[area as usize].take()));
            self.trees.push((first_polygon, Tree::new(order.iter().map(|&area| bounds[area as usize]))));
        }
    }

    /// Whether any of a block's polygons holds the point.
    #[inline(always)]
    pub fn hold<M: Machine>(&self, machine: M, polygons: Range<usize>, point: [f64; 2]) -> bool {
        if polygons.len() <= MOST_POLYGONS {
            return self.polygons[polygons]
                .iter()
                .any(|area| area.bounds.holds(point) && self.is_odd(machine, area, point));
        }
        self.search(machine, polygons.start, point)
    }

    #[inline(never)]
    fn search<M: Machine>(&self, machine: M, first: usize, point: [f64; 2]) -> bool {
        let (tree, mut holds) = (&self.trees[self.trees.partition_point(|tree| tree.0 < first)].1, false);
        enter!(
            machine,
            tree.search_near(machine, [point; 2], f64::MIN_POSITIVE, |leaf| {
                let area = &self.polygons[first + leaf];
                holds |= area.bounds.holds(point) && self.is_odd(machine, area, point);
                if holds { 0.0 } else { f64::MIN_POSITIVE }
            })
        );
        holds
    }

    /// The even-odd rule, by the plain query's ray.
    #[inline(never)]
    fn is_odd<M: Machine>(&self, machine: M, area: &Area, point: [f64; 2]) -> bool {
        enter!(machine, {
            let lanes = [machine.splat64(point[0]), machine.splat64(point[1])];
            let (edges, mut odd) = (&self.edges[area.edges.clone()], 0);
            let mut cross = {
                #[inline(always)]
                |start: usize| {
                    odd ^= crossings(lanes, gather_from(machine, edges, start), 0.0).0
                        & first_lanes(edges.len() - start);
                }
            };
            match &area.tree {
                None => {
                    for start in (0..edges.len()).step_by(LANES) {
                        cross(start);
                    }
                }
                Some(tree) => tree.search_near(
                    machine,
                    [point, [f64::MAX, point[1]]],
                    f64::MIN_POSITIVE,
                    #[inline(always)]
                    |leaf| {
                        cross(leaf * LANES);
                        f64::MIN_POSITIVE
                    },
                ),
            }
            odd.count_ones() % 2 == 1
        })
    }
}
