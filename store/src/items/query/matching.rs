//! Turns a caller's filter into a condition that MongoDB can test: with the caller's permissions, and with
//! each filter on a reference replaced by the ids that it matches.

use allot_model::{Code, Column, Condition, Filter, Item, Matched, Order, Place, Reference, Search, Test};
use bson::{Bson, RawBsonRef, doc};
use foldhash::HashSet;
use futures::future::BoxFuture;

use super::{index_plan::IndexPlan, search::Words};
use crate::items::{handle::Items, partition::Partition};
use crate::{Error, Result, error};

/// Keeps the ids that a filter's references match well inside MongoDB's 16 MB for a command.
const MAX_MATCHED_BYTES: usize = 8 << 20;
/// A side of a reference with no more items than this is narrow enough to start from.
const FEW_ITEMS: usize = 1000;

/// The items that exist for a caller and match its filter and its search. A page and its count share one.
pub struct Matching {
    pub(crate) items: Items,
    pub(crate) condition: Condition,
    pub(super) words: Option<Words>,
}

#[derive(Clone, Copy)]
enum Side {
    /// The items that are being filtered.
    Near,
    /// Those at the other end of the reference.
    Far,
}

/// How much of a side is read before it counts as too wide.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    FewItems,
    AllowedIds,
}

impl Matching {
    pub async fn searching(self, search: Option<&Search>) -> Result<Self> {
        Ok(match search {
            None => self,
            Some(Search::Scan(test)) => {
                Self { condition: Condition::all([self.condition, test.clone()]), ..self }
            }
            Some(Search::Indexed(query)) => {
                Self { words: Some(Box::pin(Words::look_up(&self.items, query)).await?), ..self }
            }
        })
    }

    pub(super) fn plan<'a>(&self, partition: &'a Partition, order: Option<&Order>) -> IndexPlan<'a> {
        IndexPlan::searching(partition, self.condition.clone(), self.words.as_ref(), order)
    }

    /// For the items under some parents.
    pub(super) fn plan_by_pair(&self) -> IndexPlan<'_> {
        IndexPlan::by_pair(self.items.prefix(), self.condition.clone(), self.words.as_ref())
    }
}

impl Items {
    /// The result is right only for the items in `scope`, which the caller must narrow it to.
    pub async fn matching(&self, filter: &Filter, scope: &Condition) -> Result<Matching> {
        let condition = self.permitted(filter, scope, &mut 0).await?;
        Ok(Matching { items: self.clone(), condition, words: None })
    }

    async fn permitted(&self, filter: &Filter, scope: &Condition, bytes: &mut usize) -> Result<Condition> {
        Ok(Condition::all([self.resolved(filter, scope, bytes).await?, self.readable()?]))
    }

    pub(crate) async fn resolved(
        &self,
        filter: &Filter,
        scope: &Condition,
        bytes: &mut usize,
    ) -> Result<Condition> {
        let mut matched = Vec::new();
        for reference in filter.references() {
            let candidates = Condition::all([filter.without_references(), scope.clone(), self.readable()?]);
            matched.push(self.look_up(reference, candidates, bytes).await?);
        }
        Ok(filter.resolve(matched)?)
    }

    /// Starts from whichever side proves narrow first. `candidates` are the items here for which the answer must be right.
    pub(super) fn look_up<'a>(
        &'a self,
        Reference { near, target, far, filter }: &'a Reference,
        candidates: Condition,
        bytes: &'a mut usize,
    ) -> BoxFuture<'a, Result<Matched>> {
        Box::pin(async move {
            let is_near_first = IndexPlan::is_narrow(candidates.clone())
                && !IndexPlan::is_narrow(filter.without_references());
            let sides = if is_near_first { [Side::Near, Side::Far] } else { [Side::Far, Side::Near] };
            let (target, mut all_far) = (self.related(target)?, None);
            for (reach, side) in itertools::iproduct!([Reach::FewItems, Reach::AllowedIds], sides) {
                if let Side::Near = side {
                    let Some(among) = self.ids_in(near, candidates.clone(), reach, bytes).await? else {
                        continue;
                    };
                    let scope = Condition::Test(far.clone(), Test::In(among.clone().into()));
                    let condition = Condition::all([target.permitted(filter, &scope, &mut 0).await?, scope]);
                    let ids = target.ids_in(far, condition, Reach::AllowedIds, &mut 0).await?;
                    return Ok(Matched {
                        ids: ids.ok_or_else(|| self.too_wide(&target))?,
                        among: Some(among),
                    });
                }
                let condition = match &all_far {
                    Some(resolved) => resolved,
                    None => all_far.insert(target.permitted(filter, &Condition::default(), &mut 0).await),
                };
                match condition.clone() {
                    // A reference further on may be narrow enough from the near side.
                    Err(error) if error.code == Code::LimitExceeded => {}
                    condition => {
                        if let Some(ids) = target.ids_in(far, condition?, reach, bytes).await? {
                            return Ok(Matched { ids, among: None });
                        }
                    }
                }
            }
            Err(self.too_wide(&target))
        })
    }

    /// The different ids that the matching items have in a column. None if they are out of reach.
    async fn ids_in(
        &self,
        column: &Column,
        condition: Condition,
        reach: Reach,
        bytes: &mut usize,
    ) -> Result<Option<Vec<Bson>>> {
        let (partition, allowed) = (self.partition(), self.limits().max_reference_matches);
        let (plan, path) = (IndexPlan::choose(&partition, condition, None), format!("${}", column.path()));
        let most = if reach == Reach::FewItems { FEW_ITEMS.min(allowed) } else { allowed };
        let mut pipeline = vec![doc! {"$match": plan.filter()}];
        match reach == Reach::FewItems || column.place == Place::Id {
            true => pipeline.push(doc! {"$project": {"_id": path}}),
            false => pipeline.extend([doc! {"$unwind": &path}, doc! {"$group": {"_id": path}}]),
        }
        pipeline.push(doc! {"$limit": most as i64 + 1});
        let (mut ids, mut read, mut total) = (HashSet::default(), 0, *bytes);
        let mut keep = |found: Item| {
            let cell =
                found.stored().get("_id")?.map(|stored| allot_model::Cell { kind: column.kind, stored });
            for id in cell.into_iter().flat_map(|cell| cell.elements()).filter_map(RawBsonRef::as_str) {
                if ids.insert(id.to_owned()) {
                    // Each is copied into a condition and into a command.
                    self.handle.account().hold(3 * (size_of::<Bson>() + id.len()))?;
                    total += id.len() + 32;
                }
            }
            read += 1;
            Ok(read.max(ids.len()) <= most && total <= MAX_MATCHED_BYTES)
        };
        partition.aggregate(pipeline, Some(plan.hint()), most, &mut keep).await?;
        if read.max(ids.len()) > most || total > MAX_MATCHED_BYTES {
            return Ok(None);
        }
        *bytes = total;
        Ok(Some(ids.into_iter().map(Bson::from).collect()))
    }

    fn too_wide(&self, target: &Self) -> Error {
        error!(
            LimitExceeded,
            "A filter on a reference must leave at most {} items, with {} MiB of ids, on one of its sides. Narrow it, \
             in {} or in {}.",
            self.limits().max_reference_matches,
            MAX_MATCHED_BYTES >> 20,
            self.collection.name,
            target.collection.name
        )
    }
}
