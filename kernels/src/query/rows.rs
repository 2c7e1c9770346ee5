use std::ops::Range;

use ndarray::s;

use super::Key;
use crate::points::Column;
use crate::{Error, Planar, Points, Space};

/// Points, with whatever else a [`Question`](crate::Question) needs to know of them.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Rows<'a, S: Space = Planar> {
    pub(super) points: Points<'a, S>,
    keys: Option<&'a [Option<Key>]>,
    ids: Option<&'a [Option<Key>]>,
}

impl<'a, S: Space> From<Points<'a, S>> for Rows<'a, S> {
    fn from(points: Points<'a, S>) -> Self {
        Self { points, keys: None, ids: None }
    }
}

impl<'a, S: Space> Rows<'a, S> {
    /// Each point's key, found in the [`Keys`](crate::Keys) that the question matches by.
    pub fn keys(self, keys: &'a [Option<Key>]) -> Self {
        Self { keys: Some(keys), ..self }
    }

    /// Each point's id, found in the [`Keys`](crate::Keys) that the question excludes by.
    pub fn ids(self, ids: &'a [Option<Key>]) -> Self {
        Self { ids: Some(ids), ..self }
    }

    /// Fails unless they have what the question needs, for every row.
    pub(super) fn checked(self, matches: bool, excludes: bool) -> Result<Batch<'a>, Error> {
        let fault = match [matches, self.keys.is_some(), excludes, self.ids.is_some()] {
            [true, false, ..] => Some("the question matches by key, but the rows have no `keys`"),
            [false, true, ..] => Some("the rows have `keys`, but the question is not `matching`"),
            [.., true, false] => Some("the question excludes by id, but the rows have no `ids`"),
            [.., false, true] => Some("the rows have `ids`, but the question is not `excluding`"),
            _ => None,
        };
        fault.map_or(Ok(()), |reason| Err(Error::Senseless(reason)))?;
        Error::check_len("the column of keys", self.keys.map(<[_]>::len), self.points.len(), "points")?;
        Error::check_len("the column of ids", self.ids.map(<[_]>::len), self.points.len(), "points")?;
        let [x, y] = self.points.columns();
        Ok(Batch { x, y, keys: self.keys, ids: self.ids })
    }
}

/// Consecutive rows, whatever their space. All columns have one length.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub x: Column<'a>,
    pub y: Column<'a>,
    pub keys: Option<&'a [Option<Key>]>,
    pub ids: Option<&'a [Option<Key>]>,
}

impl Batch<'_> {
    pub fn len(&self) -> usize {
        self.x.len()
    }

    pub fn part(self, rows: Range<usize>) -> Self {
        Self {
            x: self.x.slice_move(s![rows.clone()]),
            y: self.y.slice_move(s![rows.clone()]),
            keys: self.keys.map(|keys| &keys[rows.clone()]),
            ids: self.ids.map(|ids| &ids[rows]),
        }
    }
}
