//! Runs an import: reads the file to plan, again to check every row, and a third time to store.
//!
//! Each batch has a visit of its own, so that a long import holds up no change to the site.

use std::pin::pin;
use std::sync::Arc;

use allot_store::definitions::{CollectionChanges, NewCollection, NewField};
use allot_store::items::{Items, Taken};
use allot_store::sites::Usage;
use allot_store::{Caller, Error, Result, Store, Visit, refuse};
use futures::{StreamExt, TryStreamExt, future};
use indicatif::HumanCount;
use tokio_util::sync::CancellationToken;

use super::columns::Target;
use super::plan::Batch;
use super::{FieldReport, ImportOptions, Plan, Report, Stage, Tracker};
use crate::files::{self, read::Source};

const BATCH_ITEMS: usize = 1000;
/// One batch is prepared while MongoDB writes the other.
const BATCHES_AT_ONCE: usize = 2;

pub struct Job {
    pub store: Arc<Store>,
    pub caller: Arc<Caller>,
    pub collection: String,
    pub options: ImportOptions,
    /// Stops the job, unless it has begun to store: half a file is of use to nobody.
    pub abandoned: CancellationToken,
}

/// What the file needs defined.
enum Definition {
    Collection(NewCollection),
    Fields(CollectionChanges),
    Nothing,
}

impl Job {
    pub async fn run(self, source: Source, tracker: &Tracker) -> Result<Report> {
        let site = self.visit().await?.site().clone();
        let existing = site.definitions.collection(&self.collection).ok().cloned();
        let (created, options, name) = (existing.is_none(), self.options.clone(), self.collection.clone());
        let survey = move || Plan::survey(source, &options, &name, existing.as_deref(), &site.zone);
        let plan = Arc::new(tokio::task::spawn_blocking(survey).await??);
        let definition =
            self.definition(created, plan.targets.iter().filter_map(Target::new_field).collect());

        tracker.begin(Stage::Checking);
        self.check(plan.clone(), &definition).await?;

        if !self.options.dry_run {
            tracker.begin(Stage::Storing);
            self.define(definition).await?;
            // An insert spares the search for items to replace.
            let may_replace = !created && plan.targets.iter().any(|target| target.name == "_id");
            self.save(plan.clone(), if may_replace { Taken::Replace } else { Taken::Reject }).await?;
        }
        Ok(Report {
            collection: self.collection,
            created,
            imported: plan.rows,
            fields: plan.targets.iter().filter_map(FieldReport::of).collect(),
            notes: plan.notes.clone(),
        })
    }

    async fn visit(&self) -> Result<Visit> {
        self.store.visit(&self.caller).await
    }

    fn batch_size(&self) -> usize {
        self.store.limits.max_bulk_items.min(BATCH_ITEMS)
    }

    fn definition(&self, created: bool, fields: Vec<NewField>) -> Definition {
        if created {
            Definition::Collection(NewCollection {
                name: self.collection.clone(),
                fields,
                ..Default::default()
            })
        } else if fields.is_empty() {
            Definition::Nothing
        } else {
            Definition::Fields(CollectionChanges { add_fields: fields, ..Default::default() })
        }
    }

    /// The collection as it would be.
    async fn preview(&self, definition: &Definition) -> Result<Items> {
        if self.abandoned.is_cancelled() {
            refuse!(Aborted, "Nobody waits for the import.");
        }
        let visit = self.visit().await?;
        match definition {
            Definition::Collection(collection) => visit.preview_collection(collection),
            Definition::Fields(changes) => visit.preview_changes(&self.collection, changes),
            Definition::Nothing => visit.items(&self.collection),
        }
    }

    async fn define(&self, definition: Definition) -> Result<()> {
        let visit = self.visit().await?;
        match definition {
            Definition::Collection(collection) => visit.create_collection(collection).await.map(drop),
            Definition::Fields(changes) => {
                visit.update_collection(self.collection.clone(), changes, None).await.map(drop)
            }
            Definition::Nothing => Ok(()),
        }
    }

    async fn check(&self, plan: Arc<Plan>, definition: &Definition) -> Result<()> {
        let (size, mut growth) = (self.batch_size(), Usage::default());
        let mut batches = pin!(files::stream(move |take| plan.check(size, take)));
        while let Some(Batch { items, rows }) = batches.try_next().await? {
            let outcomes = self.preview(definition).await?.check_many(&items).await?;
            for (row, outcome) in rows.into_iter().zip(outcomes) {
                growth = growth + outcome.map_err(|error| in_row(row, error))?;
            }
        }
        self.preview(definition).await?.visit().require_room(growth).await
    }

    async fn save(&self, plan: Arc<Plan>, taken: Taken) -> Result<()> {
        let (size, failed) = (self.batch_size(), CancellationToken::new());
        let save = |batch: Result<Batch>| async move {
            let Batch { items, rows } = batch?;
            let outcomes =
                self.visit().await?.items(&self.collection)?.put_many(&items, taken, false).await?;
            let numbered = rows.into_iter().zip(outcomes);
            Ok(numbered.map(|(row, outcome)| outcome.map(drop).map_err(|error| in_row(row, error))).collect())
        };
        // The batches under way at a failure are still waited for, so that the count is true.
        let batches = files::stream(move |take| plan.batches(size, take))
            .take_while(|_| future::ready(!failed.is_cancelled()));
        let mut saves = pin!(batches.map(save).buffered(BATCHES_AT_ONCE));
        let (mut stored, mut failure) = (0, None);
        while let Some(outcomes) = saves.next().await {
            let outcomes: Vec<Result<()>> = outcomes.unwrap_or_else(|error| vec![Err(error)]);
            stored += outcomes.iter().flatten().count() as u64;
            if let Some(error) = outcomes.into_iter().find_map(Result::err) {
                failure.get_or_insert(error);
                failed.cancel();
            }
        }
        failure.map_or(Ok(()), |error| Err(stopped(stored, error)))
    }
}

fn in_row(row: u64, error: Error) -> Error {
    error.at(format_args!("Row {row}"))
}

fn stopped(stored: u64, error: Error) -> Error {
    let bound = if error.code.is_fault() { "at least " } else { "" };
    error.at(format_args!("The import stopped with {bound}{} of its items stored", HumanCount(stored)))
}
