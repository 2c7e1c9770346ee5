//! Whether one given block's polygons hold a point.

use std::ops::Range;

use crate::blocks::{Path, PathKind};
use crate::bounds::Bounds;
use crate::index::crossing::crossings;
use crate::index::edges::{Edge, gather_from};
use crate::index::metric::Metric;
use crate::index::tree::Tree;
use crate::lanes::{LANES, Machine, first_lanes};
use crate::segment::{Ends, canonical};

/// A polygon with more edges has a tree over them, in their stored order.
const MOST_SCANNED: usize = 64;

/// Every polygon, in block order.
#[derive(Default)]
pub(super) struct Areas {
    pub polygons: Vec<Area>,
    edges: Vec<Edge>,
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
            let tree = (self.unrolled.len() > MOST_SCANNED).then(|| Box::new(Tree::new(leaves.collect())));
            self.polygons.push(Area { bounds, edges: start..self.edges.len(), tree });
        }
    }

    /// By the even-odd rule, for each of these polygons by itself.
    #[inline(always)]
    pub fn hold<M: Machine>(&self, machine: M, polygons: Range<usize>, point: [f64; 2]) -> bool {
        let lanes = [machine.splat64(point[0]), machine.splat64(point[1])];
        for area in &self.polygons[polygons] {
            if !area.bounds.holds(point) {
                continue;
            }
            let (edges, mut odd) = (&self.edges[area.edges.clone()], 0);
            let mut cross = {
                #[inline(always)]
                |start: usize| {
                    odd ^= crossings(lanes, gather_from(machine, edges, start), 0.0).0
                        & first_lanes(edges.len() - start);
                }
            };
            match &area.tree {
                None => (0..edges.len()).step_by(LANES).for_each(cross),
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
            if odd.count_ones() % 2 == 1 {
                return true;
            }
        }
        false
    }
}
