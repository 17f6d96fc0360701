//! Finds a row's item by the values of some fields.

use allot_model::{Collection, Field, FieldType, Item, Place, in_message, refuse};
use bson::Bson;
use foldhash::HashMap;
use itertools::Itertools;

use crate::Result;
use crate::items::{ImportedRow, Items, unique, unique::Key};

/// What one value takes in a table that may be half empty, beside its item's id.
const VALUE_BYTES: usize = 2 * size_of::<(Key, Holders)>();

/// Who has one value.
#[derive(Default)]
struct Holders {
    item: Option<Box<str>>,
    has_several_items: bool,
    row: Option<u32>,
}

/// The fields need no index: the collection is read once, and a hash of each item's values is kept. Some of the values
/// may be null, but not all.
pub(super) struct Matcher {
    fields: Vec<Field>,
    values: HashMap<Key, Holders>,
}

impl Matcher {
    pub fn new(collection: &Collection, names: &[String]) -> Result<Self> {
        let fields: Vec<_> = names.iter().map(|name| collection.field(name).cloned()).try_collect()?;
        if let Some(field) = fields.iter().find(|field| field.list || field.kind == FieldType::Json) {
            refuse!(BadInput, "{} holds lists or JSON, so --match cannot find items by it.", field.name);
        }
        Ok(Self { fields, values: HashMap::default() })
    }

    /// Notes the values of some stored items, and returns how much memory that takes.
    pub fn learn(&mut self, items: &[Item]) -> Result<usize> {
        for item in items {
            let row = item.row();
            let value =
                |field: &Field| row.at(&Place::Field(field.key)).map_or(Ok(Bson::Null), Bson::try_from);
            let Some(hash) = hash(self.fields.iter().map(value).try_collect()?) else { continue };
            let holders = self.values.entry(hash).or_default();
            holders.has_several_items = holders.item.replace(item.id().into()).is_some();
        }
        Ok(items.iter().map(|item| VALUE_BYTES + item.id().len()).sum())
    }

    /// Gives the row its item's id, and returns whether it has an item. `json` is what the row was made from.
    pub fn assign(
        &mut self,
        row: &mut ImportedRow,
        number: u32,
        json: &serde_json::Value,
        items: &Items,
    ) -> Result<bool> {
        let value = |field: &Field| {
            let given = row.input.draft.values.get(&field.key).filter(|_| !json[&field.name].is_null());
            given.cloned().unwrap_or(Bson::Null)
        };
        let Some(hash) = hash(self.fields.iter().map(value).collect()) else { return Ok(false) };
        let shown = |field: &Field| format!("the {} {}", field.name, in_message(&json[&field.name]));
        let (shown, holders) =
            (|| self.fields.iter().map(shown).join(" and "), self.values.entry(hash).or_default());
        let remedy = "match by another column, or by several that together tell them apart";
        if holders.has_several_items {
            refuse!(Conflict, "Several items have {}. Remove all but one, or {remedy}.", shown());
        }
        // The rows are gone through twice where they cannot be staged.
        if let Some(earlier) = holders.row.replace(number).filter(|earlier| *earlier != number) {
            refuse!(BadInput, "Row {earlier} has {} too. Remove one, or {remedy}.", shown());
        }
        match &holders.item {
            Some(id) => (row.input.draft.id, row.input.gives_id) = (id.to_string(), true),
            None => items.handle.account().hold(VALUE_BYTES)?,
        }
        Ok(holders.item.is_some())
    }
}

fn hash(values: Vec<Bson>) -> Option<Key> {
    values.iter().find(|value| **value != Bson::Null)?;
    Some(unique::key(0, &values))
}
