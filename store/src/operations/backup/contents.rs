//! Reads a backup, and writes its documents under a site's key.

use std::collections::BTreeSet;

use allot_model::{Definitions, quoted, refuse};
use bson::{DateTime, oid::ObjectId};
use itertools::Itertools;
use tokio::io::AsyncRead;

use super::frames::{Reader, damaged};
use super::{Frame, SiteFrame};
use crate::Result;
use crate::catalog::{Clearing, FORMAT_VERSION, SiteRecord, Task};
use crate::metrics::MetricPrefix;
use crate::mongo::{Chunk, DataKind, Part, Placement, Section, clock, ledger};
use crate::operations::transfer::Target;
use crate::site::{JobLock, Store};

/// A backup whose first frame has been read.
pub(super) struct Backup<R> {
    pub site: SiteFrame,
    frames: Reader<R>,
}

/// What a backup has for a site's record.
pub(super) struct Contents {
    site: SiteFrame,
    definitions: Definitions,
    history_begins: Option<DateTime>,
    seen: Seen,
}

impl<R: AsyncRead + Unpin> Backup<R> {
    pub async fn open(store: &Store, input: R) -> Result<Self> {
        let mut frames = Reader::open(input).await?;
        let Frame::Site(site) = frames.next().await? else { return Err(damaged()) };
        let format = site.format.max(1);
        if format > FORMAT_VERSION {
            refuse!(
                BadInput,
                "The backup is in format {format}, and this release knows formats up to {FORMAT_VERSION}. Run a newer release."
            );
        }
        if format > 1 {
            store.catalog.require_upgraded("A backup of this format").await?;
        }
        if jiff::tz::TimeZone::get(&site.time_zone).is_err() {
            refuse!(
                BadInput,
                "This release does not know the backup's time zone, {}.",
                quoted(&site.time_zone)
            );
        }
        Ok(Self { site: SiteFrame { format, ..site }, frames })
    }

    pub async fn write_to(self, lock: &JobLock, key: &str, place: &Placement) -> Result<Contents> {
        let (Self { site, mut frames }, mut target) = (self, Target::clear(lock, key, place).await?);
        let (mut definitions, mut seen) = (Definitions::default(), Seen::default());
        let mut history_begins = (site.format < 2).then(clock::date);
        loop {
            lock.check()?;
            match frames.next().await? {
                Frame::Definitions(newer) => {
                    definitions = newer;
                    seen.collections
                        .extend(definitions.collections.iter().map(|collection| collection.key.clone()));
                    target.prepare(&definitions).await?;
                }
                Frame::Chunk(Chunk { part, stale, documents }) if part.is_in(&definitions) => {
                    let rekey = |document: &bson::RawDocumentBuf| {
                        let id = document.get_str("_id").map_err(|_| damaged())?;
                        Part::rekeyed(document, part.key(key, id))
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
                Frame::Site(_) | Frame::Chunk(_) => return Err(damaged()),
            }
        }
        Ok(Contents { site, definitions, history_begins, seen })
    }
}

impl Contents {
    pub fn put_into(&self, record: &mut SiteRecord) {
        (record.time_zone, record.user_key) = (self.site.time_zone.clone(), self.site.user_key.clone());
        (record.definitions, record.history_begins) = (self.definitions.clone(), self.history_begins);
        record.follow(self.definitions.link.clone());
        // The site that was backed up may have sent the same messages, or still be sending them.
        record.definitions.webhooks.iter_mut().for_each(|webhook| webhook.is_paused = true);
        record.jobs.clear();
        self.seen.unfinished(&self.definitions).for_each(|task| _ = record.enqueue(task));
        record.schedule_expiry();
    }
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
