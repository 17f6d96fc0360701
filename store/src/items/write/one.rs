//! Writes of one item.

use std::sync::Arc;

use allot_model::{Action, Column, Condition, Filter, Item, quoted, refuse};

use super::{patch::Patch, rewrite::WriteAction, rules::Rules};
use crate::{Error, Result, error, items::handle::Items, items::partition::Partition, items::query::Scope};

/// What an item must be like for a caller's update or removal.
struct Guard {
    rules: Arc<Rules>,
    condition: Condition,
}

impl Guard {
    /// False if there is no such item for the caller.
    fn admits(&self, item: &Item) -> Result<bool> {
        if !self.rules.shows(item) {
            return Ok(false);
        }
        self.rules.require(item)?;
        if !self.condition.matches(&item.row()) {
            refuse!(Conflict, "The item {} does not meet the `if` condition.", quoted(item.id()));
        }
        Ok(true)
    }
}

impl Items {
    /// The changed item, unless the change hides it from the caller.
    pub async fn update(&self, id: &str, patch: Patch, condition: &Filter) -> Result<Option<Item>> {
        let (patch, rules) = self.permitted(patch, Condition::equals(Column::ID, id)).await?;
        let guard = self.guard(rules.clone(), id, condition).await?;
        let (role, missing) = (self.handle.caller().role, self.missing(id));
        let decide = move |partition: &Partition, item: Option<&Item>| match item {
            Some(item) if guard.admits(item)? => patch.apply(item, partition, role).map(WriteAction::Put),
            _ => Err(missing.clone()),
        };
        Ok(self.rewrite_one(id, decide).await?.filter(|item| rules.shows(item)))
    }

    /// The removed item, or None if there was none for the caller.
    pub async fn remove(&self, id: &str, condition: &Filter) -> Result<Option<Item>> {
        if !self.decides_on_dependents(condition) {
            return self.remove_if(id, condition).await;
        }
        let asked = Arc::new((id.to_owned(), condition.clone()));
        self.atomically(move |items| {
            let asked = asked.clone();
            async move { items.remove_if(&asked.0, &asked.1).await }
        })
        .await
    }

    async fn remove_if(&self, id: &str, condition: &Filter) -> Result<Option<Item>> {
        let rules = self.rules(Action::Remove, Scope::of(Condition::equals(Column::ID, id))).await?;
        let guard = self.guard(rules.into(), id, condition).await?;
        let decide = move |_: &Partition, item: Option<&Item>| match item {
            Some(item) if guard.admits(item)? => Ok(WriteAction::Remove),
            _ => Ok(WriteAction::Leave),
        };
        self.rewrite_one(id, decide).await
    }

    async fn guard(&self, rules: Arc<Rules>, id: &str, condition: &Filter) -> Result<Guard> {
        self.require_exclusions_readable(condition).await?;
        let scope = Scope::of(Condition::equals(Column::ID, id));
        Ok(Guard { rules, condition: self.resolved(condition, &scope, &mut 0).await? })
    }

    fn missing(&self, id: &str) -> Error {
        error!(NotFound, "{} has no item {}.", self.collection.name, quoted(id))
    }

    async fn rewrite_one(
        &self,
        id: &str,
        decide: impl Fn(&Partition, Option<&Item>) -> Result<WriteAction> + Send + Sync + 'static,
    ) -> Result<Option<Item>> {
        if id.len() > self.limits().max_name_bytes {
            return decide(&self.partition(), None).map(|_| None);
        }
        self.admit(1)?;
        let owned = id.to_owned();
        let rewrite = |partition: Partition| async move {
            partition.rewrite(&[&owned], |_, item| decide(&partition, item)).await?.swap_remove(0)
        };
        self.refund_unwritten(self.write_in_turn(id, rewrite).await, |item| item.iter().count())
    }
}
