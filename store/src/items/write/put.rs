//! Inserts and saves, of one item or many.

use std::sync::Arc;

use serde_json::Value;

use super::{
    input::Input,
    rewrite::Verdict,
    send::{Ids, Outcome},
};
use crate::{
    Result, Role,
    items::{Item, Items, Partition, Transaction, transaction::undone},
    refuse,
};

/// What to do with an input whose id is taken.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Taken {
    /// An insert.
    Reject,
    /// A save.
    Replace,
}

impl Items {
    /// The item as it was written, even if the caller could not read it afterwards.
    pub async fn put(&self, input: &Value, taken: Taken) -> Result<Item> {
        self.put_many(std::slice::from_ref(input), taken, false).await?.swap_remove(0)
    }

    /// What became of each input. If `atomic`, one rejection leaves all the others `ABORTED`.
    pub async fn put_many(&self, inputs: &[Value], taken: Taken, atomic: bool) -> Result<Vec<Result<Item>>> {
        match taken {
            Taken::Reject => {
                self.viewer().require(self.collection.permissions.insert, "insert", &self.collection)?
            }
            Taken::Replace => self.visit.require_admin("save items")?,
        }
        let limit = self.limits().max_bulk_items;
        if inputs.len() > limit {
            refuse!(LimitExceeded, "A bulk write may have {limit} items, and this one has {}.", inputs.len());
        }
        let mut inputs = Vec::from_iter(inputs.iter().map(|json| self.input(json)));
        self.admit(inputs.iter().flatten().count())?;
        if !self.visit.caller().is_admin() {
            Box::pin(self.check_references(&mut inputs)).await?;
        }
        let items = self.clone();
        if !atomic || self.transaction.is_some() {
            return self
                .write(move |partition| async move { items.send(&partition, inputs, taken).await })
                .await;
        }

        let in_transaction = move |site| async move {
            let rejected = Arc::new(parking_lot::Mutex::new(None));
            let attempt = |transaction| {
                let (items, inputs, rejected) =
                    (items.clone().within(transaction), inputs.clone(), rejected.clone());
                async move {
                    let results = items.send(&items.partition(), inputs, taken).await?;
                    if results.iter().all(Result::is_ok) {
                        return Ok(results);
                    }
                    *rejected.lock() = Some(results);
                    Err(undone())
                }
            };
            let committed = Transaction::run(site, items.limits(), attempt).await;
            committed.or_else(|error| rejected.lock().take().ok_or(error))
        };
        self.visit.write(in_transaction).await
    }

    async fn send(
        &self,
        partition: &Partition,
        inputs: Vec<Result<Input>>,
        taken: Taken,
    ) -> Result<Vec<Result<Item>>> {
        let mut results = match taken {
            Taken::Reject => self.insert_all(partition, inputs).await?,
            Taken::Replace => Box::pin(self.save_all(partition, &inputs)).await?,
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
        let role = self.visit.caller().role;
        let mut results = Vec::from_iter(inputs.into_iter().map(|input| partition.item(input?.draft, role)));
        partition.require_room(results.iter().flatten().map(|item| (None, item)).collect()).await?;
        let outcomes = partition.insert(results.iter().flatten().cloned().collect(), ids).await?;
        for (result, outcome) in results.iter_mut().filter(|result| result.is_ok()).zip(outcomes) {
            if let (Ok(item), Outcome::Duplicate(index)) = (&result, outcome) {
                *result = Err(partition.duplicate(&index, item));
            }
        }
        Ok(results)
    }

    async fn save_all(&self, partition: &Partition, inputs: &[Result<Input>]) -> Result<Vec<Result<Item>>> {
        let good = Vec::from_iter(inputs.iter().flatten());
        let ids = Vec::from_iter(good.iter().map(|input| input.draft.id.as_str()));
        let decide = |at: usize, old: Option<&Item>| {
            partition.item(good[at].clone().over(old, &self.collection)?, Role::Admin).map(Verdict::Put)
        };
        let mut saved = partition.rewrite(&ids, decide).await?.into_iter();
        let result = |input: &Result<Input>| match input {
            Ok(_) => saved.next().and_then(Result::transpose).unwrap_or_else(|| Err(undone())),
            Err(error) => Err(error.clone()),
        };
        Ok(inputs.iter().map(result).collect())
    }
}
