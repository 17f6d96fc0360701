//! A field's definition.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Decimal, Role};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    pub key: FieldKey,
    #[serde(rename = "type")]
    pub kind: FieldType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub list: bool,
    pub required: bool,
    pub private: bool,
    pub read_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<JsonText>,
    /// If the default has changed: the one that stored items were given when the field was added, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) first_default: Option<JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Decimal>,
    pub index: IndexKind,
    /// Where an indexed field's value is copied, unless it is a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) slot: Option<Slot>,
    /// The name of the collection that a reference refers to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse: Option<String>,
}

impl Field {
    pub fn is_readable_by(&self, role: Role) -> bool {
        role == Role::Admin || !self.private
    }

    pub fn is_writable_by(&self, role: Role) -> bool {
        role == Role::Admin || !(self.private || self.read_only)
    }

    pub fn is_sortable(&self) -> bool {
        !self.list && !matches!(self.kind, FieldType::Json | FieldType::Reference)
    }

    /// Whether its values are copied into the item's index of (key, value) pairs.
    pub(crate) fn is_paired(&self) -> bool {
        self.kind == FieldType::Reference || self.list && self.index != IndexKind::None
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    #[default]
    String,
    Int,
    BigInt,
    Float,
    Decimal,
    Boolean,
    Date,
    DateTime,
    Json,
    Reference,
}

impl FieldType {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::BigInt | Self::Float | Self::Decimal)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexKind {
    #[default]
    None,
    Sorted,
    Unique,
}

/// Names a field inside stored items. It survives a rename, and is never given to another field.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct FieldKey(pub(crate) i32);

impl FieldKey {
    /// Fields count from 1, which leaves this for `_owner` among an item's pairs.
    pub(crate) const OWNER: Self = Self(0);

    pub(crate) fn parse(stored: &str) -> Option<Self> {
        stored.strip_prefix('k')?.parse().ok().map(Self)
    }
}

impl fmt::Display for FieldKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "k{}", self.0)
    }
}

/// One of the indexed places in an item that all sites of a pool share. It prints as its stored name.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Slot {
    Sorted(u16),
    Unique(u16),
}

impl Slot {
    /// What a pool has: one more of each kind than a collection may use, so that a full collection can
    /// build one index while the one that it replaces still serves.
    pub(crate) const SORTED_IN_POOL: u16 = 5;
    pub(crate) const UNIQUE_IN_POOL: u16 = 3;

    pub(crate) fn is_in_pools(self) -> bool {
        matches!(self, Self::Sorted(..Self::SORTED_IN_POOL) | Self::Unique(..Self::UNIQUE_IN_POOL))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sorted(number) => write!(f, "s{number}"),
            Self::Unique(number) => write!(f, "u{number}"),
        }
    }
}

/// A JSON value that is stored as text, so that its keys never become MongoDB's.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct JsonText(pub Arc<Value>);

impl From<Value> for JsonText {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl From<JsonText> for String {
    fn from(json: JsonText) -> Self {
        json.0.to_string()
    }
}

impl TryFrom<String> for JsonText {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        serde_json::from_str(&text).map(|crate::Json(value)| value.into())
    }
}
