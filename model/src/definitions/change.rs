//! Applies an admin's changes to the definitions. Nothing here does I/O.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value;

use super::Definitions;
use super::collection::{Collection, Permissions};
use super::field::{Field, FieldKey, IndexKind, IndexSlot, JsonText, ValueRules};
use super::input::{CollectionChanges, FieldChange, NewCollection, NewField, PermissionChanges};
use super::rules::DefinitionLimits;
use crate::{Result, refuse};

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
            permissions: input.permissions.clone(),
            ..CollectionChanges::default()
        };
        let collection = self.changed_collection(&blank, &changes, allowed)?;
        Ok(self.put(collection))
    }

    pub fn remove_collection(&mut self, name: &str) -> Result<Arc<Collection>> {
        let removed = self.collection(name)?.clone();
        for other in self.collections.iter().filter(|other| other.name != name) {
            if let Some(field) =
                other.enforced_fields().find(|field| field.references.as_deref() == Some(name))
            {
                refuse!(BadInput, "{}.{} refers to {name}. Remove that field first.", other.name, field.name);
            }
        }
        self.collections.retain(|collection| collection.name != name);
        *self.removed_collections.entry(name.to_owned()).or_default() += 1;
        Ok(removed)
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
        for name in &changes.remove_fields {
            let key = current.field(name)?.key;
            next.fields.retain(|field| field.key != key);
        }
        next.indexes = current.indexes.iter().filter(|index| next.has_keys_of(index)).cloned().collect();
        let mut changed = HashSet::default();
        for change in &changes.change_fields {
            let key = current.field(&change.name)?.key;
            match next.fields.iter_mut().find(|field| field.key == key) {
                Some(field) if changed.insert(key) => field.apply(change),
                _ => refuse!(BadInput, "{}.{} is named twice in the changes.", current.name, change.name),
            }
        }
        for input in &changes.add_fields {
            next.last_field.0 += 1;
            next.fields.push(Field::new(input, next.last_field));
        }
        if let (Some(visible), None) = (&current.permissions.visible, &changes.permissions.visible) {
            next.permissions.visible = Some(renamed(&visible.0, current, &next)?.into());
        }
        for field in &mut next.fields {
            let normalised = field.normalise_choices(allowed.limits);
            normalised.map_err(|error| error.at(format_args!("{}.{}: oneOf", current.name, field.name)))?;
        }
        next.permissions.apply(&changes.permissions);
        next.assign_slots(current);
        self.check(&next, allowed)?;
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
        }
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
        if let Some(index) = change.index.filter(|index| *index != self.index) {
            (self.index, self.slot) = (index, None);
        }
    }
}

fn list(values: Vec<Value>) -> JsonText {
    Value::from(values).into()
}

impl Collection {
    /// Gives each newly indexed field a slot that `current` does not use, since queries use `current` until the change
    /// ends.
    fn assign_slots(&mut self, current: &Self) {
        let mut taken: HashSet<_> = current.fields.iter().filter_map(|field| field.slot).collect();
        for field in self.fields.iter_mut().filter(|field| field.slot.is_none() && !field.list) {
            field.slot = match field.index {
                // A reference is in the index of pairs in any case, and is never sorted by.
                IndexKind::Sorted if !field.is_paired() => {
                    (0..u16::MAX).map(IndexSlot::Sorted).find(|slot| taken.insert(*slot))
                }
                IndexKind::Unique => (0..u16::MAX).map(IndexSlot::Unique).find(|slot| taken.insert(*slot)),
                _ => None,
            };
        }
    }

    /// Whether an item that fits `old` may need checking or rewriting to fit this.
    pub fn asks_more_of_items_than(&self, old: &Self) -> bool {
        self.fields.iter().any(|new| match old.field_by_key(new.key) {
            None => new.required || new.default.is_some() || new.slot.is_some(),
            Some(old) => {
                let has_higher_min = new.min > old.min;
                let has_lower_max = new.max.is_some() && (old.max.is_none() || new.max < old.max);
                let has_new_copies =
                    new.slot.is_some() && new.slot != old.slot || new.is_paired() && !old.is_paired();
                let is_stricter = has_higher_min || has_lower_max || new.rules.ask_more_than(&old.rules);
                new.required && !old.required || is_stricter || has_new_copies
            }
        })
    }

    /// Whether it has a unique slot that `old` does not use.
    pub fn takes_unique_slot_beside(&self, old: &Self) -> bool {
        let mut unique = self.fields.iter().filter(|field| matches!(field.slot, Some(IndexSlot::Unique(_))));
        unique.any(|new| old.fields.iter().all(|old| old.slot != new.slot))
    }

    /// Whether items written under this definition may hold values or copies that `new` has no use for.
    pub fn stores_more_than(&self, new: &Self) -> bool {
        self.enforced_fields().any(|old| {
            new.field_by_key(old.key).is_none_or(|new| {
                old.slot.is_some() && old.slot != new.slot || old.is_paired() && !new.is_paired()
            })
        })
    }
}
