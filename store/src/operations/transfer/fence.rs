//! Keeps a worker that was paused, and replaced meanwhile, from writing when it wakes.
//!
//! Each batch is a transaction that also writes the site's fence document, on the cluster being written, and
//! only while that document still names the worker.

use std::time::Duration;

use bson::{Document, RawDocumentBuf, doc};
use mongodb::{ClientSession, Collection};

use crate::mongo::{Cluster, PhysicalCollection, mongo_code};
use crate::site::JobLock;
use crate::{Error, Result, error};

const ATTEMPTS: u32 = 5;

pub(crate) struct Fence {
    fences: Collection<Document>,
    mine: Document,
    session: ClientSession,
}

/// An insert that a unique index refused.
pub(super) struct DuplicateKey {
    /// The document's position in its command.
    pub index: usize,
    /// Matches the document that has the value.
    pub holder: Document,
}

impl Fence {
    /// Stops all earlier holders of the site's lock from writing. The document is kept for as long as the site, since a
    /// paused worker may wake at any time.
    pub async fn raise(lock: &JobLock, cluster: &Cluster) -> Result<Self> {
        let (site, rank) = lock.amend(|record| Ok((record.key.clone(), record.version))).await?;
        // A client of its own, so that the session, which a successor kills, is never reused for a request.
        let (client, physical) = (cluster.private_client()?, Self::physical(cluster));
        let (fences, session) = (
            client.database(physical.database().name()).collection(physical.name()),
            client.start_session().await?,
        );
        let earlier = doc! {"_id": &site, "rank": {"$lt": rank}};
        if let Some::<Document>(former) = fences.find_one(earlier.clone()).await? {
            // A transaction that it left open would hold the document for a minute.
            let end = doc! {"killSessions": [former.get_document("session")?]};
            cluster.client.database("admin").run_command(end).await?;
        }
        let take = doc! {"$set": {"rank": rank, "session": session.id()}};
        match fences.update_one(earlier, take).upsert(true).await {
            Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => Err(replaced()),
            Err(error) => Err(error.into()),
            Ok(_) => Ok(Self { fences, mine: doc! {"_id": site, "rank": rank}, session }),
        }
    }

    pub fn physical(cluster: &Cluster) -> PhysicalCollection {
        cluster.physical("shared".into(), "fences".into())
    }

    pub(super) async fn check(&mut self) -> Result<()> {
        self.fences.find_one(self.mine.clone()).await?.map(drop).ok_or_else(replaced)
    }

    /// Runs write commands as one transaction. If a unique index refuses an insert, nothing is written and that insert
    /// is returned.
    pub(super) async fn write(
        &mut self,
        physical: &PhysicalCollection,
        commands: &[RawDocumentBuf],
    ) -> Result<Option<DuplicateKey>> {
        for attempt in 0..ATTEMPTS {
            self.session.start_transaction().await?;
            let outcome = match self.run(physical, commands).await {
                Ok(None) => self.session.commit_transaction().await.map(|()| None).map_err(Error::from),
                unfinished => self.session.abort_transaction().await.map_err(Error::from).and(unfinished),
            };
            match outcome {
                Err(error) if error.transient => {
                    tokio::time::sleep(Duration::from_millis(20 << attempt)).await
                }
                outcome => return outcome,
            }
        }
        Err(Error::unavailable())
    }

    async fn run(
        &mut self,
        physical: &PhysicalCollection,
        commands: &[RawDocumentBuf],
    ) -> Result<Option<DuplicateKey>> {
        let pass = self.fences.update_one(self.mine.clone(), doc! {"$inc": {"batches": 1_i64}});
        if pass.session(&mut self.session).await?.matched_count == 0 {
            return Err(replaced());
        }
        let database = self.fences.client().database(physical.database().name());
        for command in commands {
            let reply = database.run_raw_command(command.clone()).session(&mut self.session).await?;
            let refusal =
                reply.get_array("writeErrors").ok().and_then(|errors| errors.first()?.as_document());
            let Some(refusal) = refusal else { continue };
            let Ok(holder) = refusal.get_document("keyValue") else {
                return Err(Error::internal(format!("MongoDB refused a copy: {refusal}")));
            };
            return Ok(Some(DuplicateKey {
                index: refusal.get_i32("index")? as usize,
                holder: holder.clone(),
            }));
        }
        Ok(None)
    }
}

fn replaced() -> Error {
    error!(Unavailable, "Another server has taken the work over.")
}
