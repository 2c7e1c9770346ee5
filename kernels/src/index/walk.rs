//! The one search behind every question but the plain one.
//!
//! Rows are put in spatial order and taken in packets of neighbours, one in each lane of a few
//! vectors. A packet walks a tree of the blocks' boxes once, measures each block that it meets by the
//! deciding formula, and offers it to a collector, which says how far there is still to look.

mod areas;
mod catalog;
mod collector;
mod course;
mod details;
mod pace;
mod packet;
mod queue;
mod ruler;
mod search;
mod shapes;
mod sink;

use std::sync::Arc;

pub(crate) use sink::{Lists, Sink};

use super::globe::Globe;
use super::plane::Plane;
use crate::blocks::Paths;
use crate::isa::Cpu;
use crate::query::{Batch, Slots, Take};
use crate::{Error, Key};
use catalog::Catalog;
use ruler::Ruler;
use shapes::Shapes;

/// What a search needs to know of a question.
#[derive(Debug, Clone)]
pub(crate) struct Ask {
    pub take: Take,
    pub radius: f64,
    /// Each block's id, to exclude by.
    pub ids: Option<Arc<[Option<Key>]>>,
    pub is_boundary: bool,
    pub has_margin: bool,
}

/// How many entries each row has.
#[derive(Clone, Copy)]
pub(crate) enum Layout<'a> {
    Width(usize),
    Counts(&'a [u32]),
}

/// Blocks that can be measured one at a time, whatever their space.
pub(crate) trait Geometry: Send + Sync {
    /// A search among the blocks of `subset`, and for each row among those with its key.
    fn finder(self: Arc<Self>, subset: Option<&[bool]>, keys: Option<&[Option<Key>]>) -> Arc<dyn Finder>;

    /// Fills the details that `slots` has room for, but the margin, from its blocks and distances.
    fn describe(&self, rows: Batch<'_>, layout: Layout<'_>, is_boundary: bool, slots: Slots<'_>);
}

pub(crate) trait Finder: Send + Sync {
    fn find(&self, ask: &Ask, rows: Batch<'_>, sink: Sink<'_, '_>);
}

pub(super) fn geometry(paths: &Arc<Paths>, is_planar: bool, cpu: Cpu) -> Result<Arc<dyn Geometry>, Error> {
    Ok(match is_planar {
        true => Arc::new(Shapes::<Plane, 2>::new(paths, cpu)?),
        false => Arc::new(Shapes::<Globe, 3>::new(paths, cpu)?),
    })
}

impl<G: Ruler<D>, const D: usize> Geometry for Shapes<G, D> {
    fn finder(self: Arc<Self>, subset: Option<&[bool]>, keys: Option<&[Option<Key>]>) -> Arc<dyn Finder> {
        Arc::new(Catalog::new(self, subset, keys))
    }

    fn describe(&self, rows: Batch<'_>, layout: Layout<'_>, is_boundary: bool, slots: Slots<'_>) {
        details::describe(self, rows, layout, is_boundary, slots);
    }
}
