//! The random salts under which nameless visitors are told apart, one for each day of a site.
//!
//! They lie in the catalog and not with the site's data, so that no backup of a site has them.

use std::{sync::Arc, time::Duration};

use bson::{Binary, DateTime, doc, spec::BinarySubtype};
use jiff::civil::Date;
use moka::{Expiry, future::Cache};
use mongodb::{Collection, options::ReturnDocument};
use serde::Deserialize;

use super::{Catalog, record::Lineage};
use crate::{Error, Result, mongo::clock, mongo::ids_under, task};

const KEPT_FOR: Duration = Duration::from_hours(48);
/// About what a salt takes in the cache.
const CACHED_BYTES: usize = 256;

pub(crate) struct Salts {
    stored: Collection<Salt>,
    cache: Cache<(Lineage, Date), Arc<Salt>>,
}

#[derive(Deserialize)]
pub(crate) struct Salt {
    pub salt: Binary,
    expires: DateTime,
}

impl Salts {
    pub fn new(catalog: &Catalog, cache_bytes: usize) -> Self {
        let cache = Cache::builder().max_capacity((cache_bytes / CACHED_BYTES) as u64).expire_after(AsStored);
        Self { stored: catalog.database.collection("salts"), cache: cache.build() }
    }

    /// The first server to ask makes it.
    pub async fn of(&self, site: Lineage, day: Date) -> Result<Arc<Salt>> {
        let fetch = async {
            let salt = Binary { subtype: BinarySubtype::Generic, bytes: rand::random::<[u8; 32]>().into() };
            let insert = doc! {"$setOnInsert": {"salt": salt, "expires": clock::date_in(KEPT_FOR)}};
            let stored = self.stored.clone();
            let upsert = async move {
                let update = stored.find_one_and_update(doc! {"_id": format!("{site}@{day}")}, insert);
                update.upsert(true).return_document(ReturnDocument::After).await
            };
            task::spawn(upsert)
                .await??
                .map(Arc::new)
                .ok_or_else(|| Error::internal("an upsert returned nothing"))
        };
        self.cache.try_get_with((site, day), fetch).await.map_err(Arc::unwrap_or_clone)
    }

    pub async fn forget_site(&self, site: Lineage) -> Result<()> {
        self.stored.delete_many(ids_under(site)).await?;
        Ok(())
    }
}

/// A salt leaves a server's memory when it leaves MongoDB.
struct AsStored;

impl<K> Expiry<K, Arc<Salt>> for AsStored {
    fn expire_after_create(&self, _: &K, salt: &Arc<Salt>, _: std::time::Instant) -> Option<Duration> {
        Some(salt.expires.saturating_duration_since(clock::date()))
    }
}
