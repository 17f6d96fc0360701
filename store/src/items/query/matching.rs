//! Turns a caller's filter into a condition that MongoDB can test: with the caller's permissions, and with
//! each filter on a reference replaced by the ids that it matches.

use allot_model::{Condition, Filter, Item, refuse};
use bson::{Bson, doc};
use futures::future::BoxFuture;
use mongodb::options::FindOptions;

use super::index_plan::IndexPlan;
use crate::{Result, items::handle::Items};

/// Keeps the ids that a filter's references match well inside MongoDB's 16 MB for a command.
const MAX_MATCHED_BYTES: usize = 8 << 20;

/// The items that exist for a caller and match its filter. A page and its count share one.
#[derive(Clone)]
pub struct Matching {
    pub(crate) items: Items,
    pub(crate) condition: Condition,
}

impl Items {
    pub async fn matching(&self, filter: &Filter) -> Result<Matching> {
        let condition = self.permitted(filter, &mut 0).await?;
        Ok(Matching { items: self.clone(), condition })
    }

    async fn permitted(&self, filter: &Filter, bytes: &mut usize) -> Result<Condition> {
        Ok(Condition::all([self.resolved(filter, bytes).await?, self.readable()?]))
    }

    pub(crate) async fn resolved(&self, filter: &Filter, bytes: &mut usize) -> Result<Condition> {
        let mut matched = Vec::new();
        for reference in filter.references() {
            matched.push(self.related(&reference.target)?.ids_matching(&reference.filter, bytes).await?);
        }
        Ok(filter.resolve(matched)?)
    }

    pub(crate) fn ids_matching<'a>(
        &'a self,
        filter: &'a Filter,
        bytes: &'a mut usize,
    ) -> BoxFuture<'a, Result<Vec<Bson>>> {
        Box::pin(async move {
            let condition = self.permitted(filter, bytes).await?;
            let (partition, limit) = (self.partition(), self.limits().max_reference_matches);
            let plan = IndexPlan::choose(&partition, condition, None);
            let options = FindOptions::builder().projection(doc! {"_id": 1}).limit(limit as i64 + 1).build();
            let mut ids = Vec::new();
            let mut keep = |item: Item| {
                *bytes += item.id().len() + 32;
                if ids.len() == limit || *bytes > MAX_MATCHED_BYTES {
                    refuse!(
                        LimitExceeded,
                        "A filter on a reference may match {limit} items, with {} MiB of ids, and this one matches \
                         more of {}. Narrow it.",
                        MAX_MATCHED_BYTES >> 20,
                        self.collection.name
                    );
                }
                // Each is copied into a condition and into a command.
                self.handle.account().hold(3 * (size_of::<Bson>() + item.id().len()))?;
                ids.push(item.id().into());
                Ok(true)
            };
            partition.find(plan.filter(), plan.hint(), options, &mut keep).await?;
            Ok(ids)
        })
    }
}
