//! An index over several fields: one of a collection's keys, or an operator's custom index.
//!
//! Both are defined, planned and kept unique alike, and differ in where they lie. A key's values are copied into a slot,
//! so it works in a pool. A custom index is one of MongoDB's own, so it may have more fields, and directions.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::collection::Collection;
use super::field::{Field, FieldKey, FieldType, is_default};
use super::{input::NewKey, slots::IndexSlot};
use crate::{Result, filter::Direction, item::Column, refuse, text::Form};

const MAX_FIELDS: usize = 16;
const MAX_FIELDS_OF_KEY: usize = 3;
/// Each is stored under its own name.
const SYSTEM_FIELDS: [(&str, Column); 3] =
    [("_createdDate", Column::CREATED), ("_updatedDate", Column::UPDATED), ("_owner", Column::OWNER)];

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CompoundIndex {
    /// A custom index's is partly random, so that no later one has the same. A key's is empty.
    pub name: String,
    /// Paths in a stored item, which a rename leaves alone.
    pub keys: Vec<(String, Direction)>,
    pub unique: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_key: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<IndexSlot>,
}

/// One field of an index, in the form that the index has it in.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexPart {
    pub column: Column,
    pub form: Form,
    pub direction: Direction,
}

impl Collection {
    pub fn keys(&self) -> impl Iterator<Item = &CompoundIndex> {
        self.indexes.iter().filter(|index| index.is_key)
    }

    pub fn custom_indexes(&self) -> impl Iterator<Item = &CompoundIndex> {
        self.indexes.iter().filter(|index| !index.is_key)
    }

    pub fn new_index(&self, given: &[(String, Direction)], unique: bool) -> Result<CompoundIndex> {
        if !(1..=MAX_FIELDS).contains(&given.len()) {
            refuse!(BadInput, "An index has 1 to {MAX_FIELDS} keys, not {}.", given.len());
        }
        let key = |(name, direction): &(String, Direction)| Ok((self.indexable_path(name)?, *direction));
        let keys = given.iter().map(key).collect::<Result<_>>()?;
        if let Some(name) = given.iter().map(|(name, _)| name).duplicates().next() {
            refuse!(BadInput, "{name} is named twice.");
        }
        let name = format!("by_{}_{:08x}", given[0].0.trim_start_matches('_'), rand::random::<u32>());
        Ok(CompoundIndex { name, keys, unique, is_key: false, slot: None })
    }

    pub fn with_index(&self, index: &CompoundIndex) -> Result<Self> {
        if let Some(twin) = self.custom_indexes().find(|other| other.keys == index.keys) {
            refuse!(AlreadyExists, "{} has the index {} on these keys already.", self.name, twin.name);
        }
        if !self.has_fields_of(index) {
            refuse!(Conflict, "A field of the index was removed from {} meanwhile.", self.name);
        }
        let mut next = self.clone();
        next.indexes.push(index.clone());
        next.check_dedicated_indexes().and(Ok(next))
    }

    pub(super) fn set_keys(&mut self, keys: &[NewKey]) -> Result<()> {
        self.indexes.retain(|index| !index.is_key);
        for NewKey { fields, unique } in keys {
            if !(2..=MAX_FIELDS_OF_KEY).contains(&fields.len()) {
                refuse!(
                    BadInput,
                    "A key has two or three fields, not {}. For one, use its `index`.",
                    fields.len()
                );
            }
            let ascending = fields.iter().map(|name| (name.clone(), Direction::Asc)).collect_vec();
            let key =
                CompoundIndex { name: String::new(), is_key: true, ..self.new_index(&ascending, *unique)? };
            if self.keys().any(|other| (&other.keys, other.unique) == (&key.keys, key.unique)) {
                refuse!(BadInput, "The key on {} is given twice.", fields.join(", "));
            }
            self.indexes.push(key);
            self.check_dedicated_indexes()?;
        }
        Ok(())
    }

    /// The names that an index's fields have now.
    pub fn names_in<'a>(&'a self, index: &'a CompoundIndex) -> Vec<&'a str> {
        index
            .keys
            .iter()
            .map(|(path, _)| self.field_at(path).map_or(path, |field| &field.name).as_str())
            .collect()
    }

    pub fn fields_in(&self, index: &CompoundIndex) -> impl Iterator<Item = &Field> {
        index.keys.iter().filter_map(|(path, _)| self.field_at(path))
    }

    /// Sort keys serve order, and equality too unless that ignores case. They cannot keep values unique.
    pub fn parts(&self, index: &CompoundIndex) -> Vec<IndexPart> {
        let part = |(at, (path, direction)): (usize, &(String, Direction))| {
            let column = self.column_at(path)?;
            let is_for_equality = index.is_key && index.unique
                || column.equality == Form::Caseless && at + 1 < index.keys.len();
            let form = if is_for_equality { &column.equality } else { &column.order }.clone();
            Some(IndexPart { column, form, direction: *direction })
        };
        index.keys.iter().enumerate().filter_map(part).collect()
    }

    pub(super) fn has_fields_of(&self, index: &CompoundIndex) -> bool {
        index.keys.iter().all(|(path, _)| self.column_at(path).is_some())
    }

    fn indexable_path(&self, name: &str) -> Result<String> {
        if SYSTEM_FIELDS.iter().any(|(system, _)| *system == name) {
            return Ok(name.to_owned());
        }
        let field = self.field(name)?;
        if field.list || field.kind == FieldType::Json {
            refuse!(BadInput, "{}.{name} is a list or JSON, which cannot be a key.", self.name);
        }
        Ok(Column::of(field).path().into_owned())
    }

    fn column_at(&self, path: &str) -> Option<Column> {
        let system = SYSTEM_FIELDS.into_iter().find_map(|(name, column)| (name == path).then_some(column));
        system.or_else(|| self.field_at(path).map(Column::of))
    }

    fn field_at(&self, path: &str) -> Option<&Field> {
        self.field_by_key(FieldKey::parse(path.strip_prefix("f.")?)?)
    }
}
