//! Applies an admin's changes to one collection. What concerns the others too is checked afterwards.

use foldhash::HashSet;
use serde_json::Value;

use super::collection::{Collection, ImportKey};
use super::field::{Collation, Field, FieldKey, FieldType, FormerType, JsonText, OnRemove, ValueRules};
use super::input::{CollectionChanges, FieldChange, PermissionChanges};
use super::redefinition::Definer;
use crate::{Column, Permissions, Result, refuse, text::Language};

impl Collection {
    /// The definition that `changes` lead to, but for its grants. Fields are removed, then changed, then added.
    pub(super) fn changed(&self, changes: &CollectionChanges, definer: Definer<'_>) -> Result<Self> {
        let limits = definer.allowed.limits;
        if changes.add_fields.len().max(changes.change_fields.len()) > limits.max_fields {
            refuse!(LimitExceeded, "A collection may have {} fields.", limits.max_fields);
        }
        let mut next = Self { revision: self.revision + 1, next: None, ..self.clone() };
        next.label = changes.label.clone().unwrap_or(next.label);
        changes
            .history_days
            .map(|days| next.history.set_days(days))
            .transpose()
            .map_err(|it| it.at(&self.name))?;
        next.change_fields(self, changes, definer)?;
        if let Some(tag) = &changes.language {
            next.language = Language::parse(tag.as_deref()).map_err(|error| error.at(&self.name))?;
        }
        if let Some(keys) = &changes.keys {
            next.set_keys(keys).map_err(|error| error.at(format_args!("{}: keys", self.name)))?;
        }
        if next.language != self.language || !next.searched().eq(self.searched()) {
            next.search_revision = Some(next.revision).filter(|_| next.searched().next().is_some());
        }
        if changes.permissions.visible.is_none() {
            next.keep_visible_of(self)?;
        }
        for field in &mut next.fields {
            let is_binary = field.collation == Collation::Binary;
            field.language = if is_binary { Language::default() } else { next.language.clone() };
            let normalised = field.normalise_choices(limits);
            normalised.map_err(|error| error.at(format_args!("{}.{}: oneOf", self.name, field.name)))?;
        }
        next.permissions.apply(&changes.permissions);
        next.assign_slots(self, definer.allowed);
        next.check_index_count_beside(self).and(Ok(next))
    }

    fn change_fields(
        &mut self,
        current: &Self,
        changes: &CollectionChanges,
        definer: Definer<'_>,
    ) -> Result<()> {
        for name in &changes.remove_fields {
            let key = current.field(name)?.key;
            self.fields.retain(|field| field.key != key);
        }
        self.indexes = current.indexes.iter().filter(|index| self.has_fields_of(index)).cloned().collect();
        if changes.publishes && std::mem::take(&mut self.draft) {
            self.fields.iter_mut().for_each(|field| field.draft = true);
        }
        let mut changed = HashSet::default();
        for change in &changes.change_fields {
            let old = current.field(&change.name)?;
            let at = self.fields.iter().position(|field| field.key == old.key);
            let Some(at) = at.filter(|_| changed.insert(old.key)) else {
                refuse!(BadInput, "{}.{} is named twice in the changes.", self.name, change.name);
            };
            let field = &mut self.fields[at];
            field.apply(change, &current.name, definer)?;
            field.draft &= !changes.publishes;
            if (field.kind, field.list, &field.references) != (old.kind, old.list, &old.references)
                || old.draft && !field.draft
            {
                self.give_new_key(at, old, definer)?;
            }
        }
        for input in &changes.add_fields {
            self.last_field.0 += 1;
            let mut field =
                Field { key: self.last_field, draft: definer.drafts() && !self.draft, ..Field::default() };
            field.apply(&input.clone().change_of(&input.name), &self.name, definer)?;
            self.fields.push(Field { first_default: None, ..field });
        }
        Ok(())
    }

    /// The values are copied to the new key, and converted, while callers still use the old one.
    fn give_new_key(&mut self, at: usize, old: &Field, definer: Definer<'_>) -> Result<()> {
        let old_path = Column::of(old).path();
        if let Some(index) =
            self.custom_indexes().find(|index| index.keys.iter().any(|key| key.0 == old_path))
        {
            refuse!(
                BadInput,
                "{}.{} is in the custom index {}. Remove that first.",
                self.name,
                old.name,
                index.name
            );
        }
        self.last_field.0 += 1;
        let mut field =
            Field { key: self.last_field, slot: None, first_default: None, ..self.fields.remove(at) };
        let &Field { key, kind, list, draft, .. } = old;
        field.formerly.push(FormerType { key, kind, list, draft, zone: definer.zone.to_owned() });
        for (path, _) in
            self.indexes.iter_mut().flat_map(|index| &mut index.keys).filter(|key| key.0 == old_path)
        {
            *path = Column::of(&field).path().into_owned();
        }
        if let Some(ImportKey::Fields(keys)) = &mut self.import_key {
            keys.iter_mut().filter(|it| **it == key).for_each(|it: &mut FieldKey| *it = field.key);
        }
        self.fields.push(field);
        Ok(())
    }

    /// Gives it the `visible` filter of its former self, under the names that its fields have now.
    pub(super) fn keep_visible_of(&mut self, former: &Self) -> Result<()> {
        let visible = former.permissions.visible.as_ref().map(|visible| renamed(&visible.0, former, self));
        self.permissions.visible = visible.transpose()?.map(JsonText::from);
        Ok(())
    }
}

fn renamed(filter: &Value, current: &Collection, next: &Collection) -> Result<Value> {
    let member = |(name, json): (&String, &Value)| match (name.as_str(), current.field(name)) {
        ("_and" | "_or" | "_not", _) => Ok((name.clone(), renamed(json, current, next)?)),
        (_, Ok(old)) => match next.field_by_origin(old.origin()) {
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
    fn apply(&mut self, change: &FieldChange, collection: &str, definer: Definer<'_>) -> Result<()> {
        let mut change = change.clone();
        if let Some(kind) = change.kind.filter(|kind| *kind != self.kind) {
            self.become_a(kind);
            change.collation.get_or_insert(None);
        }
        self.name = change.rename.unwrap_or(change.name);
        self.list = change.list.unwrap_or(self.list);
        self.references = change.references.unwrap_or(self.references.take());
        self.reverse = change.reverse.unwrap_or(self.reverse.take());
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
        rules.one_of =
            change.one_of.map_or(rules.one_of.take(), |choices| choices.map(|it| Value::from(it).into()));
        rules.pattern = change.pattern.unwrap_or(rules.pattern.take());
        self.index = change.index.unwrap_or(self.index);
        self.on_remove = change.on_remove.unwrap_or(self.on_remove);
        self.search_weight = change.search_weight.unwrap_or(self.search_weight);
        self.collation = match change.collation {
            None => self.collation,
            Some(Some(_)) if self.kind != FieldType::String => {
                refuse!(BadInput, "{collection}.{}: Only a STRING can have a collation.", self.name)
            }
            Some(Some(given)) => given,
            Some(None) if definer.allowed.is_upgraded => Collation::usual_for(self.kind, self.rules.format),
            Some(None) => Collation::Binary,
        };
        Ok(())
    }

    /// Drops the settings that only its present type can have, or that would come to mean something else.
    fn become_a(&mut self, kind: FieldType) {
        if !(self.kind.is_number() && kind.is_number()) {
            (self.min, self.max) = (None, None);
        }
        self.rules = ValueRules { one_of: self.rules.one_of.take(), ..ValueRules::default() };
        (self.references, self.reverse, self.on_remove, self.search_weight) =
            (None, None, OnRemove::Keep, None);
        self.kind = kind;
    }
}
