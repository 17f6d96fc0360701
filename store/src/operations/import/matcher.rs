//! Finds a row's item by the value of a field.

use allot_model::{Field, FieldKey, FieldType, Item, Place, identity, quoted, refuse};
use bson::Bson;
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::items::{ImportedRow, Items};

/// What one value takes in a table that may be half empty, beside its item's id.
const VALUE_BYTES: usize = 2 * size_of::<([u8; 16], Holders)>();

/// Who has one value.
#[derive(Default)]
struct Holders {
    item: Option<Box<str>>,
    has_several_items: bool,
    row: Option<u32>,
}

/// The field need not have an index: the collection is read once, and a hash of each value is kept.
pub(super) struct Matcher {
    field: FieldKey,
    name: String,
    values: HashMap<[u8; 16], Holders>,
}

impl Matcher {
    pub fn new(field: &Field) -> Result<Self> {
        if field.list || field.kind == FieldType::Json {
            refuse!(BadInput, "{} holds lists or JSON, so --match cannot find items by it.", field.name);
        }
        Ok(Self { field: field.key, name: field.name.clone(), values: HashMap::default() })
    }

    /// Notes the values of some stored items, and returns how much memory that takes.
    pub fn learn(&mut self, items: &[Item]) -> Result<usize> {
        for item in items {
            let Some(value) = item.row().at(&Place::Field(self.field)) else { continue };
            let holders = self.values.entry(hash(&value.try_into()?)).or_default();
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
        let (name, written) = (&self.name, &json[&self.name]);
        let Some(value) = row.input.draft.values.get(&self.field).filter(|_| !written.is_null()) else {
            return Ok(false);
        };
        let shown = || written.as_str().map_or_else(|| written.to_string(), quoted);
        let holders = self.values.entry(hash(value)).or_default();
        if holders.has_several_items {
            refuse!(
                Conflict,
                "Several items have the {name} {}. Remove all but one, or --match another column.",
                shown()
            );
        }
        // The rows are gone through twice where they cannot be staged.
        if let Some(earlier) = holders.row.replace(number).filter(|earlier| *earlier != number) {
            refuse!(
                BadInput,
                "Row {earlier} has the {name} {} too. Remove one, or --match another column.",
                shown()
            );
        }
        match &holders.item {
            Some(id) => (row.input.draft.id, row.input.gives_id) = (id.to_string(), true),
            None => items.handle.account().hold(VALUE_BYTES)?,
        }
        Ok(holders.item.is_some())
    }
}

fn hash(value: &Bson) -> [u8; 16] {
    let digest = Sha256::digest(identity(value));
    std::array::from_fn(|at| digest[at])
}
