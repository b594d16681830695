//! An associative array that lists its keys in the order in which bash does.
//!
//! Scripts should not depend on that order, but their output does, and it would be a silent difference.

use crate::text::{Bytes, Text};
use foldhash::fast::FixedState;
use std::cmp::Reverse;
use std::collections::HashMap;

const FIRST_BUCKETS: u32 = 1024;

#[derive(Clone)]
pub struct Table {
    /// Each value with its age: within a bucket, the youngest comes first.
    entries: HashMap<Bytes, (u64, Text), FixedState>,
    next_age: u64,
    buckets: u32,
}

impl Default for Table {
    fn default() -> Self {
        Self::with_buckets(FIRST_BUCKETS)
    }
}

/// FNV-1, on signed bytes.
fn hash(key: &[u8]) -> u32 {
    key.iter().fold(2_166_136_261u32, |hash, byte| hash.wrapping_mul(16_777_619) ^ i32::from(byte.cast_signed()) as u32)
}

impl Table {
    pub fn with_buckets(buckets: u32) -> Self {
        Self { entries: HashMap::default(), next_age: 0, buckets }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, key: &[u8]) -> Option<&Text> {
        self.entries.get(key).map(|(_, value)| value)
    }

    /// The key's value, which is empty if it is new.
    pub fn slot(&mut self, key: Bytes) -> &mut Text {
        if self.len() >= 2 * self.buckets as usize && !self.entries.contains_key(&key) {
            for key in self.ordered().into_iter().map(|(key, _)| key.clone()).collect::<Vec<_>>() {
                self.next_age += 1;
                self.entries.entry(key).or_default().0 = self.next_age;
            }
            self.buckets *= 4;
        }
        self.next_age += 1;
        &mut self.entries.entry(key).or_insert_with(|| (self.next_age, Text::default())).1
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.entries.remove(key);
    }

    pub fn ordered(&self) -> Vec<(&Bytes, &Text)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_cached_key(|(key, (age, _))| (hash(key) % self.buckets, Reverse(*age)));
        entries.into_iter().map(|(key, (_, value))| (key, value)).collect()
    }
}
