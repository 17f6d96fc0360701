//! Runs an import: reads the file to plan, and again to check and stage every row. The store then saves them.

use std::{pin::pin, sync::Arc};

use allot_model::{Caller, refuse};
use allot_store::operations::{Import, ImportLock, ImportTarget};
use allot_store::site::{SiteHandle, Store};
use allot_store::{Result, admission::Account, items::Items, task};
use futures::TryStreamExt;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::columns::{Existing, Target};
use super::{ImportOptions, Plan, Report, Stage, Tracker, plan::Batch};
use crate::{files, files::read::Source};

const BATCH_ITEMS: usize = 1000;
const SAMPLE_ITEMS: usize = 10;
/// The batches that are on their way from the file to the store, in all their forms.
const BATCHES_BYTES: usize = 32 << 20;
/// What is kept of each row to the end, to find an id or a unique value that comes twice.
const ROW_BYTES: usize = 24;

pub struct Job {
    pub store: Arc<Store>,
    pub caller: Arc<Caller>,
    pub account: Account,
    pub collection: String,
    pub options: ImportOptions,
    /// Stops the job, unless it has begun to store: half a file is of use to nobody.
    pub abandoned: CancellationToken,
}

impl Job {
    pub async fn run(self, source: Source, tracker: &Tracker) -> Result<Report> {
        let lock = match self.options.dry_run {
            true => None,
            false => Some(ImportLock::take(&self.handle().await?, &self.collection).await?),
        };
        self.require_awaited()?;
        self.account.take(BATCHES_BYTES.min(self.store.memory.work / 8)).await?;
        let (plan, target) = self.plan(source).await?;
        self.account.take(ROW_BYTES * plan.rows as usize).await?;
        let created = target.existing.is_none();
        let mut import = Import::begin(&self.handle().await?, target).await?;

        tracker.begin(Stage::Checking);
        let is_staged = lock.is_some() && import.stage().await?;
        let sample = self.check(plan.clone(), &mut import).await?;
        let counts = import.finish_checking().await?;
        self.require_awaited()?;

        let Some(lock) = lock else { return Ok(Report::of(&plan, created, counts, Some(sample))) };
        tracker.begin(Stage::Storing);
        match is_staged {
            true => import.commit(&lock, &|share| tracker.reach(share)).await?,
            false => store_unstaged(plan.clone(), import).await?,
        }
        Ok(Report::of(&plan, created, counts, None))
    }

    async fn handle(&self) -> Result<SiteHandle> {
        self.store.handle(&self.caller, &self.account).await
    }

    async fn plan(&self, source: Source) -> Result<(Arc<Plan>, ImportTarget)> {
        let handle = self.handle().await?;
        let (zone, existing) = (handle.site().zone.clone(), existing(handle, &self.collection).await?);
        let collection = existing.as_ref().map(|existing| existing.collection.clone());
        let (options, name) = (self.options.clone(), self.collection.clone());
        let plan =
            task::spawn_blocking(move || Plan::survey(source, &options, &name, existing.as_ref(), &zone))
                .await??;
        let target = ImportTarget {
            name: self.collection.clone(),
            existing: collection,
            new_fields: plan.targets.iter().filter_map(Target::new_field).collect(),
            key: plan.key.as_ref().map(|key| key.kind.clone()),
            replaces: self.options.replace,
        };
        Ok((plan.into(), target))
    }

    /// Returns the first items.
    async fn check(&self, plan: Arc<Plan>, import: &mut Import) -> Result<Vec<Value>> {
        let (mut batches, mut sample) =
            (pin!(files::stream(move |take| plan.check(BATCH_ITEMS, take))), None);
        while let Some(Batch { items, rows }) = batches.try_next().await? {
            self.require_awaited()?;
            self.account.paced(import.check(&items, &rows)).await?;
            sample.get_or_insert_with(|| items.into_iter().take(SAMPLE_ITEMS).collect());
        }
        Ok(sample.unwrap_or_default())
    }

    fn require_awaited(&self) -> Result<()> {
        if self.abandoned.is_cancelled() {
            refuse!(Aborted, "Nobody waits for the import.");
        }
        Ok(())
    }
}

async fn existing(handle: SiteHandle, name: &str) -> Result<Option<Existing>> {
    let Ok(collection) = handle.view().definitions.collection(name).cloned() else { return Ok(None) };
    Ok(Some(Existing { collection, first: Items::new(&handle, name)?.scan(None).await? }))
}

/// Reads the file a third time.
async fn store_unstaged(plan: Arc<Plan>, mut import: Import) -> Result<()> {
    import.define().await?;
    let mut batches = pin!(files::stream(move |take| plan.batches(BATCH_ITEMS, take)));
    while let Some(Batch { items, rows }) = batches.try_next().await? {
        import.store(&items, &rows).await?;
    }
    Ok(())
}
