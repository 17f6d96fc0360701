//! Moves a site to other storage while it serves. docs/storage.md draws the steps.
//!
//! The site's record decides what happens: it holds the job, the gate and the placement. A [`Relocation`]
//! only reports on that.

mod journey;
mod report;
mod vacate;

use std::sync::Arc;

use bson::oid::ObjectId;
use serde::{Deserialize, Serialize};

pub use self::report::{Relocation, RelocationState};
pub(crate) use self::vacate::Vacancy;
use crate::{
    Placement, Result, SiteRecord, Store,
    catalog::Gate,
    jobs::{Job, Task},
    quoted, refuse,
};

#[derive(Clone, Debug, Default)]
pub struct Destination {
    pub dedicated: bool,
    /// If none, the pool's cluster, or else the one that the site is on.
    pub cluster: Option<String>,
    /// If none, the least used of the cluster's other pools.
    pub pool: Option<String>,
}

/// The job that copies a site and switches it over.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Move {
    relocation: ObjectId,
    from: Placement,
    to: Placement,
}

impl SiteRecord {
    pub(crate) fn current_move(&self) -> Option<&Move> {
        self.jobs.iter().find_map(|job| if let Task::Move(found) = &job.task { Some(found) } else { None })
    }

    /// Every place that may hold some of the site's data.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Placement> {
        let moving = self.current_move().into_iter().flat_map(|found| [&found.from, &found.to]);
        moving.chain(self.vacancies().map(|vacancy| &vacancy.place)).chain([&self.placement])
    }

    fn vacancies(&self) -> impl Iterator<Item = &Vacancy> {
        self.jobs
            .iter()
            .filter_map(|job| if let Task::Vacate(found) = &job.task { Some(found) } else { None })
    }

    /// Leaves the site where it is, and owes the erasure of what was copied.
    fn abandon(&mut self, abandoned: &Move, outcome: RelocationState) {
        self.gate = Gate::Open;
        self.jobs.retain(|job| !matches!(job.task, Task::Move(_)));
        self.owe(Task::Vacate(Vacancy {
            place: abandoned.to.clone(),
            relocation: abandoned.relocation,
            outcome,
        }));
    }
}

impl Store {
    /// Returns as soon as the move is owed. Any server may then run it.
    pub async fn relocate(self: &Arc<Self>, id: &str, to: Destination) -> Result<Relocation> {
        let (store, id) = (self.clone(), id.to_owned());
        let start = async move {
            let site = store.existing_site(&id).await?;
            let to = store.reserve(&site, to).await?;
            let relocation = store.report_new(&site, &to).await?;
            let planned = Move { relocation: relocation.id, from: site.placement, to };
            let owed = store.amend_site(&id, |record| store.owe_move(record, &planned)).await;
            if owed.as_ref().is_err_and(|error| !error.code.is_fault()) {
                store.count_into(&planned.to, -1).await?;
                store.withdraw_report(relocation.id).await?;
            }
            store.sweepers.wake();
            owed.and(Ok(relocation))
        };
        self.tasks.spawn(start).await?
    }

    fn owe_move(&self, record: &mut SiteRecord, planned: &Move) -> Result<()> {
        let is_read_still = |job: &Job| {
            matches!(&job.task, Task::Vacate(left) if left.place == planned.to)
                && job.due > crate::clock::date()
        };
        if record.current_move().is_some()
            || record.placement != planned.from
            || record.jobs.iter().any(is_read_still)
        {
            refuse!(Conflict, "{} is being moved already. Wait for that to end, or cancel it.", record.id);
        }
        record.owe(Task::Move(planned.clone()));
        Ok(())
    }

    /// Turns a destination into a place that is ready for the site, and counts the site into it.
    async fn reserve(&self, site: &SiteRecord, to: Destination) -> Result<Placement> {
        let (id, from) = (&site.id, &site.placement);
        let cluster = to.cluster.as_ref().unwrap_or(&from.cluster);
        self.require_cluster(cluster)?;
        if to.dedicated {
            let place = Placement { cluster: cluster.clone(), pool: None };
            if to.pool.is_some() {
                refuse!(BadInput, "Dedicated storage has no pool. Leave pool out, or ask for SHARED.");
            }
            if place == *from {
                refuse!(BadInput, "{id} has dedicated storage on {cluster} already.");
            }
            self.cluster(cluster)?.reach().await?;
            return Ok(place);
        }
        site.definitions.require_fit_for_pool(&self.limits)?;
        let Some(name) = &to.pool else { return self.allocate_beside(cluster, from).await };
        let pools = self.pools().await?;
        let named = pools.iter().find(|pool| pool.name == *name);
        let Some(pool) = named.filter(|pool| to.cluster.is_none() || pool.cluster == *cluster) else {
            refuse!(BadInput, "There is no pool {} on {cluster}. The query `pools` lists them.", quoted(name))
        };
        if pool.placement() == *from {
            refuse!(BadInput, "{id} is in the pool {name} already.");
        }
        self.allocate_in(pool).await
    }

    /// Returns at once; what was copied is erased in the background. `None` if there is no such move.
    pub async fn cancel_relocation(self: &Arc<Self>, id: &str) -> Result<Option<Relocation>> {
        let Some(relocation) = self.relocation(id).await? else { return Ok(None) };
        if relocation.state == RelocationState::Cancelled {
            return Ok(Some(relocation));
        }
        let store = self.clone();
        let cancel = async move {
            let cancel = |record: &mut SiteRecord| match record.current_move().cloned() {
                Some(found) if found.relocation == relocation.id && record.placement == found.from => {
                    record.abandon(&found, RelocationState::Cancelled);
                    Ok(())
                }
                _ => refuse!(
                    Conflict,
                    "It is too late to cancel this move. Start another to move the site back."
                ),
            };
            store.amend_site(&relocation.site, cancel).await?;
            store.report_end(relocation.id, RelocationState::Cancelled).await?;
            store.sweepers.wake();
            store.relocation(&relocation.id.to_hex()).await
        };
        self.tasks.spawn(cancel).await?
    }

    /// The site's latest move, unless that has ended.
    pub async fn relocation_under_way(&self, site: &SiteRecord) -> Result<Option<Relocation>> {
        let cleaning = site.vacancies().filter(|left| left.outcome == RelocationState::Done).last();
        match site.current_move().map(|found| found.relocation).or(cleaning.map(|left| left.relocation)) {
            Some(id) => Ok(self.relocation(&id.to_hex()).await?.filter(|found| found.ended.is_none())),
            None => Ok(None),
        }
    }
}
