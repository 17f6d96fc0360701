//! A compound index that an operator has given a collection on dedicated storage.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Collection, Field, FieldType, rules::MAX_DEDICATED_INDEXES};
use crate::{
    Result, Role,
    items::{Column, Direction},
    refuse,
};

const MAX_KEYS: usize = 16;
/// Each is stored under its own name.
const SYSTEM_FIELDS: [&str; 3] = ["_createdDate", "_updatedDate", "_owner"];

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct CustomIndex {
    /// No other index ever has it.
    pub name: String,
    /// Paths in a stored item, which a rename leaves alone.
    pub(crate) keys: Vec<(String, Direction)>,
    pub unique: bool,
}

impl CustomIndex {
    /// How many of MongoDB's indexes it takes: one to read by, and one that keeps it unique.
    fn size(&self) -> usize {
        1 + usize::from(self.unique)
    }
}

impl Collection {
    pub(crate) fn new_index(&self, given: &[(String, Direction)], unique: bool) -> Result<CustomIndex> {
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

    pub(crate) fn with_index(&self, index: &CustomIndex) -> Result<Self> {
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

    /// The names of an index's keys, unless one of them is private.
    pub(crate) fn public_keys_of(&self, index: &CustomIndex) -> Option<String> {
        let mut fields = index.keys.iter().filter_map(|(path, _)| self.field_at(path));
        fields.all(|field| !field.private).then(|| self.keys_of(index).map(|(name, _)| name).join(", "))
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

    fn indexable_path(&self, name: &str) -> Result<String> {
        if SYSTEM_FIELDS.contains(&name) {
            return Ok(name.to_owned());
        }
        let field = self.field(name, Role::Admin)?;
        if field.list || field.kind == FieldType::Json {
            refuse!(BadInput, "{}.{name} is a list or JSON, which cannot be a key.", self.name);
        }
        Ok(Column::of(field).path().into_owned())
    }

    fn field_at(&self, path: &str) -> Option<&Field> {
        self.fields.iter().find(|field| Column::of(field).path() == path)
    }
}
