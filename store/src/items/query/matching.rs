//! Turns a caller's filter into a condition that MongoDB can test: with the caller's permissions, and with
//! each filter on a reference replaced by the ids that it matches.

use bson::{Bson, doc};
use futures::future::BoxFuture;
use mongodb::options::FindOptions;

use super::{
    Filter, Route,
    filter::{Condition, Test},
};
use crate::{Result, items::Items, refuse};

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
        let condition = self.permitted(filter.0.clone(), &mut 0).await?;
        Ok(Matching { items: self.clone(), condition })
    }

    async fn permitted(&self, condition: Condition, bytes: &mut usize) -> Result<Condition> {
        Ok(Condition::all([self.resolved(condition, bytes).await?, self.readable()?]))
    }

    pub(crate) async fn resolved(&self, mut condition: Condition, bytes: &mut usize) -> Result<Condition> {
        for reference in condition.references() {
            if let Condition::Refers(column, target, inner) = std::mem::take(reference) {
                let ids = self.related(&target)?.ids_matching(*inner, bytes).await?;
                *reference = Condition::Test(column, Test::In(ids.into()));
            }
        }
        Ok(condition)
    }

    pub(crate) fn ids_matching<'a>(
        &'a self,
        condition: Condition,
        bytes: &'a mut usize,
    ) -> BoxFuture<'a, Result<Vec<Bson>>> {
        Box::pin(async move {
            let condition = self.permitted(condition, bytes).await?;
            let (partition, limit) = (self.partition(), self.limits().max_reference_matches);
            let route = Route::choose(&partition, condition, None);
            let options = FindOptions::builder().projection(doc! {"_id": 1}).limit(limit as i64 + 1).build();
            let mut ids = Vec::new();
            let mut keep = |item: crate::items::Item| {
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
                ids.push(item.id().into());
                Ok(true)
            };
            partition.find(route.filter(), route.hint(), options, &mut keep).await?;
            Ok(ids)
        })
    }
}
