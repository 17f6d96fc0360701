//! Where a site's data lies, and the names of the physical collections there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Database, Result, cluster::Cluster, definitions::Collection, items, ledger, metrics, shelf::Shelf,
};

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
pub(crate) struct Home {
    pub cluster: Arc<Cluster>,
    pub splits: Shelf,
    pub inbox: Shelf,
    pub ledger: Shelf,
    items: ItemShelves,
}

#[derive(Clone)]
enum ItemShelves {
    Pool(Shelf),
    Dedicated { database: String, site_key: String },
}

impl Home {
    pub fn pool(cluster: Arc<Cluster>, pool: &str) -> Self {
        let shelf = |kind| cluster.shelf("shared".into(), format!("{pool}@{kind}"));
        Self {
            splits: shelf("splits"),
            inbox: shelf("inbox"),
            ledger: shelf("ledger"),
            items: ItemShelves::Pool(shelf("items")),
            cluster,
        }
    }

    pub fn dedicated(cluster: Arc<Cluster>, site_key: &str) -> Self {
        let database = format!("dedicated{}", Sha256::digest(site_key)[0] % DEDICATED_DATABASES);
        let shelf = |kind| cluster.shelf(database.clone(), format!("{site_key}@{kind}"));
        let (splits, inbox, ledger) = (shelf("splits"), shelf("inbox"), shelf("ledger"));
        Self {
            splits,
            inbox,
            ledger,
            items: ItemShelves::Dedicated { database, site_key: site_key.to_owned() },
            cluster,
        }
    }

    pub fn is_dedicated(&self) -> bool {
        matches!(self.items, ItemShelves::Dedicated { .. })
    }

    /// Where a pool keeps the items of all its sites.
    pub fn pooled_items(&self) -> Option<&Shelf> {
        if let ItemShelves::Pool(shelf) = &self.items { Some(shelf) } else { None }
    }

    pub fn items(&self, database: Database, collection_key: &str) -> Shelf {
        match &self.items {
            ItemShelves::Pool(shelf) => shelf.clone(),
            ItemShelves::Dedicated { database: suffix, site_key } => {
                let stage = if database == Database::Live { "public" } else { "dev" };
                self.cluster.shelf(suffix.clone(), format!("{site_key}@{stage}@{collection_key}"))
            }
        }
    }

    /// Creates what the home has whatever collections its sites define. It can run twice.
    pub async fn prepare(&self) -> Result<()> {
        if let ItemShelves::Pool(shelf) = &self.items {
            shelf.prepare(items::index::of_pool(), true).await?;
        }
        self.splits.prepare(Vec::new(), false).await?;
        self.inbox.prepare(metrics::inbox::indexes(), false).await?;
        self.prepare_ledger().await
    }

    /// A home that was made in format 1 has none.
    pub async fn prepare_ledger(&self) -> Result<()> {
        self.ledger.prepare(ledger::indexes(), false).await
    }

    /// Creates what one collection needs, which in a pool is nothing more. It can run twice.
    pub async fn prepare_collection(&self, collection: &Collection) -> Result<()> {
        for database in Database::BOTH.into_iter().filter(|_| self.is_dedicated()) {
            self.items(database, &collection.key)
                .prepare(items::index::of_collection(collection), true)
                .await?;
        }
        Ok(())
    }
}
