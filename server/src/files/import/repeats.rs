//! Finds an id or a unique value that two of a file's rows share.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use allot_store::{Code, Result};
use itertools::Itertools;
use serde_json::Value;

use super::plan::{Batch, Plan};
use crate::files::quoted;

impl Plan {
    /// Like [`Self::batches`], and then refuses an id or a unique value that two rows share.
    pub fn check(&self, size: usize, mut take: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        // Eight bytes a value are all that is kept. The few equal hashes are looked into by another reading.
        let (hasher, mut hashes) = (RandomState::new(), Hashes::default());
        self.batches(size, |batch| {
            let values = batch.items.iter().flat_map(|item| self.unique_values(item));
            values.for_each(|value| hashes.add(hasher.hash_one(value)));
            take(batch)
        })?;
        let suspects = hashes.into_repeated();
        if suspects.is_empty() {
            return Ok(());
        }
        let mut seen = HashMap::new();
        let read = self.table.read(|row, _| {
            let item = self.item(row)?;
            for (name, value) in self.unique_values(&item).filter(|it| suspects.contains(&hasher.hash_one(it))) {
                if let Some(first) = seen.insert((name, value.clone()), row.number) {
                    let shown = value.as_str().map_or_else(|| value.to_string(), quoted);
                    let advice = match name {
                        "_id" => "Name another column with --id COLUMN, or use --id none to give each row a new id.",
                        _ => "The field is UNIQUE.",
                    };
                    let fault = format!("{shown} is in both row {first} and row {}. {advice}", row.number);
                    return Err(Code::BadInput.because(fault).at(format_args!("{}.{name}", self.collection)));
                }
            }
            Ok(())
        });
        read.map(drop)
    }

    fn unique_values<'s, 'v>(&'s self, item: &'v Value) -> impl Iterator<Item = (&'s str, &'v Value)> {
        let unique = self.targets.iter().filter(|target| target.unique);
        unique.map(|target| (target.name.as_str(), &item[&target.name])).filter(|(_, value)| !value.is_null())
    }
}

/// Finds some of the hashes that come twice, in memory that grows only with the different ones.
#[derive(Default)]
struct Hashes {
    seen: Vec<u64>,
    repeated: HashSet<u64>,
}

impl Hashes {
    const MOST_REPEATED: usize = 100;

    fn add(&mut self, hash: u64) {
        if self.seen.len() == self.seen.capacity() {
            self.sift();
            self.seen.reserve(self.seen.len().max(1024));
        }
        self.seen.push(hash);
    }

    fn sift(&mut self) {
        self.seen.sort_unstable();
        let repeated = self.seen.iter().tuple_windows().filter_map(|(a, b)| (a == b).then_some(*a));
        self.repeated.extend(repeated.take(Self::MOST_REPEATED - self.repeated.len()));
        self.seen.dedup();
    }

    fn into_repeated(mut self) -> HashSet<u64> {
        self.sift();
        self.repeated
    }
}
