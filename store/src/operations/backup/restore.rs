//! Makes a new site from a backup. The site is hidden until the last byte has been checked.

use std::{collections::BTreeSet, sync::Arc};

use allot_model::{Definitions, quoted, refuse};
use bson::{DateTime, oid::ObjectId};
use itertools::Itertools;
use tokio::io::AsyncRead;

use super::Frame;
use super::frames::{Reader, damaged};
use crate::Result;
use crate::catalog::{Clearing, FORMAT_VERSION, SiteRecord, Stage, Task, already_exists};
use crate::metrics::MetricPrefix;
use crate::mongo::{Chunk, DataKind, Part, Section, clock, ledger};
use crate::operations::create::{NewSite, draft_site, insert_site};
use crate::operations::runner::{lock_changes, run_due_jobs};
use crate::operations::transfer::Target;
use crate::site::{JobLock, Store};

/// The site gets the kind of storage that it had, on `cluster`. Run this to its end, in a task of its own.
pub async fn restore(
    store: &Arc<Store>,
    id: String,
    cluster: Option<String>,
    input: impl AsyncRead + Unpin,
) -> Result<SiteRecord> {
    let mut draft = draft_site(store, &NewSite { id, cluster, ..NewSite::default() })?;
    if store.catalog.find_site(&draft.id).await?.is_some() {
        return Err(already_exists(&draft.id));
    }
    let mut frames = Reader::open(input).await?;
    let Frame::Site { format, time_zone, user_key, dedicated, limits } = frames.next().await? else {
        return Err(damaged());
    };
    if format > FORMAT_VERSION {
        refuse!(
            BadInput,
            "The backup is in format {format}, and this release knows formats up to {FORMAT_VERSION}. Run a newer release."
        );
    }
    if format > 1 {
        store.catalog.require_upgraded("A backup of this format").await?;
    }
    if jiff::tz::TimeZone::get(&time_zone).is_err() {
        refuse!(BadInput, "This release does not know the backup's time zone, {}.", quoted(&time_zone));
    }
    (draft.format, draft.time_zone, draft.user_key, draft.limits) =
        (format.max(1), time_zone, user_key, limits);
    draft.history_begins = (format < 2).then(clock::date);
    // The deadline is in the past, so if this server dies, the next to take the lock removes the half-made site.
    draft.begin_forming(DateTime::from_millis(0));
    let lock = lock_changes(store, &draft.id).await?;
    let site = insert_site(store, draft, dedicated).await?;
    let outcome = fill(&lock, site, frames).await;
    if outcome.is_err() {
        _ = run_due_jobs(&lock).await;
    }
    outcome
}

async fn fill(
    lock: &JobLock,
    site: SiteRecord,
    mut frames: Reader<impl AsyncRead + Unpin>,
) -> Result<SiteRecord> {
    let mut target = Target::clear(lock, &site.key, &site.placement).await?;
    let (mut definitions, mut seen) = (Definitions::default(), Seen::default());
    let mut history_begins = site.history_begins;
    loop {
        lock.check()?;
        match frames.next().await? {
            Frame::Definitions(newer) => {
                definitions = newer;
                // The site that was backed up may still be sending the same messages.
                definitions.webhooks.iter_mut().for_each(|webhook| webhook.is_paused = true);
                seen.collections
                    .extend(definitions.collections.iter().map(|collection| collection.key.clone()));
                target.prepare(&definitions).await?;
            }
            Frame::Chunk(Chunk { part, stale, documents }) if part.is_in(&definitions) => {
                let rekey = |document: &bson::RawDocumentBuf| {
                    let id = document.get_str("_id").map_err(|_| damaged())?;
                    Part::rekeyed(document, part.key(&site.key, id))
                };
                let documents: Vec<_> = documents.iter().map(rekey).try_collect()?;
                if let Part::Other { kind } = part {
                    seen.note(kind, documents.iter().filter_map(|document| document.get_str("_id").ok()));
                }
                target.put(&Chunk { part, stale, documents }).await?;
            }
            Frame::HistoryBegins(begins) => history_begins = Some(begins),
            Frame::Clearing(clearing) => seen.clearings.push(clearing),
            Frame::End {} => break frames.require_end().await?,
            Frame::Site { .. } | Frame::Chunk(_) => return Err(damaged()),
        }
    }
    lock.amend(|record| {
        if record.stage != Stage::Forming {
            refuse!(Conflict, "The site was removed while it was being restored.");
        }
        (record.stage, record.definitions, record.jobs) = (Stage::Serving, definitions.clone(), Vec::new());
        record.history_begins = history_begins;
        seen.unfinished(&definitions).for_each(|task| _ = record.enqueue(task));
        record.schedule_expiry();
        Ok(record.clone())
    })
    .await
}

/// The collections, metrics, webhooks and bulk writes that a backup mentions. Some may have been half removed or half written.
#[derive(Default)]
struct Seen {
    collections: BTreeSet<String>,
    metrics: BTreeSet<u32>,
    bulks: BTreeSet<ObjectId>,
    clearings: Vec<Clearing>,
    /// The collections that have versions.
    histories: BTreeSet<String>,
    webhooks: BTreeSet<ObjectId>,
}

impl Seen {
    fn note<'a>(&mut self, kind: DataKind, ids: impl Iterator<Item = &'a str>) {
        match kind {
            DataKind::Inbox | DataKind::Splits => {
                self.metrics.extend(ids.filter_map(|id| MetricPrefix::of_id(id)?.metric_key()))
            }
            DataKind::Ledger => self.bulks.extend(ids.filter_map(ledger::staged_for)),
            DataKind::History => {
                self.histories.extend(ids.filter_map(Section::collection_of).dedup().map(String::from))
            }
            DataKind::Outbox => self.webhooks.extend(ids.filter_map(Section::webhook_of).map(|(_, key)| key)),
        }
    }

    /// The jobs that finish whatever the site had under way when it was backed up.
    fn unfinished(&self, kept: &Definitions) -> impl Iterator<Item = Task> {
        let collections =
            self.collections.iter().cloned().map(|collection| match kept.collection_by_key(&collection) {
                Some(_) => Task::TidyCollection { collection },
                None => Task::PurgeCollection { collection },
            });
        let metrics = self.metrics.iter().filter(|key| kept.metrics.iter().all(|metric| metric.key != **key));
        let bulks = self.bulks.iter().map(|bulk| Task::WriteBulk { bulk: *bulk, committed: false });
        let clearings = self.clearings.iter().cloned().map(Task::ClearMetric);
        let metrics = metrics.map(|key| Task::PurgeMetric { metric: *key });
        let histories = self.histories.iter().cloned().map(|collection| Task::TrimHistory { collection });
        let webhooks = self.webhooks.iter().filter(|key| kept.webhook_by_key(**key).is_none());
        let webhooks = webhooks.map(|key| Task::PurgeWebhook { webhook: *key });
        itertools::chain!(collections, metrics, bulks, clearings, histories, webhooks)
    }
}
