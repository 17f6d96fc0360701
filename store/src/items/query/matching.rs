//! Turns a caller's filter into a condition that MongoDB can test, with the caller's permissions.

use allot_model::{Condition, Filter, Order, Search};

use super::{index_plan::IndexPlan, references::Scope, search::Words};
use crate::Result;
use crate::items::{handle::Items, partition::Partition};

/// The items that exist for a caller and match its filter and its search. A page and its count share one.
pub struct Matching {
    pub(crate) items: Items,
    pub(crate) condition: Condition,
    /// The part of the condition that is the caller's permissions.
    pub(super) readable: Condition,
    pub(super) words: Option<Words>,
}

impl Matching {
    /// `is_under_parents` if only some parents' items will be asked for.
    pub async fn searching(self, search: Option<&Search>, is_under_parents: bool) -> Result<Self> {
        Ok(match search {
            None => self,
            Some(Search::Scan(test)) => {
                Self { condition: Condition::all([self.condition, test.clone()]), ..self }
            }
            Some(Search::Indexed(query)) => {
                Self { words: Some(Box::pin(Words::look_up(&self, query, is_under_parents)).await?), ..self }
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
        let readable =
            self.readable(|| Scope::of(Condition::all([filter.without_references(), scope.clone()]))).await?;
        let scope = Scope::of(Condition::all([scope.clone(), readable.clone()]));
        let condition = Condition::all([self.resolved(filter, &scope, &mut 0).await?, readable.clone()]);
        Ok(Matching { items: self.clone(), condition, readable, words: None })
    }

    /// Call it before reading any item. An old lookup for a grant could otherwise admit a newer item that it never
    /// applied to.
    pub(super) fn read_rule(&self) -> Result<Filter> {
        let rule = self.viewer().readable(&self.collection)?;
        if !rule.references().is_empty() {
            self.handle.query().inspect(|query| query.horizon.use_one_source());
        }
        Ok(rule)
    }

    /// The items that exist for the caller. `scope` is asked for only if a grant goes through a reference.
    pub(crate) async fn readable(&self, scope: impl FnOnce() -> Scope) -> Result<Condition> {
        let rule = self.read_rule()?;
        if rule.references().is_empty() {
            return Ok(rule.resolve([])?);
        }
        Box::pin(self.seeing_all().resolved(&rule, &scope(), &mut 0)).await
    }
}
