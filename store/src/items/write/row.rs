//! A row of an import, and what it makes of the item that it is for.

use allot_model::{Collection, Draft, FieldKey, Item};
use bson::{Bson, RawBsonRef, RawDocumentBuf, doc};
use itertools::Itertools;
use serde_json::Value;

use super::input::Input;
use crate::items::{handle::Items, partition::Partition};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct ImportedRow {
    pub input: Input,
    /// The fields that it changes in a stored item. None if it replaces the item.
    only: Option<Vec<FieldKey>>,
    /// Whether its item was stored when the row was checked.
    pub had_item: bool,
    /// The ids that it refers to, and that later rows bring.
    pub awaits: Vec<String>,
}

impl Items {
    pub(crate) fn imported_row(&self, json: &Value, replaces: bool) -> Result<ImportedRow> {
        let given = self.collection.fields.iter().filter(|field| json.get(&field.name).is_some());
        let only = (!replaces).then(|| given.map(|field| field.key).collect());
        Ok(ImportedRow { input: self.input(json)?, only, had_item: false, awaits: Vec::new() })
    }
}

impl ImportedRow {
    pub fn id(&self) -> &str {
        &self.input.draft.id
    }

    /// The id under which its item may be stored already.
    pub fn given_id(&self) -> Option<&str> {
        self.input.gives_id.then(|| self.id())
    }

    /// What takes the place of `old`. None if the row changes nothing, or is for an item that was removed meanwhile.
    pub fn over(&self, old: Option<&Item>, collection: &Collection) -> Result<Option<Draft>> {
        let Some(old) = old else { return Ok((!self.had_item).then(|| self.input.draft.clone())) };
        let old = Draft::of(old, collection)?;
        let mut new = self.input.clone().replacing(&old);
        if let Some(only) = &self.only {
            let mut given = std::mem::replace(&mut new.values, old.values.clone());
            only.iter().for_each(|key| new.set(*key, given.remove(key).unwrap_or(Bson::Null)));
            new.newer.clone_from(&old.newer);
        }
        let is_unchanged = new.is_like(&old) && (!self.input.gives_updated || new.updated == old.updated);
        Ok((!is_unchanged).then_some(new))
    }

    /// The form in which a bulk write stages it: an item that names no site, and has no copies for indexes.
    pub fn pack(self) -> Result<RawDocumentBuf> {
        let Input { draft, gives_id, gives_owner, gives_created, gives_updated, .. } = self.input;
        let key = doc! {"_id": &draft.id};
        let mut packed = draft.into_document(key, 0);
        packed.extend(doc! {
            "givesId": gives_id,
            "givesOwner": gives_owner,
            "givesCreated": gives_created,
            "givesUpdated": gives_updated,
            "hadItem": self.had_item,
            "awaits": self.awaits,
            "only": self.only.map(|keys| keys.iter().map(|key| key.0).collect_vec()),
        });
        Ok(packed.try_into()?)
    }

    /// Fields after `last_field` were added since it was packed, and get their defaults.
    pub fn unpack(packed: RawBsonRef<'_>, last_field: FieldKey, partition: &Partition) -> Result<Self> {
        let packed = packed.as_document().ok_or_else(|| Error::internal("a staged row is no document"))?;
        let mut input = Input::of(Draft::of(&Item::new(packed.to_owned()), &partition.collection)?);
        for field in partition.collection.fields.iter().filter(|field| field.key > last_field) {
            input.draft.set(field.key, field.default_value(&partition.store.limits)?);
        }
        input.gives_id = packed.get_bool("givesId")?;
        input.gives_owner = packed.get_bool("givesOwner")?;
        input.gives_created = packed.get_bool("givesCreated")?;
        input.gives_updated = packed.get_bool("givesUpdated")?;
        let only = packed.get_array("only").ok().map(|keys| {
            let keys = keys.into_iter().flatten().filter_map(RawBsonRef::as_i32).map(FieldKey);
            keys.filter(|key| partition.collection.field_by_key(*key).is_some()).collect()
        });
        let awaits =
            packed.get_array("awaits").into_iter().flatten().flatten().filter_map(RawBsonRef::as_str);
        Ok(Self {
            input,
            only,
            had_item: packed.get_bool("hadItem")?,
            awaits: awaits.map(String::from).collect(),
        })
    }
}
