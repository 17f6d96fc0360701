//! A new collection, or changes to one, as an admin gives them.

use allot_model::{NewCollection, NewField, PermissionChanges, Setting};
use async_graphql::{InputObject, MaybeUndefined};

use super::definition::{FieldType, Format, IndexKind};
use crate::fixed::Access;
use crate::fixed::scalars::{Decimal, Json};

/// A new collection.
#[derive(InputObject)]
pub struct CollectionInput {
    /// Named like a field, and unique in the site whatever its letter case.
    name: String,
    /// Free text for people.
    label: Option<String>,
    /// Its fields, beside the system's.
    fields: Vec<FieldInput>,
    /// An action that is left out is for admins alone.
    permissions: Option<PermissionsInput>,
}

impl From<CollectionInput> for NewCollection {
    fn from(CollectionInput { name, label, fields, permissions }: CollectionInput) -> Self {
        let permissions = permissions.map(Into::into).unwrap_or_default();
        Self { name, label, fields: each(Some(fields)), permissions }
    }
}

/// Changes to a collection.
#[derive(InputObject)]
pub struct CollectionChanges {
    /// Free text for people. Null clears it.
    label: MaybeUndefined<String>,
    /// Stored items get a new field's default. A required field needs one, unless there are no items.
    add_fields: Option<Vec<FieldInput>>,
    /// A change that stored items would break is refused, naming such an item.
    change_fields: Option<Vec<FieldChange>>,
    /// The names of fields to drop, with their values.
    remove_fields: Option<Vec<String>>,
    /// An action that is left out stays as it is.
    permissions: Option<PermissionsInput>,
}

impl From<CollectionChanges> for allot_model::CollectionChanges {
    fn from(changes: CollectionChanges) -> Self {
        Self {
            label: changes.label.into(),
            add_fields: each(changes.add_fields),
            change_fields: each(changes.change_fields),
            remove_fields: each(changes.remove_fields),
            permissions: changes.permissions.map(Into::into).unwrap_or_default(),
        }
    }
}

/// A new field.
#[derive(InputObject)]
struct FieldInput {
    /// A letter, then letters, digits and underscores; 64 at most. `id` is reserved: client caches key on it.
    name: String,
    /// What it holds.
    #[graphql(name = "type")]
    kind: FieldType,
    /// Free text for people, such as a spreadsheet's column header.
    label: Option<String>,
    /// It holds a list of values.
    #[graphql(default)]
    list: bool,
    /// Every item must have it.
    #[graphql(default)]
    required: bool,
    /// Only admins can read, write, filter, sort, search or group by it.
    #[graphql(default)]
    private: bool,
    /// Anyone who can read the item sees it; only admins write it.
    #[graphql(default)]
    read_only: bool,
    /// Stored when an insert leaves the field out. A required field that a role cannot write needs one.
    default: Option<Json>,
    /// The least number, or the least length of a string. Every write keeps it, `increment` included.
    min: Option<Decimal>,
    /// The greatest number, or the greatest length of a string.
    max: Option<Decimal>,
    /// For STRING: the kind of text that every write is checked against.
    format: Option<Format>,
    /// The only values allowed. Not for JSON.
    one_of: Option<Vec<Json>>,
    /// For STRING: a regular expression that the whole text must match.
    pattern: Option<String>,
    /// After the insert, only admins can change it.
    #[graphql(default)]
    immutable: bool,
    /// Not for JSON. A list cannot be UNIQUE.
    #[graphql(default_with = "IndexKind::None")]
    index: IndexKind,
    /// For REFERENCE: the collection referred to.
    references: Option<String>,
    /// For REFERENCE: a field added to that collection, listing the items that refer to it.
    reverse: Option<String>,
}

impl From<FieldInput> for NewField {
    fn from(field: FieldInput) -> Self {
        Self {
            name: field.name,
            kind: field.kind.into(),
            label: field.label,
            list: field.list,
            required: field.required,
            private: field.private,
            read_only: field.read_only,
            default: field.default.map(|json| json.0),
            min: field.min.map(|bound| bound.0),
            max: field.max.map(|bound| bound.0),
            format: field.format.map(Into::into),
            one_of: field.one_of.map(values),
            pattern: field.pattern.map(Into::into),
            immutable: field.immutable,
            index: field.index.into(),
            references: field.references,
            reverse: field.reverse,
        }
    }
}

/// Changes to a field. What is left out stays as it is; null clears it.
#[derive(InputObject)]
struct FieldChange {
    /// The field's present name.
    name: String,
    /// Its new name. Stored values stay.
    rename: Option<String>,
    /// Free text for people.
    label: MaybeUndefined<String>,
    /// Whether every item must have it.
    required: MaybeUndefined<bool>,
    /// Whether it exists for admins alone.
    private: MaybeUndefined<bool>,
    /// Whether only admins write it.
    read_only: MaybeUndefined<bool>,
    /// Stored when a later insert leaves the field out.
    default: MaybeUndefined<Json>,
    /// The least number, or the least length of a string.
    min: MaybeUndefined<Decimal>,
    /// The greatest number, or the greatest length of a string.
    max: MaybeUndefined<Decimal>,
    /// The kind of text that it holds.
    format: MaybeUndefined<Format>,
    /// The only values allowed: the whole new list.
    one_of: MaybeUndefined<Vec<Json>>,
    /// A regular expression that the whole text must match.
    pattern: MaybeUndefined<String>,
    /// Whether only admins can change it after the insert.
    immutable: MaybeUndefined<bool>,
    /// A new index is filled from the stored items before this returns.
    index: MaybeUndefined<IndexKind>,
}

impl From<FieldChange> for allot_model::FieldChange {
    fn from(change: FieldChange) -> Self {
        let flag = |given| Setting::<bool>::from(given).map(Option::unwrap_or_default);
        Self {
            name: change.name,
            rename: change.rename,
            label: change.label.into(),
            required: flag(change.required),
            private: flag(change.private),
            read_only: flag(change.read_only),
            default: change.default.map_value(|json| json.0).into(),
            min: change.min.map_value(|bound| bound.0).into(),
            max: change.max.map_value(|bound| bound.0).into(),
            format: change.format.map_value(Into::into).into(),
            one_of: change.one_of.map_value(values).into(),
            pattern: change.pattern.map_value(Into::into).into(),
            immutable: flag(change.immutable),
            index: Setting::<IndexKind>::from(change.index)
                .map(|index| index.unwrap_or(IndexKind::None).into()),
        }
    }
}

/// Who may do what with a collection's items. An admin may do everything.
#[derive(InputObject)]
struct PermissionsInput {
    /// Who may get, list, aggregate and follow them.
    read: Option<Access>,
    /// Who may add one.
    insert: Option<Access>,
    /// Who may change one.
    update: Option<Access>,
    /// Who may remove one.
    remove: Option<Access>,
    /// A filter on the collection's own fields, such as {draft: {eq: false}}. Other items exist for admins alone.
    visible: MaybeUndefined<Json>,
}

impl From<PermissionsInput> for PermissionChanges {
    fn from(input: PermissionsInput) -> Self {
        Self {
            read: input.read.map(Into::into),
            insert: input.insert.map(Into::into),
            update: input.update.map(Into::into),
            remove: input.remove.map(Into::into),
            visible: input.visible.map_value(|json| json.0).into(),
        }
    }
}

fn values(list: Vec<Json>) -> Vec<serde_json::Value> {
    list.into_iter().map(|json| json.0).collect()
}

fn each<A: Into<B>, B>(inputs: Option<Vec<A>>) -> Vec<B> {
    inputs.into_iter().flatten().map(Into::into).collect()
}
