//! The pools of each cluster, and the choice of one for new sites.

use bson::{Document, doc};
use futures::TryStreamExt;
use itertools::Itertools;
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use crate::{Placement, Result, Store, error::mongo_code, placement::Home};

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

    /// Sites that enter a pool in one step, and so may take it past its closing load.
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

    /// Takes a place for each of some sites in the cluster's least used pools, which are then ready.
    pub(crate) async fn allocate(&self, cluster: &str, sites: usize) -> Result<Vec<Placement>> {
        let mut placements = Vec::with_capacity(sites);
        while placements.len() < sites {
            // Shrinking shares leave the pools level, in few steps.
            let share = (sites - placements.len()).div_ceil(usize::from(self.pool_settings.open_pools) + 1);
            let share = share.min(self.pool_settings.largest_share());
            placements.extend(std::iter::repeat_n(self.take_least_used(cluster, None, share).await?, share));
        }
        Ok(placements)
    }

    /// Takes a place for a site that is leaving `from`.
    pub(crate) async fn allocate_beside(&self, cluster: &str, from: &Placement) -> Result<Placement> {
        self.take_least_used(cluster, from.pool.as_deref(), 1).await
    }

    /// Takes a place in a pool, open or not.
    pub(crate) async fn allocate_in(&self, pool: &Pool) -> Result<Placement> {
        self.prepare_pool(pool).await?;
        self.count_into(&pool.placement(), 1).await?;
        Ok(pool.placement())
    }

    /// One command chooses and counts, so servers that allocate at once see each other's sites.
    async fn take_least_used(&self, cluster: &str, except: Option<&str>, sites: usize) -> Result<Placement> {
        let open = doc! {"cluster": cluster, "_id": {"$ne": except}, "load": {"$lt": self.pool_settings.closing_load()}};
        let (pools, take) = (self.pool_records(), doc! {"$inc": {"load": SITE_LOAD * sites as i64}});
        loop {
            self.open_pools(cluster, except).await?;
            let least_used =
                pools.find_one_and_update(open.clone(), take.clone()).sort(doc! {"load": 1, "_id": 1});
            let Some(pool) = least_used.await? else { continue };
            if let Err(error) = self.prepare_pool(&pool).await {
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
            self.pool_records().update_one(doc! {"_id": pool}, count).await?;
        }
        Ok(())
    }

    /// Servers that do this at once choose the same names, so together they open no more than one would.
    async fn open_pools(&self, cluster: &str, except: Option<&str>) -> Result<()> {
        let pools = self.find_pools(doc! {"cluster": cluster}).await?;
        let open = pools.iter().filter(|pool| pool.open).collect_vec();
        let has_choice = open.iter().any(|pool| Some(pool.name.as_str()) != except);
        let missing = usize::from(self.pool_settings.open_pools).saturating_sub(open.len());
        for number in (pools.len() + 1..).take(missing.max(usize::from(!has_choice))) {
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
            let home = self.home(&pool.placement(), "")?;
            home.cluster.reach().await?;
            home.prepare().await?;
            self.pool_records()
                .update_one(doc! {"_id": &pool.name}, doc! {"$set": {"prepared": true}})
                .await?;
        }
        Ok(())
    }

    /// The pools that have physical collections, on clusters that are up.
    pub(crate) async fn pool_homes(&self) -> Result<Vec<(Pool, Home)>> {
        let pools = self.find_pools(doc! {"prepared": true}).await?.into_iter();
        let known = pools.filter_map(|pool| {
            let home = Home::pool(
                self.clusters.get(&pool.cluster).filter(|cluster| cluster.is_up())?.clone(),
                &pool.name,
            );
            Some((pool, home))
        });
        Ok(known.collect())
    }

    pub(super) fn pool_records(&self) -> Collection<Pool> {
        self.catalog.database.collection("pools")
    }
}
