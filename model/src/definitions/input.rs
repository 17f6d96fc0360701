//! What an admin asks of a collection's definition.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::{Collation, FieldType, IndexKind, OnRemove};
use super::spelling::{decimal, upper};
use super::{format::Format, pattern::Pattern};
use crate::{caller::Access, decimal::Decimal, permissions::GrantInput};

/// None leaves a setting as it is, and `Some(None)` clears it.
pub type Setting<T> = Option<Option<T>>;

/// This and the types in it are also how a file of definitions has a collection.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewCollection {
    pub name: String,
    pub label: Option<String>,
    pub language: Option<String>,
    pub fields: Vec<NewField>,
    #[serde(default)]
    pub keys: Vec<NewKey>,
    pub history_days: Option<i32>,
    #[serde(default)]
    pub permissions: PermissionChanges,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub fields: Vec<String>,
    #[serde(default)]
    pub unique: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NewField {
    pub name: String,
    /// In a file, the name that the field has now if it is to be renamed.
    pub was: Option<String>,
    #[serde(rename = "type", with = "upper")]
    pub kind: FieldType,
    pub label: Option<String>,
    #[serde(default)]
    pub list: bool,
    #[serde(default)]
    pub required: bool,
    #[serde(default)]
    pub private: bool,
    #[serde(default)]
    pub read_only: bool,
    pub default: Option<Value>,
    #[serde(default, deserialize_with = "decimal")]
    pub min: Option<Decimal>,
    #[serde(default, deserialize_with = "decimal")]
    pub max: Option<Decimal>,
    #[serde(default, with = "upper")]
    pub format: Option<Format>,
    pub one_of: Option<Vec<Value>>,
    pub pattern: Option<Pattern>,
    #[serde(default)]
    pub immutable: bool,
    #[serde(default, with = "upper")]
    pub index: IndexKind,
    pub references: Option<String>,
    pub reverse: Option<String>,
    #[serde(default, with = "upper")]
    pub on_remove: OnRemove,
    #[serde(default, with = "upper")]
    pub collation: Option<Collation>,
    pub search_weight: Option<i32>,
}

#[derive(Clone, Debug, Default)]
pub struct CollectionChanges {
    /// Whether the collection, and the fields in `change_fields`, cease to be drafts.
    pub publishes: bool,
    pub label: Setting<String>,
    pub add_fields: Vec<NewField>,
    pub change_fields: Vec<FieldChange>,
    pub remove_fields: Vec<String>,
    pub language: Setting<String>,
    /// The whole new list, under the fields' new names.
    pub keys: Option<Vec<NewKey>>,
    pub history_days: Option<i32>,
    pub permissions: PermissionChanges,
}

#[derive(Clone, Debug, Default)]
pub struct FieldChange {
    pub name: String,
    pub rename: Option<String>,
    pub kind: Option<FieldType>,
    pub list: Option<bool>,
    pub references: Setting<String>,
    pub reverse: Setting<String>,
    pub label: Setting<String>,
    pub required: Option<bool>,
    pub private: Option<bool>,
    pub read_only: Option<bool>,
    pub default: Setting<Value>,
    pub min: Setting<Decimal>,
    pub max: Setting<Decimal>,
    pub format: Setting<Format>,
    pub one_of: Setting<Vec<Value>>,
    pub pattern: Setting<Pattern>,
    pub immutable: Option<bool>,
    pub index: Option<IndexKind>,
    pub on_remove: Option<OnRemove>,
    pub collation: Setting<Collation>,
    pub search_weight: Setting<i32>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PermissionChanges {
    #[serde(with = "upper")]
    pub read: Option<Access>,
    #[serde(with = "upper")]
    pub insert: Option<Access>,
    #[serde(with = "upper")]
    pub update: Option<Access>,
    #[serde(with = "upper")]
    pub remove: Option<Access>,
    pub visible: Setting<Value>,
    /// The whole new list.
    pub grants: Option<Vec<GrantInput>>,
}

impl NewCollection {
    /// The changes that give any collection this one's settings, its fields apart.
    pub(super) fn settings(&self) -> CollectionChanges {
        let PermissionChanges { read, insert, update, remove, visible, grants } = self.permissions.clone();
        let [read, insert, update, remove] =
            [read, insert, update, remove].map(|it| Some(it.unwrap_or_default()));
        let (visible, grants) = (Some(visible.flatten()), Some(grants.unwrap_or_default()));
        CollectionChanges {
            label: Some(self.label.clone()),
            language: Some(self.language.clone()),
            keys: Some(self.keys.clone()),
            history_days: Some(self.history_days.unwrap_or(super::Retention::default().days)),
            permissions: PermissionChanges { read, insert, update, remove, visible, grants },
            ..CollectionChanges::default()
        }
    }
}

impl NewField {
    /// The change that makes the field of a name into this one.
    pub(super) fn change_of(self, name: &str) -> FieldChange {
        FieldChange {
            name: name.to_owned(),
            rename: Some(self.name),
            kind: Some(self.kind),
            list: Some(self.list),
            references: Some(self.references),
            reverse: Some(self.reverse),
            label: Some(self.label),
            required: Some(self.required),
            private: Some(self.private),
            read_only: Some(self.read_only),
            default: Some(self.default.filter(|default| !default.is_null())),
            min: Some(self.min),
            max: Some(self.max),
            format: Some(self.format),
            one_of: Some(self.one_of),
            pattern: Some(self.pattern),
            immutable: Some(self.immutable),
            index: Some(self.index),
            on_remove: Some(self.on_remove),
            collation: Some(self.collation),
            search_weight: Some(self.search_weight),
        }
    }
}
