//! Applies an admin's changes to the definitions. Nothing here does I/O.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value;

use super::{
    Collection, CollectionChanges, Definitions, Field, FieldChange, FieldKey, IndexKind, JsonText,
    NewCollection, NewField, PermissionChanges, Permissions, Room, Slot,
};
use crate::{Result, Role, refuse};

const REMOVED: &str = " (removed)";

impl Definitions {
    pub(crate) fn create_collection(
        &mut self,
        input: &NewCollection,
        room: Room<'_>,
    ) -> Result<Arc<Collection>> {
        let name = &input.name;
        if let Some(other) = self.collections.iter().find(|other| other.name.eq_ignore_ascii_case(name)) {
            refuse!(AlreadyExists, "There is a collection {} already.", other.name);
        }
        if self.collections.len() >= room.limits.max_collections {
            refuse!(LimitExceeded, "A site may have {} collections.", room.limits.max_collections);
        }
        let blank = Collection {
            name: name.clone(),
            key: self
                .removed_collections
                .get(name)
                .map_or(name.clone(), |removed| format!("{name}~{}", removed + 1)),
            label: input.label.clone(),
            fields: Vec::new(),
            permissions: Permissions::default(),
            indexes: Vec::new(),
            revision: 0,
            last_field: FieldKey::default(),
            next: None,
        };
        let changes = CollectionChanges {
            add_fields: input.fields.clone(),
            permissions: input.permissions.clone(),
            ..CollectionChanges::default()
        };
        let collection = self.changed_collection(&blank, &changes, room)?;
        Ok(self.put(collection))
    }

    pub(crate) fn remove_collection(&mut self, name: &str) -> Result<Arc<Collection>> {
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
    pub(crate) fn changed_collection(
        &self,
        current: &Collection,
        changes: &CollectionChanges,
        room: Room<'_>,
    ) -> Result<Collection> {
        if changes.add_fields.len().max(changes.change_fields.len()) > room.limits.max_fields {
            refuse!(LimitExceeded, "A collection may have {} fields.", room.limits.max_fields);
        }
        let mut next = Collection { revision: current.revision + 1, next: None, ..current.clone() };
        next.label = changes.label.clone().unwrap_or(next.label);
        for name in &changes.remove_fields {
            let key = current.field(name, Role::Admin)?.key;
            next.fields.retain(|field| field.key != key);
        }
        next.indexes = current.indexes.iter().filter(|index| next.has_keys_of(index)).cloned().collect();
        let mut changed = HashSet::default();
        for change in &changes.change_fields {
            let key = current.field(&change.name, Role::Admin)?.key;
            match next.fields.iter_mut().find(|field| field.key == key) {
                Some(field) if changed.insert(key) => field.apply(change),
                _ => refuse!(BadInput, "{}.{} is named twice in the changes.", current.name, change.name),
            }
        }
        for input in &changes.add_fields {
            next.last_field.0 += 1;
            next.fields.push(Field::new(input, next.last_field));
        }
        next.permissions.visible = renamed(current, &next);
        next.permissions.apply(&changes.permissions);
        next.assign_slots(current);
        self.check(&next, room).map_err(|error| match error.message.contains(REMOVED) {
            true => error.at("A field that `visible` uses can be removed only together with a new `visible`"),
            false => error,
        })?;
        next.check_room_beside(current).and(Ok(next))
    }

    /// Adds the collection, or puts it in the place of its former self.
    pub(crate) fn put(&mut self, collection: Collection) -> Arc<Collection> {
        let collection = Arc::new(collection);
        match self.collections.iter_mut().find(|old| old.key == collection.key) {
            Some(old) => *old = collection.clone(),
            None => self.collections.push(collection.clone()),
        }
        collection
    }
}

/// The `visible` filter under the fields' new names. A removed field gets a name that no field can have,
/// so that the filter is refused unless the same change replaces it.
fn renamed(current: &Collection, next: &Collection) -> Option<JsonText> {
    fn walk(json: &Value, new_name: &impl Fn(&str) -> String) -> Value {
        match json {
            Value::Array(filters) => filters.iter().map(|filter| walk(filter, new_name)).collect(),
            Value::Object(members) => {
                let member = |(name, json): (&String, &Value)| match name.as_str() {
                    "_and" | "_or" | "_not" => (name.clone(), walk(json, new_name)),
                    _ => (new_name(name), json.clone()),
                };
                members.iter().map(member).collect()
            }
            other => other.clone(),
        }
    }
    let new_name = |name: &str| match current.fields.iter().find(|field| field.name == name) {
        Some(old) => next.field_by_key(old.key).map_or(format!("{name}{REMOVED}"), |new| new.name.clone()),
        None => name.to_owned(),
    };
    current.permissions.visible.as_ref().map(|visible| walk(&visible.0, &new_name).into())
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
        let NewField {
            name,
            kind,
            label,
            list,
            required,
            private,
            read_only,
            default,
            min,
            max,
            index,
            references,
            reverse,
        } = input.clone();
        let default = default.filter(|default| !default.is_null()).map(JsonText::from);
        Self {
            name,
            key,
            kind,
            label,
            list,
            required,
            private,
            read_only,
            default,
            first_default: None,
            min,
            max,
            index,
            slot: None,
            references,
            reverse,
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
        if let Some(index) = change.index.filter(|index| *index != self.index) {
            (self.index, self.slot) = (index, None);
        }
    }
}

impl Collection {
    /// Gives each newly indexed field a slot that `current`, which serves meanwhile, does not use.
    fn assign_slots(&mut self, current: &Self) {
        let mut taken: HashSet<_> = current.fields.iter().filter_map(|field| field.slot).collect();
        for field in self.fields.iter_mut().filter(|field| field.slot.is_none() && !field.list) {
            field.slot = match field.index {
                // A reference is in the index of pairs in any case, and is never sorted by.
                IndexKind::Sorted if !field.is_paired() => {
                    (0..u16::MAX).map(Slot::Sorted).find(|slot| taken.insert(*slot))
                }
                IndexKind::Unique => (0..u16::MAX).map(Slot::Unique).find(|slot| taken.insert(*slot)),
                _ => None,
            };
        }
    }

    /// Whether an item that fits `old` may need checking or rewriting to fit this.
    pub(crate) fn asks_more_of_items_than(&self, old: &Self) -> bool {
        self.fields.iter().any(|new| match old.field_by_key(new.key) {
            None => new.required || new.default.is_some() || new.slot.is_some(),
            Some(old) => {
                let has_higher_min = new.min > old.min;
                let has_lower_max = new.max.is_some() && (old.max.is_none() || new.max < old.max);
                let has_new_copies =
                    new.slot.is_some() && new.slot != old.slot || new.is_paired() && !old.is_paired();
                new.required && !old.required || has_higher_min || has_lower_max || has_new_copies
            }
        })
    }

    /// Whether it has a unique slot that `old` does not use.
    pub(crate) fn takes_unique_slot_beside(&self, old: &Self) -> bool {
        let mut unique = self.fields.iter().filter(|field| matches!(field.slot, Some(Slot::Unique(_))));
        unique.any(|new| old.fields.iter().all(|old| old.slot != new.slot))
    }

    /// Whether items written under this definition may hold values or copies that `new` has no use for.
    pub(crate) fn stores_more_than(&self, new: &Self) -> bool {
        self.enforced_fields().any(|old| {
            new.field_by_key(old.key).is_none_or(|new| {
                old.slot.is_some() && old.slot != new.slot || old.is_paired() && !new.is_paired()
            })
        })
    }
}
