//! A whole item as a caller gives it, for an insert or a save.

use allot_model::{Action, Collection, Draft, Field, FieldKey, FieldType, Item, quoted, refuse, value};
use bson::Bson;
use serde_json::Value;

use crate::{Result, items::handle::Items, mongo::clock};

#[derive(Clone)]
pub(crate) struct Input {
    pub draft: Draft,
    pub gives_id: bool,
    pub(super) gives_owner: bool,
    pub(super) gives_created: bool,
    pub(super) gives_updated: bool,
    /// The fields that it gives, as opposed to those that have their defaults.
    pub(super) given: Vec<FieldKey>,
}

impl Input {
    pub(super) fn of(draft: Draft) -> Self {
        Self {
            draft,
            gives_id: false,
            gives_owner: false,
            gives_created: false,
            gives_updated: false,
            given: Vec::new(),
        }
    }

    /// The item that takes the place of `old`, if there is one.
    pub fn over(self, old: Option<&Item>, collection: &Collection) -> Result<Draft> {
        Ok(match old {
            Some(old) => self.replacing(&Draft::of(old, collection)?),
            None => self.draft,
        })
    }

    pub(super) fn replacing(self, old: &Draft) -> Draft {
        let mut draft = self.draft;
        draft.bump_revision(old.revision);
        draft.inserted = old.inserted;
        if !self.gives_updated {
            draft.updated = clock::date();
        }
        if !self.gives_owner {
            draft.owner.clone_from(&old.owner);
        }
        if !self.gives_created {
            draft.created = old.created;
        }
        draft
    }

    pub fn given_values(&self) -> impl Iterator<Item = (FieldKey, &Bson)> {
        self.given.iter().filter_map(|key| Some((*key, self.draft.values.get(key)?)))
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
            inserted: now,
            owner: self.handle.caller().owner().map(str::to_owned),
            revision: 1,
            values: Default::default(),
            newer: Default::default(),
        };
        let mut input = Input::of(draft);
        let takes = |field| self.collection.takes(field, self.handle.caller().role, Action::Insert);
        for field in &self.collection.fields {
            let value = match members.get(&field.name).filter(|_| takes(field)) {
                Some(json) => {
                    input.given.push(field.key);
                    self.given_value(field, json)
                }
                None => field.default_value(self.limits()).map_err(Into::into),
            };
            input.draft.set(field.key, value.map_err(|error| error.at(self.place(&field.name)))?);
        }
        let has_others = members.len() > input.given.len();
        for (name, json) in members.iter().filter(|_| has_others) {
            if name.starts_with('_') && self.handle.caller().is_admin() {
                self.system_field(&mut input, name, json).map_err(|error| error.at(self.place(name)))?;
            } else {
                self.writable(name, Action::Insert)?;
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
            "_updatedDate" => {
                input.gives_updated = !json.is_null();
                input.draft.updated = date()?.unwrap_or(input.draft.updated);
            }
            _ => refuse!(BadInput, "It is no field that can be written."),
        }
        Ok(())
    }

    pub(super) fn id_or_null(&self, json: &Value) -> Result<Option<String>> {
        let id =
            (!json.is_null()).then(|| value::parse(FieldType::Reference, json, self.limits())).transpose()?;
        Ok(id.as_ref().and_then(Bson::as_str).map(str::to_owned))
    }

    /// A private field's value is checked here, since a fault in the whole item would be told to admins alone.
    pub(super) fn given_value(&self, field: &Field, json: &Value) -> Result<Bson> {
        let value = field.parse(json, self.limits())?;
        if field.private && !self.handle.caller().is_admin() {
            field.check(Some(&value).filter(|value| **value != Bson::Null))?;
        }
        Ok(value)
    }

    pub(super) fn writable(&self, name: &str, action: Action) -> Result<&Field> {
        Ok(self.collection.writable_field(name, self.handle.caller().role, action)?)
    }

    pub(super) fn place(&self, field: &str) -> String {
        format!("{}.{}", self.collection.name, quoted(field).trim_matches('"'))
    }
}
