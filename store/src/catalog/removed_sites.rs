//! What is kept of a removed site, so that a new site with the same id gets neither its data nor its tokens.

use bson::doc;
use foldhash::HashMap;
use futures::TryStreamExt;
use itertools::Itertools;
use mongodb::Collection;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Catalog, record::SiteRecord};
use crate::Result;

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Predecessors {
    /// A digest, so that not even the id of a removed site is kept.
    #[serde(rename = "_id")]
    digest: String,
    count: i64,
    /// The second from which tokens are valid for a new site with this id. None if no earlier site was ever served.
    pub tokens_from: Option<i64>,
}

impl Predecessors {
    pub fn next_key(&self, id: &str) -> String {
        format!("{id}~{}", self.count + 1)
    }
}

impl Catalog {
    /// For each id, the removed sites that had it, if any.
    pub(crate) async fn predecessors(&self, ids: &[&str]) -> Result<Vec<Option<Predecessors>>> {
        let digests = ids.iter().map(|id| digest(id)).collect_vec();
        let removed = self.removed_sites();
        let found = self.cluster.read(|| removed.find(doc! {"_id": {"$in": &digests}})).await?;
        let found: HashMap<_, _> = found.map_ok(|found| (found.digest.clone(), found)).try_collect().await?;
        Ok(digests.iter().map(|digest| found.get(digest).cloned()).collect())
    }

    /// A key for the site's id that no site has had or will get. Hold the site's lock.
    pub(crate) async fn reserve_key(&self, site: &SiteRecord) -> Result<String> {
        let earlier = self.predecessors(&[&site.id]).await?.pop().flatten();
        let count = earlier.map_or(0, |earlier| earlier.count).max(number_of(&site.key)) + 1;
        let reserved = SiteRecord { key: format!("{}~{count}", site.id), ..site.clone() };
        self.remember_removal(&reserved, None).await.and(Ok(reserved.key))
    }

    pub(crate) async fn remember_removal(&self, site: &SiteRecord, tokens_from: Option<i64>) -> Result<()> {
        let remember = doc! {"$max": {"count": number_of(&site.key), "tokensFrom": tokens_from}};
        self.removed_sites().update_one(doc! {"_id": digest(&site.id)}, remember).upsert(true).await?;
        Ok(())
    }

    fn removed_sites(&self) -> Collection<Predecessors> {
        self.database.collection("removed")
    }
}

pub(super) fn number_of(key: &str) -> i64 {
    key.split_once('~').and_then(|(_, number)| number.parse().ok()).unwrap_or(1)
}

fn digest(id: &str) -> String {
    hex::encode(&Sha256::digest(id)[..16])
}

/// The id of the site that is stored under a key.
pub(crate) fn id_of(key: &str) -> &str {
    key.split_once('~').map_or(key, |(id, _)| id)
}
