//! The catalog: which sites exist, where they lie and what they define; and how all servers agree on that.

mod abandoned;
mod bases;
mod batched;
mod directory;
mod follow;
mod format;
mod in_flight;
mod jobs;
mod lease;
mod limits;
mod pools;
mod publish;
mod record;
mod relocations;
mod removed_sites;
mod revocations;
mod rollouts;
mod salts;
mod transitions;

use std::{sync::Arc, sync::atomic::AtomicI32};

use bson::{Document, oid::ObjectId};
use mongodb::Collection;
use parking_lot::Mutex;

pub use self::directory::SiteFilter;
pub(crate) use self::directory::{already_exists, no_such_site};
pub use self::format::FORMAT_VERSION;
use self::in_flight::InFlightRegistry;
pub(crate) use self::in_flight::{InFlight, WaitFor};
pub(crate) use self::jobs::{
    Clearing, CopyTask, Erasure, HeldLock, Job, Jobs, Move, OldCopy, Queue, Removal, Task,
};
pub use self::jobs::{ConflictPolicy, CopyMode, FailedJob, FailedJobState, JobKind};
use self::lease::Lease;
pub(crate) use self::lease::{Epoch, LEASE};
pub(crate) use self::limits::SiteLimits;
pub use self::limits::SiteLimitsChange;
pub use self::pools::Pool;
pub(crate) use self::pools::{PoolSettings, Pools};
use self::publish::Notice;
pub(crate) use self::publish::Published;
pub use self::record::{Lineage, SiteRecord};
pub(crate) use self::record::{Stage, WriteGate, collection_removed};
pub(crate) use self::relocations::Relocations;
pub use self::relocations::{Relocation, RelocationState};
pub(crate) use self::removed_sites::id_of;
pub(crate) use self::rollouts::Outcome;
pub use self::rollouts::{Rollout, RolloutConflict, RolloutOptions, RolloutState, Rollouts};
pub(crate) use self::salts::Salts;
use crate::Result;
use crate::mongo::{Batcher, Cluster, DataKind, PhysicalCollection, clock};

pub struct Catalog {
    /// The default cluster.
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) database: mongodb::Database,
    pub(crate) sites: Collection<SiteRecord>,
    pub(crate) lease: Lease,
    /// The catalog's database over separate connections, so that a flood of requests cannot delay heartbeats.
    pub(crate) private: mongodb::Database,
    servers: Collection<Document>,
    notices: Collection<Notice>,
    records: batched::Reads,
    locks: batched::Reads,
    writes: batched::Writes,
    private_writes: batched::Writes,
    peers: Arc<Batcher<publish::Peers>>,
    /// This server's id in `servers`.
    identity: Mutex<ObjectId>,
    pub(crate) in_flight: Arc<InFlightRegistry>,
    /// The stored format that all servers were last known to read.
    format: AtomicI32,
}

impl Catalog {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Result<Self> {
        let database = cluster.database("catalog");
        let private = cluster.private_client()?.database(database.name());
        Ok(Self {
            sites: database.collection("sites"),
            servers: private.collection("servers"),
            notices: private.collection("notices"),
            records: batched::reads_of(&database, "sites"),
            locks: batched::reads_of(&private, "locks"),
            writes: batched::writes_of(&database),
            private_writes: batched::writes_of(&private),
            peers: Batcher::new(publish::Peers(private.collection("servers"))),
            cluster,
            database,
            private,
            format: AtomicI32::default(),
            lease: Lease::default(),
            identity: Mutex::new(ObjectId::new()),
            in_flight: Arc::default(),
        })
    }

    /// The inbox or the splits of all sites' activity.
    pub(crate) fn activity(&self, kind: DataKind) -> PhysicalCollection {
        self.cluster.physical("catalog".into(), format!("activity@{kind}"))
    }

    /// Checks the cluster, learns its time, and prepares the stored format.
    pub(crate) async fn open(&self) -> Result<()> {
        self.cluster.check().await?;
        let sent = std::time::Instant::now();
        let hello = self.database.run_command(bson::doc! {"hello": 1}).await?;
        clock::observe(sent, *hello.get_datetime("localTime")?);
        self.migrate().await
    }
}
