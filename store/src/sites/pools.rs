//! The pools of each cluster, and the choice of one for new sites.

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use crate::{Placement, Result, Store, error::mongo_code, placement::Home, quoted, refuse};

/// What a site adds to a pool's load before it has stored anything. Were only bytes counted, a burst of
/// empty sites would all land in one pool.
const SITE_LOAD: i64 = 250_000;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Pools")]
pub struct PoolSettings {
    /// Pools on each cluster that take new sites at one time
    #[arg(long, env = "ALLOT_OPEN_POOLS", value_name = "N", default_value_t = Self::default().open_pools)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub open_pools: u16,
    /// Bytes that a pool should stay under. It closes to new sites at half of this
    #[arg(long, env = "ALLOT_MAX_POOL_BYTES", value_name = "N", default_value_t = Self::default().max_pool_bytes)]
    #[arg(value_parser = clap::value_parser!(i64).range(2..))]
    pub max_pool_bytes: i64,
}

impl Default for PoolSettings {
    fn default() -> Self {
        Self { open_pools: 2, max_pool_bytes: 50_000_000_000 }
    }
}

impl PoolSettings {
    /// The other half is room for the pool's sites to grow.
    fn closing_load(&self) -> i64 {
        self.max_pool_bytes / 2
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
    /// Its physical collections exist.
    prepared: bool,
}

impl Pool {
    pub(crate) fn placement(&self) -> Placement {
        Placement { cluster: self.cluster.clone(), pool: Some(self.name.clone()) }
    }
}

impl Store {
    pub async fn pools(&self) -> Result<Vec<Pool>> {
        self.find_pools(doc! {}).await
    }

    async fn find_pools(&self, filter: Document) -> Result<Vec<Pool>> {
        let mut pools: Vec<Pool> = self.pool_records().find(filter).await?.try_collect().await?;
        pools.iter_mut().for_each(|pool| pool.open = pool.load < self.pool_settings.closing_load());
        pools.sort_by_cached_key(|pool| (pool.cluster.clone(), pool.name.len(), pool.name.clone()));
        Ok(pools)
    }

    /// Refuses a cluster that an operator names and this server was not given.
    pub(crate) fn require_cluster(&self, name: &str) -> Result<()> {
        if !self.clusters.contains_key(name) {
            let known = itertools::join(self.clusters.keys(), ", ");
            refuse!(BadInput, "There is no cluster {}. This server has: {known}.", quoted(name));
        }
        Ok(())
    }

    /// Takes a place for each of some sites in the cluster's least used pools, which are then ready.
    pub(crate) async fn allocate(&self, cluster: &str, sites: usize) -> Result<Vec<Placement>> {
        let settings = &self.pool_settings;
        let mut placements = Vec::with_capacity(sites);
        while placements.len() < sites {
            self.open_pools(cluster).await?;
            // Shrinking shares leave the pools level, in few steps. Each step chooses and counts atomically.
            let share = (sites - placements.len()).div_ceil(usize::from(settings.open_pools) + 1);
            let open = doc! {"cluster": cluster, "load": {"$lt": settings.closing_load()}};
            let take = doc! {"$inc": {"load": SITE_LOAD * share as i64}};
            let pools = self.pool_records();
            if let Some(pool) = pools.find_one_and_update(open, take).sort(doc! {"load": 1, "_id": 1}).await?
            {
                self.prepare_pool(&pool).await?;
                placements.extend(std::iter::repeat_n(pool.placement(), share));
            }
        }
        Ok(placements)
    }

    /// Counts sites into a pool, or out of it if `sites` is negative.
    pub(crate) async fn count_into(&self, placement: &Placement, sites: i64) -> Result<()> {
        if let Some(pool) = &placement.pool {
            let count = doc! {"$inc": {"load": SITE_LOAD * sites}};
            self.pool_records().update_one(doc! {"_id": pool}, count).await?;
        }
        Ok(())
    }

    /// Servers that do this at once choose the same names, so together they open no more than one would.
    async fn open_pools(&self, cluster: &str) -> Result<()> {
        let pools = self.find_pools(doc! {"cluster": cluster}).await?;
        let open = pools.iter().filter(|pool| pool.open).count();
        for number in
            (pools.len() + 1..).take(usize::from(self.pool_settings.open_pools).saturating_sub(open))
        {
            let (name, cluster) = (format!("{cluster}-{number}"), cluster.to_owned());
            let pool = Pool { name, cluster, bytes: 0, open: true, load: 0, prepared: false };
            match self.pool_records().insert_one(pool).await {
                Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => {}
                opened => _ = opened?,
            }
        }
        Ok(())
    }

    async fn prepare_pool(&self, pool: &Pool) -> Result<()> {
        if !pool.prepared {
            Home::pool(self.cluster(&pool.cluster)?.clone(), &pool.name).prepare().await?;
            self.pool_records()
                .update_one(doc! {"_id": &pool.name}, doc! {"$set": {"prepared": true}})
                .await?;
        }
        Ok(())
    }

    fn pool_records(&self) -> Collection<Pool> {
        self.catalog.database.collection("pools")
    }
}
