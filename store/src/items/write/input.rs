//! A whole item as a caller gives it, for an insert or a save.

use allot_model::{Collection, Draft, Field, FieldKey, FieldType, Item, quoted, refuse, value};
use bson::{Bson, RawBsonRef, RawDocumentBuf, doc};
use serde_json::Value;

use crate::{Error, Result, items::handle::Items, items::partition::Partition, mongo::clock};

#[derive(Clone)]
pub(crate) struct Input {
    pub draft: Draft,
    pub gives_id: bool,
    gives_owner: bool,
    gives_created: bool,
    /// The references that it gives, as opposed to those that have their defaults.
    references: Vec<FieldKey>,
}

impl Input {
    /// The item that takes the place of `old`, if there is one.
    pub fn over(self, old: Option<&Item>, collection: &Collection) -> Result<Draft> {
        let mut draft = self.draft;
        if let Some(old) = old {
            let old = Draft::of(old, collection)?;
            draft.bump_revision(old.revision);
            if !self.gives_owner {
                draft.owner = old.owner;
            }
            if !self.gives_created {
                draft.created = old.created;
            }
        }
        Ok(draft)
    }

    pub fn given_references(&self) -> impl Iterator<Item = (FieldKey, &Bson)> {
        self.references.iter().filter_map(|key| Some((*key, self.draft.values.get(key)?)))
    }

    /// The form in which a bulk write stages it: an item that names no site, and has no copies for indexes.
    pub fn pack(self) -> Result<RawDocumentBuf> {
        let key = doc! {"_id": &self.draft.id};
        let mut packed = self.draft.into_document(key, 0);
        packed.extend(doc! {"givesId": self.gives_id, "givesOwner": self.gives_owner, "givesCreated": self.gives_created});
        Ok(packed.try_into()?)
    }

    /// Fields after `last_field` were added since it was packed, and get their defaults.
    pub fn unpack(packed: RawBsonRef<'_>, last_field: FieldKey, partition: &Partition) -> Result<Self> {
        let packed = packed.as_document().ok_or_else(|| Error::internal("a staged input is no document"))?;
        let mut draft = Draft::of(&Item::new(packed.to_owned()), &partition.collection)?;
        for field in partition.collection.fields.iter().filter(|field| field.key > last_field) {
            draft.set(field.key, field.default_value(&partition.store.limits)?);
        }
        Ok(Self {
            draft,
            gives_id: packed.get_bool("givesId")?,
            gives_owner: packed.get_bool("givesOwner")?,
            gives_created: packed.get_bool("givesCreated")?,
            references: Vec::new(),
        })
    }
}

impl Items {
    pub(crate) fn input(&self, json: &Value) -> Result<Input> {
        let Value::Object(members) = json else { refuse!(BadInput, "An item is an object.") };
        let now = clock::date();
        let draft = Draft {
            id: String::new(),
            created: now,
            updated: now,
            owner: self.handle.caller().owner().map(str::to_owned),
            revision: 1,
            values: Default::default(),
            newer_pairs: Vec::new(),
        };
        let mut input = Input {
            draft,
            gives_id: false,
            gives_owner: false,
            gives_created: false,
            references: Vec::new(),
        };
        let mut known = 0;
        for field in &self.collection.fields {
            let value =
                match members.get(&field.name).filter(|_| field.is_writable_by(self.handle.caller().role)) {
                    Some(json) => {
                        known += 1;
                        input.references.extend(field.references.as_ref().map(|_| field.key));
                        field.parse(json, self.limits())
                    }
                    None => field.default_value(self.limits()),
                };
            input.draft.set(field.key, value.map_err(|error| error.at(self.place(&field.name)))?);
        }
        for (name, json) in members.iter().filter(|_| members.len() > known) {
            if name.starts_with('_') && self.handle.caller().is_admin() {
                self.system_field(&mut input, name, json).map_err(|error| error.at(self.place(name)))?;
            } else {
                self.writable(name)?;
            }
        }
        input.gives_id = !input.draft.id.is_empty();
        if !input.gives_id {
            // Version 7 ids rise with time, so items that are made in the same millisecond keep their order.
            input.draft.id = uuid::Uuid::now_v7().to_string();
        }
        Ok(input)
    }

    fn system_field(&self, input: &mut Input, name: &str, json: &Value) -> Result<()> {
        let parsed =
            |kind| if json.is_null() { Ok(Bson::Null) } else { value::parse(kind, json, self.limits()) };
        let date = || parsed(FieldType::DateTime).map(|date| date.as_datetime().copied());
        match name {
            "_id" if json == "" => refuse!(BadInput, "An id cannot be empty. Leave it out to have one made."),
            "_id" => input.draft.id = self.id_or_null(json)?.unwrap_or_default(),
            "_owner" => (input.draft.owner, input.gives_owner) = (self.id_or_null(json)?, true),
            "_createdDate" => {
                input.gives_created = !json.is_null();
                input.draft.created = date()?.unwrap_or(input.draft.created);
            }
            "_updatedDate" => input.draft.updated = date()?.unwrap_or(input.draft.updated),
            _ => refuse!(BadInput, "It is no field that can be written."),
        }
        Ok(())
    }

    pub(super) fn id_or_null(&self, json: &Value) -> Result<Option<String>> {
        let id =
            (!json.is_null()).then(|| value::parse(FieldType::Reference, json, self.limits())).transpose()?;
        Ok(id.as_ref().and_then(Bson::as_str).map(str::to_owned))
    }

    pub(super) fn writable(&self, name: &str) -> Result<&Field> {
        Ok(self.collection.writable_field(name, self.handle.caller().role)?)
    }

    pub(super) fn place(&self, field: &str) -> String {
        format!("{}.{}", self.collection.name, quoted(field).trim_matches('"'))
    }
}
