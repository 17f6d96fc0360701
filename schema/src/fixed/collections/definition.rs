//! A collection's definition, as a caller is shown it.

use std::sync::Arc;

use allot_model::JsonText;
use allot_store::Result;
use async_graphql::{Context, Enum, Object, SimpleObject};

use super::permissions::Permissions;
use crate::fixed::scalars::{Decimal, Json};
use crate::fixed::{charge, handle};

pub struct Collection(pub Arc<allot_model::Collection>);

/// A set of items with the same fields. One definition serves both databases, but for its drafts.
#[Object]
impl Collection {
    /// What its root fields and types are named for.
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// Free text for people.
    async fn label(&self) -> Option<&str> {
        self.0.label.as_deref()
    }

    /// Its fields, but for private ones and references to what the caller may not read.
    async fn fields(&self, context: &Context<'_>) -> Result<Vec<Field>> {
        let handle = handle(context);
        let fields = || handle.view().model.fields(&self.0, handle.caller().role);
        let text = |field: &allot_model::Field| {
            field.label.as_ref().map_or(0, String::len)
                + field
                    .default
                    .iter()
                    .chain(&field.rules.one_of)
                    .map(|it| it.0.to_string().len())
                    .sum::<usize>()
                + field.rules.pattern.as_ref().map_or(0, |it| it.to_string().len())
        };
        charge(context, fields().count(), fields().map(text).sum())?;
        Ok(fields()
            .map(Field::from)
            .map(|field| Field { draft: field.draft || self.0.draft, ..field })
            .collect())
    }

    /// The BCP 47 tag by which its texts are ordered and stemmed.
    async fn language(&self) -> Option<&str> {
        self.0.language.tag()
    }

    /// Its indexes over several fields, but for those with a field that the caller may not see.
    async fn keys(&self, context: &Context<'_>) -> Result<Vec<Key>> {
        let (handle, collection) = (handle(context), &self.0);
        let shows = |field| handle.view().model.shows(field, handle.caller().role);
        let shown = collection.keys().filter(|key| collection.fields_in(key).all(shows));
        let keys = Vec::from_iter(shown.map(|key| Key {
            fields: collection.names_in(key).into_iter().map(String::from).collect(),
            unique: key.unique,
        }));
        charge(context, keys.len(), 0).and(Ok(keys))
    }

    /// Whether only the sandbox has it.
    async fn draft(&self) -> bool {
        self.0.draft
    }

    /// How long an item's earlier versions are kept.
    async fn history_days(&self) -> i32 {
        self.0.history.days
    }

    /// Who may do what with its items.
    async fn permissions(&self, context: &Context<'_>) -> Result<Permissions> {
        let (handle, permissions) = (handle(context), &self.0.permissions);
        charge(context, permissions.grants.len(), permissions.bytes())?;
        Ok(Permissions::of(&self.0, handle))
    }

    /// 1 when it is created, and one more with each change.
    async fn revision(&self) -> i32 {
        self.0.revision
    }
}

/// An index over several fields.
#[derive(SimpleObject)]
struct Key {
    /// Their names, in order.
    fields: Vec<String>,
    /// Whether no two items that have them all may agree in them.
    unique: bool,
}

/// One of a collection's fields.
#[derive(SimpleObject)]
struct Field {
    /// Its name in items, filters and inputs.
    name: String,
    /// What it holds.
    #[graphql(name = "type")]
    kind: FieldType,
    /// Free text for people.
    label: Option<String>,
    /// Whether it holds a list of values.
    list: bool,
    /// Whether every item has it.
    required: bool,
    /// Whether it exists for admins alone.
    private: bool,
    /// Whether only admins write it, and grants that name it.
    read_only: bool,
    /// What is stored when an insert leaves it out.
    default: Option<Json>,
    /// The least number, or the least length of a string.
    min: Option<Decimal>,
    /// The greatest number, or the greatest length of a string.
    max: Option<Decimal>,
    /// The kind of text that it holds.
    format: Option<Format>,
    /// The only values allowed.
    one_of: Option<Vec<Json>>,
    /// A regular expression that the whole text must match.
    pattern: Option<String>,
    /// Whether only admins can change it after the insert.
    immutable: bool,
    /// How it is indexed.
    index: IndexKind,
    /// The collection that a reference refers to.
    references: Option<String>,
    /// The field of that collection which lists the items that refer to it.
    reverse: Option<String>,
    /// For a reference: what removing the item referred to does.
    on_remove: Option<OnRemove>,
    /// For a string: how it is ordered and compared.
    collation: Option<Collation>,
    /// Its weight in the collection's search index, if it is in that.
    search_weight: Option<i32>,
    /// Whether only the sandbox has it.
    draft: bool,
}

impl From<&allot_model::Field> for Field {
    fn from(field: &allot_model::Field) -> Self {
        Self {
            name: field.name.clone(),
            kind: field.kind.into(),
            label: field.label.clone(),
            list: field.list,
            required: field.required,
            private: field.private,
            read_only: field.read_only,
            default: field.default.as_ref().map(json),
            min: field.min.clone().map(Decimal),
            max: field.max.clone().map(Decimal),
            format: field.rules.format.map(Into::into),
            one_of: field.rules.choices().map(|choices| choices.iter().cloned().map(Json).collect()),
            pattern: field.rules.pattern.as_ref().map(ToString::to_string),
            immutable: field.immutable,
            index: field.index.into(),
            references: field.references.clone(),
            reverse: field.reverse.clone(),
            on_remove: field.references.as_ref().map(|_| field.on_remove.into()),
            collation: (field.kind == allot_model::FieldType::String).then(|| field.collation.into()),
            search_weight: field.search_weight,
            draft: field.draft,
        }
    }
}

pub(super) fn json(text: &JsonText) -> Json {
    Json(serde_json::Value::clone(&text.0))
}

/// What a field holds.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::FieldType", rename_items = "UPPERCASE")]
pub enum FieldType {
    /// Text.
    String,
    /// A whole number of 32 bits.
    Int,
    /// A whole number of 64 bits.
    BigInt,
    /// A binary floating-point number.
    Float,
    /// An exact decimal, as for money.
    Decimal,
    /// True or false.
    Boolean,
    /// A calendar day.
    Date,
    /// A moment, to the millisecond.
    DateTime,
    /// Any JSON value.
    Json,
    /// The id of an item of the collection named in `references`.
    Reference,
}

/// How text is ordered and compared: in `orderBy`, `gt`, `lt`, `min`, `max` and the order of groups.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Collation")]
pub enum Collation {
    /// As a dictionary of the collection's language does. Equality is exact.
    Alphabetic,
    /// The same order, but `eq`, `in` and UNIQUE ignore letter case.
    Caseless,
    /// By code point.
    Binary,
}

/// What removing an item does to those that refer to it. Under any but KEEP, a reference must name an item that exists.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::OnRemove")]
pub enum OnRemove {
    /// They stay as they are.
    Keep,
    /// The removal is refused with CONFLICT.
    Restrict,
    /// They lose the reference.
    Clear,
    /// They are removed too.
    Cascade,
}

/// A kind of text.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::Format")]
pub enum Format {
    /// An address such as ann@example.com, with no name beside it.
    Email,
    /// An address that starts with http:// or https://.
    Url,
    /// Words of a to z and 0 to 9, joined by hyphens.
    Slug,
    /// Markup. It is stored as it is given, and is not made safe to show. `search` sees only its text.
    Html,
}

/// How a field is indexed.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "allot_model::IndexKind")]
pub enum IndexKind {
    /// Filtering or sorting by it reads the whole collection.
    None,
    /// Filtering and sorting by it stay fast as the collection grows.
    Sorted,
    /// No two items have the same value, and finding one by it is fast.
    Unique,
}
