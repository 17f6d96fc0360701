//! A compound index that an operator has given a collection on dedicated storage.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::collection::Collection;
use super::field::{Field, FieldType};
use super::rules::MAX_DEDICATED_INDEXES;
use crate::{Result, filter::Direction, item::Column, refuse};

const MAX_KEYS: usize = 16;
/// MongoDB allows a collection 64 indexes, and every collection has three.
const MAX_INDEXES_DURING_CHANGE: usize = 61;
/// Each is stored under its own name.
const SYSTEM_FIELDS: [&str; 3] = ["_createdDate", "_updatedDate", "_owner"];

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct CustomIndex {
    /// Partly random, so that no later index has the same name.
    pub name: String,
    /// Paths in a stored item, which a rename leaves alone.
    pub keys: Vec<(String, Direction)>,
    pub unique: bool,
}

impl CustomIndex {
    /// How many of MongoDB's indexes it needs: one for queries, and a second if it is unique.
    fn size(&self) -> usize {
        1 + usize::from(self.unique)
    }
}

impl Collection {
    pub fn new_index(&self, given: &[(String, Direction)], unique: bool) -> Result<CustomIndex> {
        if !(1..=MAX_KEYS).contains(&given.len()) {
            refuse!(BadInput, "An index has 1 to {MAX_KEYS} keys, not {}.", given.len());
        }
        let key = |(name, direction): &(String, Direction)| Ok((self.indexable_path(name)?, *direction));
        let keys = given.iter().map(key).collect::<Result<_>>()?;
        if let Some(name) = given.iter().map(|(name, _)| name).duplicates().next() {
            refuse!(BadInput, "{name} is named twice in the keys.");
        }
        let name = format!("by_{}_{:08x}", given[0].0.trim_start_matches('_'), rand::random::<u32>());
        Ok(CustomIndex { name, keys, unique })
    }

    pub fn with_index(&self, index: &CustomIndex) -> Result<Self> {
        if let Some(twin) = self.indexes.iter().find(|other| other.keys == index.keys) {
            refuse!(AlreadyExists, "{} has the index {} on these keys already.", self.name, twin.name);
        }
        if !self.has_keys_of(index) {
            refuse!(Conflict, "A field of the index was removed from {} meanwhile.", self.name);
        }
        let mut next = self.clone();
        next.indexes.push(index.clone());
        next.check_dedicated_indexes().and(Ok(next))
    }

    /// An index's keys, under the names that the fields have now.
    pub fn keys_of<'a>(&'a self, index: &'a CustomIndex) -> impl Iterator<Item = (&'a str, Direction)> {
        let name = |path: &'a str| self.field_at(path).map_or(path, |field| &field.name);
        index.keys.iter().map(move |(path, direction)| (name(path), *direction))
    }

    pub(super) fn has_keys_of(&self, index: &CustomIndex) -> bool {
        index.keys.iter().all(|(path, _)| SYSTEM_FIELDS.contains(&&**path) || self.field_at(path).is_some())
    }

    pub(super) fn check_dedicated_indexes(&self) -> Result<()> {
        let slots = self.fields.iter().filter(|field| field.slot.is_some()).count();
        if slots + self.indexes.iter().map(CustomIndex::size).sum::<usize>() > MAX_DEDICATED_INDEXES {
            refuse!(
                LimitExceeded,
                "MongoDB leaves room for {MAX_DEDICATED_INDEXES} indexed fields and custom indexes in {}.",
                self.name
            );
        }
        Ok(())
    }

    /// Refuses a change for which MongoDB could not hold the new indexes beside those that serve meanwhile.
    pub(super) fn check_index_count_beside(&self, current: &Self) -> Result<()> {
        let slots = self.fields.iter().chain(&current.fields).filter_map(|field| field.slot).unique().count();
        if slots + current.indexes.iter().map(CustomIndex::size).sum::<usize>() > MAX_INDEXES_DURING_CHANGE {
            refuse!(
                LimitExceeded,
                "MongoDB has no room to build these indexes of {} beside those that they replace. Change fewer \
                 fields at a time, or drop the old indexes first.",
                self.name
            );
        }
        Ok(())
    }

    fn indexable_path(&self, name: &str) -> Result<String> {
        if SYSTEM_FIELDS.contains(&name) {
            return Ok(name.to_owned());
        }
        let field = self.field(name)?;
        if field.list || field.kind == FieldType::Json {
            refuse!(BadInput, "{}.{name} is a list or JSON, which cannot be a key.", self.name);
        }
        Ok(Column::of(field).path().into_owned())
    }

    pub fn field_at(&self, path: &str) -> Option<&Field> {
        self.fields.iter().find(|field| Column::of(field).path() == path)
    }
}
