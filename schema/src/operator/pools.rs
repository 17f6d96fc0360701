//! Pools, and the places where a site can lie.

use allot_store::{Result, catalog, mongo};
use async_graphql::{Context, Enum, Object, SimpleObject};

use super::store;
use crate::fixed::scalars::Count;

#[derive(Default)]
pub struct PoolsQuery;

#[Object]
impl PoolsQuery {
    /// The shared physical collections.
    async fn pools(&self, context: &Context<'_>) -> Result<Vec<Pool>> {
        Ok(store(context).pools.all().await?.into_iter().map(Pool).collect())
    }
}

struct Pool(catalog::Pool);

/// A set of physical collections that many sites share.
#[Object]
impl Pool {
    /// Unique among the pools of all clusters.
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// The cluster that holds it.
    async fn cluster(&self) -> &str {
        &self.0.cluster
    }

    /// How many sites lie in it.
    async fn sites(&self, context: &Context<'_>) -> Result<Count> {
        let in_pool = catalog::SiteFilter { cluster: None, pool: Some(self.0.name.clone()), template: None };
        store(context).catalog.count_sites(&in_pool).await.map(Count)
    }

    /// Its documents, uncompressed, and its indexes, as last measured.
    async fn bytes(&self) -> Count {
        Count(self.0.bytes.unsigned_abs())
    }

    /// Whether it takes new sites.
    async fn open(&self) -> bool {
        self.0.open
    }
}

/// A kind of storage.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
pub enum Storage {
    /// A pool, with other sites.
    Shared,
    /// Physical collections of the site's own.
    Dedicated,
}

/// Where a site lies.
#[derive(SimpleObject)]
pub struct Placement {
    /// Whether it shares its physical collections.
    storage: Storage,
    /// The cluster's name.
    cluster: String,
    /// Null on dedicated storage.
    pool: Option<String>,
}

impl From<&mongo::Placement> for Placement {
    fn from(mongo::Placement { cluster, pool }: &mongo::Placement) -> Self {
        let storage = if pool.is_some() { Storage::Shared } else { Storage::Dedicated };
        Self { storage, cluster: cluster.clone(), pool: pool.clone() }
    }
}
