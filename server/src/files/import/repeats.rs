//! Finds an id that two of a file's rows share.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use allot_model::{Code, quoted};
use allot_store::{Error, Result};
use itertools::Itertools;
use serde_json::Value;

use super::plan::{Batch, Plan};

impl Plan {
    /// Like [`Self::batches`], and then refuses an id that two rows share, and stored items under new keys.
    pub fn check(&self, size: usize, mut take: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        // Eight bytes an id are all that is kept. The few equal hashes are looked into by another reading.
        let (hasher, mut hashes) = (RandomState::new(), Hashes::default());
        let mut lookalikes = self.lookalikes.clone();
        self.batches(size, |batch| {
            batch.items.iter().zip(&batch.rows).for_each(|(item, row)| lookalikes.add(item, *row));
            batch.items.iter().filter_map(id_of).for_each(|id| hashes.add(hasher.hash_one(id)));
            take(batch)
        })?;
        lookalikes.refuse_many()?;
        let suspects = hashes.into_repeated();
        if suspects.is_empty() {
            return Ok(());
        }
        let mut seen = HashMap::new();
        let read = self.table.read(|row, _| {
            let item = self.item(row)?;
            if let Some(id) = id_of(&item).filter(|id| suspects.contains(&hasher.hash_one(id)))
                && let Some(first) = seen.insert(id.to_owned(), row.number)
            {
                let fault = format!(
                    "{} is in both row {first} and row {}. Name another column with --id COLUMN, or use --id none \
                     to give each row a new id.",
                    quoted(id),
                    row.number
                );
                return Err(Error::new(Code::BadInput, fault).at(format_args!("{}._id", self.collection)));
            }
            Ok(())
        });
        read.map(drop)
    }
}

fn id_of(item: &Value) -> Option<&str> {
    item["_id"].as_str()
}

/// Finds some of the hashes that come twice, in memory that grows only with the different ones.
#[derive(Default)]
struct Hashes {
    seen: Vec<u64>,
    repeated: HashSet<u64>,
}

impl Hashes {
    const MAX_REPEATED: usize = 100;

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
        self.repeated.extend(repeated.take(Self::MAX_REPEATED - self.repeated.len()));
        self.seen.dedup();
    }

    fn into_repeated(mut self) -> HashSet<u64> {
        self.sift();
        self.repeated
    }
}
