//! The one way that a site's collections change: at once if no stored item is concerned, and otherwise as a job.

use std::sync::Arc;

use allot_model::{Database, Definitions, Redefinition, refuse};

use super::alter::{alter, tidy};
use super::{misfits::misfits, runner::lock_changes};
use crate::Result;
use crate::catalog::{FORMAT_VERSION, SiteRecord, Stage, Task, WaitFor, no_such_site};
use crate::site::{JobLock, Store};

/// Makes the redefinition for a site's record. It is asked again whenever the record has changed.
pub(super) type Planner<'a> = &'a (dyn Fn(&SiteRecord) -> Result<Redefinition> + Sync);

/// A redefinition for one version of a site, with all that must be there before it is stored.
pub(super) struct Prepared<'a> {
    site: &'a SiteRecord,
    redefinition: Redefinition,
    format: i32,
}

/// Returns the new definitions, once every server works by them. The caller must hold no handle on the site.
pub(super) async fn redefine(
    store: &Arc<Store>,
    site: &SiteRecord,
    plan: Planner<'_>,
) -> Result<Definitions> {
    let prepared = Prepared::new(store, site, plan(site)?).await?;
    if !prepared.redefinition.is_immediate(&site.definitions) {
        return as_job(&lock_changes(store, &site.id).await?, &prepared, plan).await;
    }
    let show = |record: &mut SiteRecord| {
        prepared.show(store, record, plan)?;
        Ok((record.definitions.clone(), !record.jobs.is_empty()))
    };
    let (definitions, has_jobs) = store.catalog.amend(&site.id, show).await?;
    store.catalog.publish(&site.id, WaitFor::Everything).await?;
    if has_jobs {
        store.jobs.wake();
    }
    Ok(definitions)
}

async fn as_job(lock: &JobLock, prepared: &Prepared<'_>, plan: Planner<'_>) -> Result<Definitions> {
    // The new rules would stop them midway, even if the change is then refused.
    let site = lock.await_bulk_writes().await?;
    for next in &prepared.for_record(&site, plan)?.changed {
        let is_untidy = site.has_job(&Task::TidyCollection { collection: next.key.clone() });
        if is_untidy && next.takes_unique_slot_beside(&*site.collection_by_key(&next.key)?) {
            // The slot may still hold another field's values, which would clash with this one's.
            tidy(lock, &next.key).await?;
        }
    }
    let begin = |record: &mut SiteRecord| {
        let redefinition = prepared.for_record(record, plan)?;
        let revisions = Vec::from_iter(redefinition.changed.iter().map(|it| (it.key.clone(), it.revision)));
        record.format = record.format.max(prepared.format);
        Ok((record.begin_redefinition(redefinition)?, revisions))
    };
    let (job, revisions) = lock.amend(begin).await?;
    let definitions = lock.finish(job, || alter(lock, job)).await?;
    if revisions
        .iter()
        .any(|(key, revision)| definitions.collection_by_key(key).is_some_and(|it| it.revision < *revision))
    {
        refuse!(Unavailable, "The change was interrupted, and was undone. Try again.");
    }
    Ok(definitions)
}

impl<'a> Prepared<'a> {
    pub async fn new(store: &Store, site: &'a SiteRecord, redefinition: Redefinition) -> Result<Self> {
        let is_simple = redefinition.is_one_change() || redefinition.is_immediate(&site.definitions);
        let needs_format_2 = !is_simple || redefinition.needs_format_2();
        if needs_format_2 && site.format < FORMAT_VERSION {
            store.prepare_upgrade(site, "A setting that is new in this release").await?;
        }
        let storage = store.clusters.storage(&site.placement, &site.key)?;
        for created in &redefinition.created {
            storage.prepare_collection(created).await?;
        }
        Ok(Self { site, redefinition, format: if needs_format_2 { FORMAT_VERSION } else { 1 } })
    }

    /// Shows a redefinition that concerns no stored item.
    pub fn show(&self, store: &Store, record: &mut SiteRecord, plan: Planner<'_>) -> Result<()> {
        let redefinition = self.for_record(record, plan)?;
        if !redefinition.is_immediate(&record.definitions) {
            refuse!(Conflict, "The definitions were changed by someone else just now. Try again.");
        }
        for created in
            redefinition.created.iter().filter(|_| record.placement.pool.is_none()).collect::<Vec<_>>()
        {
            if record.placement != self.site.placement || !self.redefinition.created.contains(created) {
                // This makes its physical collections.
                record.enqueue(Task::TidyCollection { collection: created.key.clone() });
            }
        }
        record.format = record.format.max(self.format);
        record.redefine(&redefinition, &store.limits)
    }

    fn for_record(&self, record: &SiteRecord, plan: Planner<'_>) -> Result<Redefinition> {
        match record.version == self.site.version {
            _ if record.key != self.site.key || record.stage != Stage::Serving => {
                Err(no_such_site(&record.id))
            }
            true => Ok(self.redefinition.clone()),
            false => plan(record),
        }
    }
}

/// Publishes the drafts of the collections of these keys.
pub(super) async fn publish_drafts(lock: &JobLock, keys: &[String], dry_run: bool) -> Result<()> {
    let plan = |site: &SiteRecord| {
        let definer = site.definer(Database::Live, &lock.store.limits, true);
        Ok(site.definitions.resolve(&site.definitions.publishing(keys), definer)?)
    };
    if dry_run {
        let site = lock.current_site().await?;
        return misfits(&lock.store, &site, &plan(&site)?)
            .await?
            .pop()
            .map_or(Ok(()), |misfit| Err(misfit.error));
    }
    let site = lock.record().await?;
    as_job(lock, &Prepared::new(&lock.store, &site, plan(&site)?).await?, &plan).await.map(drop)
}
