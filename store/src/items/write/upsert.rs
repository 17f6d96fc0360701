//! Inserts an item, or changes the one that has its values in a unique index.
//!
//! It needs no transaction. The index lets only one of several inserts through, and the others look again.

use std::sync::Arc;

use allot_model::{Action, Condition, Item, Place, Role, Test, identity, refuse};
use bson::Bson;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::input::Input;
use super::patch::{Patch, PatchInput};
use super::rewrite::{MAX_DEFEATS, WriteAction, outrun};
use super::{rules::Rules, send::Ids};
use crate::Result;
use crate::items::{handle::Items, partition::Partition, unique};
use crate::mongo::{Outcome, Unique, indexes};

struct Upsert {
    index: Unique,
    values: Vec<Bson>,
    /// An error here counts only if the item is to be inserted.
    new: Result<Item>,
    ids: Ids,
    /// An error here counts only if the item is to be changed.
    patch: Result<Patch>,
    /// For the update.
    rules: Arc<Rules>,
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
        self.viewer().require(Action::Insert, &self.collection)?;
        self.admit(1)?;
        let written = async {
            let upsert = self.plan_upsert(by, item, increment).await?;
            // On one server, callers with the same values take turns instead of losing to each other.
            let name = format!("{} {:?}", upsert.index.name, unique::key(0, &upsert.values));
            self.write_in_turn(&name, |partition| async move { upsert.run(&partition).await }).await
        };
        self.refund_unwritten(written.await, |_| 1)
    }

    async fn plan_upsert(
        &self,
        by: &[&str],
        item: &Value,
        increment: Option<&Map<String, Value>>,
    ) -> Result<Upsert> {
        let (index, mut input) = (self.unique_index(by)?, [self.input(item)]);
        let Input { draft, gives_id, .. } = input[0].clone()?;
        self.check_references(&mut input).await?;
        let (rules, [input]) = (self.insert_rules(&input).await?, input);
        let new = input.and_then(|it| rules.write(&self.partition(), None, it.draft, &it.given));
        // A grant may set one of the values.
        let keyed = new.clone().or_else(|_| draft.stamped(self.prefix(), &self.collection, 0))?;
        let has_owner = keyed.row().at(&Place::Owner).is_some();
        let role = self.handle.caller().role;
        let is_given = |name: &&str| match self.collection.field(name) {
            Ok(field) if self.collection.sets_at_insert(field, role) => true,
            _ if *name == "_owner" => has_owner,
            _ => !item[name].is_null(),
        };
        let Some(values) = unique::values(&index, &keyed).filter(|_| by.iter().all(is_given)) else {
            refuse!(
                BadInput,
                "item needs a value for {}, by which it is looked for.",
                by.iter().join(" and ")
            );
        };
        // The item has the values that it was found by, which the caller may have no right to change.
        let is_field = |(name, _): &(String, Value)| {
            (name == "_owner" || !name.starts_with('_'))
                && (role == Role::Admin || !by.contains(&name.as_str()))
        };
        let fields = Map::from_iter(item.as_object().cloned().into_iter().flatten().filter(is_field));
        let patch = self.patch(PatchInput {
            set: increment.is_none().then_some(&fields),
            increment,
            ..Default::default()
        });
        // An item may give fields that only an insert takes. A fault in `increment` is one either way.
        let (patch, fault) = match patch {
            Err(fault) if increment.is_none() => (Patch::default(), Some(fault)),
            patch => (patch?, None),
        };
        let (patch, rules) = self.permitted(patch, self.alike(&keyed, by)?).await?;
        Ok(Upsert {
            index,
            values,
            new,
            ids: if gives_id { Ids::Given } else { Ids::Generated },
            patch: fault.map_or(Ok(patch), Err),
            rules,
            role,
        })
    }

    /// Matches the items that have some of an item's values.
    fn alike(&self, item: &Item, names: &[&str]) -> Result<Condition> {
        let test = |name: &&str| {
            let column = self.seeing_all().column(name)?;
            let value = item.row().at(&column.place).map(Bson::try_from).transpose()?;
            let test = Test::In(value.map(|value| column.equality.of(&value)).into()).of(&column.equality);
            Ok(Condition::Test(column, test))
        };
        names.iter().map(test).collect::<Result<_>>().map(Condition::All)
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
    async fn run(&self, partition: &Partition) -> Result<Option<Item>> {
        let mut other_clash = None;
        for _ in 0..MAX_DEFEATS {
            if let Some(id) = unique::holder(partition, &self.index, &self.values).await? {
                match partition.rewrite(&[&id], |_, old| self.change(old, partition)).await?.swap_remove(0)? {
                    Some(changed) => return Ok(self.rules.shows(&changed).then_some(changed)),
                    None => other_clash = None,
                }
                continue;
            }
            // The item that it clashed with is not the one that is looked for.
            other_clash.take().map_or(Ok(()), Err)?;
            let new = self.new.clone()?;
            partition.check_quota(vec![(None, &new)]).await?;
            match partition.insert(vec![new.clone()], self.ids).await?.swap_remove(0) {
                Outcome::Duplicate(index) if partition.transaction.is_some() => {
                    return Err(partition.duplicate(&index, &new));
                }
                Outcome::Duplicate(index) => {
                    other_clash = (index != self.index.name).then(|| partition.duplicate(&index, &new))
                }
                Outcome::Refused(error) => return Err(error),
                _ => return Ok(Some(new)),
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
            Some(old) if !self.rules.items().matches(&old.row()) => {
                // Only a caller who could insert the item learns that its values are taken.
                self.new.clone().and(Err(partition.duplicate(&self.index.name, old)))
            }
            Some(old) => self
                .patch
                .as_ref()
                .map_err(Clone::clone)?
                .apply(old, partition, self.role)
                .map(WriteAction::Put),
        }
    }
}
