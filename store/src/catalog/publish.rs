//! The one way to change a site: commit the change, then wait until every server works by it.

use std::{sync::Arc, time::Duration};

use bson::{doc, oid::ObjectId};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{Awaited, Catalog, SiteRecord, lease::LEASE, no_such_site};
use crate::{ELECTION_WAIT, Result, clock, refuse};

/// Half of what MongoDB allows a document, so that the rest of a site's record always has room to change.
const MAX_DEFINITIONS_BYTES: usize = 8 << 20;

/// Asks every server to say when it has finished its older work on a site.
#[derive(Deserialize, Serialize)]
pub(super) struct Notice {
    #[serde(rename = "_id")]
    id: ObjectId,
    site: String,
    awaited: Awaited,
    acknowledged: Vec<ObjectId>,
    at: Option<bson::DateTime>,
}

#[derive(Deserialize)]
struct Peer {
    #[serde(rename = "_id")]
    id: ObjectId,
    leased: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Published {
    /// Some server's lease had lapsed. It starts nothing new, and acknowledges no write made under the old record.
    /// But its reads and writes that were under way may go on for [`ELECTION_WAIT`] more.
    pub excused: bool,
}

impl Catalog {
    pub async fn record(&self, id: &str) -> Result<SiteRecord> {
        self.cluster.read(|| self.sites.find_one(doc! {"_id": id})).await?.ok_or_else(|| no_such_site(id))
    }

    /// Commits a change to a site's record. `change` runs again if another change came first.
    pub async fn amend<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send,
    ) -> Result<T> {
        loop {
            let mut record = self.record(id).await?;
            let outcome = change(&mut record)?;
            if self.replace(record).await? {
                return Ok(outcome);
            }
        }
    }

    /// Stores a changed record, unless the stored one is no longer the one that was read.
    pub async fn replace(&self, mut record: SiteRecord) -> Result<bool> {
        let unchanged = doc! {"_id": &record.id, "key": &record.key, "version": record.version};
        record.version += 1;
        let stored = record.stored()?;
        if stored.get_document("definitions")?.as_bytes().len() > MAX_DEFINITIONS_BYTES {
            refuse!(
                LimitExceeded,
                "A site's definitions may take {} MiB in all.",
                MAX_DEFINITIONS_BYTES >> 20
            );
        }
        let replaced = self
            .sites
            .clone_with_type::<bson::RawDocumentBuf>()
            .replace_one(unchanged, stored)
            .await?
            .matched_count
            == 1;
        self.register.outdate(&record.id);
        Ok(replaced)
    }

    /// Returns once no server has `awaited` work under an earlier record of the site. The caller must not
    /// hold such work itself.
    pub async fn publish(&self, site: &str, awaited: Awaited) -> Result<Published> {
        self.register.outdate(site);
        let (published, ()) = tokio::join!(self.ask_peers(site, awaited), self.register.drain(site, awaited));
        published
    }

    async fn ask_peers(&self, site: &str, awaited: Awaited) -> Result<Published> {
        let mut silent = self.peers().await?;
        let mut excused = silent.iter().any(|peer| !peer.leased);
        silent.retain(|peer| peer.leased);
        if silent.is_empty() {
            return Ok(Published { excused });
        }
        let (id, at) = (ObjectId::new(), Some(clock::date()));
        self.notices
            .insert_one(Notice { id, site: site.to_owned(), awaited, acknowledged: vec![], at })
            .await?;

        let mut pause = Duration::from_millis(2);
        while !silent.is_empty() {
            tokio::time::sleep(pause).await;
            pause = (pause * 5 / 4).min(Duration::from_millis(100));
            let Some(notice) = self.notices.find_one(doc! {"_id": id}).await? else {
                refuse!(Unavailable, "The change is stored, but a server has not confirmed it.");
            };
            silent.retain(|peer| !notice.acknowledged.contains(&peer.id));
            if !silent.is_empty() {
                // A server that is no longer listed has finished its work and left.
                let known = self.peers().await?;
                silent =
                    known.into_iter().filter(|peer| silent.iter().any(|old| old.id == peer.id)).collect();
                excused |= silent.iter().any(|peer| !peer.leased);
                silent.retain(|peer| peer.leased);
            }
        }
        Ok(Published { excused })
    }

    /// Notices name their site, and would otherwise outlast it by some minutes.
    pub async fn forget_notices(&self, site: &str) -> Result<()> {
        self.notices.delete_many(doc! {"site": site}).await?;
        Ok(())
    }

    /// The other servers that may still be using their caches. Only MongoDB's clock is consulted.
    async fn peers(&self) -> Result<Vec<Peer>> {
        let within = |age: Duration| doc! {"$lte": [{"$subtract": ["$$NOW", "$at"]}, age.as_millis() as i64]};
        let identity = *self.identity.lock();
        let listed = doc! {"_id": {"$ne": identity}, "$expr": within(LEASE + ELECTION_WAIT)};
        let peers = self.servers.clone_with_type::<Peer>();
        Ok(peers.find(listed).projection(doc! {"leased": within(LEASE)}).await?.try_collect().await?)
    }

    pub(super) async fn acknowledge(self: Arc<Self>, notice: Notice, identity: ObjectId) {
        self.register.drain(&notice.site, notice.awaited).await;
        let done = doc! {"$addToSet": {"acknowledged": identity}};
        while *self.identity.lock() == identity
            && let Err(error) = self.notices.update_one(doc! {"_id": notice.id}, done.clone()).await
        {
            tracing::warn!(%error, "could not acknowledge a change");
            tokio::time::sleep(LEASE / 4).await;
        }
    }
}
