//! A caller's rules for one write, with their references looked up, and the first of them that allows it.

use allot_model::{Action, Condition, Draft, FieldKey, Item, Role, Rule, quoted, refuse};
use bson::Bson;

use crate::items::{handle::Items, partition::Partition, query::Scope};
use crate::{Result, error};

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    action: Action,
    role: Role,
    each: Vec<Rule<Condition>>,
    /// An insert needs none of this.
    readable: Condition,
}

impl Items {
    /// They are right for the items in `scope`, as they are and as the write may leave them.
    pub(crate) async fn rules(&self, action: Action, mut scope: Scope) -> Result<Rules> {
        self.viewer().require(action, &self.collection)?;
        let (rules, mut each) = (self.viewer().rules(&self.collection, action)?, Vec::new());
        scope.add_values(
            rules.iter().flat_map(|rule| &rule.set).map(|(key, value)| (*key, value)),
            &self.collection,
        );
        for Rule { items, is_grant, fields, set } in rules {
            let items = match items.references().is_empty() {
                true => items.resolve([])?,
                false => Box::pin(self.seeing_all().resolved(&items, &scope, &mut 0)).await?,
            };
            each.push(Rule { items, is_grant, fields, set });
        }
        let readable =
            if action == Action::Insert { Condition::NOTHING } else { self.readable(|| scope).await? };
        Ok(Rules { action, role: self.handle.caller().role, each, readable })
    }
}

impl Rules {
    pub fn shows(&self, item: &Item) -> bool {
        self.readable.matches(&item.row())
    }

    /// The stored items that the caller can read, and that some rule is for.
    pub fn items(&self) -> Condition {
        Condition::all([
            self.readable.clone(),
            Condition::any(self.each.iter().map(|rule| rule.items.clone())),
        ])
    }

    pub fn has_grant(&self) -> bool {
        self.each.iter().any(|rule| rule.is_grant)
    }

    /// Refuses a stored item that no rule is for.
    pub fn require(&self, item: &Item) -> Result<()> {
        if !self.each.iter().any(|rule| rule.items.matches(&item.row())) {
            refuse!(Forbidden, "This token may not {} the item {}.", self.action, quoted(item.id()));
        }
        Ok(())
    }

    /// The item as the first rule that allows the write stores it. `given` are the fields that the caller named.
    pub fn write(
        &self,
        partition: &Partition,
        old: Option<&Item>,
        draft: Draft,
        given: &[FieldKey],
    ) -> Result<Item> {
        let collection = &partition.collection;
        let is_for_it = |rule: &&Rule<Condition>| {
            let mut given = given.iter().filter_map(|key| collection.field_by_key(*key));
            given.all(|field| rule.takes(field, self.role))
                && old.is_none_or(|old| rule.items.matches(&old.row()))
        };
        let (rules, mut first_fault) = (Vec::from_iter(self.each.iter().filter(is_for_it)), None);
        for (rule, draft) in rules.iter().zip(std::iter::repeat_n(draft, rules.len())) {
            match self.stored_by(rule, partition, old.is_some(), draft) {
                Ok(new) if !rule.is_grant || rule.items.matches(&new.row()) => return Ok(new),
                Ok(_) => {}
                Err(fault) => _ = first_fault.get_or_insert(fault),
            }
        }
        Err(first_fault.unwrap_or_else(|| {
            let (action, name) = (self.action, &collection.name);
            error!(
                Forbidden,
                "No rule lets this token {action} an item of {name} with these fields and values."
            )
        }))
    }

    fn stored_by(
        &self,
        rule: &Rule<Condition>,
        partition: &Partition,
        is_update: bool,
        mut draft: Draft,
    ) -> Result<Item> {
        for (key, value) in &rule.set {
            let is_fixed =
                is_update && partition.collection.field_by_key(*key).is_some_and(|it| it.immutable);
            if is_fixed && draft.values.get(key).unwrap_or(&Bson::Null) != value {
                refuse!(Forbidden, "A grant would set a field that only admins can change after the insert.");
            }
            draft.set(*key, value.clone());
        }
        partition.item(draft, self.role)
    }
}
