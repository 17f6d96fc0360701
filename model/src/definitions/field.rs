//! A field's definition.

use std::sync::Arc;

use derive_more::{Display, From};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{format::Format, pattern::Pattern, slots::IndexSlot};
use crate::text::{Form, Language};
use crate::{caller::Role, decimal::Decimal, json::Json};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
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
    /// After the insert, only admins can change it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub immutable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<JsonText>,
    /// Set once the default has been changed: the default that stored items got when the field was added, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_default: Option<JsonText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Decimal>,
    #[serde(default, skip_serializing_if = "ValueRules::is_empty")]
    pub rules: ValueRules,
    pub index: IndexKind,
    /// Where an indexed field's value is copied, unless it is a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<IndexSlot>,
    /// The name of the collection that a reference refers to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_remove: OnRemove,
    #[serde(default, skip_serializing_if = "is_default")]
    pub collation: Collation,
    /// The collection's, if the collation uses it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub language: Language,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_weight: Option<i32>,
    /// Only the sandbox has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draft: bool,
    /// A field gets a new key when its values are converted, or when it is published. The oldest comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) formerly: Vec<FormerType>,
}

/// What a field's values were under an earlier key.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct FormerType {
    pub key: FieldKey,
    pub kind: FieldType,
    pub list: bool,
    pub draft: bool,
    /// The site's, in which a text's time is read if it names no zone.
    pub zone: String,
}

pub(super) fn is_default<T: Default + PartialEq>(setting: &T) -> bool {
    *setting == T::default()
}

/// How text is ordered and compared.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Collation {
    Alphabetic,
    Caseless,
    /// What format 1 has, and every field that is no string.
    #[default]
    Binary,
}

/// What removing an item does to those that refer to it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnRemove {
    #[default]
    Keep,
    Restrict,
    Clear,
    Cascade,
}

/// What each of a field's values must be like, beside its bounds.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValueRules {
    pub format: Option<Format>,
    /// A list of the values that are allowed, as the API shows them.
    pub one_of: Option<JsonText>,
    pub pattern: Option<Pattern>,
}

impl ValueRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn choices(&self) -> Option<&[Value]> {
        self.one_of.as_ref()?.0.as_array().map(Vec::as_slice)
    }

    /// Whether a value that keeps `old` may break these.
    pub(super) fn ask_more_than(&self, old: &Self) -> bool {
        let drops_a_choice =
            |new: &[Value]| old.choices().is_none_or(|old| old.iter().any(|it| !new.contains(it)));
        self.format.is_some() && self.format != old.format
            || self.pattern.is_some() && self.pattern != old.pattern
            || self.choices().is_some_and(drops_a_choice)
    }
}

impl Field {
    /// The first key that it had in live. Grants and templates know it by that, and it gives fields their order.
    pub fn origin(&self) -> FieldKey {
        self.formerly.iter().find(|former| !former.draft).map_or(self.key, |former| former.key)
    }

    pub fn is_immutable_for(&self, role: Role) -> bool {
        self.immutable && role != Role::Admin
    }

    /// Unless a grant names its fields.
    pub fn is_writable_by(&self, role: Role) -> bool {
        role == Role::Admin || !(self.private || self.read_only)
    }

    pub fn is_sortable(&self) -> bool {
        !self.list && !matches!(self.kind, FieldType::Json | FieldType::Reference)
    }

    pub fn is_html(&self) -> bool {
        self.rules.format == Some(Format::Html)
    }

    /// The form in which its values are tested for equality.
    pub(crate) fn equality(&self) -> Form {
        if self.collation == Collation::Caseless { Form::Caseless } else { Form::Value }
    }

    /// The form in which its values are ordered.
    pub(crate) fn order(&self) -> Form {
        if self.collation == Collation::Binary { Form::Value } else { Form::Order(self.language.clone()) }
    }

    /// Whether its values are copied into the item's index of (key, value) pairs. A caseless field's sorted slot cannot
    /// find equal values, since they need not lie together there.
    pub(crate) fn is_paired(&self) -> bool {
        let has_no_slot_for_equality = self.list || self.collation == Collation::Caseless;
        self.kind == FieldType::Reference || self.index == IndexKind::Sorted && has_no_slot_for_equality
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize, strum::IntoStaticStr)]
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

impl Collation {
    pub(super) fn usual_for(kind: FieldType, format: Option<Format>) -> Self {
        match (kind, format) {
            (FieldType::String, Some(Format::Email)) => Self::Caseless,
            (FieldType::String, _) => Self::Alphabetic,
            _ => Self::Binary,
        }
    }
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
#[derive(
    Clone, Copy, Debug, Default, Deserialize, Display, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize,
)]
#[display("k{_0}")]
pub struct FieldKey(pub i32);

impl FieldKey {
    /// Fields' keys start at 1, so 0 can stand for `_owner` in an item's pairs.
    pub const OWNER: Self = Self(0);

    pub fn parse(stored: &str) -> Option<Self> {
        stored.strip_prefix('k')?.parse().ok().map(Self)
    }
}

/// A JSON value that is stored as text, so that its keys never become MongoDB's.
#[derive(Clone, Debug, Deserialize, From, PartialEq, Serialize)]
#[from(Value)]
#[serde(into = "String", try_from = "String")]
pub struct JsonText(pub Arc<Value>);

impl From<JsonText> for String {
    fn from(json: JsonText) -> Self {
        json.0.to_string()
    }
}

impl TryFrom<String> for JsonText {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        serde_json::from_str(&text).map(|Json(value)| value.into())
    }
}
