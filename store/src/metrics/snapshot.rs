//! One request's view of a site's metrics: splits and unfolded events as they were at one instant.

use std::collections::{BTreeMap, HashMap};
use std::{sync::Arc, time::Duration};

use allot_model::{Days, Month};
use bson::{RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::{ClientSession, options::ReadConcern};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::allowance::Allowance;
use super::cache::{Overlay, Wanted};
use super::fetch::Fetch;
use super::layout::{Capacity, MetricPrefix, MonthKey, MonthPart, Splits, Stamp, Unfolded, within};
use super::{Metrics, inbox, inbox::Kinds, traffic::OpenVisits};
use crate::mongo::{DataKind, ELECTION_WAIT, clock};
use crate::{Error, Result, site::SiteHandle};

/// So many waiting parcels mean that folding is behind. No narrower question would avoid reading them, so the request's
/// time limit stands still.
const BACKLOG_PARCELS: usize = 2_000;

/// What a metric's answers start from: the version of each month, and the events that no split holds yet.
#[derive(Debug, Default)]
pub struct Outline {
    heads: BTreeMap<Month, Stamp>,
    unfolded: Unfolded,
    unfolded_bytes: usize,
    /// Of the inbox documents that `unfolded` is from.
    digest: Sha256,
    /// For the metric of visits.
    pub(super) visitors_now: u64,
}

impl Outline {
    /// The months that have events, in order.
    pub(super) fn months(&self) -> impl Iterator<Item = Month> {
        self.heads.keys().copied().merge(self.unfolded.months()).dedup()
    }
}

pub struct Snapshot {
    metrics: Arc<Metrics>,
    handle: SiteHandle,
    state: Mutex<State>,
    computing: Mutex<()>,
    pub(super) buckets: Allowance,
    pub(super) rows: Allowance,
    bytes: Allowance,
}

#[derive(Default)]
struct State {
    /// The session's first read fixes the instant. Every read must ask for a snapshot, or the driver uses the client's
    /// read concern.
    session: Option<ClientSession>,
    outlines: HashMap<MetricPrefix, Arc<Outline>>,
}

impl Snapshot {
    pub fn new(metrics: Arc<Metrics>, handle: SiteHandle) -> Self {
        let limits = handle.limits();
        Self {
            buckets: Allowance::new(
                limits.max_buckets,
                "buckets",
                "Use a longer interval or a shorter range.",
            ),
            rows: Allowance::new(limits.max_returned_items, "breakdown rows", "Ask for fewer."),
            bytes: Allowance::new(limits.max_metric_bytes, "bytes of stored metrics", "Use a shorter range."),
            state: Mutex::default(),
            computing: Mutex::default(),
            metrics,
            handle,
        }
    }

    pub(super) fn handle(&self) -> &SiteHandle {
        &self.handle
    }

    /// Counts bytes of months that the request keeps in memory.
    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        self.bytes.spend(bytes).and_then(|()| self.handle.account().hold_idle(bytes))
    }

    /// How long MongoDB may work on one of the request's commands.
    pub(super) fn max_time(&self) -> Duration {
        self.handle.limits().request_time() + ELECTION_WAIT
    }

    /// One command, however many metrics.
    pub async fn outlines(&self, metrics: &[MetricPrefix]) -> Result<HashMap<MetricPrefix, Arc<Outline>>> {
        let site = self.handle.site();
        let State { session, outlines: known } = &mut *self.state.lock().await;
        let heads =
            metrics.iter().map(|metric| doc! { "_id": within(MonthKey::heads(metric)) }).collect_vec();
        let pipeline = [
            doc! { "$match": inbox::pending(metrics, Kinds::COUNTED) },
            doc! { "$unionWith": {
                "coll": site.storage[DataKind::Splits].name(),
                "pipeline": [{ "$match": { "$or": heads } }, { "$project": { "born": 1, "version": 1 } }],
            } },
        ];
        let query = || {
            let query =
                site.storage[DataKind::Inbox].aggregate(pipeline.clone()).with_type::<RawDocumentBuf>();
            let query = query.read_concern(ReadConcern::snapshot()).hint(inbox::pending_index());
            query.batch_size(2 * BACKLOG_PARCELS as u32).max_time(self.max_time())
        };
        let (account, mut parcels) = (self.handle.account(), 0);
        let _permit = site.load.query(Some(account), usize::MAX).await?;
        let begin = || async {
            let mut session = site.storage.cluster.client.start_session().snapshot(true).await?;
            query().session(&mut session).await.map(|cursor| (cursor, session))
        };
        let (mut cursor, session) = match session {
            Some(session) => (query().session(&mut *session).await?, session),
            None => {
                let (cursor, begun) = site.storage.cluster.read(begin).await?;
                (cursor, session.insert(begun))
            }
        };
        let mut outlines: HashMap<_, _> =
            metrics.iter().map(|metric| (metric.clone(), Outline::default())).collect();
        while cursor.advance(session).await? {
            let document = cursor.current();
            let id = document.get_str("_id")?;
            let Some(outline) = MetricPrefix::of_id(id).and_then(|metric| outlines.get_mut(&metric)) else {
                return Err(Error::internal(format!("{id} belongs to no metric that was asked for")));
            };
            match MonthKey::of_id(id) {
                Some(head) => drop(outline.heads.insert(head.month, Stamp::read(document)?)),
                None => {
                    let parcel = if inbox::holds_open_visits(id) {
                        let visits: OpenVisits = inbox::unpack(document)?;
                        outline.visitors_now += visits.visitors_at(clock::now().as_millisecond());
                        visits.into_parcel()
                    } else {
                        inbox::unpack(document)?
                    };
                    account.hold_idle(parcel.memory())?;
                    parcels += 1;
                    if parcels == BACKLOG_PARCELS {
                        account.set_delayed(true);
                    }
                    outline.unfolded_bytes += parcel.memory();
                    outline.digest.update(document.as_bytes());
                    outline.unfolded.push(parcel);
                }
            }
        }
        let outlines: HashMap<_, _> =
            outlines.into_iter().map(|(key, outline)| (key, Arc::new(outline))).collect();
        known.extend(outlines.clone());
        Ok(outlines)
    }

    /// The months of metrics whose outlines were read, unfolded events included. Those not cached are fetched together.
    pub async fn months(&self, parts: &[MonthPart]) -> Result<HashMap<MonthPart, Arc<Splits>>> {
        let State { session: Some(session), outlines } = &mut *self.state.lock().await else {
            return Err(Error::internal("a month was asked for before its metric's outline"));
        };
        let mut days = HashMap::<_, Days>::new();
        parts.iter().for_each(|part| *days.entry(&part.key).or_default() |= part.days);
        let stored = days.iter().filter_map(|(&key, &days)| {
            let stamp = *outlines.get(&key.metric)?.heads.get(&key.month)?;
            Some(Wanted { part: MonthPart { key: key.clone(), days }, stamp })
        });

        let mut folded = self.metrics.cache.read(Fetch { snapshot: self, session }, stored.collect()).await?;
        let mut months = HashMap::with_capacity(days.len());
        for (key, days) in days {
            let mut splits = folded.remove(key).unwrap_or_default();
            if let Some(outline) = outlines.get(&key.metric).filter(|it| it.unfolded.has(key.month)) {
                splits = self.overlay(MonthPart { key: key.clone(), days }, splits, outline.clone()).await?;
            }
            months.insert(key, splits);
        }
        Ok(parts.iter().map(|part| (part.clone(), months[&part.key].clone())).collect())
    }

    /// Adds the unfolded events to a month.
    async fn overlay(
        &self,
        part: MonthPart,
        stored: Arc<Splits>,
        outline: Arc<Outline>,
    ) -> Result<Arc<Splits>> {
        let (cache, digest) = (&self.metrics.cache, outline.digest.clone().finalize().into());
        if let Some(splits) = cache.overlay(&part, &stored, digest) {
            return Ok(splits);
        }
        let MonthKey { ref metric, sheet, month } = part.key;
        let capacity = Capacity::of(metric, &self.handle.site().definitions, self.handle.limits());
        // Decoding and hashing make an event cost far more than as many bytes of tallies.
        let bytes = stored.memory() + 8 * outline.unfolded_bytes;
        // The splits that the events change are copied.
        let (added, copied) = (outline.unfolded_bytes, stored.memory().min(64 * outline.unfolded_bytes));
        self.handle.account().hold_idle(copied)?;
        let base = stored.clone();
        let add = move || base.plus(outline.unfolded.additions(sheet, month), capacity);
        let splits = Arc::new(self.compute(bytes, add).await?);
        cache.keep_overlay(part, &stored, Overlay { digest, splits: splits.clone(), copied: copied + added });
        Ok(splits)
    }

    /// Runs one piece of a request's arithmetic at a time, so that its deadline can stop the rest.
    pub(super) async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let _alone = self.computing.lock().await;
        // Adding up tallies takes about a quarter of the time of parsing as many bytes.
        self.handle.account().compute(bytes / 4, work).await
    }
}
