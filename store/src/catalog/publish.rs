//! How a site's record is changed: the change is stored, and then published, which waits until every server uses it.

use std::{sync::Arc, time::Duration};

use allot_model::refuse;
use bson::{Document, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::options::ReplaceOneModel;
use serde::{Deserialize, Serialize};

use super::Catalog;
use super::directory::no_such_site;
use super::in_flight::WaitFor;
use super::lease::LEASE;
use super::record::{SiteRecord, Stage};
use crate::Result;
use crate::mongo::{Batch, ELECTION_WAIT, clock};

/// Half of what MongoDB allows a document, so that the rest of a site's record always has room to change.
const MAX_DEFINITIONS_BYTES: usize = 8 << 20;
/// With the definitions that are still to come. One that MongoDB would refuse must not fail other sites' writes with it.
const MAX_RECORD_BYTES: usize = 15 << 20;

/// Asks every server to confirm that it has no work left under an older version of a site.
#[derive(Deserialize, Serialize)]
pub(super) struct Notice {
    #[serde(rename = "_id")]
    id: ObjectId,
    site: String,
    awaited: WaitFor,
    acknowledged: Vec<ObjectId>,
    at: Option<bson::DateTime>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Peer {
    #[serde(rename = "_id")]
    id: ObjectId,
    leased: bool,
}

/// Lists the servers, but for one, that may still be using their caches, by MongoDB's clock.
pub(super) struct Peers(pub mongodb::Collection<Peer>);

impl Batch for Peers {
    type Key = ObjectId;
    type Input = ();
    type Output = Vec<Peer>;

    const CAPACITY: usize = 1000;

    fn weight((): &()) -> usize {
        1
    }

    async fn run(&self, identity: &ObjectId, calls: Vec<()>) -> Result<Vec<Vec<Peer>>> {
        let within = |age: Duration| doc! {"$lte": [{"$subtract": ["$$NOW", "$at"]}, age.as_millis() as i64]};
        let listed = self.0.find(doc! {"_id": {"$ne": identity}, "$expr": within(LEASE + ELECTION_WAIT)});
        Ok(vec![listed.projection(doc! {"leased": within(LEASE)}).await?.try_collect().await?; calls.len()])
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Published {
    /// Whether a server was not waited for, because its lease had lapsed. Such a server starts nothing new and
    /// acknowledges no write, but its commands that were under way may go on for up to [`ELECTION_WAIT`].
    pub lease_lapsed: bool,
}

impl SiteRecord {
    /// Matches the stored record while it is this one.
    pub(crate) fn unchanged(&self) -> Document {
        doc! {"_id": &self.id, "key": &self.key, "version": self.version}
    }
}

impl Catalog {
    pub(crate) async fn record(&self, id: &str) -> Result<SiteRecord> {
        Ok(bson::deserialize_from_slice(self.stored_record(id).await?.as_bytes())?)
    }

    pub(crate) async fn stored_record(&self, id: &str) -> Result<bson::RawDocumentBuf> {
        self.cluster.read(|| self.records.submit(&(), id.to_owned())).await?.ok_or_else(|| no_such_site(id))
    }

    /// Commits a change to a site's record. `change` runs again if another change came first.
    pub(crate) async fn amend<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send,
    ) -> Result<T> {
        loop {
            let mut record = self.record(id).await?;
            let (unchanged, outcome) = (record.unchanged(), change(&mut record)?);
            if self.replace(unchanged, record).await? {
                return Ok(outcome);
            }
        }
    }

    /// Stores a changed record, unless the stored one is no longer the one that was read.
    pub(crate) async fn replace(&self, unchanged: Document, mut record: SiteRecord) -> Result<bool> {
        record.version += 1;
        let stored = record.stored()?;
        if stored.get_document("definitions")?.as_bytes().len() > MAX_DEFINITIONS_BYTES
            || stored.as_bytes().len() > MAX_RECORD_BYTES
        {
            refuse!(
                LimitExceeded,
                "A site's definitions may take {} MiB in all.",
                MAX_DEFINITIONS_BYTES >> 20
            );
        }
        let replace = ReplaceOneModel::builder().namespace(self.sites.namespace()).filter(unchanged);
        let replaced = self.writes.write(replace.replacement(Document::try_from(stored)?).build()).await?;
        self.in_flight.outdate(&record.id);
        Ok(replaced)
    }

    /// Returns once no server has `awaited` work under an earlier record of the site. The caller must not
    /// hold such work itself.
    pub(crate) async fn publish(&self, site: &str, awaited: WaitFor) -> Result<Published> {
        self.in_flight.outdate(site);
        let (published, ()) =
            tokio::join!(self.ask_peers(site, awaited), self.in_flight.drain(site, awaited));
        published
    }

    async fn ask_peers(&self, site: &str, awaited: WaitFor) -> Result<Published> {
        let mut silent = self.peers().await?;
        let mut lease_lapsed = silent.iter().any(|peer| !peer.leased);
        silent.retain(|peer| peer.leased);
        if silent.is_empty() {
            return Ok(Published { lease_lapsed });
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
                lease_lapsed |= silent.iter().any(|peer| !peer.leased);
                silent.retain(|peer| peer.leased);
            }
        }
        Ok(Published { lease_lapsed })
    }

    /// For a removed site. Notices hold its id, and would otherwise stay for some minutes.
    pub(crate) async fn forget_notices(&self, site: &str) -> Result<()> {
        self.notices.delete_many(doc! {"site": site}).await?;
        Ok(())
    }

    async fn peers(&self) -> Result<Vec<Peer>> {
        let identity = *self.identity.lock();
        self.peers.submit(&identity, ()).await
    }

    pub(super) async fn acknowledge(self: Arc<Self>, notice: Notice, identity: ObjectId) {
        self.in_flight.drain(&notice.site, notice.awaited).await;
        let done = doc! {"$addToSet": {"acknowledged": identity}};
        while *self.identity.lock() == identity
            && let Err(error) = self.notices.update_one(doc! {"_id": notice.id}, done.clone()).await
        {
            tracing::warn!(%error, "could not acknowledge a change");
            tokio::time::sleep(LEASE / 4).await;
        }
    }

    /// Commits a change to the record of a site that is being served.
    pub(crate) async fn amend_site<T>(
        &self,
        id: &str,
        mut change: impl FnMut(&mut SiteRecord) -> Result<T> + Send,
    ) -> Result<T> {
        let if_served = |record: &mut SiteRecord| {
            if record.stage == Stage::Serving { change(record) } else { Err(no_such_site(id)) }
        };
        self.amend(id, if_served).await
    }
}
