//! Where a site's data lies, and the names of the physical collections there.

use std::{fmt::Display, ops::Index, sync::Arc};

use allot_model::{Collection, Database};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{cluster::Cluster, indexes, kinds::DataKind, physical::PhysicalCollection};
use crate::Result;

/// Dedicated sites are spread over this many databases, so that none holds too many collections.
const DEDICATED_DATABASES: u8 = 16;

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Placement {
    pub cluster: String,
    /// None for dedicated storage.
    pub pool: Option<String>,
}

/// A placement, resolved to physical collections.
#[derive(Clone)]
pub(crate) struct SiteStorage {
    pub cluster: Arc<Cluster>,
    items: ItemCollections,
    others: [PhysicalCollection; DataKind::ALL.len()],
}

#[derive(Clone)]
enum ItemCollections {
    Pool(PhysicalCollection),
    Dedicated { database: String, site_key: String },
}

impl Index<DataKind> for SiteStorage {
    type Output = PhysicalCollection;

    fn index(&self, kind: DataKind) -> &PhysicalCollection {
        &self.others[kind as usize]
    }
}

impl SiteStorage {
    pub fn pool(cluster: Arc<Cluster>, pool: &str) -> Self {
        let physical = |kind: &dyn Display| cluster.physical("shared".into(), format!("{pool}@{kind}"));
        Self {
            items: ItemCollections::Pool(physical(&"items")),
            others: DataKind::ALL.map(|kind| physical(&kind)),
            cluster,
        }
    }

    pub fn dedicated(cluster: Arc<Cluster>, site_key: &str) -> Self {
        let database = format!("dedicated{}", Sha256::digest(site_key)[0] % DEDICATED_DATABASES);
        let others =
            DataKind::ALL.map(|kind| cluster.physical(database.clone(), format!("{site_key}@{kind}")));
        Self {
            others,
            items: ItemCollections::Dedicated { database, site_key: site_key.to_owned() },
            cluster,
        }
    }

    pub fn is_dedicated(&self) -> bool {
        matches!(self.items, ItemCollections::Dedicated { .. })
    }

    /// Where a pool keeps the items of all its sites.
    pub fn pooled_items(&self) -> Option<&PhysicalCollection> {
        if let ItemCollections::Pool(physical) = &self.items { Some(physical) } else { None }
    }

    /// Every physical collection of a pool.
    pub fn pool_collections(&self) -> impl Iterator<Item = &PhysicalCollection> {
        self.pooled_items().into_iter().chain(&self.others)
    }

    pub fn items(&self, database: Database, collection_key: &str) -> PhysicalCollection {
        match &self.items {
            ItemCollections::Pool(physical) => physical.clone(),
            ItemCollections::Dedicated { database: suffix, site_key } => {
                let stage = if database == Database::Live { "public" } else { "dev" };
                self.cluster.physical(suffix.clone(), format!("{site_key}@{stage}@{collection_key}"))
            }
        }
    }

    /// Creates the physical collections that do not depend on a site's definitions. It is safe to run twice.
    pub async fn prepare(&self) -> Result<()> {
        if let ItemCollections::Pool(physical) = &self.items {
            physical.prepare(indexes::of_pool(), true).await?;
        }
        self.prepare_others().await
    }

    /// Creates the collections for all but items. Storage that was made in format 1 lacks some of them.
    pub async fn prepare_others(&self) -> Result<()> {
        for kind in DataKind::ALL {
            self[kind].prepare(kind.indexes(), false).await?;
        }
        Ok(())
    }

    /// Creates what one collection needs, which in a pool is nothing more. It can run twice.
    pub async fn prepare_collection(&self, collection: &Collection) -> Result<()> {
        for database in Database::BOTH.into_iter().filter(|_| self.is_dedicated()) {
            self.items(database, &collection.key).prepare(indexes::of_collection(collection), true).await?;
        }
        Ok(())
    }
}
