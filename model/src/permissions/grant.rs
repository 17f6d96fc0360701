//! A grant as it is stored, as an admin writes it, and what makes it fit its collection.

use bson::Bson;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bindings::{Bindings, is_bound};
use super::viewer::Viewer;
use crate::caller::{Access, Action, Role};
use crate::definitions::{Collection, Definitions, Field, FieldKey, JsonText, upper};
use crate::filter::{Filter, Parser, Purpose};
use crate::{Limits, Model, Result, refuse};

const MAX_GRANTS: usize = 32;
const MAX_GRANT_BYTES: usize = 8 << 10;

/// It has fields' [first keys](Field::origin) in place of their names, so a rename in any collection leaves it alone.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Grant {
    pub(super) to: Access,
    pub(super) role: Option<String>,
    pub(super) can: Vec<Action>,
    pub(crate) filter: Option<JsonText>,
    pub(super) fields: Option<Vec<FieldKey>>,
    set: Vec<(FieldKey, JsonText)>,
}

/// A grant with names.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GrantInput {
    #[serde(with = "upper")]
    pub to: Access,
    pub role: Option<String>,
    #[serde(with = "upper")]
    pub can: Vec<Action>,
    #[serde(rename = "where")]
    pub filter: Option<Value>,
    pub fields: Option<Vec<String>>,
    pub set: Option<Value>,
}

impl Grant {
    pub(super) fn admits(&self, role: Role) -> bool {
        self.to.admits(role) && (self.role.is_none() || role >= Role::Member)
    }

    pub(super) fn takes(&self, field: &Field) -> bool {
        self.fields
            .as_ref()
            .map_or(field.is_writable_by(Role::Member), |fields| fields.contains(&field.origin()))
    }

    pub(super) fn sets(&self, field: &Field) -> bool {
        self.set.iter().any(|(key, _)| *key == field.origin())
    }

    pub(super) fn sets_any(&self) -> bool {
        !self.set.is_empty()
    }

    /// What `set` stores.
    pub(super) fn values(
        &self,
        collection: &Collection,
        bindings: Bindings<'_>,
        limits: &Limits,
    ) -> Result<Vec<(FieldKey, Bson)>> {
        let value = |(field, json): (&Field, &JsonText)| {
            let parsed = bindings.bind(&json.0, field.kind).and_then(|json| field.parse(&json, limits));
            let is_sample = matches!(bindings, Bindings::Samples) && is_bound(&json.0);
            let check = |value: &Bson| {
                if is_sample { Ok(()) } else { field.check(Some(value).filter(|it| **it != Bson::Null)) }
            };
            let checked = parsed.and_then(|value| check(&value).and(Ok((field.key, value))));
            checked.map_err(|error| error.at(format_args!("set.{}", field.name)))
        };
        self.set_fields(collection).map(value).collect()
    }

    fn set_fields<'a>(
        &'a self,
        collection: &'a Collection,
    ) -> impl Iterator<Item = (&'a Field, &'a JsonText)> {
        self.set.iter().filter_map(|(key, json)| Some((collection.field_by_origin(*key)?, json)))
    }

    fn new(input: &GrantInput, collection: &Collection, model: &Model) -> Result<Self> {
        let writes = input.can.iter().any(|action| matches!(action, Action::Insert | Action::Update));
        match input {
            _ if input.can.is_empty() => refuse!(BadInput, "can needs at least one verb."),
            _ if input.role.as_deref() == Some("") => {
                refuse!(BadInput, "role is empty. Leave it out for a grant to every member.")
            }
            _ if !writes && (input.fields.is_some() || input.set.is_some()) => {
                refuse!(
                    BadInput,
                    "fields and set are for INSERT and UPDATE. To hide a field, make it private."
                )
            }
            GrantInput { set: Some(set), .. } if !set.is_object() => {
                refuse!(BadInput, "set is an object of fields and their values.")
            }
            _ if serde_json::json!(input).to_string().len() > MAX_GRANT_BYTES => {
                refuse!(LimitExceeded, "A grant may take {MAX_GRANT_BYTES} bytes.")
            }
            _ => {}
        }
        let key = |name: &String| collection.field(name).map(Field::origin);
        let set = input.set.iter().filter_map(Value::as_object).flatten();
        Ok(Self {
            to: input.to,
            role: input.role.clone(),
            can: input.can.clone(),
            filter: input
                .filter
                .as_ref()
                .map(|it| model.with_keys(collection, it).map(JsonText::from))
                .transpose()?,
            fields: input.fields.as_ref().map(|names| names.iter().map(key).collect()).transpose()?,
            set: set.map(|(name, json)| Ok((key(name)?, json.clone().into()))).collect::<Result<_>>()?,
        })
    }
}

impl Model {
    /// A collection's grants, under the names that fields have now.
    pub fn grants(&self, collection: &Collection) -> Vec<GrantInput> {
        let name = |key: &FieldKey| collection.field_by_origin(*key).map(|field| field.name.clone());
        let named = |grant: &Grant| {
            let set =
                grant.set_fields(collection).map(|(field, json)| (field.name.clone(), Value::clone(&json.0)));
            GrantInput {
                to: grant.to,
                role: grant.role.clone(),
                can: grant.can.clone(),
                filter: grant
                    .filter
                    .as_ref()
                    .map(|it| self.with_names(collection, &it.0).unwrap_or(Value::clone(&it.0))),
                fields: grant.fields.as_ref().map(|keys| keys.iter().filter_map(name).collect()),
                set: Some(Map::from_iter(set)).filter(|set| !set.is_empty()).map(Value::from),
            }
        };
        collection.permissions.grants.iter().map(named).collect()
    }

    pub(crate) fn new_grants(&self, collection: &Collection, inputs: &[GrantInput]) -> Result<Vec<Grant>> {
        if inputs.len() > MAX_GRANTS {
            refuse!(LimitExceeded, "A collection may have {MAX_GRANTS} grants.");
        }
        let grant = |(at, input)| {
            Grant::new(input, collection, self).map_err(|error| error.at(place(collection, at)))
        };
        inputs.iter().enumerate().map(grant).collect()
    }

    /// The `where` of the grant at a position.
    pub(super) fn grant_filter(
        &self,
        collection: &Collection,
        at: usize,
        bindings: Bindings<'_>,
        limits: &Limits,
    ) -> Result<Filter> {
        let Some(json) = self.named_filter(collection, at)? else { return Ok(Filter::default()) };
        let mut parser = Parser::new(Viewer::admin(self), limits, Purpose::Grant).bound(bindings);
        Ok(parser.filter(collection, json).map_err(|error| error.at("where"))?.unwrap_or_default())
    }

    fn check_grant(&self, collection: &Collection, at: usize, limits: &Limits) -> Result<()> {
        let grant = &collection.permissions.grants[at];
        self.grant_filter(collection, at, Bindings::Samples, limits)?;
        grant.values(collection, Bindings::Samples, limits)?;
        if grant.set_fields(collection).count() < grant.set.len() {
            refuse!(BadInput, "A field that set uses can be removed only together with new grants.");
        }
        for (field, json) in grant.set_fields(collection) {
            if is_bound(&*Bindings::Samples.bind(&json.0, field.kind)?) {
                refuse!(
                    BadInput,
                    "set.{}: claim and now stand for a whole value, not for part of an object.",
                    field.name
                );
            }
        }
        let is_lacking =
            |it: &&Field| it.required && it.default.is_none() && !grant.takes(it) && !grant.sets(it);
        match collection.fields.iter().find(is_lacking).filter(|_| grant.can.contains(&Action::Insert)) {
            Some(field) => refuse!(
                BadInput,
                "{} is required, so an insert must be able to give it, or set must.",
                field.name
            ),
            None => Ok(()),
        }
    }
}

impl Definitions {
    /// A change to one collection may break the grants of any.
    pub(crate) fn check_grants(&self, limits: &Limits) -> Result<()> {
        let mut model = None;
        for collection in &self.collections {
            for at in 0..collection.permissions.grants.len() {
                let checked =
                    model.get_or_insert_with(|| Model::new(self, limits)).check_grant(collection, at, limits);
                checked.map_err(|error| error.at(place(collection, at)))?;
            }
        }
        Ok(())
    }

    /// These collections, with one added or changed.
    pub fn with(&self, changed: &Collection) -> Self {
        let mut with = Self { collections: self.collections.clone(), ..Self::default() };
        with.put(changed.clone());
        with
    }
}

fn place(collection: &Collection, at: usize) -> String {
    format!("{}: grants[{at}]", collection.name)
}
