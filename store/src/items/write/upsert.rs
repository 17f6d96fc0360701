//! Inserts an item, or changes the one that has its values in a unique index.
//!
//! It needs no transaction. The index lets only one of several inserts through, and the others look again.

use allot_model::{Condition, Item, Place, Role, identity, refuse};
use bson::Bson;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::input::Input;
use super::patch::{Patch, PatchInput};
use super::rewrite::{MAX_DEFEATS, WriteAction, outrun};
use super::send::Ids;
use crate::Result;
use crate::items::{handle::Items, partition::Partition, unique};
use crate::mongo::{Outcome, Unique, indexes};

struct Upsert {
    index: Unique,
    values: Vec<Bson>,
    /// An error here counts only if the item is to be inserted.
    input: Result<Input>,
    patch: Patch,
    /// The items that the caller may read and update.
    changeable: Condition,
    role: Role,
}

impl Items {
    /// The inserted item, or the changed one unless the change hides it from the caller.
    pub async fn upsert(
        &self,
        by: &[&str],
        item: &Value,
        increment: Option<&Map<String, Value>>,
    ) -> Result<Option<Item>> {
        let (viewer, permissions) = (self.viewer(), &self.collection.permissions);
        viewer.require(permissions.insert, "insert", &self.collection)?;
        viewer.require(permissions.update, "update", &self.collection)?;
        self.admit(1)?;
        let written = async {
            let upsert = self.plan_upsert(by, item, increment).await?;
            // On one server, callers with the same values take turns instead of losing to each other.
            let name = format!("{} {:?}", upsert.index.name, unique::key(0, &upsert.values));
            self.write_in_turn(&name, |partition| async move { upsert.run(&partition).await }).await
        };
        let (item, is_new) = self.refund_unwritten(written.await, |_| 1)?;
        Ok((is_new || self.readable()?.matches(&item.row())).then_some(item))
    }

    async fn plan_upsert(
        &self,
        by: &[&str],
        item: &Value,
        increment: Option<&Map<String, Value>>,
    ) -> Result<Upsert> {
        let (index, mut input) = (self.unique_index(by)?, [self.input(item)]);
        let keyed = input[0].clone()?.draft.stamped(self.prefix(), &self.collection, 0)?;
        let has_owner = keyed.row().at(&Place::Owner).is_some();
        let is_given = |name: &&str| if *name == "_owner" { has_owner } else { !item[name].is_null() };
        let Some(values) = unique::values(&index, &keyed).filter(|_| by.iter().all(is_given)) else {
            refuse!(
                BadInput,
                "item needs a value for {}, by which it is looked for.",
                by.iter().join(" and ")
            );
        };
        self.check_references(&mut input).await?;
        let is_field = |(name, _): &(String, Value)| name == "_owner" || !name.starts_with('_');
        let fields = Map::from_iter(item.as_object().cloned().into_iter().flatten().filter(is_field));
        let patch = self.patch(PatchInput {
            set: increment.is_none().then_some(&fields),
            increment,
            ..Default::default()
        })?;
        let ([input], role) = (input, self.handle.caller().role);
        let changeable =
            Condition::all([self.readable()?, self.viewer().granted(self.collection.permissions.update)]);
        Ok(Upsert {
            index,
            values,
            input,
            patch: self.with_references_checked(patch).await?,
            changeable,
            role,
        })
    }

    /// The one that is on just these fields, in any order.
    fn unique_index(&self, by: &[&str]) -> Result<Unique> {
        by.iter().try_for_each(|name| self.column(name).map(drop))?;
        let is_on_them = |index: &Unique| {
            indexes::fields_of(&self.collection, &index.name)
                .0
                .into_iter()
                .sorted()
                .eq(by.iter().copied().sorted())
        };
        match indexes::unique_ones(&self.collection).into_iter().find(is_on_them) {
            Some(index) => Ok(index),
            None => refuse!(
                BadInput,
                "by must name one UNIQUE field of {}, or the fields of a unique key.",
                self.collection.name
            ),
        }
    }
}

impl Upsert {
    /// The item, and whether it is new.
    async fn run(&self, partition: &Partition) -> Result<(Item, bool)> {
        let mut other_clash = None;
        for _ in 0..MAX_DEFEATS {
            if let Some(id) = unique::holder(partition, &self.index, &self.values).await? {
                match partition.rewrite(&[&id], |_, old| self.change(old, partition)).await?.swap_remove(0)? {
                    Some(changed) => return Ok((changed, false)),
                    None => other_clash = None,
                }
                continue;
            }
            // The item that it clashed with is not the one that is looked for.
            other_clash.take().map_or(Ok(()), Err)?;
            let input = self.input.clone()?;
            let ids = if input.gives_id { Ids::Given } else { Ids::Generated };
            let new = partition.item(input.draft, self.role)?;
            partition.check_quota(vec![(None, &new)]).await?;
            match partition.insert(vec![new.clone()], ids).await?.swap_remove(0) {
                Outcome::Duplicate(index) if partition.transaction.is_some() => {
                    return Err(partition.duplicate(&index, &new));
                }
                Outcome::Duplicate(index) => {
                    other_clash = (index != self.index.name).then(|| partition.duplicate(&index, &new))
                }
                Outcome::Refused(error) => return Err(error),
                _ => return Ok((new, true)),
            }
        }
        Err(outrun())
    }

    /// Leaves an item that has lost the values since it was found.
    fn change(&self, old: Option<&Item>, partition: &Partition) -> Result<WriteAction> {
        let has_values = |old: &&Item| {
            unique::values(&self.index, old)
                .is_some_and(|its| its.iter().map(identity).eq(self.values.iter().map(identity)))
        };
        match old.filter(has_values) {
            None => Ok(WriteAction::Leave),
            Some(old) if !self.changeable.matches(&old.row()) => {
                Err(partition.duplicate(&self.index.name, old))
            }
            Some(old) => self.patch.apply(old, partition, self.role).map(WriteAction::Put),
        }
    }
}
