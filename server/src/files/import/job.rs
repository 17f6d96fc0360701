//! Runs an import: reads the file to plan, and again to check and stage every row. The store then saves them.

use std::{pin::pin, sync::Arc};

use allot_model::{Caller, refuse};
use allot_store::{Result, admission::Account, operations::Import, site::Store, task};
use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::{FieldReport, ImportOptions, Plan, Report, Stage, Tracker, columns::Target, plan::Batch};
use crate::{files, files::read::Source};

const BATCH_ITEMS: usize = 1000;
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
        self.account.take(BATCHES_BYTES.min(self.store.memory.work / 8)).await?;
        let site = self.store.handle(&self.caller, &self.account).await?.site().clone();
        let existing = site.definitions.collection(&self.collection).ok().cloned();
        let (known, options, name) = (existing.clone(), self.options.clone(), self.collection.clone());
        let survey = move || Plan::survey(source, &options, &name, known.as_deref(), &site.zone);
        let plan = Arc::new(task::spawn_blocking(survey).await??);
        self.account.take(ROW_BYTES * plan.rows as usize).await?;
        let (created, new_fields) = (existing.is_none(), plan.targets.iter().filter_map(Target::new_field));
        let mut import = Import::new(
            &self.store.handle(&self.caller, &self.account).await?,
            &self.collection,
            existing,
            new_fields.collect(),
        )?;

        tracker.begin(Stage::Checking);
        let is_staged = !self.options.dry_run && import.stage().await?;
        self.check(plan.clone(), &mut import).await?;

        if !self.options.dry_run {
            tracker.begin(Stage::Storing);
            match is_staged {
                true => import.commit(&|share| tracker.reach(share)).await?,
                false => store_unstaged(plan.clone(), import).await?,
            }
        }
        Ok(Report {
            collection: self.collection,
            created,
            imported: plan.rows,
            fields: plan.targets.iter().filter_map(FieldReport::of).collect(),
            notes: plan.notes.clone(),
        })
    }

    async fn check(&self, plan: Arc<Plan>, import: &mut Import) -> Result<()> {
        let mut batches = pin!(files::stream(move |take| plan.check(BATCH_ITEMS, take)));
        while let Some(Batch { items, rows }) = batches.try_next().await? {
            self.require_awaited()?;
            self.account.paced(import.check(&items, &rows)).await?;
        }
        import.finish_checking().await.and_then(|()| self.require_awaited())
    }

    fn require_awaited(&self) -> Result<()> {
        if self.abandoned.is_cancelled() {
            refuse!(Aborted, "Nobody waits for the import.");
        }
        Ok(())
    }
}

/// Reads the file a third time.
async fn store_unstaged(plan: Arc<Plan>, import: Import) -> Result<()> {
    let mut import = import.define().await?;
    let mut batches = pin!(files::stream(move |take| plan.batches(BATCH_ITEMS, take)));
    while let Some(Batch { items, rows }) = batches.try_next().await? {
        import.store(&items, &rows).await?;
    }
    Ok(())
}
