//! A new collection, or changes to one, as an admin gives them.

use allot_model::{NewCollection, NewField, NewKey, Setting};
use async_graphql::{InputObject, MaybeUndefined};

use super::definition::{Collation, FieldType, Format, IndexKind, OnRemove};
use super::permissions::PermissionsInput;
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
    /// A BCP 47 tag, for order and for stemming. Without one, Unicode's common order and no stemming.
    language: Option<String>,
    /// Indexes over several fields.
    keys: Option<Vec<KeyInput>>,
    /// How long an item's earlier versions are kept after any write changes or removes it: 0 to 365.
    #[graphql(default = 7)]
    history_days: i32,
    /// An action that is left out is for admins alone.
    permissions: Option<PermissionsInput>,
}

impl From<CollectionInput> for NewCollection {
    fn from(input: CollectionInput) -> Self {
        Self {
            name: input.name,
            label: input.label,
            fields: each(Some(input.fields)),
            language: input.language,
            keys: each(input.keys),
            history_days: Some(input.history_days),
            permissions: input.permissions.map(Into::into).unwrap_or_default(),
        }
    }
}

/// An index that serves equality on its first fields, and order or a range on the last.
#[derive(InputObject)]
struct KeyInput {
    /// Two or three that are neither lists nor JSON. `_owner`, `_createdDate` and `_updatedDate` may be among them.
    fields: Vec<String>,
    /// No two items that have them all may agree in them.
    #[graphql(default)]
    unique: bool,
}

impl From<KeyInput> for NewKey {
    fn from(KeyInput { fields, unique }: KeyInput) -> Self {
        Self { fields, unique }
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
    /// A BCP 47 tag, for order and for stemming. Null clears it.
    language: MaybeUndefined<String>,
    /// The whole new list, under the fields' new names.
    keys: MaybeUndefined<Vec<KeyInput>>,
    /// How long earlier versions are kept: 0 to 365. A lower number erases the older ones.
    history_days: Option<i32>,
    /// An action that is left out stays as it is.
    permissions: Option<PermissionsInput>,
}

impl From<CollectionChanges> for allot_model::CollectionChanges {
    fn from(changes: CollectionChanges) -> Self {
        Self {
            publishes: false,
            label: changes.label.into(),
            add_fields: each(changes.add_fields),
            change_fields: each(changes.change_fields),
            remove_fields: each(changes.remove_fields),
            language: changes.language.into(),
            keys: Setting::<Vec<KeyInput>>::from(changes.keys).map(each),
            history_days: changes.history_days,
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
    /// Only admins can read, filter, sort, search or group by it. Others can set it only if a grant names it.
    #[graphql(default)]
    private: bool,
    /// Anyone who can read the item sees it; only admins write it, and grants that name it.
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
    /// For REFERENCE: what removing the item referred to does. The default is KEEP.
    on_remove: Option<OnRemove>,
    /// For STRING: how it is ordered and compared. The default is CASELESS for an EMAIL, and otherwise ALPHABETIC.
    collation: Option<Collation>,
    /// For STRING: 1 to 10 puts it in the collection's search index, with this weight. Not for a private field.
    search_weight: Option<i32>,
}

impl From<FieldInput> for NewField {
    fn from(field: FieldInput) -> Self {
        Self {
            name: field.name,
            was: None,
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
            on_remove: field.on_remove.map(Into::into).unwrap_or_default(),
            collation: field.collation.map(Into::into),
            search_weight: field.search_weight,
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
    /// Converts the stored values while the site serves. If one would not convert exactly, nothing changes, and the error
    /// names it. Settings that the new type cannot have are dropped.
    #[graphql(name = "type")]
    kind: Option<FieldType>,
    /// Whether it holds a list. A value becomes a list of one, and back.
    list: Option<bool>,
    /// For REFERENCE: the collection referred to. The stored ids stay.
    references: MaybeUndefined<String>,
    /// For REFERENCE: a field added to that collection, listing the items that refer to it.
    reverse: MaybeUndefined<String>,
    /// Free text for people.
    label: MaybeUndefined<String>,
    /// Whether every item must have it.
    required: MaybeUndefined<bool>,
    /// Whether it exists for admins alone.
    private: MaybeUndefined<bool>,
    /// Whether only admins write it, and grants that name it.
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
    /// What removing the item referred to does.
    on_remove: MaybeUndefined<OnRemove>,
    /// How it is ordered and compared. Null gives it the default for a new field.
    collation: MaybeUndefined<Collation>,
    /// Its weight in the collection's search index.
    search_weight: MaybeUndefined<i32>,
}

impl From<FieldChange> for allot_model::FieldChange {
    fn from(change: FieldChange) -> Self {
        let flag = |given| Setting::<bool>::from(given).map(Option::unwrap_or_default);
        Self {
            name: change.name,
            rename: change.rename,
            kind: change.kind.map(Into::into),
            list: change.list,
            references: change.references.into(),
            reverse: change.reverse.into(),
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
            on_remove: Setting::<OnRemove>::from(change.on_remove)
                .map(|it| it.unwrap_or(OnRemove::Keep).into()),
            collation: change.collation.map_value(Into::into).into(),
            search_weight: change.search_weight.into(),
        }
    }
}

fn values(list: Vec<Json>) -> Vec<serde_json::Value> {
    list.into_iter().map(|json| json.0).collect()
}

pub(super) fn each<A: Into<B>, B>(inputs: Option<Vec<A>>) -> Vec<B> {
    inputs.into_iter().flatten().map(Into::into).collect()
}
