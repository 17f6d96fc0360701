//! Turns the names in a grant's filter into keys, and back.

use serde_json::Value;

use crate::caller::Role;
use crate::definitions::Collection;
use crate::{Error, Model, Result, error};

/// Something that a filter can test, and the collection that its condition is about, if that is another.
struct Member<'a> {
    name: &'a str,
    key: String,
    leads_to: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum To {
    Keys,
    Names,
}

impl Model {
    pub(super) fn with_keys(&self, collection: &Collection, filter: &Value) -> Result<Value> {
        self.translated(collection, filter, To::Keys).map_err(|error| error.at("where"))
    }

    pub(crate) fn with_names(&self, collection: &Collection, filter: &Value) -> Result<Value> {
        self.translated(collection, filter, To::Names)
    }

    fn translated(&self, collection: &Collection, filter: &Value, to: To) -> Result<Value> {
        let member = |(given, json): (&String, &Value)| {
            match given.as_str() {
                "_and" | "_or" | "_not" => {
                    return Ok((given.clone(), self.translated(collection, json, to)?));
                }
                system if system.starts_with('_') => return Ok((given.clone(), json.clone())),
                _ => {}
            }
            let (name, leads_to) = match to {
                To::Keys => self
                    .members(collection)
                    .find(|it| it.name == given)
                    .map(|it| (it.key, it.leads_to))
                    .ok_or_else(|| collection.lacks(given))?,
                To::Names => self
                    .members(collection)
                    .find(|it| it.key == *given)
                    .map(|it| (it.name.to_owned(), it.leads_to))
                    .ok_or_else(|| removed(collection))?,
            };
            let inner = leads_to.map(|target| self.translated(self.collection(target)?, json, to));
            Ok((name, inner.transpose()?.unwrap_or_else(|| json.clone())))
        };
        match filter {
            Value::Array(filters) => {
                filters.iter().map(|filter| self.translated(collection, filter, to)).collect()
            }
            Value::Object(members) => members.iter().map(member).collect(),
            other => Ok(other.clone()),
        }
    }

    fn members<'a>(&'a self, collection: &'a Collection) -> impl Iterator<Item = Member<'a>> {
        let own = collection.fields.iter().map(|field| Member {
            name: &field.name,
            key: field.origin().to_string(),
            leads_to: field.references.as_deref(),
        });
        own.chain(self.reverse_fields(collection, Role::Admin).map(|reverse| Member {
            name: reverse.name,
            key: format!("{}.{}", reverse.from.key, reverse.reference.origin()),
            leads_to: Some(&reverse.from.name),
        }))
    }
}

fn removed(collection: &Collection) -> Error {
    error!(
        BadInput,
        "Its where uses a field of {} that would be gone. Change the grant first.", collection.name
    )
}
