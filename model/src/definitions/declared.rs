//! A site's definitions as one JSON document, to keep in a file.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::declared_metric::NewMetric;
use super::input::{CollectionChanges, NewCollection, NewField, NewKey, PermissionChanges};
use super::{Collation, Collection, Definitions, Field, Retention, Traffic, Wanted};
use crate::{Access, Limits, Model, Result, error, quoted, refuse};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    #[serde(rename = "$schema")]
    _for_editors: Option<String>,
    collections: Vec<NewCollection>,
    metrics: Vec<NewMetric>,
    traffic: Traffic,
}

impl Declared {
    /// An error begins with the place of the mistake, as in `collections[0].fields[2].type`.
    pub fn parse(json: &Value) -> Result<Self> {
        if !json.is_object() {
            refuse!(BadInput, "The definitions are an object, with collections and metrics.");
        }
        let declared: Self =
            serde_path_to_error::deserialize(json).map_err(|fault| error!(BadInput, "{fault}."))?;
        let names = declared.collections.iter().map(|collection| ("collections", &collection.name));
        if let Some((list, name)) =
            names.chain(declared.metrics.iter().map(|it| ("metrics", &it.name))).duplicates().next()
        {
            refuse!(BadInput, "{list}: {} is there twice.", quoted(name));
        }
        Ok(declared)
    }

    /// What makes a site's definitions equal these. Its drafts and metrics that these lack are left alone.
    pub fn wanted_of(&self, current: &Definitions) -> Result<Wanted> {
        let (metrics, traffic) = (self.metrics.clone(), Some(self.traffic.clone()));
        let (mut wanted, listed) =
            (Wanted { metrics, traffic, ..Wanted::default() }, self.collections.iter());
        for input in listed.clone() {
            match current.collection(&input.name) {
                Ok(collection) => {
                    let sources =
                        input.fields.iter().map(|field| source(field, input, collection)).try_collect()?;
                    wanted.change.push((input.name.clone(), collection.changes_to(input, sources)));
                }
                Err(_) => wanted.create.push(input.clone()),
            }
        }
        let lacking = current
            .collections
            .iter()
            .filter(|it| !it.draft && listed.clone().all(|input| input.name != it.name));
        wanted.remove = lacking.map(|collection| collection.name.clone()).collect();
        Ok(wanted)
    }
}

/// The present field that a declared one stands for. Its `was` no longer counts once the rename has been made.
fn source<'a>(
    field: &NewField,
    declared: &NewCollection,
    current: &'a Collection,
) -> Result<Option<&'a Field>> {
    let (named, place) = (current.field(&field.name).ok(), format!("{}.{}", declared.name, field.name));
    let is_newer_draft =
        |was: &String| named.is_some_and(|it| !it.draft) && current.field(was).is_ok_and(|it| it.draft);
    let Some(was) = field.was.as_ref().filter(|was| **was != field.name && !is_newer_draft(was)) else {
        let is_renamed =
            |other: &NewField| other.was.as_ref() == Some(&field.name) && current.field(&other.name).is_err();
        return Ok(named.filter(|_| !declared.fields.iter().any(is_renamed)));
    };
    let successor = declared.fields.iter().find(|other| other.name == *was);
    if successor.is_some_and(|other| other.was.as_ref() == Some(&field.name)) {
        refuse!(
            BadInput,
            "{place}: It swaps names with {was}, which a second run would undo. Go by a third name."
        );
    }
    Ok(if named.is_some() && successor.is_some() { named } else { current.field(was).ok().or(named) })
}

impl Collection {
    /// `sources` has, for each declared field, the present one that becomes it.
    pub(super) fn changes_to(
        &self,
        declared: &NewCollection,
        sources: Vec<Option<&Field>>,
    ) -> CollectionChanges {
        let mut changes = CollectionChanges { publishes: true, ..declared.settings() };
        let is_kept = |field: &Field| {
            field.draft || self.draft || sources.iter().flatten().any(|it| it.key == field.key)
        };
        changes.remove_fields =
            self.fields.iter().filter(|it| !is_kept(it)).map(|it| it.name.clone()).collect();
        for (field, source) in declared.fields.iter().cloned().zip(&sources) {
            match source {
                Some(source) => changes.change_fields.push(field.change_of(&source.name)),
                None => changes.add_fields.push(field),
            }
        }
        changes
    }

    /// Without what is at its default. `model` has the collection.
    pub(super) fn declared(&self, model: &Model) -> Map<String, Value> {
        let key =
            |key| NewKey { fields: self.names_in(key).into_iter().map_into().collect(), unique: key.unique };
        let (level, permissions) =
            (|access| Some(access).filter(|it| *it != Access::Admin), &self.permissions);
        let input = NewCollection {
            name: self.name.clone(),
            label: self.label.clone(),
            language: self.language.tag().map(String::from),
            fields: Vec::new(),
            keys: self.keys().map(key).collect(),
            history_days: Some(self.history.days).filter(|days| *days != Retention::default().days),
            permissions: PermissionChanges {
                read: level(permissions.read),
                insert: level(permissions.insert),
                update: level(permissions.update),
                remove: level(permissions.remove),
                visible: Some(permissions.visible.as_ref().map(|it| Value::clone(&it.0))),
                grants: Some(model.grants(self)),
            },
        };
        let Value::Object(mut declared) = json!(input) else { unreachable!("a struct is an object") };
        for key in declared["keys"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            key.retain(|_, setting| *setting != false);
        }
        for grant in declared["permissions"]["grants"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            grant.retain(|_, setting| !setting.is_null());
        }
        declared["permissions"] = without_defaults(&declared["permissions"], json!({"grants": []})).into();
        declared["fields"] = self.fields_in_order().map(Field::declared).collect();
        without_defaults(&declared.into(), json!({"keys": [], "permissions": {}}))
    }
}

impl Field {
    pub(super) fn declared(&self) -> Map<String, Value> {
        let it = self.clone();
        let input = NewField {
            collation: Some(it.collation)
                .filter(|collation| *collation != Collation::usual_for(it.kind, it.rules.format)),
            one_of: it.rules.choices().map(Vec::from),
            name: it.name,
            was: None,
            kind: it.kind,
            label: it.label,
            list: it.list,
            required: it.required,
            private: it.private,
            read_only: it.read_only,
            default: it.default.map(|default| Value::clone(&default.0)),
            min: it.min,
            max: it.max,
            format: it.rules.format,
            pattern: it.rules.pattern,
            immutable: it.immutable,
            index: it.index,
            references: it.references,
            reverse: it.reverse,
            on_remove: it.on_remove,
            search_weight: it.search_weight,
        };
        let mut defaults = json!(NewField::default());
        (defaults["name"], defaults["type"]) = (Value::Null, Value::Null);
        without_defaults(&json!(input), defaults)
    }
}

/// An object's members, but for those that are null or as in `defaults`.
pub(super) fn without_defaults(settings: &Value, defaults: Value) -> Map<String, Value> {
    let members = settings.as_object().into_iter().flatten().map(|(name, json)| (name.clone(), json.clone()));
    members.filter(|(name, json)| !json.is_null() && *json != defaults[name]).collect()
}

impl Definitions {
    pub fn declared(&self, limits: &Limits) -> Value {
        let model = Model::new(self, limits);
        let mut declared = json!({
            "collections": self.collections.iter().map(|collection| collection.declared(&model)).collect_vec(),
            "metrics": self.metrics.iter().map(|metric| metric.declared()).collect_vec(),
        });
        if !self.traffic.is_off() {
            declared["traffic"] = json!(self.traffic);
        }
        declared
    }
}
