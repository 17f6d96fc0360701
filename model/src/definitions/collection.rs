//! A collection's definition.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::field::{Collation, Field, FieldKey, OnRemove, is_default};
use super::{history::Retention, index::CompoundIndex};
use crate::permissions::Permissions;
use crate::text::Language;
use crate::{Error, Result, error, quoted};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    pub name: String,
    /// Names the collection in stored keys: its name, or `name~2` if a removed collection had that name.
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub fields: Vec<Field>,
    pub permissions: Permissions,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<CompoundIndex>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub language: Language,
    /// If it has a search index, the revision that last changed what is in it. The index's entries begin with this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_revision: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Retention,
    /// Only the sandbox has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft: bool,
    pub revision: i32,
    /// The key of the field that was added last.
    pub last_field: FieldKey,
    /// While a change is under way, the new definition. Writes must fit both, but callers see only the old one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Box<Collection>>,
    /// How the rows of an import find their items, unless it is told otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_key: Option<ImportKey>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ImportKey {
    /// The column with this header holds the ids.
    Id(String),
    Fields(Vec<FieldKey>),
}

impl Collection {
    pub fn field(&self, name: &str) -> Result<&Field> {
        self.fields.iter().find(|field| field.name == name).ok_or_else(|| self.lacks(name))
    }

    /// The same error is given for a hidden field as for one that does not exist.
    pub fn lacks(&self, name: &str) -> Error {
        error!(BadInput, "{} has no field {}.", self.name, quoted(name))
    }

    /// Whether it has a setting that a server of format 1 would drop.
    pub fn needs_format_2(&self) -> bool {
        let has_rule = |field: &Field| {
            let is_plain = field.collation == Collation::Binary && field.on_remove == OnRemove::Keep;
            field.draft
                || !field.formerly.is_empty()
                || field.immutable
                || !field.rules.is_empty()
                || !is_plain
        };
        let has_setting = |it: &Self| {
            it.permissions.need_format_2()
                || !it.language.is_none()
                || !is_default(&it.history)
                || it.draft
                || it.search_revision.is_some()
                || it.indexes.iter().any(|index| index.is_key)
        };
        self.enforced_fields().any(has_rule) || self.enforced().any(has_setting)
    }

    /// The fields in the search index, each with its weight and whether it is HTML.
    pub(crate) fn searched(&self) -> impl Iterator<Item = (FieldKey, i32, bool)> {
        self.fields.iter().filter_map(|field| Some((field.key, field.search_weight?, field.is_html())))
    }

    /// The references that must name items which exist, each with the collection that it refers to.
    pub fn tied_fields(&self) -> impl Iterator<Item = (&Field, &str)> {
        let tied = self.enforced_fields().filter(|field| field.on_remove != OnRemove::Keep);
        tied.unique_by(|field| field.key).filter_map(|field| Some((field, field.references.as_deref()?)))
    }

    pub fn is_sortable_by(&self, name: &str) -> bool {
        matches!(name, "_id" | "_createdDate" | "_updatedDate")
            || self.fields.iter().any(|field| field.name == name && field.is_sortable())
    }

    /// Fields are in the order of their keys.
    pub fn field_by_key(&self, key: FieldKey) -> Option<&Field> {
        self.fields.binary_search_by_key(&key, |field| field.key).ok().map(|at| &self.fields[at])
    }

    pub fn field_by_origin(&self, origin: FieldKey) -> Option<&Field> {
        self.field_by_key(origin).or_else(|| self.fields.iter().find(|field| field.origin() == origin))
    }

    /// In the order in which they were added.
    pub fn fields_in_order(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().sorted_by_key(|field| field.origin())
    }

    /// The shown field whose values a field that is being added takes over, if any.
    pub fn source_of(&self, added: &Field) -> Option<&Field> {
        self.field_by_key(added.formerly.last()?.key)
    }

    /// Whether some values have moved to a key after `last_field`.
    pub fn was_converted_since(&self, last_field: FieldKey) -> bool {
        self.fields.iter().any(|field| field.key > last_field && !field.formerly.is_empty())
    }

    pub fn fields_being_added(&self) -> impl Iterator<Item = &Field> {
        self.next.iter().flat_map(|next| &next.fields).filter(|field| self.field_by_key(field.key).is_none())
    }

    /// The last field that every stored item is sure to have been given its default for.
    pub fn last_settled_field(&self) -> FieldKey {
        self.fields_being_added().map(|field| FieldKey(field.key.0 - 1)).min().unwrap_or(self.last_field)
    }

    /// The fields that a write must satisfy. While the definition changes, a field may come twice.
    pub fn enforced_fields(&self) -> impl Iterator<Item = &Field> {
        self.enforced().flat_map(|definition| &definition.fields)
    }

    /// This definition, and the next if it is being changed.
    pub fn enforced(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.next.as_deref())
    }
}
