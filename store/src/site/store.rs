//! What all of a server's requests and jobs share.

use std::sync::Arc;

use allot_model::{Limits, Reachable};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::cache::{SiteCache, new_cache};
use super::wakeups::Wakeups;
use crate::admission::{self, Admission, ItemLocks, MemoryPlan, SiteLoads};
use crate::catalog::{Catalog, Jobs, PoolSettings, Pools, Relocations, Rollouts, Salts, SiteRecord};
use crate::lookups::Lookups;
use crate::mongo::{
    Batcher, Cluster, Clusters, ELECTION_WAIT, Gets, Inserts, PhysicalCollection, ReadCache, Streams, Tag,
    Usage, clock,
};
use crate::{Result, task};

#[derive(clap::Args, Clone, Debug)]
#[group(id = "store")]
pub struct Settings {
    /// The replica-set tag of the members that are close to this server, from which visitors then read
    #[arg(long, env = "ALLOT_NEAR", value_name = "TAG=VALUE", help_heading = "Regions")]
    pub near: Option<Tag>,
    #[command(flatten)]
    pub admission: admission::Settings,
    #[command(flatten)]
    pub pools: PoolSettings,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub reachable: Reachable,
}

pub struct Store {
    pub limits: Limits,
    pub clusters: Clusters,
    pub catalog: Arc<Catalog>,
    pub pools: Pools,
    pub jobs: Jobs,
    pub relocations: Relocations,
    pub rollouts: Rollouts,
    pub(crate) salts: Salts,
    pub memory: MemoryPlan,
    pub admission: Arc<Admission>,
    pub(super) loads: SiteLoads,
    pub(super) cache: SiteCache,
    pub cache_lookups: Lookups,
    pub reads: ReadCache,
    pub(crate) gets: Arc<Batcher<Gets>>,
    pub(crate) inserts: Arc<Batcher<Inserts>>,
    pub(crate) change_streams: Streams,
    pub(crate) item_locks: Arc<ItemLocks>,
    /// The ledgers whose storage is known to have all of its physical collections.
    pub(super) prepared: moka::future::Cache<PhysicalCollection, ()>,
    pub(crate) reachable: Reachable,
    pub(crate) outboxes: Wakeups,
    /// Writes that a stopping server lets finish.
    pub(crate) tasks: TaskTracker,
    /// Tells background work to wind down.
    pub(crate) stopping: CancellationToken,
    /// Ends the heartbeats. They go on after `stopping`, since the last writes need the lease.
    pub(crate) stopped: CancellationToken,
}

impl Store {
    /// `uri` names the default cluster, and `others` are (name, URI). MongoDB need not be up yet.
    pub async fn new(uri: &str, others: &[(String, String)], settings: Settings) -> Result<Arc<Self>> {
        settings.limits.check()?;
        let memory = MemoryPlan::new(&settings.admission)?;
        let clusters = Clusters::new(uri, others, settings.near).await?;
        let catalog = Arc::new(Catalog::new(clusters.get(Cluster::DEFAULT)?.clone())?);
        Ok(Arc::new(Self {
            pools: Pools::new(settings.pools, clusters.clone(), &catalog),
            jobs: Jobs::new(catalog.clone()),
            relocations: Relocations::new(&catalog),
            memory,
            admission: Admission::new(settings.admission, memory.work, settings.limits.request_time()),
            loads: SiteLoads::new(),
            cache: new_cache(memory.sites),
            cache_lookups: Lookups::default(),
            reads: ReadCache::new(memory.reads, &clusters),
            gets: Batcher::new(Gets { time_limit: settings.limits.request_time() }),
            inserts: Batcher::new(Inserts),
            change_streams: Streams::default(),
            item_locks: Arc::default(),
            salts: Salts::new(&catalog, memory.small_cache),
            rollouts: Rollouts::new(&catalog),
            prepared: moka::future::Cache::new(1000),
            reachable: settings.reachable,
            outboxes: Wakeups::default(),
            limits: settings.limits,
            clusters,
            catalog,
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
        }))
    }

    /// Runs work to its end, even if its caller hangs up or the server is told to stop.
    pub(crate) async fn run_to_end<T, F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        task::spawn(self.tasks.track_future(work(self.clone()))).await?
    }

    /// Why this server should be sent no requests, if so. It stays ready through an election, which they wait out.
    pub fn why_not_ready(&self) -> Option<&'static str> {
        if self.catalog.lease.lapsed_for().is_none_or(|lapse| lapse >= ELECTION_WAIT) {
            return Some("waiting for MongoDB");
        }
        (clock::skew().abs() > clock::MAX_SKEW).then_some("this server's clock is far from MongoDB's")
    }

    /// Whether requests can start. If not, they wait for the catalog's primary.
    pub fn has_lease(&self) -> bool {
        self.catalog.lease.held().is_some()
    }

    /// Measures what a site stores.
    pub async fn usage(&self, site: &SiteRecord) -> Result<Usage> {
        self.clusters.storage(&site.placement, &site.key)?.usage(&site.key, &site.definitions).await
    }
}
