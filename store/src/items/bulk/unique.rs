//! Finds, before any of them is written, where some edits would break a unique index.

use allot_model::{Collection, Item};
use bson::{Bson, Document};
use foldhash::HashMap;
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::Edit;
use crate::Result;
use crate::items::partition::Partition;
use crate::items::unique::{Key, holders, key, values};
use crate::mongo::{Unique, indexes};

/// Keeps a query far below MongoDB's 16 MB.
const QUERY_BYTES: usize = 2 << 20;
const QUERY_KEYS: usize = 1000;

/// The unique values that some edits take and give up. The caller gives each edit a number.
pub(crate) struct UniqueValues {
    indexes: Vec<Unique>,
    taken: HashMap<Key, u32>,
    given_up: HashMap<Key, u32>,
    /// Values that edits take, and that have not been looked up in MongoDB yet. Each comes with its index's position.
    unchecked: Vec<(usize, Vec<Bson>)>,
}

/// Two edits would store the same unique values.
pub(crate) struct Repeat {
    pub index: String,
    pub earlier: u32,
}

/// An edit takes values that a stored item has.
pub(crate) struct Clash {
    pub index: String,
    pub taker: u32,
    pub holder: Item,
    /// The edit by which that item gives them up, if one does.
    pub given_up_by: Option<u32>,
}

impl UniqueValues {
    pub fn of(collection: &Collection) -> Self {
        let indexes = indexes::unique_ones(collection);
        Self { indexes, taken: HashMap::default(), given_up: HashMap::default(), unchecked: Vec::new() }
    }

    pub fn note(&mut self, number: u32, edit: &Edit) -> Result<(), Repeat> {
        for (at, index) in self.indexes.iter().enumerate() {
            let [old, new] = [&edit.old, &edit.new].map(|item| values(index, item.as_ref()?));
            let [old_key, new_key] = [&old, &new].map(|values| Some(key(at, values.as_ref()?)));
            if old_key == new_key {
                continue;
            }
            self.given_up.extend(old_key.map(|key| (key, number)));
            if let Some(earlier) = new_key.and_then(|key| self.taken.insert(key, number)) {
                return Err(Repeat { index: index.name.clone(), earlier });
            }
            self.unchecked.extend(new.map(|values| (at, values)));
        }
        Ok(())
    }

    /// Looks up the values that were taken since the last call.
    pub async fn clashes(&mut self, partition: &Partition) -> Result<Vec<Clash>> {
        let mut clashes = Vec::new();
        for (at, mut wanted) in std::mem::take(&mut self.unchecked).into_iter().into_group_map() {
            let index = &self.indexes[at];
            while !wanted.is_empty() {
                let mut bytes = 0;
                let fitting = wanted.iter().rev().take(QUERY_KEYS).take_while_inclusive(|values| {
                    bytes += values.iter().filter_map(Bson::as_str).map(str::len).sum::<usize>();
                    bytes < QUERY_BYTES
                });
                let some = wanted.split_off(wanted.len() - fitting.count());
                let projection =
                    index.paths.iter().map(|path| (path.clone(), 1.into())).collect::<Document>();
                let mut keep = |holder: Item| {
                    let Some(key) = values(index, &holder).map(|values| key(at, &values)) else {
                        return Ok(true);
                    };
                    // A copy, or it would keep the whole reply in memory.
                    let (holder, given_up_by) =
                        (Item::new(holder.stored().to_owned()), self.given_up.get(&key).copied());
                    let taker = self.taken.get(&key).copied();
                    clashes.extend(taker.map(|taker| Clash {
                        index: index.name.clone(),
                        taker,
                        holder,
                        given_up_by,
                    }));
                    Ok(true)
                };
                let options = FindOptions::builder().projection(projection).build();
                partition
                    .find(holders(partition, index, some), index.name.clone(), options, &mut keep)
                    .await?;
            }
        }
        Ok(clashes)
    }
}
