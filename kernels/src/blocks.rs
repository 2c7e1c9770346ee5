//! Checked geometry: what every kernel is prepared from.

mod geo;

use std::marker::PhantomData;
use std::ops::Range;

use crate::{Error, Planar, Points, Space};

pub(crate) const MAX_ITEMS: usize = 4_000_000_000;

/// Coordinates under this magnitude are stored as 0. Two vertices are then equal or over 1e-77
/// apart, so no squared length is subnormal, where dividing by it would lose the distance.
const LEAST_COORDINATE: f64 = 1e-60;

/// What points are matched to: points, lines, polygons, or multi-part mixes of them.
///
/// A block is known by its position. One that is missing or empty, or has a coordinate that is
/// not finite or out of range, keeps its position and never matches.
#[derive(Debug, Clone, PartialEq)]
pub struct Blocks<S: Space = Planar> {
    vertices: Vec<[f64; 2]>,
    path_kinds: Vec<PathKind>,
    /// Where each path starts in `vertices`, and where the last one ends.
    path_offsets: Vec<u32>,
    /// Where each block starts among the paths, and where the last one ends.
    block_offsets: Vec<u32>,
    space: PhantomData<S>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PathKind {
    /// A line, or a point if it has one vertex.
    Line,
    /// A polygon's first ring. Rings are stored closed.
    FirstRing,
    /// A further ring of the polygon before it.
    LaterRing,
}

/// A run of one or more vertices.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Path<'a> {
    pub kind: PathKind,
    pub vertices: &'a [[f64; 2]],
}

impl<'a> Path<'a> {
    /// The ends of each edge, in stored order. A point is one edge of no length.
    #[inline]
    pub fn edges(self) -> impl Iterator<Item = [[f64; 2]; 2]> + 'a {
        let last = self.vertices.len() - 1;
        (0..last.max(1)).map(move |start| [self.vertices[start], self.vertices[last.min(start + 1)]])
    }
}

impl<S: Space> Blocks<S> {
    /// One point block for each row.
    pub fn from_points(points: Points<'_, S>) -> Result<Self, Error> {
        Self::collect(points.iter(), points.len(), |blocks, point| blocks.push_path(PathKind::Line, [point]))
    }

    /// Lines from flat coordinates: line `i` has the vertices `offsets[i]..offsets[i + 1]`.
    pub fn from_lines(vertices: Points<'_, S>, offsets: &[usize]) -> Result<Self, Error> {
        Self::collect(spans(offsets, "line", vertices.len())?, vertices.len(), |blocks, line| {
            blocks.push_path(PathKind::Line, rows(vertices, line));
        })
    }

    /// Polygons from flat coordinates: ring `i` has the vertices
    /// `ring_offsets[i]..ring_offsets[i + 1]`, and `polygon_offsets` divides the rings likewise.
    /// Rings may be open or closed, and run either way.
    pub fn from_polygons(
        vertices: Points<'_, S>,
        ring_offsets: &[usize],
        polygon_offsets: &[usize],
    ) -> Result<Self, Error> {
        let rings: Vec<_> = spans(ring_offsets, "ring", vertices.len())?.collect();
        Self::collect(spans(polygon_offsets, "polygon", rings.len())?, vertices.len(), |blocks, polygon| {
            blocks.push_polygon(rings[polygon].iter().map(|ring| rows(vertices, ring.clone())));
        })
    }

    /// Joins blocks into multi-part blocks: the new block `i` is the old blocks
    /// `offsets[i]..offsets[i + 1]`. Old blocks that never match add nothing.
    pub fn grouped(mut self, offsets: &[usize]) -> Result<Self, Error> {
        if spans(offsets, "group", self.len())?.len() > MAX_ITEMS {
            return Err(Error::TooLarge);
        }
        self.block_offsets = offsets.iter().map(|&block| self.block_offsets[block]).collect();
        Ok(self)
    }

    /// The number of blocks, usable or not.
    pub fn len(&self) -> usize {
        self.block_offsets.len() - 1
    }

    /// Whether there are no blocks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Counts the blocks that never match.
    pub fn unusable(&self) -> usize {
        self.block_offsets.windows(2).filter(|pair| pair[0] == pair[1]).count()
    }

    /// Counts the straight edges, with one for each point.
    pub fn segments(&self) -> usize {
        self.path_offsets.windows(2).map(|pair| (pair[1] - pair[0] - 1).max(1) as usize).sum()
    }

    #[inline]
    pub(crate) fn paths(&self, block: usize) -> impl ExactSizeIterator<Item = Path<'_>> {
        (self.block_offsets[block] as usize..self.block_offsets[block + 1] as usize).map(|path| Path {
            kind: self.path_kinds[path],
            vertices: &self.vertices[self.path_offsets[path] as usize..self.path_offsets[path + 1] as usize],
        })
    }

    pub(crate) fn vertices(&self) -> &[[f64; 2]] {
        &self.vertices
    }

    /// The same blocks with every vertex moved. One that becomes unusable takes its block along.
    pub(crate) fn map<T: Space>(
        &self,
        mut moved: impl FnMut([f64; 2]) -> [f64; 2],
    ) -> Result<Blocks<T>, Error> {
        Blocks::collect(0..self.len(), self.vertices.len(), |blocks, block| {
            for path in self.paths(block) {
                blocks.push_path(path.kind, path.vertices.iter().map(|&vertex| moved(vertex)));
            }
        })
    }

    /// Makes a block of each source, from the paths that `push_paths` adds for it.
    fn collect<T>(
        sources: impl IntoIterator<Item = T>,
        expected_vertices: usize,
        mut push_paths: impl FnMut(&mut Self, T),
    ) -> Result<Self, Error> {
        let mut blocks = Self {
            vertices: Vec::with_capacity(expected_vertices),
            path_kinds: Vec::new(),
            path_offsets: vec![0],
            block_offsets: vec![0],
            space: PhantomData,
        };
        for source in sources {
            let (first_path, first_vertex) = (blocks.path_kinds.len(), blocks.vertices.len());
            push_paths(&mut blocks, source);
            if blocks.vertices.len() > MAX_ITEMS || blocks.len() == MAX_ITEMS {
                return Err(Error::TooLarge);
            }
            if !blocks.vertices[first_vertex..].iter().all(|&vertex| S::is_usable(vertex)) {
                blocks.vertices.truncate(first_vertex);
                blocks.path_kinds.truncate(first_path);
                blocks.path_offsets.truncate(first_path + 1);
            }
            blocks.block_offsets.push(blocks.path_kinds.len() as u32);
        }
        Ok(blocks)
    }

    fn push_path(&mut self, kind: PathKind, vertices: impl IntoIterator<Item = [f64; 2]>) {
        let start = self.vertices.len();
        let flush = |value: f64| if value.abs() < LEAST_COORDINATE { 0.0 } else { value };
        self.vertices.extend(vertices.into_iter().map(|vertex| vertex.map(flush)));
        let Some(&first) = self.vertices.get(start) else { return };
        if kind != PathKind::Line && self.vertices.last() != Some(&first) {
            self.vertices.push(first);
        }
        self.path_kinds.push(kind);
        self.path_offsets.push(self.vertices.len() as u32);
    }

    fn push_polygon<R: IntoIterator<Item = [f64; 2]>>(&mut self, rings: impl Iterator<Item = R>) {
        let paths_before = self.path_kinds.len();
        for ring in rings {
            let is_first = self.path_kinds.len() == paths_before;
            self.push_path(if is_first { PathKind::FirstRing } else { PathKind::LaterRing }, ring);
        }
    }
}

fn rows<S: Space>(points: Points<'_, S>, span: Range<usize>) -> impl Iterator<Item = [f64; 2]> {
    let [x, y] = points.columns();
    span.map(move |row| [x[row], y[row]])
}

fn spans(
    offsets: &[usize],
    of: &'static str,
    items: usize,
) -> Result<impl ExactSizeIterator<Item = Range<usize>>, Error> {
    if offsets.first() != Some(&0) || offsets.last() != Some(&items) || !offsets.is_sorted() {
        return Err(Error::BadOffsets { of, items });
    }
    Ok(offsets.windows(2).map(|pair| pair[0]..pair[1]))
}
