//! The pools of each cluster, and the choice of one for new sites.

use std::time::Duration;

use bson::{Document, doc};
use futures::TryStreamExt;
use itertools::Itertools;
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use super::Catalog;
use crate::Result;
use crate::mongo::{Clusters, Placement, SiteStorage, mongo_code};

/// What a site adds to a pool's load before it has stored anything. Were only bytes counted, a burst of
/// empty sites would all land in one pool.
const SITE_LOAD: i64 = 250_000;

const MEASURING_PERIOD: Duration = Duration::from_secs(5);

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Pools")]
pub struct PoolSettings {
    /// Pools on each cluster that take new sites at one time
    #[arg(long, env = "ALLOT_OPEN_POOLS", value_name = "N", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub open_pools: u16,
    /// Bytes that a pool should stay under. It closes to new sites at half of this
    #[arg(long, env = "ALLOT_MAX_POOL_BYTES", value_name = "N", default_value_t = 50_000_000_000)]
    #[arg(value_parser = clap::value_parser!(i64).range(2..))]
    pub max_pool_bytes: i64,
}

impl PoolSettings {
    /// The other half is room for the pool's sites to grow.
    fn closing_load(&self) -> i64 {
        self.max_pool_bytes / 2
    }

    /// The most sites that one step puts into a pool. A pool can pass its closing load by this many.
    fn largest_share(&self) -> usize {
        usize::try_from(self.closing_load() / SITE_LOAD / 100).unwrap_or(usize::MAX).max(1)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Pool {
    #[serde(rename = "_id")]
    pub name: String,
    pub cluster: String,
    /// Its documents and indexes, as last measured.
    pub bytes: i64,
    /// Whether it takes new sites.
    #[serde(skip)]
    pub open: bool,
    /// The bytes, and [`SITE_LOAD`] for each site.
    load: i64,
    /// Whether its physical collections have been created.
    prepared: bool,
}

impl Pool {
    pub(crate) fn placement(&self) -> Placement {
        Placement { cluster: self.cluster.clone(), pool: Some(self.name.clone()) }
    }
}

pub struct Pools {
    settings: PoolSettings,
    clusters: Clusters,
    records: Collection<Pool>,
}

impl Pools {
    pub(crate) fn new(settings: PoolSettings, clusters: Clusters, catalog: &Catalog) -> Self {
        Self { settings, clusters, records: catalog.database.collection("pools") }
    }

    pub async fn all(&self) -> Result<Vec<Pool>> {
        self.find(doc! {}).await
    }

    async fn find(&self, filter: Document) -> Result<Vec<Pool>> {
        let mut pools: Vec<Pool> = self.records.find(filter).await?.try_collect().await?;
        pools.iter_mut().for_each(|pool| pool.open = pool.load < self.settings.closing_load());
        pools.sort_by_cached_key(|pool| (pool.cluster.clone(), pool.name.len(), pool.name.clone()));
        Ok(pools)
    }

    /// Chooses pools for some new sites, the least used first, and creates their physical collections if need be.
    pub(crate) async fn allocate(&self, cluster: &str, sites: usize) -> Result<Vec<Placement>> {
        let mut placements = Vec::with_capacity(sites);
        while placements.len() < sites {
            // Each step places a share of the sites that are left, so the pools end up level after a few steps.
            let share = (sites - placements.len()).div_ceil(usize::from(self.settings.open_pools) + 1);
            let share = share.min(self.settings.largest_share());
            placements.extend(std::iter::repeat_n(self.take_least_used(cluster, None, share).await?, share));
        }
        Ok(placements)
    }

    /// Chooses a pool other than `from` for a site that is moving.
    pub(crate) async fn allocate_beside(&self, cluster: &str, from: &Placement) -> Result<Placement> {
        self.take_least_used(cluster, from.pool.as_deref(), 1).await
    }

    /// Counts a site into a given pool, even one that is closed to new sites.
    pub(crate) async fn allocate_in(&self, pool: &Pool) -> Result<Placement> {
        self.prepare(pool).await?;
        self.count_into(&pool.placement(), 1).await?;
        Ok(pool.placement())
    }

    /// One command chooses and counts, so servers that allocate at once see each other's sites.
    async fn take_least_used(&self, cluster: &str, except: Option<&str>, sites: usize) -> Result<Placement> {
        let open =
            doc! {"cluster": cluster, "_id": {"$ne": except}, "load": {"$lt": self.settings.closing_load()}};
        let (pools, take) = (&self.records, doc! {"$inc": {"load": SITE_LOAD * sites as i64}});
        loop {
            self.open_more(cluster, except).await?;
            let least_used =
                pools.find_one_and_update(open.clone(), take.clone()).sort(doc! {"load": 1, "_id": 1});
            let Some(pool) = least_used.await? else { continue };
            if let Err(error) = self.prepare(&pool).await {
                self.count_into(&pool.placement(), -(sites as i64)).await?;
                return Err(error);
            }
            return Ok(pool.placement());
        }
    }

    /// Counts sites into a pool, or out of it if `sites` is negative.
    pub(crate) async fn count_into(&self, placement: &Placement, sites: i64) -> Result<()> {
        if let Some(pool) = &placement.pool {
            let count = doc! {"$inc": {"load": SITE_LOAD * sites}};
            self.records.update_one(doc! {"_id": pool}, count).await?;
        }
        Ok(())
    }

    /// Servers that do this at once choose the same names, so together they open no more than one would.
    async fn open_more(&self, cluster: &str, except: Option<&str>) -> Result<()> {
        let pools = self.find(doc! {"cluster": cluster}).await?;
        let open = pools.iter().filter(|pool| pool.open).collect_vec();
        let has_choice = open.iter().any(|pool| Some(pool.name.as_str()) != except);
        let missing = usize::from(self.settings.open_pools).saturating_sub(open.len());
        for number in (pools.len() + 1..).take(missing.max(usize::from(!has_choice))) {
            let (name, cluster) = (format!("{cluster}-{number}"), cluster.to_owned());
            let pool = Pool { name, cluster, bytes: 0, open: true, load: 0, prepared: false };
            match self.records.insert_one(pool).await {
                Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => {}
                opened => _ = opened?,
            }
        }
        Ok(())
    }

    async fn prepare(&self, pool: &Pool) -> Result<()> {
        if !pool.prepared {
            let storage = self.clusters.storage(&pool.placement(), "")?;
            storage.cluster.reach().await?;
            storage.prepare().await?;
            self.records.update_one(doc! {"_id": &pool.name}, doc! {"$set": {"prepared": true}}).await?;
        }
        Ok(())
    }

    /// The pools that have physical collections, on clusters that are up.
    pub(crate) async fn reachable(&self) -> Result<Vec<(Pool, SiteStorage)>> {
        let pools = self.find(doc! {"prepared": true}).await?.into_iter();
        let reachable = pools.filter(|pool| self.clusters.is_up(&pool.cluster));
        reachable
            .map(|pool| self.clusters.storage(&pool.placement(), "").map(|storage| (pool, storage)))
            .collect()
    }

    /// Runs for as long as the server does.
    pub(crate) async fn keep_measuring(&self) {
        loop {
            tokio::time::sleep(MEASURING_PERIOD).await;
            for (pool, storage) in self.reachable().await.unwrap_or_default() {
                if let Err(error) = self.measure(&pool, &storage).await {
                    tracing::warn!(pool = pool.name, %error, "could not measure a pool");
                }
            }
        }
    }

    async fn measure(&self, pool: &Pool, storage: &SiteStorage) -> Result<()> {
        let mut bytes = 0;
        for physical in storage.pool_collections() {
            let size = physical.size().await?;
            bytes += (size.bytes + size.index_bytes).cast_signed();
        }
        let update = doc! {"$set": {"bytes": bytes}, "$inc": {"load": bytes - pool.bytes}};
        self.records.update_one(doc! {"_id": &pool.name, "bytes": pool.bytes}, update).await?;
        Ok(())
    }
}
