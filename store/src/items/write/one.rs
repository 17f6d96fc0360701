//! Writes of one item.

use allot_model::{Access, Column, Condition, Filter, Item, quoted, refuse};

use super::{patch::Patch, rewrite::WriteAction};
use crate::{Error, Result, error, items::handle::Items, items::partition::Partition};

/// What an item must be like for a caller's update or removal.
struct Guard {
    readable: Condition,
    granted: Condition,
    condition: Condition,
}

impl Guard {
    /// False if there is no such item for the caller.
    fn admits(&self, item: &Item, action: &str) -> Result<bool> {
        let row = item.row();
        if !self.readable.matches(&row) {
            return Ok(false);
        }
        if !self.granted.matches(&row) {
            refuse!(Forbidden, "Only its owner may {action} the item {}.", quoted(item.id()));
        }
        if !self.condition.matches(&row) {
            refuse!(Conflict, "The item {} does not meet the `if` condition.", quoted(item.id()));
        }
        Ok(true)
    }
}

impl Items {
    /// The changed item, unless the change hides it from the caller.
    pub async fn update(&self, id: &str, patch: Patch, condition: &Filter) -> Result<Option<Item>> {
        let guard = self.guard(self.collection.permissions.update, "update", id, condition).await?;
        let (patch, role) = (self.with_references_checked(patch).await?, self.handle.caller().role);
        let (readable, missing) = (guard.readable.clone(), self.missing(id));
        let decide = move |partition: &Partition, item: Option<&Item>| match item {
            Some(item) if guard.admits(item, "update")? => {
                patch.apply(item, partition, role).map(WriteAction::Put)
            }
            _ => Err(missing.clone()),
        };
        Ok(self.rewrite_one(id, decide).await?.filter(|item| readable.matches(&item.row())))
    }

    /// The removed item, or None if there was none for the caller.
    pub async fn remove(&self, id: &str, condition: &Filter) -> Result<Option<Item>> {
        let guard = self.guard(self.collection.permissions.remove, "remove", id, condition).await?;
        let decide = move |_: &Partition, item: Option<&Item>| match item {
            Some(item) if guard.admits(item, "remove")? => Ok(WriteAction::Remove),
            _ => Ok(WriteAction::Leave),
        };
        self.rewrite_one(id, decide).await
    }

    async fn guard(&self, access: Access, action: &str, id: &str, condition: &Filter) -> Result<Guard> {
        self.viewer().require(access, action, &self.collection)?;
        self.require_exclusions_readable(condition).await?;
        Ok(Guard {
            readable: self.readable()?,
            granted: self.viewer().granted(access),
            condition: self.resolved(condition, &Condition::equals(Column::ID, id), &mut 0).await?,
        })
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
