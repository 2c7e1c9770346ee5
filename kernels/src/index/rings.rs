//! Every polygon's edges, a polygon at a time, under a tree of their own.

use std::cell::Cell;

use super::edges::{Edge, fill_last_leaf};
use super::hilbert;
use super::metric::Metric;
use super::tree::{Route, Tree};
use crate::Error;
use crate::blocks::{MAX_ITEMS, PathKind, Paths};
use crate::bounds::Bounds;
use crate::lanes::{LANES, Machine, Real};
use crate::segment::{Ends, canonical};

/// An edge's box reaches left to where its polygon begins. The boxes that hold a point are then
/// those of the edges that its ray may cross, in the polygons that may hold it. A box's third axis
/// is the block, so that a search can pass over polygons above one that it has found.
#[derive(Debug)]
pub(super) struct Rings {
    pub edges: Vec<Edge>,
    /// Each edge's position in `polygons`.
    pub polygon_of: Vec<u32>,
    pub polygons: Vec<Polygon>,
    /// The number of edges, without those that fill the last leaf.
    pub len: usize,
    /// See [`Metric::BLUR`].
    pub blur: f64,
    tree: Tree<3>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Polygon {
    pub left: f64,
    pub block: u32,
}

impl Rings {
    pub fn new<G: Metric>(paths: &Paths) -> Result<Self, Error> {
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
        let outlines: Vec<_> = starts.windows(2).map(|span| &ends[span[0]..span[1]]).collect();
        let bounds: Vec<_> =
            outlines.iter().map(|outline| Bounds::around(outline.iter().flatten().copied())).collect();
        let mut order = first_copies(&outlines);
        hilbert::sort(&mut order, &|polygon| bounds[polygon as usize].centre(), &|run| run.sort_unstable());

        let (mut edges, mut polygon_of) =
            (Vec::with_capacity(ends.len() + LANES), Vec::with_capacity(ends.len() + LANES));
        for (position, &polygon) in order.iter().enumerate() {
            edges.extend(outlines[polygon as usize].iter().map(|&edge| Edge(canonical(edge))));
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
            Bounds::around(edges.iter().zip(of).flat_map(|(&Edge([a, b]), &of)| {
                let Polygon { left, block } = polygons[of as usize];
                [[left, a[1], block.into()], [b[0], b[1], block.into()]]
            }))
        });
        Ok(Self { tree: Tree::new(leaves), edges, polygon_of, polygons, len, blur: G::BLUR })
    }

    /// Shows `visit` each leaf whose box meets `rows` and has a block under `best`, in order, until
    /// it declines.
    #[inline(always)]
    pub fn leaves_over<M: Machine>(
        &self,
        machine: M,
        rows: Bounds,
        best: &Cell<u32>,
        mut visit: impl FnMut(usize) -> bool,
    ) {
        let (low, high) = ([rows.low[0], rows.low[1], -1.0], [rows.high[0], rows.high[1]]);
        // Boxes within 1e-150 are as good as met, and share a bound so that they keep their order.
        let (near, zero) = (machine.splat64(1e-300), machine.splat64(0.0));
        self.tree.search(
            machine,
            Route { leaves: None, is_nearest_first: false },
            0.5,
            #[inline(always)]
            |_, boxes| {
                let high = [high[0], high[1], f64::from(best.get()) - 1.0];
                boxes.distance_sq(machine, low, high).if_less(near, zero, machine.splat64(1.0))
            },
            #[inline(always)]
            |leaf| if visit(leaf) { 0.5 } else { 0.0 },
        );
    }
}

/// The outlines that are not empty and repeat no earlier one, which would always be the lower.
fn first_copies(outlines: &[&[Ends]]) -> Vec<u32> {
    let fingerprint = |outline: &[Ends]| {
        outline.iter().fold(0u64, |sum, [a, _]| {
            (sum ^ a[0].to_bits()).rotate_left(29).wrapping_mul(31) ^ a[1].to_bits()
        })
    };
    let mut marked: Vec<_> =
        outlines.iter().zip(0..).map(|(outline, polygon)| (fingerprint(outline), polygon)).collect();
    marked.sort_unstable();
    marked.dedup_by(|later, earlier| {
        later.0 == earlier.0 && outlines[later.1 as usize] == outlines[earlier.1 as usize]
    });
    marked
        .into_iter()
        .map(|(_, polygon)| polygon)
        .filter(|&polygon| !outlines[polygon as usize].is_empty())
        .collect()
}
