//! The 64 documents of a sheet's month, decoded.

use std::{collections::BTreeMap, sync::Arc};

use super::{addition::Addition, contents::Contents, counters::Capacity, split::Split};

/// A copy shares every split that it does not change.
#[derive(Clone, Debug, Default)]
pub struct Splits {
    contents: BTreeMap<Split, Arc<Contents>>,
    memory: usize,
}

impl Splits {
    pub fn get(&self, split: Split) -> Option<&Arc<Contents>> {
        self.contents.get(&split)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Split, &Arc<Contents>)> {
        self.contents.iter().map(|(split, contents)| (*split, contents))
    }

    pub fn put(&mut self, split: Split, contents: Contents) {
        self.memory += contents.memory();
        self.memory -= self.contents.insert(split, contents.into()).map_or(0, |old| old.memory());
    }

    /// The splits as they will be once the additions are folded.
    pub fn plus(&self, additions: BTreeMap<Split, Addition>, capacity: Capacity) -> Self {
        let mut sum = self.clone();
        for (split, addition) in additions {
            let contents = sum.contents.entry(split).or_default();
            Arc::make_mut(contents).overlay(addition, capacity);
        }
        sum
    }

    /// Roughly the bytes that the folded contents take.
    pub fn memory(&self) -> usize {
        self.memory
    }
}
