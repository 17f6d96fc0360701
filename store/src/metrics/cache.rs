//! Decoded months, kept so that a read fetches only the splits that a fold has changed since.
//!
//! Each is kept with its last overlay, which serves until the waiting events change.

use std::{collections::HashMap, sync::Arc};

use foldhash::fast::RandomState;
use moka::{policy::EvictionPolicy, sync::Cache};

use super::fetch::{Fetch, Refresh};
use super::layout::{MonthKey, MonthPart, Splits, Stamp};
use crate::Result;

/// Keeps a query's ids far below MongoDB's 16 MB.
const KEYS_PER_QUERY: usize = 1000;
/// A larger overlay is of a backlog that soon changes, and would only push months out.
const MAX_OVERLAY_BYTES: usize = 8 << 20;

/// A month, or some of its days, as of a snapshot.
pub struct Wanted {
    pub part: MonthPart,
    pub stamp: Stamp,
}

/// A month with the events that wait for it.
#[derive(Clone)]
pub struct Overlay {
    /// Of the inbox documents that hold those events.
    pub digest: [u8; 32],
    pub splits: Arc<Splits>,
    /// The bytes that it does not share with the month.
    pub copied: usize,
}

#[derive(Clone)]
struct Kept {
    stamp: Stamp,
    splits: Arc<Splits>,
    overlay: Option<Overlay>,
}

pub struct MonthCache {
    months: Cache<MonthPart, Kept, RandomState>,
}

impl MonthCache {
    pub fn new(bytes: usize) -> Self {
        let months = Cache::builder()
            .max_capacity(bytes as u64)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, Kept { splits, overlay, .. }: &Kept| {
                let copied = overlay.as_ref().map_or(0, |it| it.copied);
                u32::try_from(256 + splits.memory() + copied).unwrap_or(u32::MAX)
            })
            .build_with_hasher(RandomState::default());
        Self { months }
    }

    /// `wanted` has each month once.
    pub async fn read(
        &self,
        mut fetch: Fetch<'_>,
        mut wanted: Vec<Wanted>,
    ) -> Result<HashMap<MonthKey, Arc<Splits>>> {
        let (mut found, handle) = (HashMap::with_capacity(wanted.len()), fetch.snapshot.handle());
        self.take_current(&mut wanted, &mut found);
        let load = &handle.site().load;
        let _held = match wanted.is_empty() {
            true => None,
            false => Some((
                load.query(Some(handle.account()), usize::MAX).await?,
                load.fetching_metrics.lock().await,
            )),
        };
        self.take_current(&mut wanted, &mut found);
        fetch.snapshot.spend(found.values().map(|splits| splits.memory()).sum())?;
        for wanted in wanted.chunks(KEYS_PER_QUERY) {
            let mut months =
                wanted.iter().map(|wanted| (wanted.part.key.clone(), self.start(wanted))).collect();
            fetch.months(&mut months).await?;
            for (key, Refresh { wanted, days, splits, .. }) in months {
                let (part, splits) = (MonthPart { key: key.clone(), days }, Arc::new(splits));
                if self.months.get(&part).is_none_or(|kept| !wanted.precedes(kept.stamp)) {
                    self.months.insert(part, Kept { stamp: wanted, splits: splits.clone(), overlay: None });
                }
                found.insert(key, splits);
            }
            // Left alone, moka frees what it has replaced only after many more writes.
            self.months.run_pending_tasks();
        }
        Ok(found)
    }

    pub fn overlay(&self, part: &MonthPart, month: &Arc<Splits>, digest: [u8; 32]) -> Option<Arc<Splits>> {
        self.holding(part, month)?.overlay.filter(|it| it.digest == digest).map(|it| it.splits)
    }

    pub fn keep_overlay(&self, part: MonthPart, month: &Arc<Splits>, overlay: Overlay) {
        if let Some(kept) = self.holding(&part, month).filter(|_| overlay.copied <= MAX_OVERLAY_BYTES) {
            self.months.insert(part, Kept { overlay: Some(overlay), ..kept });
            self.months.run_pending_tasks();
        }
    }

    fn holding(&self, part: &MonthPart, month: &Arc<Splits>) -> Option<Kept> {
        self.months.get(part).filter(|kept| Arc::ptr_eq(&kept.splits, month))
    }

    fn take_current(&self, wanted: &mut Vec<Wanted>, found: &mut HashMap<MonthKey, Arc<Splits>>) {
        wanted.retain(|Wanted { part, stamp }| {
            let current = self.months.get(part).filter(|kept| kept.stamp == *stamp);
            current.map(|kept| found.insert(part.key.clone(), kept.splits)).is_none()
        });
    }

    fn start(&self, Wanted { part, stamp }: &Wanted) -> Refresh {
        let older = self.months.get(part).filter(|kept| kept.stamp.precedes(*stamp));
        let (known_version, splits) = older.map(|kept| (kept.stamp.version, (*kept.splits).clone())).unzip();
        Refresh { wanted: *stamp, days: part.days, known_version, splits: splits.unwrap_or_default() }
    }
}
