//! Keeps this server's lease: sends heartbeats, and watches the catalog for them, for notices and for changed sites.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bson::{Document, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::{change_stream::event::ChangeStreamEvent, options::ReturnDocument};

use super::{Catalog, format::FORMAT_VERSION, publish::Notice};
use crate::mongo::{PROCESS, clock};
use crate::{Error, Result};

const HEARTBEAT: Duration = Duration::from_millis(400);

impl Catalog {
    /// Runs for as long as the server does.
    pub(crate) async fn follow(self: &Arc<Self>) {
        loop {
            let Err(error) = self.follow_one_stream().await;
            tracing::warn!(%error, "lost the catalog's change stream");
            self.lease.give_up();
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    /// A new change stream may have missed notices. So the server takes a new id, and whoever waits for the old id sees
    /// its lease lapse and stops waiting.
    async fn follow_one_stream(self: &Arc<Self>) -> Result<std::convert::Infallible> {
        let (identity, began) = (ObjectId::new(), Instant::now());
        let wanted = doc! {"$or": [
            {"ns.coll": self.sites.name(), "operationType": {"$ne": "insert"}},
            {"ns.coll": self.notices.name(), "operationType": "insert"},
            {"ns.coll": self.servers.name(), "documentKey._id": identity},
        ]};
        let kept = doc! {
            "operationType": 1, "ns": 1, "documentKey": 1, "updateDescription": 1,
            "fullDocument": {"_id": 1, "site": 1, "awaited": 1, "acknowledged": 1, "sentMs": 1},
        };
        let mut stream =
            self.private.watch().pipeline([doc! {"$match": wanted}, doc! {"$project": kept}]).await?;
        *self.identity.lock() = identity;
        self.in_flight.outdate_all();

        let listen = async {
            while let Some(event) = stream.try_next().await? {
                self.handle_event(event, identity, began)?;
            }
            Err(Error::unavailable())
        };
        tokio::select! {
            ended = listen => ended,
            never = self.send_heartbeats(identity, began) => Ok(never),
        }
    }

    async fn send_heartbeats(&self, identity: ObjectId, began: Instant) -> std::convert::Infallible {
        let mut was_far = false;
        loop {
            let sent = Instant::now();
            let heartbeat = doc! {
                "$set": {"sentMs": (sent - began).as_millis() as i64, "format": FORMAT_VERSION},
                "$setOnInsert": {"process": PROCESS.as_str()},
                "$currentDate": {"at": true},
            };
            let heartbeat = self.servers.find_one_and_update(doc! {"_id": identity}, heartbeat).upsert(true);
            match heartbeat.return_document(ReturnDocument::After).await {
                Ok(stored) => {
                    stored.iter().flat_map(|heartbeat| heartbeat.get_datetime("at")).for_each(|at| {
                        clock::observe(sent, *at);
                    })
                }
                Err(error) => tracing::warn!(%error, "a heartbeat failed"),
            }
            let is_far = clock::skew().abs() > clock::MAX_SKEW;
            if is_far && !was_far {
                let seconds_ahead = clock::skew().as_secs();
                tracing::error!(
                    seconds_ahead,
                    "this server's clock is far from MongoDB's, so it is not ready"
                );
            }
            was_far = is_far;
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    fn handle_event(
        self: &Arc<Self>,
        event: ChangeStreamEvent<Document>,
        identity: ObjectId,
        began: Instant,
    ) -> Result<()> {
        let collection = event.ns.and_then(|ns| ns.coll).unwrap_or_default();
        let written = event.full_document.or(event.update_description.map(|update| update.updated_fields));
        if collection == self.sites.name() {
            match event.document_key {
                Some(key) => self.in_flight.outdate(key.get_str("_id")?),
                None => self.in_flight.outdate_all(),
            }
        } else if collection == self.notices.name() {
            let notice: Notice = bson::deserialize_from_document(written.unwrap_or_default())?;
            tokio::spawn(self.clone().acknowledge(notice, identity));
        } else if let Some(sent) = written.and_then(|heartbeat| heartbeat.get_i64("sentMs").ok()) {
            self.lease.renew(began + Duration::from_millis(sent.unsigned_abs()));
        }
        Ok(())
    }

    /// Tells the other servers not to wait for this one any more. Call it only when all of its work has ended.
    pub(crate) async fn leave(&self) -> Result<()> {
        self.lease.give_up();
        let identity = *self.identity.lock();
        self.servers.delete_one(doc! {"_id": identity}).await?;
        Ok(())
    }
}
