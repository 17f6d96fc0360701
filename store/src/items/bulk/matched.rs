//! Updates and removals of all the items that match a filter.

use allot_model::{Condition, Filter, Item, natural, quoted, refuse};
use bson::RawDocumentBuf;
use mongodb::options::{FindOptions, ReadConcern};

use super::Edit;
use super::action::{Action, Head};
use super::preflight::{Plan, Preflight};
use super::ties::Unedited;
use crate::items::handle::Items;
use crate::items::query::{IndexPlan, Scope, compile};
use crate::items::read::BATCH_ITEMS;
use crate::items::write::Patch;
use crate::{Result, error};

/// A write of many, before it is checked.
#[derive(Clone)]
struct Request {
    /// None for a removal.
    patch: Option<Patch>,
    filter: Filter,
    /// The items that the caller may read and change.
    permitted: Condition,
    /// How many items it may match.
    most: u64,
}

impl Items {
    /// How many items it changed. It may release the handle.
    pub async fn update_many(&self, filter: &Filter, patch: Patch, at_most: Option<i64>) -> Result<u64> {
        if patch.is_empty() {
            refuse!(BadInput, "The update changes nothing. Give set or increment.");
        }
        let (patch, rules) = self.permitted(patch, filter.without_references()).await?;
        let request = Request {
            patch: Some(patch),
            filter: filter.clone(),
            permitted: rules.items(),
            most: self.most_matches(at_most)?,
        };
        // A job could not apply grants, since it has no token. There are few enough items for one transaction.
        self.write_matching(request, rules.has_grant()).await
    }

    /// How many items it removed. It may release the handle.
    pub async fn remove_many(&self, filter: &Filter, at_most: Option<i64>) -> Result<u64> {
        let permitted =
            self.rules(allot_model::Action::Remove, Scope::of(filter.without_references())).await?.items();
        let request =
            Request { patch: None, filter: filter.clone(), permitted, most: self.most_matches(at_most)? };
        self.write_matching(request, self.decides_on_dependents(filter)).await
    }

    fn most_matches(&self, at_most: Option<i64>) -> Result<u64> {
        let allowed =
            if self.handle.caller().is_admin() { u64::MAX } else { self.limits().max_bulk_items as u64 };
        Ok(at_most.map_or(Ok(allowed), |most| natural("atMost", most))?.min(allowed))
    }

    async fn write_matching(&self, request: Request, in_one_transaction: bool) -> Result<u64> {
        if !in_one_transaction {
            return self.refund_unwritten(self.check_and_apply(request).await, |items| *items as usize);
        }
        self.atomically(move |items| {
            let request = request.clone();
            async move { items.check_and_apply(request).await }
        })
        .await
    }

    async fn check_and_apply(&self, request: Request) -> Result<u64> {
        self.require_exclusions_readable(&request.filter).await?;
        let is_admin = self.handle.caller().is_admin();
        let checked = match (&self.transaction, is_admin) {
            (Some(_), _) => self.preflight(&request, usize::MAX).await?,
            (None, true) => self.untimed().preflight(&request, BATCH_ITEMS).await?,
            (None, false) => {
                let timed =
                    tokio::time::timeout(self.limits().request_time(), self.preflight(&request, usize::MAX));
                timed.await.map_err(|_| {
                    error!(
                        Timeout,
                        "Finding the items took too long, and none was changed. Narrow the filter."
                    )
                })??
            }
        };
        if let Some((head, plan)) = checked {
            return self.apply(head, plan, ()).await;
        }
        let involved = request.filter.targets().into_iter().collect();
        let (items, exclusive) = self.wait_for_large_write(involved).await?;
        let (head, plan) = items.preflight(&request, usize::MAX).await?.expect("nothing stops it early");
        items.apply(head, plan, exclusive).await
    }

    /// Tries the change on every matching item without storing it. None if more than `enough` match.
    async fn preflight(&self, request: &Request, enough: usize) -> Result<Option<(Head, Plan)>> {
        let Request { patch, filter, permitted, most } = request;
        let matched = self.resolved(filter, &Scope::of(permitted.clone()), &mut 0).await?;
        let condition = Condition::all([matched, permitted.clone()]);
        let (partition, role) = (self.partition(), self.handle.caller().role);
        let filter = RawDocumentBuf::try_from(compile(&condition))?;
        let index_plan = IndexPlan::choose(&partition, condition, None);
        let (mut preflight, mut bytes) = (Preflight::new(partition.clone()), 0);
        let mut each = |old: Item| {
            if preflight.items() as u64 == *most {
                refuse!(
                    LimitExceeded,
                    "More than {most} items match, so none was changed. That is this write's atMost, or the most \
                     for anyone but an admin. Narrow the filter."
                );
            }
            let new = patch.as_ref().map(|patch| patch.apply(&old, &partition, role)).transpose();
            let new = new.map_err(|error| error.at(format_args!("Item {}", quoted(old.id()))))?;
            bytes += old.size() + new.as_ref().map_or(0, Item::size);
            self.transaction.iter().try_for_each(|transaction| transaction.check_size(bytes))?;
            self.handle.account().hold_idle(old.id().len() + size_of::<String>())?;
            preflight.add(&Edit { old: Some(old), new })?;
            Ok(preflight.items() <= enough)
        };
        // Only in a snapshot does a cursor meet each item once, however others' writes move it in the index.
        let snapshot = self.transaction.is_none().then(ReadConcern::snapshot);
        let options =
            FindOptions::builder().read_concern(snapshot).batch_size(BATCH_ITEMS as u32 + 1).build();
        partition.find(index_plan.filter(), index_plan.hint(), options, &mut each).await?;
        let (items, growth) = (preflight.items(), preflight.growth);
        if items > enough {
            return Ok(None);
        }
        let plan = Preflight::finish_together(vec![preflight], Unedited::Follow).await?.0.swap_remove(0);
        partition.site.check_quota_for(growth, role).await?;
        self.admit(items)?;
        let action = match patch.clone() {
            Some(patch) => Action::Update { filter, patch, role },
            None => Action::Remove { filter },
        };
        Ok(Some((Head::new(self.handle.caller(), &self.collection, action), plan)))
    }
}
