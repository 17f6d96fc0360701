//! One request's view of a site's metrics: splits and unfolded events as they were at one instant.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use allot_model::Month;
use bson::{RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::{ClientSession, options::ReadConcern};
use tokio::sync::Mutex;

use super::allowance::Allowance;
use super::cache::Wanted;
use super::layout::{Capacity, MetricPrefix, MonthKey, Splits, Stamp, Unfolded, within};
use super::{Metrics, inbox};
use crate::{Error, Result, mongo::DataKind, site::SiteHandle};

/// Work on more bytes than this would hold up other requests, so it leaves the async threads.
const INLINE_BYTES: usize = 8 << 20;

/// What a metric's answers start from: the version of each month, and the events that no split holds yet.
#[derive(Debug, Default)]
pub struct Outline {
    heads: BTreeMap<Month, Stamp>,
    unfolded: Unfolded,
    unfolded_weight: usize,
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

    /// One command, however many metrics.
    pub async fn outlines(&self, metrics: &[MetricPrefix]) -> Result<HashMap<MetricPrefix, Arc<Outline>>> {
        let site = self.handle.site();
        let State { session, outlines: known } = &mut *self.state.lock().await;
        let heads =
            metrics.iter().map(|metric| doc! { "_id": within(MonthKey::heads(metric)) }).collect_vec();
        let pipeline = [
            doc! { "$match": inbox::pending(metrics) },
            doc! { "$unionWith": {
                "coll": site.storage[DataKind::Splits].name(),
                "pipeline": [{ "$match": { "$or": heads } }, { "$project": { "born": 1, "version": 1 } }],
            } },
        ];
        let query = || {
            let query =
                site.storage[DataKind::Inbox].aggregate(pipeline.clone()).with_type::<RawDocumentBuf>();
            let query = query.read_concern(ReadConcern::snapshot()).hint(inbox::pending_index());
            query.batch_size(i32::MAX as u32).max_time(self.handle.limits().request_time())
        };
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
                    let parcel = inbox::parcel(document)?;
                    outline.unfolded_weight += parcel.weight();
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
    pub async fn months(&self, keys: &[MonthKey]) -> Result<HashMap<MonthKey, Arc<Splits>>> {
        let State { session: Some(session), outlines } = &mut *self.state.lock().await else {
            return Err(Error::internal("a month was asked for before its metric's outline"));
        };
        let stored = keys.iter().filter_map(|key| {
            Some(Wanted { key: key.clone(), stamp: *outlines.get(&key.metric)?.heads.get(&key.month)? })
        });

        let mut folded =
            self.metrics.cache.read(&self.handle, session, stored.collect(), &self.bytes).await?;
        let capacity = Capacity::for_month(self.handle.limits().max_segment_values);
        let mut months = HashMap::with_capacity(keys.len());
        for key in keys {
            let mut splits = folded.remove(key).unwrap_or_default();
            let outline = outlines.get(&key.metric).filter(|outline| outline.unfolded.has(key.month));
            if let Some(outline) = outline.cloned() {
                let MonthKey { sheet, month, .. } = *key;
                // Decoding and hashing make an event cost far more than as many bytes of tallies.
                let bytes = splits.memory() + 64 * outline.unfolded_weight;
                let add = move || splits.plus(outline.unfolded.additions(sheet, month), capacity);
                splits = self.compute(bytes, add).await?.into();
            }
            months.insert(key.clone(), splits);
        }
        Ok(months)
    }

    /// Runs one piece of a request's arithmetic at a time, so that its deadline can stop the rest.
    pub(super) async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let _alone = self.computing.lock().await;
        if bytes > INLINE_BYTES {
            return self.handle.site().budget.compute(work).await;
        }
        if bytes > INLINE_BYTES / 8 {
            // Yields first, so that many such pieces in a row do not hold the thread for long.
            tokio::task::yield_now().await;
        }
        Ok(work())
    }
}
