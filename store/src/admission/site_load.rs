//! What one site has used lately. It prices the site's work in MongoDB, whose cost is unknown until it has run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::policy::EvictionPolicy;
use parking_lot::Mutex;

use super::quota::StorageQuota;
use super::{Account, Admission, Claim, Client, cpu};
use crate::{Result, catalog::id_of};

const MAX_SITES: u64 = 20_000;
/// A query is charged its expected milliseconds, within these bounds. The lower one limits how many slow queries can
/// start before the first has ended.
const QUICK_MS: usize = 16;
pub(super) const SLOW_MS: usize = 64;
/// What is expected of a query when the site has run none for a second.
const UNKNOWN_MS: usize = 48;
/// The bytes that one client may have in the get commands which sites share, since all wait for the whole reply.
pub(super) const SHARED_GET_BYTES: usize = 4 << 20;
/// The least that an item is expected to take. It limits how many large ones can be asked for before one is seen.
const SMALL_ITEM_BYTES: usize = 16 << 10;
const MAX_REPLY_BYTES: usize = 16 << 20;

pub struct SiteLoad {
    admission: Arc<Admission>,
    background: Client,
    /// How many milliseconds recent queries took, and when the last one ended.
    query_ms: Mutex<Option<(usize, Instant)>>,
    /// The size of a large item that was read, and when.
    large_item: Mutex<Option<(usize, Instant)>>,
    pub(crate) quota: Arc<StorageQuota>,
    /// Held by a large `_updateMany` or `_removeMany`.
    pub(crate) large_write: Arc<tokio::sync::Mutex<()>>,
    /// Held while events define a metric, so that of many first events only one does.
    pub(crate) defining_metrics: tokio::sync::Mutex<()>,
    /// Held while months are fetched, so that the site's other readers then find them in the cache.
    pub(crate) fetching_metrics: tokio::sync::Mutex<()>,
}

/// The right to run one costly command, with the memory for its reply.
pub(crate) struct QueryPermit {
    site: Arc<SiteLoad>,
    began: Instant,
    _claims: (Claim, Option<Claim>),
}

impl SiteLoad {
    pub(super) fn new(admission: Arc<Admission>, site: &str) -> Self {
        Self {
            background: Client::background(site),
            query_ms: None.into(),
            large_item: None.into(),
            quota: StorageQuota::new(&admission.settings).into(),
            large_write: Arc::default(),
            defining_metrics: Default::default(),
            fetching_metrics: Default::default(),
            admission,
        }
    }

    /// Waits until a request, or else a job, may run a command that returns up to so many items.
    pub(crate) async fn query(
        self: &Arc<Self>,
        account: Option<&Account>,
        items: usize,
    ) -> Result<QueryPermit> {
        let (client, arrival) =
            account.map_or_else(|| (self.background, Instant::now()), |it| (it.0.client, it.0.arrival));
        let site = self.clone();
        let price = move || site.expected_ms().clamp(QUICK_MS, SLOW_MS);
        let time = self.admission.queries.wait(client, arrival, price).await;
        let reply = account.map(|account| account.hold_briefly(self.expected_bytes(items))).transpose()?;
        Ok(QueryPermit { site: self.clone(), began: Instant::now(), _claims: (time, reply) })
    }

    /// Waits until a request may add so many ids to a shared get. None if they need a command of their own.
    pub(crate) async fn shared_get(self: &Arc<Self>, account: &Account, ids: usize) -> Option<Claim> {
        if self.expected_bytes(ids) > SHARED_GET_BYTES / 2 {
            return None;
        }
        let site = self.clone();
        let price = move || site.expected_bytes(ids).min(SHARED_GET_BYTES);
        Some(self.admission.gets.wait(account.0.client, account.0.arrival, price).await)
    }

    /// Notes the size of an item that was read.
    pub(crate) fn observe(&self, bytes: usize) {
        if bytes > SMALL_ITEM_BYTES && bytes > self.expected_bytes(1) / 2 {
            *self.large_item.lock() = Some((bytes, Instant::now()));
        }
    }

    /// Waits for the memory of something that the site's requests share.
    pub async fn take_memory(&self, bytes: usize) -> Result<Claim> {
        self.admission.require_possible(bytes)?;
        self.admission.wait_for_memory(self.background, Instant::now(), bytes).await
    }

    /// As [`Self::take_memory`], without waiting.
    pub(crate) fn try_take_memory(&self, bytes: usize) -> Option<Claim> {
        let mut claim = self.admission.memory.claim(self.background);
        claim.grow(bytes).ok().and(Some(claim))
    }

    /// As [`Account::paced`], for a step of a job.
    pub(crate) fn paced<F: Future>(&self, work: F) -> impl Future<Output = F::Output> {
        cpu::paced(&self.admission.cpu, self.background, Instant::now(), || cpu::LARGE_BYTES / 2, work)
    }

    /// A site that was quick and then went quiet counts as unknown again. One that was slow stays slow, since slow
    /// queries end seldom.
    fn expected_ms(&self) -> usize {
        let recent = |(ms, ended): (usize, Instant)| {
            if ended.elapsed().as_secs() < 1 { ms } else { ms.max(UNKNOWN_MS) }
        };
        self.query_ms.lock().map_or(UNKNOWN_MS, recent)
    }

    fn expected_bytes(&self, items: usize) -> usize {
        let large = self.large_item.lock().filter(|(_, read)| read.elapsed() < Duration::from_secs(10));
        items.saturating_mul(large.map_or(SMALL_ITEM_BYTES, |(bytes, _)| bytes)).min(MAX_REPLY_BYTES)
    }
}

impl Drop for QueryPermit {
    fn drop(&mut self) {
        // Capped, so that one very slow query is forgotten after a few quick ones.
        let took = (self.began.elapsed().as_millis() as usize).min(4 * SLOW_MS);
        let typical = (3 * self.site.expected_ms() + took) / 4;
        *self.site.query_ms.lock() = Some((typical, Instant::now()));
    }
}

/// By site key. A site's load outlives changes to the site, which would otherwise reset it.
pub(crate) struct SiteLoads(moka::sync::Cache<String, Arc<SiteLoad>, foldhash::fast::RandomState>);

impl SiteLoads {
    pub fn new() -> Self {
        let loads =
            moka::sync::Cache::builder().max_capacity(MAX_SITES).eviction_policy(EvictionPolicy::lru());
        Self(loads.build_with_hasher(Default::default()))
    }

    pub fn of(&self, admission: &Arc<Admission>, site_key: &str) -> Arc<SiteLoad> {
        self.0.get_with_by_ref(site_key, || SiteLoad::new(admission.clone(), id_of(site_key)).into())
    }
}
