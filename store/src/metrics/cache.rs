//! Decoded months, kept so that a read fetches only the splits that a fold has changed since.

use std::{collections::HashMap, sync::Arc};

use foldhash::fast::RandomState;
use moka::{policy::EvictionPolicy, sync::Cache};

use super::fetch::{Fetch, Refresh};
use super::layout::{MonthKey, MonthPart, Splits, Stamp};
use crate::Result;

/// Keeps a query's ids far below MongoDB's 16 MB.
const KEYS_PER_QUERY: usize = 1000;

/// A month, or some of its days, as of a snapshot.
pub struct Wanted {
    pub part: MonthPart,
    pub stamp: Stamp,
}

pub struct MonthCache {
    months: Cache<MonthPart, (Stamp, Arc<Splits>), RandomState>,
}

impl MonthCache {
    pub fn new(bytes: usize) -> Self {
        let months = Cache::builder()
            .max_capacity(bytes as u64)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, (_, splits): &(Stamp, Arc<Splits>)| {
                u32::try_from(256 + splits.memory()).unwrap_or(u32::MAX)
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
                if self.months.get(&part).is_none_or(|(cached, _)| !wanted.precedes(cached)) {
                    self.months.insert(part, (wanted, splits.clone()));
                }
                found.insert(key, splits);
            }
            // Left alone, moka frees what it has replaced only after many more writes.
            self.months.run_pending_tasks();
        }
        Ok(found)
    }

    fn take_current(&self, wanted: &mut Vec<Wanted>, found: &mut HashMap<MonthKey, Arc<Splits>>) {
        wanted.retain(|Wanted { part, stamp }| {
            let current = self.months.get(part).filter(|(cached, _)| cached == stamp);
            current.map(|(_, splits)| found.insert(part.key.clone(), splits)).is_none()
        });
    }

    fn start(&self, Wanted { part, stamp }: &Wanted) -> Refresh {
        let older = self.months.get(part).filter(|(cached, _)| cached.precedes(*stamp));
        let (known_version, splits) =
            older.map(|(cached, splits)| (cached.version, (*splits).clone())).unzip();
        Refresh { wanted: *stamp, days: part.days, known_version, splits: splits.unwrap_or_default() }
    }
}
