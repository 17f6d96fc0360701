//! Decoded months, kept so that a read fetches only the splits that a fold has changed since.

use std::{collections::HashMap, sync::Arc};

use bson::doc;
use foldhash::fast::RandomState;
use itertools::Itertools;
use moka::{policy::EvictionPolicy, sync::Cache};
use mongodb::ClientSession;
use mongodb::options::{Hint, ReadConcern};

use super::allowance::Allowance;
use super::layout::{Contents, MonthKey, Split, Splits, Stamp, within};
use crate::{Error, Result, mongo::DataKind, site::SiteHandle};

/// Keeps a query's ids far below MongoDB's 16 MB.
const KEYS_PER_QUERY: usize = 1000;

/// A month as of a snapshot.
pub struct Wanted {
    pub key: MonthKey,
    pub stamp: Stamp,
}

pub struct MonthCache {
    months: Cache<MonthKey, (Stamp, Arc<Splits>), RandomState>,
}

/// A month that is being updated from an older cached version, or fetched for the first time.
struct Refresh {
    wanted: Stamp,
    known_version: Option<i64>,
    splits: Splits,
}

impl MonthCache {
    pub fn new(bytes: u64) -> Self {
        let months = Cache::builder()
            .max_capacity(bytes)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, (_, splits): &(Stamp, Arc<Splits>)| {
                u32::try_from(256 + splits.memory()).unwrap_or(u32::MAX)
            })
            .build_with_hasher(RandomState::default());
        Self { months }
    }

    pub async fn read(
        &self,
        handle: &SiteHandle,
        session: &mut ClientSession,
        mut wanted: Vec<Wanted>,
        bytes: &Allowance,
    ) -> Result<HashMap<MonthKey, Arc<Splits>>> {
        let mut found = HashMap::with_capacity(wanted.len());
        self.take_current(&mut wanted, &mut found);
        let (budget, priority) = (&handle.site().budget, handle.priority());
        let _held = match wanted.is_empty() {
            true => None,
            false => Some((budget.queries.take(priority).await, budget.fetching_metrics.lock().await)),
        };
        self.take_current(&mut wanted, &mut found);
        bytes.spend(found.values().map(|splits| splits.memory()).sum())?;
        for wanted in wanted.chunks(KEYS_PER_QUERY) {
            let mut months = wanted.iter().map(|wanted| (wanted.key.clone(), self.start(wanted))).collect();
            fetch(handle, session, &mut months, bytes).await?;
            for (key, Refresh { wanted, splits, .. }) in months {
                let splits = Arc::new(splits);
                if self.months.get(&key).is_none_or(|(cached, _)| !wanted.precedes(cached)) {
                    self.months.insert(key.clone(), (wanted, splits.clone()));
                }
                found.insert(key, splits);
            }
            // Left alone, moka frees what it has replaced only after many more writes.
            self.months.run_pending_tasks();
        }
        Ok(found)
    }

    fn take_current(&self, wanted: &mut Vec<Wanted>, found: &mut HashMap<MonthKey, Arc<Splits>>) {
        wanted.retain(|Wanted { key, stamp }| {
            let current = self.months.get(key).filter(|(cached, _)| cached == stamp);
            current.map(|(_, splits)| found.insert(key.clone(), splits)).is_none()
        });
    }

    fn start(&self, Wanted { key, stamp }: &Wanted) -> Refresh {
        let older = self.months.get(key).filter(|(cached, _)| cached.precedes(*stamp));
        let (known_version, splits) =
            older.map(|(cached, splits)| (cached.version, (*splits).clone())).unzip();
        Refresh { wanted: *stamp, known_version, splits: splits.unwrap_or_default() }
    }
}

/// All 64 ids of every month in one `$in`, less the splits that are known.
async fn fetch(
    handle: &SiteHandle,
    session: &mut ClientSession,
    months: &mut HashMap<MonthKey, Refresh>,
    bytes: &Allowance,
) -> Result<()> {
    bytes.spend(months.values().map(|month| month.splits.memory()).sum())?;
    let ids = months.keys().flat_map(|key| Split::all().map(|split| key.id(split))).collect_vec();
    let mut filter = doc! { "_id": { "$in": ids } };
    let known = months.iter().filter_map(|(key, month)| {
        Some(doc! { "_id": within(key.ids()), "version": { "$lte": month.known_version? } })
    });
    if let known @ [_, ..] = known.collect_vec().as_slice() {
        filter.insert("$nor", known);
    }
    let splits = &handle.site().storage[DataKind::Splits];
    let query = splits.find(filter).hint(Hint::Keys(doc! { "_id": 1 })).batch_size(i32::MAX as u32);
    let query = query.read_concern(ReadConcern::snapshot()).max_time(handle.limits().request_time());
    let mut cursor = query.session(&mut *session).await?;
    while cursor.advance(session).await? {
        let document = cursor.current();
        let id = document.get_str("_id")?;
        let Some((month, split)) =
            MonthKey::of_id(id).and_then(|key| months.get_mut(&key)).zip(Split::of_id(id))
        else {
            return Err(Error::internal(format!("{id} is no split that was asked for")));
        };
        if Stamp::read(document)?.born == month.wanted.born {
            let before = month.splits.memory();
            month.splits.put(split, Contents::read(document)?);
            bytes.spend(month.splits.memory().saturating_sub(before))?;
        }
    }
    Ok(())
}
