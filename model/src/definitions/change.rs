//! Applies an admin's changes to the definitions. Nothing here does I/O.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value;

use super::Definitions;
use super::collection::Collection;
use super::field::{Collation, Field, FieldKey, FieldType, JsonText, ValueRules};
use super::format::Format;
use super::input::{CollectionChanges, FieldChange, NewCollection, NewField, PermissionChanges};
use super::rules::DefinitionLimits;
use crate::{Limits, Permissions, Result, refuse, text::Language};

impl Definitions {
    pub fn create_collection(
        &mut self,
        input: &NewCollection,
        allowed: DefinitionLimits<'_>,
    ) -> Result<Arc<Collection>> {
        let name = &input.name;
        if let Some(other) = self.collections.iter().find(|other| other.name.eq_ignore_ascii_case(name)) {
            refuse!(AlreadyExists, "There is a collection {} already.", other.name);
        }
        if self.collections.len() >= allowed.limits.max_collections {
            refuse!(LimitExceeded, "A site may have {} collections.", allowed.limits.max_collections);
        }
        let key =
            self.removed_collections.get(name).map_or(name.clone(), |count| format!("{name}~{}", count + 1));
        let blank = Collection { name: name.clone(), key, label: input.label.clone(), ..Default::default() };
        let changes = CollectionChanges {
            add_fields: input.fields.clone(),
            language: Some(input.language.clone()),
            keys: Some(input.keys.clone()),
            history_days: input.history_days,
            permissions: input.permissions.clone(),
            ..CollectionChanges::default()
        };
        let collection = self.changed_collection(&blank, &changes, allowed)?;
        Ok(self.put(collection))
    }

    pub fn remove_collection(&mut self, name: &str, limits: &Limits) -> Result<Arc<Collection>> {
        let removed = self.collection(name)?.clone();
        for other in self.collections.iter().filter(|other| other.name != name) {
            if let Some(field) =
                other.enforced_fields().find(|field| field.references.as_deref() == Some(name))
            {
                refuse!(BadInput, "{}.{} refers to {name}. Remove that field first.", other.name, field.name);
            }
        }
        self.collections.retain(|collection| collection.name != name);
        self.webhooks.iter_mut().for_each(|webhook| webhook.collections.retain(|key| *key != removed.key));
        *self.removed_collections.entry(name.to_owned()).or_default() += 1;
        self.check_grants(limits).and(Ok(removed))
    }

    /// The definition that `changes` lead to. Fields are removed, then changed, then added.
    pub fn changed_collection(
        &self,
        current: &Collection,
        changes: &CollectionChanges,
        allowed: DefinitionLimits<'_>,
    ) -> Result<Collection> {
        if changes.add_fields.len().max(changes.change_fields.len()) > allowed.limits.max_fields {
            refuse!(LimitExceeded, "A collection may have {} fields.", allowed.limits.max_fields);
        }
        let mut next = Collection { revision: current.revision + 1, next: None, ..current.clone() };
        next.label = changes.label.clone().unwrap_or(next.label);
        changes.history_days.map(|days| next.history.set_days(days)).transpose()?;
        for name in &changes.remove_fields {
            let key = current.field(name)?.key;
            next.fields.retain(|field| field.key != key);
        }
        next.indexes = current.indexes.iter().filter(|index| next.has_fields_of(index)).cloned().collect();
        let mut changed = HashSet::default();
        for change in &changes.change_fields {
            let key = current.field(&change.name)?.key;
            match next.fields.iter_mut().find(|field| field.key == key) {
                Some(field) if changed.insert(key) => {
                    field.apply(change);
                    change.collation.map(|given| field.collate(given, &current.name, allowed)).transpose()?;
                }
                _ => refuse!(BadInput, "{}.{} is named twice in the changes.", current.name, change.name),
            }
        }
        for input in &changes.add_fields {
            next.last_field.0 += 1;
            let mut field = Field::new(input, next.last_field);
            field.collate(input.collation, &current.name, allowed)?;
            next.fields.push(field);
        }
        if let Some(tag) = &changes.language {
            next.language = Language::parse(tag.as_deref())?;
        }
        if let Some(keys) = &changes.keys {
            next.set_keys(keys).map_err(|error| error.at("keys"))?;
        }
        if next.language != current.language || !next.searched().eq(current.searched()) {
            next.search_revision = Some(next.revision).filter(|_| next.searched().next().is_some());
        }
        if let (Some(visible), None) = (&current.permissions.visible, &changes.permissions.visible) {
            next.permissions.visible = Some(renamed(&visible.0, current, &next)?.into());
        }
        for field in &mut next.fields {
            let is_binary = field.collation == Collation::Binary;
            field.language = if is_binary { Language::default() } else { next.language.clone() };
            let normalised = field.normalise_choices(allowed.limits);
            normalised.map_err(|error| error.at(format_args!("{}.{}: oneOf", current.name, field.name)))?;
        }
        next.permissions.apply(&changes.permissions);
        next.assign_slots(current, allowed);
        self.check(&next, allowed)?;
        if let Some(grants) = &changes.permissions.grants {
            self.grant(&mut next, grants, allowed.limits)?;
        }
        self.with(&next).check_grants(allowed.limits)?;
        next.check_index_count_beside(current).and(Ok(next))
    }

    /// Adds the collection, or puts it in the place of its former self.
    pub fn put(&mut self, collection: Collection) -> Arc<Collection> {
        let collection = Arc::new(collection);
        match self.collections.iter_mut().find(|old| old.key == collection.key) {
            Some(old) => *old = collection.clone(),
            None => self.collections.push(collection.clone()),
        }
        collection
    }
}

/// A `visible` filter, under the names that its fields have in `next`.
fn renamed(filter: &Value, current: &Collection, next: &Collection) -> Result<Value> {
    let member = |(name, json): (&String, &Value)| match (name.as_str(), current.field(name)) {
        ("_and" | "_or" | "_not", _) => Ok((name.clone(), renamed(json, current, next)?)),
        (_, Ok(old)) => match next.field_by_key(old.key) {
            Some(new) => Ok((new.name.clone(), json.clone())),
            None => refuse!(
                BadInput,
                "{}.{name}: A field that `visible` uses can be removed only together with a new `visible`.",
                current.name
            ),
        },
        (_system_field, Err(_)) => Ok((name.clone(), json.clone())),
    };
    match filter {
        Value::Array(filters) => filters.iter().map(|filter| renamed(filter, current, next)).collect(),
        Value::Object(members) => members.iter().map(member).collect(),
        other => Ok(other.clone()),
    }
}

impl Permissions {
    fn apply(&mut self, changes: &PermissionChanges) {
        self.read = changes.read.unwrap_or(self.read);
        self.insert = changes.insert.unwrap_or(self.insert);
        self.update = changes.update.unwrap_or(self.update);
        self.remove = changes.remove.unwrap_or(self.remove);
        if let Some(visible) = &changes.visible {
            self.visible = visible.clone().map(JsonText::from);
        }
    }
}

impl Field {
    fn new(input: &NewField, key: FieldKey) -> Self {
        let input = input.clone();
        Self {
            name: input.name,
            key,
            kind: input.kind,
            label: input.label,
            list: input.list,
            required: input.required,
            private: input.private,
            read_only: input.read_only,
            immutable: input.immutable,
            default: input.default.filter(|default| !default.is_null()).map(JsonText::from),
            first_default: None,
            min: input.min,
            max: input.max,
            rules: ValueRules {
                format: input.format,
                one_of: input.one_of.map(list),
                pattern: input.pattern,
            },
            index: input.index,
            slot: None,
            references: input.references,
            reverse: input.reverse,
            on_remove: input.on_remove,
            collation: Collation::Binary,
            language: Language::default(),
            search_weight: input.search_weight,
        }
    }

    /// Sets the given collation, or else the default one.
    fn collate(
        &mut self,
        given: Option<Collation>,
        collection: &str,
        allowed: DefinitionLimits<'_>,
    ) -> Result<()> {
        self.collation = match given {
            Some(_) if self.kind != FieldType::String => {
                refuse!(BadInput, "{collection}.{}: Only a STRING can have a collation.", self.name)
            }
            Some(given) => given,
            None if self.kind != FieldType::String || !allowed.is_upgraded => Collation::Binary,
            None if self.rules.format == Some(Format::Email) => Collation::Caseless,
            None => Collation::Alphabetic,
        };
        Ok(())
    }

    fn apply(&mut self, change: &FieldChange) {
        let change = change.clone();
        self.name = change.rename.unwrap_or(change.name);
        self.label = change.label.unwrap_or(self.label.take());
        self.required = change.required.unwrap_or(self.required);
        self.private = change.private.unwrap_or(self.private);
        self.read_only = change.read_only.unwrap_or(self.read_only);
        if let Some(default) =
            change.default.map(|new| new.map(JsonText::from)).filter(|new| *new != self.default)
        {
            let was = std::mem::replace(&mut self.default, default);
            self.first_default.get_or_insert(was.unwrap_or(Value::Null.into()));
        }
        self.min = change.min.unwrap_or(self.min.take());
        self.max = change.max.unwrap_or(self.max.take());
        self.immutable = change.immutable.unwrap_or(self.immutable);
        let rules = &mut self.rules;
        rules.format = change.format.unwrap_or(rules.format);
        rules.one_of = change.one_of.map_or(rules.one_of.take(), |choices| choices.map(list));
        rules.pattern = change.pattern.unwrap_or(rules.pattern.take());
        self.index = change.index.unwrap_or(self.index);
        self.on_remove = change.on_remove.unwrap_or(self.on_remove);
        self.search_weight = change.search_weight.unwrap_or(self.search_weight);
    }
}

fn list(values: Vec<Value>) -> JsonText {
    Value::from(values).into()
}
