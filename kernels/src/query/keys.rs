use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroU32;

/// A number that stands for one value of some [`Keys`], and means nothing to any others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(NonZeroU32);

impl Key {
    /// From 1, and 0 for a missing key.
    #[inline(always)]
    pub(crate) fn number(key: Option<Self>) -> u32 {
        key.map_or(0, |key| key.0.get())
    }
}

/// A value for each block, such as a name, a category or an id, to match or exclude by.
///
/// ```
/// let names = nearblock::Keys::new([Some("Elm"), None, Some("Oak"), Some("Elm")]);
/// let of_points = names.find_all([Some("Oak"), Some("Ash"), None]);
/// assert_eq!(of_points, [names.find(&"Oak"), None, None]);
/// ```
#[derive(Debug, Clone)]
pub struct Keys<K> {
    by_value: HashMap<K, Key>,
    of_blocks: Vec<Option<Key>>,
}

impl<K: Hash + Eq> Keys<K> {
    /// Takes each block's value in order, with `None` for a missing one.
    pub fn new(values: impl IntoIterator<Item = Option<K>>) -> Self {
        let mut by_value = HashMap::new();
        let mut key_of = |value| {
            let next = Key(NonZeroU32::MIN.saturating_add(by_value.len() as u32));
            *by_value.entry(value).or_insert(next)
        };
        let of_blocks = values.into_iter().map(|value| value.map(&mut key_of)).collect();
        Self { by_value, of_blocks }
    }

    /// The key of a point's value, or `None` if no block has that value.
    pub fn find<Q: Hash + Eq + ?Sized>(&self, value: &Q) -> Option<Key>
    where
        K: Borrow<Q>,
    {
        self.by_value.get(value).copied()
    }

    /// [`Keys::find`] for each point's value.
    pub fn find_all(&self, values: impl IntoIterator<Item = Option<K>>) -> Vec<Option<Key>> {
        values.into_iter().map(|value| self.find(&value?)).collect()
    }
}

impl<K> Keys<K> {
    pub(crate) fn of_blocks(&self) -> &[Option<Key>] {
        &self.of_blocks
    }
}
