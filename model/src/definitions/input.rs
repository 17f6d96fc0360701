//! What an admin asks of a collection's definition.

use serde_json::Value;

use super::field::{Collation, FieldType, IndexKind, OnRemove};
use super::{format::Format, pattern::Pattern};
use crate::{caller::Access, decimal::Decimal, permissions::GrantInput};

/// None leaves a setting as it is, and `Some(None)` clears it.
pub type Setting<T> = Option<Option<T>>;

#[derive(Clone, Debug, Default)]
pub struct NewCollection {
    pub name: String,
    pub label: Option<String>,
    pub language: Option<String>,
    pub fields: Vec<NewField>,
    pub keys: Vec<NewKey>,
    pub history_days: Option<i32>,
    pub permissions: PermissionChanges,
}

#[derive(Clone, Debug)]
pub struct NewKey {
    pub fields: Vec<String>,
    pub unique: bool,
}

#[derive(Clone, Debug, Default)]
pub struct NewField {
    pub name: String,
    pub kind: FieldType,
    pub label: Option<String>,
    pub list: bool,
    pub required: bool,
    pub private: bool,
    pub read_only: bool,
    pub default: Option<Value>,
    pub min: Option<Decimal>,
    pub max: Option<Decimal>,
    pub format: Option<Format>,
    pub one_of: Option<Vec<Value>>,
    pub pattern: Option<Pattern>,
    pub immutable: bool,
    pub index: IndexKind,
    pub references: Option<String>,
    pub reverse: Option<String>,
    pub on_remove: OnRemove,
    pub collation: Option<Collation>,
    pub search_weight: Option<i32>,
}

#[derive(Clone, Debug, Default)]
pub struct CollectionChanges {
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PermissionChanges {
    pub read: Option<Access>,
    pub insert: Option<Access>,
    pub update: Option<Access>,
    pub remove: Option<Access>,
    pub visible: Setting<Value>,
    /// The whole new list.
    pub grants: Option<Vec<GrantInput>>,
}

impl CollectionChanges {
    /// Whether the changes leave live data as it is. Only then may a sandbox token make them.
    pub fn leaves_live_data_alone(&self) -> bool {
        let is_inert = |field: &NewField| {
            let is_indexed = field.index != IndexKind::None || field.search_weight.is_some();
            !field.required && field.default.is_none() && !is_indexed && field.on_remove == OnRemove::Keep
        };
        self.label.is_none()
            && self.language.is_none()
            && self.keys.is_none()
            && self.history_days.is_none()
            && self.change_fields.is_empty()
            && self.remove_fields.is_empty()
            && self.permissions == PermissionChanges::default()
            && self.add_fields.iter().all(is_inert)
    }
}
