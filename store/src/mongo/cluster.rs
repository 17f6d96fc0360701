//! A MongoDB replica set.

use std::{sync::Arc, time::Duration};

use allot_model::refuse;
use bson::{Timestamp, doc};
use mongodb::Client;
use mongodb::error::ErrorKind;
use mongodb::event::EventHandler;
use mongodb::options::{ClientOptions, DriverInfo, ReadConcern, ReadPreference, WriteConcern};

use super::idle::PROCESS;
use super::near::{Near, Tag};
use super::{horizon::Horizon, physical::PhysicalCollection, primary::Primary, stopwatch::Stopwatch};
use crate::{Error, Result, error, task};

/// How long work waits for a replica set to elect a primary.
pub const ELECTION_WAIT: Duration = Duration::from_secs(30);

const REACH_TIMEOUT: Duration = Duration::from_secs(5);

/// The wire version of MongoDB 8.0, whose `bulkWrite` reports on each write of a batch.
const MIN_WIRE_VERSION: i32 = 25;

/// How long MongoDB may keep the earlier versions of items, which subscriptions need for a moment only.
const MAX_IMAGE_SECONDS: i64 = 3600;

pub(crate) struct Cluster {
    pub name: String,
    pub client: Client,
    /// The prefix of the names of all databases that Allot uses.
    pub prefix: String,
    pub stopwatch: Arc<Stopwatch>,
    pub near: Option<Near>,
    options: ClientOptions,
    primary: Arc<Primary>,
    collections: moka::sync::Cache<(String, String), PhysicalCollection>,
}

impl Cluster {
    /// The cluster that holds the catalog, and new sites unless they ask for another.
    pub const DEFAULT: &str = "default";

    /// Sends nothing yet, so it succeeds while MongoDB is down.
    pub async fn new(name: &str, uri: &str, near: Option<Tag>) -> Result<Self> {
        let refused = |error: mongodb::error::Error| {
            error!(BadInput, "The MongoDB URI of cluster {name} cannot be used: {}", error.kind)
        };
        let mut options = ClientOptions::parse(uri).await.map_err(refused)?;
        options.write_concern = Some(WriteConcern::majority());
        options.read_concern = Some(ReadConcern::majority());
        options.selection_criteria = Some(ReadPreference::Primary.into());
        options.app_name.get_or_insert_with(|| "allot".into());
        options.driver_info = Some(DriverInfo::builder().name(PROCESS.as_str()).build());
        options.max_pool_size.get_or_insert(100);
        options.server_selection_timeout.get_or_insert(ELECTION_WAIT);
        let (primary, stopwatch) = (Arc::new(Primary::new()), Arc::<Stopwatch>::default());
        let (mut watched, of_topology) = (options.clone(), primary.clone());
        watched.sdam_event_handler =
            Some(EventHandler::callback(move |event| of_topology.note_topology(&event)));
        let (of_connections, timer) = (primary.clone(), stopwatch.clone());
        watched.cmap_event_handler = Some(EventHandler::callback(move |event| {
            of_connections.note_connection(&event);
            timer.note(event);
        }));
        Ok(Self {
            primary,
            name: name.to_owned(),
            client: Client::with_options(watched).map_err(refused)?,
            prefix: options.default_database.clone().unwrap_or_else(|| "allot".into()),
            stopwatch,
            near: near.map(|tag| Near::new(tag, options.clone())).transpose().map_err(refused)?,
            options,
            collections: moka::sync::Cache::new(10_000),
        })
    }

    /// A client with connections of its own, for work that must not queue behind requests. A change stream needs one:
    /// it stays on a primary that has stepped down, and on the main client each of its commands would look like an election.
    pub fn private_client(&self) -> Result<Client> {
        Ok(Client::with_options(self.options.clone())?)
    }

    /// What this server calls itself to MongoDB.
    pub fn app_name(&self) -> Option<&str> {
        self.options.app_name.as_deref()
    }

    /// Refuses a MongoDB that Allot cannot run on.
    pub async fn check(&self) -> Result<()> {
        let (hello, name) = (self.client.database("admin").run_command(doc! {"hello": 1}).await, &self.name);
        if hello.as_ref().is_err_and(|error| matches!(*error.kind, ErrorKind::Authentication { .. })) {
            let source = self.options.credential.as_ref().and_then(|user| user.source.as_deref());
            refuse!(
                BadInput,
                "MongoDB (cluster {name}) refused the user or the password in its URI. It looked for the user in \
                 the database {}. If the user was made in another, name that one, as in authSource=admin.",
                source.unwrap_or("admin")
            );
        }
        let hello = hello?;
        if hello.get_str("msg").is_ok_and(|kind| kind == "isdbgrid") {
            refuse!(
                BadInput,
                "MongoDB (cluster {name}) is a mongos, and sharded clusters are not supported. Name a replica set, \
                 and add more with --cluster."
            );
        }
        if !hello.contains_key("setName") {
            refuse!(
                BadInput,
                "MongoDB (cluster {name}) is not a replica set, which transactions and change streams need. \
                 Start mongod with --replSet and run rs.initiate(); one node is enough."
            );
        }
        if hello.get_i32("maxWireVersion")? < MIN_WIRE_VERSION {
            refuse!(BadInput, "MongoDB (cluster {name}) is older than 8.0. Upgrade it.");
        }
        Ok(())
    }

    /// Warns if MongoDB keeps what was erased for long, as the earlier versions that it stores for change streams.
    pub async fn check_image_expiry(&self) {
        let (admin, ask) =
            (self.client.database("admin"), doc! {"getClusterParameter": "changeStreamOptions"});
        let reply = admin.run_command(ask).await.unwrap_or_default();
        let seconds = || {
            let options = reply.get_array("clusterParameters").ok()?.first()?.as_document()?;
            options.get_document("preAndPostImages").ok()?.get_i64("expireAfterSeconds").ok()
        };
        if seconds().is_none_or(|seconds| seconds > MAX_IMAGE_SECONDS) {
            tracing::warn!(
                cluster = self.name,
                setting_was_read = !reply.is_empty(),
                remedy = "db.adminCommand({setClusterParameter: \
                          {changeStreamOptions: {preAndPostImages: {expireAfterSeconds: 600}}}})",
                "MongoDB may keep removed items as pre-images for over an hour"
            );
        }
    }

    /// Runs a read so that it sees every write that any server acknowledged before it. After an election it may
    /// run twice.
    pub async fn read<T, E, F>(&self, read: impl Fn() -> F) -> Result<T>
    where
        F: IntoFuture<Output = Result<T, E>>,
        Error: From<E>,
    {
        loop {
            let term = self.primary.caught_up(&self.client, &self.prefix).await?;
            let outcome = read().await?;
            if self.primary.term() == term {
                return Ok(outcome);
            }
        }
    }

    /// The time of the latest write that a read from the primary would see now.
    pub async fn committed(&self, client: &Client) -> Result<Timestamp> {
        let database = client.database(&self.prefix);
        let read = || database.run_command(doc! {"find": "barrier", "readConcern": {"level": "majority"}});
        Ok(self.read(read).await?.get_timestamp("operationTime")?)
    }

    /// Whether a near member may answer a query's next read. If so, the query is bound to that member.
    pub fn choose_near(&self, horizon: &Horizon) -> bool {
        self.near.as_ref().is_some_and(|near| near.member(horizon).is_some())
    }

    /// It changes whenever the primary may have.
    pub fn term(&self) -> u64 {
        self.primary.term()
    }

    /// A session whose reads all see the data as it is now. One read of `physical` fixes that instant.
    pub async fn snapshot(&self, physical: &PhysicalCollection) -> Result<mongodb::ClientSession> {
        let begin = || async {
            let mut session = self.client.start_session().snapshot(true).await?;
            physical
                .find_one(doc! {"_id": ""})
                .read_concern(ReadConcern::snapshot())
                .session(&mut session)
                .await?;
            mongodb::error::Result::Ok(session)
        };
        self.read(begin).await
    }

    /// Whether it has a primary, as the driver last saw. Background work skips a cluster that has none.
    pub fn is_up(&self) -> bool {
        self.down_for().is_none()
    }

    pub fn down_for(&self) -> Option<Duration> {
        self.primary.down_since().map(|since| since.elapsed())
    }

    /// Fails within seconds if the cluster is down, where other commands would wait for an election.
    pub async fn reach(self: &Arc<Self>) -> Result<()> {
        let cluster = self.clone();
        match tokio::time::timeout(REACH_TIMEOUT, task::spawn(async move { cluster.check().await })).await {
            Ok(checked) => checked?,
            Err(_) => refuse!(Unavailable, "The cluster {} cannot be reached.", self.name),
        }
    }

    pub fn database(&self, suffix: &str) -> mongodb::Database {
        self.client.database(&format!("{}_{suffix}", self.prefix))
    }

    /// Matches the names of the databases that hold sites' data.
    pub fn site_databases(&self) -> bson::Document {
        doc! {"$regex": format!("^{}_(shared|dedicated[0-9]+)$", regex::escape(&self.prefix))}
    }

    pub fn physical(&self, database_suffix: String, name: String) -> PhysicalCollection {
        let key = (database_suffix, name);
        self.collections
            .get_with_by_ref(&key, || PhysicalCollection::new(&self.name, self.database(&key.0), &key.1))
    }
}
