//! Inserts and saves, of one item or many.

use std::sync::Arc;

use allot_model::{Action, Condition, Item, Role, refuse};
use serde_json::Value;

use super::{input::Input, rewrite::WriteAction, rules::Rules, send::Ids};
use crate::Result;
use crate::items::handle::Items;
use crate::items::partition::Partition;
use crate::items::query::Scope;
use crate::mongo::Outcome;
use crate::site::undone;

/// What to do with an input whose id is taken.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum OnConflict {
    /// An insert.
    Reject,
    /// A save.
    Replace,
}

impl Items {
    /// The item as it was written, even if the caller could not read it afterwards.
    pub async fn put(&self, input: &Value, on_conflict: OnConflict) -> Result<Item> {
        self.put_many(std::slice::from_ref(input), on_conflict, false).await?.swap_remove(0)
    }

    /// What became of each input. If `atomic`, one rejection leaves all the others `ABORTED`.
    pub async fn put_many(
        &self,
        inputs: &[Value],
        on_conflict: OnConflict,
        atomic: bool,
    ) -> Result<Vec<Result<Item>>> {
        match on_conflict {
            OnConflict::Reject => self.viewer().require(Action::Insert, &self.collection)?,
            OnConflict::Replace => self.handle.require_admin("save items")?,
        }
        let limit = self.limits().max_bulk_items;
        if inputs.len() > limit {
            refuse!(LimitExceeded, "A bulk write may have {limit} items, and this one has {}.", inputs.len());
        }
        self.admit(inputs.len())?;
        let inputs = Vec::from_iter(inputs.iter().map(|json| self.input(json)));
        let results = self.put_inputs(inputs, on_conflict, atomic).await;
        self.refund_unwritten(results, |results| results.iter().flatten().count())
    }

    async fn put_inputs(
        &self,
        mut inputs: Vec<Result<Input>>,
        on_conflict: OnConflict,
        atomic: bool,
    ) -> Result<Vec<Result<Item>>> {
        if !self.handle.caller().is_admin() {
            Box::pin(self.check_references(&mut inputs)).await?;
        }
        let items = self.clone();
        if !atomic || self.transaction.is_some() {
            return self
                .write(move |partition| async move { items.send(&partition, inputs, on_conflict).await })
                .await;
        }

        let (inputs, rejected) = (Arc::new(inputs), Arc::new(parking_lot::Mutex::new(None)));
        let shared = (inputs.clone(), rejected.clone());
        let attempt = move |transaction| {
            let (items, (inputs, rejected)) = (items.clone().within(transaction), shared.clone());
            async move {
                let results = items.send(&items.partition(), inputs.to_vec(), on_conflict).await?;
                if results.iter().all(Result::is_ok) {
                    return Ok(results);
                }
                *rejected.lock() = Some(results);
                Err(undone())
            }
        };
        let given = inputs.iter().flatten().filter(|input| input.gives_id);
        let given = Vec::from_iter(given.map(|input| (&*self.collection.name, &*input.draft.id)));
        Box::pin(self.handle.atomically(&given, attempt))
            .await
            .or_else(|error| rejected.lock().take().ok_or(error))
    }

    async fn send(
        &self,
        partition: &Partition,
        inputs: Vec<Result<Input>>,
        on_conflict: OnConflict,
    ) -> Result<Vec<Result<Item>>> {
        let mut results = match on_conflict {
            OnConflict::Reject => self.insert_all(partition, inputs).await?,
            OnConflict::Replace => Box::pin(self.save_all(partition, &inputs)).await?,
        };
        if partition.transaction.is_some() && results.iter().any(Result::is_err) {
            results.iter_mut().filter(|result| result.is_ok()).for_each(|result| *result = Err(undone()));
        }
        Ok(results)
    }

    async fn insert_all(
        &self,
        partition: &Partition,
        inputs: Vec<Result<Input>>,
    ) -> Result<Vec<Result<Item>>> {
        let ids =
            if inputs.iter().flatten().any(|input| input.gives_id) { Ids::Given } else { Ids::Generated };
        let rules = self.insert_rules(&inputs).await?;
        let item =
            |input: Result<Input>| input.and_then(|it| rules.write(partition, None, it.draft, &it.given));
        let mut results = Vec::from_iter(inputs.into_iter().map(item));
        partition.check_quota(results.iter().flatten().map(|item| (None, item)).collect()).await?;
        let outcomes = partition.insert(results.iter().flatten().cloned().collect(), ids).await?;
        for (result, outcome) in results.iter_mut().filter(|result| result.is_ok()).zip(outcomes) {
            match (&result, outcome) {
                (Ok(item), Outcome::Duplicate(index)) => *result = Err(partition.duplicate(&index, item)),
                (_, Outcome::Refused(error)) => *result = Err(error),
                _ => {}
            }
        }
        Ok(results)
    }

    pub(super) async fn insert_rules(&self, inputs: &[Result<Input>]) -> Result<Rules> {
        let mut scope = Scope::of(Condition::NOTHING);
        for Input { draft, .. } in
            inputs.iter().flatten().filter(|_| !self.collection.permissions.grants.is_empty())
        {
            scope.add_id(&draft.id);
            scope.add_values(draft.values.iter().map(|(key, value)| (*key, value)), &self.collection);
        }
        self.rules(Action::Insert, scope).await
    }

    async fn save_all(&self, partition: &Partition, inputs: &[Result<Input>]) -> Result<Vec<Result<Item>>> {
        let good = Vec::from_iter(inputs.iter().flatten());
        let ids = Vec::from_iter(good.iter().map(|input| input.draft.id.as_str()));
        let decide = |at: usize, old: Option<&Item>| {
            partition.item(good[at].clone().over(old, &self.collection)?, Role::Admin).map(WriteAction::Put)
        };
        let mut saved = partition.rewrite(&ids, decide).await?.into_iter();
        let result = |input: &Result<Input>| match input {
            Ok(_) => saved.next().and_then(Result::transpose).unwrap_or_else(|| Err(undone())),
            Err(error) => Err(error.clone()),
        };
        Ok(inputs.iter().map(result).collect())
    }
}
