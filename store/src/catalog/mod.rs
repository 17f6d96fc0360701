//! The catalog: which sites exist, where they lie and what they define; and how all servers agree on that.

mod cache;
mod follow;
mod format;
mod lease;
mod publish;
mod record;
mod work;

use std::sync::{
    Arc,
    atomic::{AtomicI32, AtomicU64},
};

use bson::{Document, oid::ObjectId};
use mongodb::Collection;
use parking_lot::Mutex;

pub(crate) use self::{
    cache::no_such_site,
    lease::{Epoch, LEASE, Lease},
    publish::Published,
    record::{Gate, Stage},
    work::{Awaited, Work},
};
pub use self::{format::FORMAT_VERSION, record::SiteRecord};
use crate::{Result, cluster::Cluster};

pub(crate) struct Catalog {
    /// The default cluster.
    pub cluster: Arc<Cluster>,
    pub database: mongodb::Database,
    pub sites: Collection<SiteRecord>,
    pub lease: Lease,
    /// The same database through connections of its own, so that a flood of requests cannot cost the lease.
    pub private: mongodb::Database,
    servers: Collection<Document>,
    notices: Collection<publish::Notice>,
    /// This server's id in `servers`.
    identity: Mutex<ObjectId>,
    register: Arc<work::Register>,
    /// The stored format that all servers were last known to read.
    format: AtomicI32,
    cache: cache::SiteCache,
    hits: AtomicU64,
    misses: AtomicU64,
}

impl Catalog {
    pub fn new(cluster: Arc<Cluster>) -> Result<Self> {
        let database = cluster.database("catalog");
        let private = cluster.private_client()?.database(database.name());
        Ok(Self {
            sites: database.collection("sites"),
            servers: private.collection("servers"),
            notices: private.collection("notices"),
            cluster,
            database,
            private,
            format: AtomicI32::default(),
            lease: Lease::default(),
            identity: Mutex::new(ObjectId::new()),
            register: Arc::default(),
            cache: cache::new(),
            hits: AtomicU64::default(),
            misses: AtomicU64::default(),
        })
    }
}
