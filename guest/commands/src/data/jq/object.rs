//! Objects, which keep their keys in the order of insertion.

use super::value::{Text, Value};
use indexmap::IndexMap;

/// Up to this many keys, a search is faster than a hash table and takes less room.
const SMALL: usize = 24;

#[derive(Clone)]
pub enum Object {
    Small(Vec<(Text, Value)>),
    Large(Box<IndexMap<Text, Value, foldhash::fast::FixedState>>),
}

impl Default for Object {
    fn default() -> Self {
        Self::Small(Vec::new())
    }
}

impl Object {
    pub fn len(&self) -> usize {
        match self {
            Self::Small(entries) => entries.len(),
            Self::Large(map) => map.len(),
        }
    }

    fn position(&self, key: &Text) -> Option<usize> {
        match self {
            Self::Small(entries) => entries.iter().position(|(name, _)| name == key),
            Self::Large(map) => map.get_index_of(key),
        }
    }

    pub fn entry_at(&self, at: usize) -> Option<(&Text, &Value)> {
        match self {
            Self::Small(entries) => entries.get(at).map(|(key, value)| (key, value)),
            Self::Large(map) => map.get_index(at),
        }
    }

    pub fn value_at_mut(&mut self, at: usize) -> &mut Value {
        match self {
            Self::Small(entries) => &mut entries[at].1,
            Self::Large(map) => &mut map[at],
        }
    }

    pub fn get(&self, key: &Text) -> Option<&Value> {
        self.entry_at(self.position(key)?).map(|(_, value)| value)
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(key, _)| key.as_str() == name).map(|(_, value)| value)
    }

    /// The value under `key`, which is added as null if it is missing.
    pub fn slot(&mut self, key: &Text) -> &mut Value {
        let at = self.position(key).unwrap_or_else(|| self.append(key.clone(), Value::Null));
        self.value_at_mut(at)
    }

    pub fn insert(&mut self, key: Text, value: Value) {
        match self.position(&key) {
            Some(at) => *self.value_at_mut(at) = value,
            None => _ = self.append(key, value),
        }
    }

    fn append(&mut self, key: Text, value: Value) -> usize {
        match self {
            Self::Small(entries) if entries.len() < SMALL => entries.push((key, value)),
            Self::Small(entries) => *self = Self::Large(Box::new(entries.drain(..).chain([(key, value)]).collect())),
            Self::Large(map) => _ = map.insert(key, value),
        }
        self.len() - 1
    }

    /// `keys` must be sorted.
    pub fn remove(&mut self, keys: &[&Text]) {
        match (self, keys) {
            (Self::Small(entries), _) => entries.retain(|(key, _)| keys.binary_search(&key).is_err()),
            (Self::Large(map), [key]) => _ = map.shift_remove(*key),
            (Self::Large(map), _) => map.retain(|key, _| keys.binary_search(&key).is_err()),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Value)> {
        (0..self.len()).filter_map(|at| self.entry_at(at))
    }

    pub fn sorted(&self) -> Vec<(&Text, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        entries
    }
}

impl FromIterator<(Text, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (Text, Value)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut object = Self::Small(Vec::with_capacity(entries.size_hint().0.min(SMALL)));
        entries.for_each(|(key, value)| object.insert(key, value));
        object
    }
}
