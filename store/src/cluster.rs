//! A MongoDB replica set.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bson::doc;
use mongodb::{
    Client,
    error::ErrorKind,
    event::{EventHandler, sdam::SdamEvent},
    options::{ClientOptions, ReadConcern, ReadPreference, WriteConcern},
};
use parking_lot::Mutex;

use crate::{Code, Result, refuse, shelf::Shelf, stopwatch::Stopwatch};

/// How long work waits for a replica set to elect a primary.
pub const ELECTION_WAIT: Duration = Duration::from_secs(30);

const REACH_PATIENCE: Duration = Duration::from_secs(5);

/// The wire version of MongoDB 8.0, whose `bulkWrite` reports on each write of a batch.
const MIN_WIRE_VERSION: i32 = 25;

pub(crate) struct Cluster {
    pub name: String,
    pub client: Client,
    /// Starts the name of every database that is used.
    pub prefix: String,
    pub stopwatch: Arc<Stopwatch>,
    options: ClientOptions,
    /// None while there is a primary.
    down_since: Arc<Mutex<Option<Instant>>>,
    shelves: moka::sync::Cache<(String, String), Shelf>,
}

impl Cluster {
    /// The cluster that holds the catalog, and new sites unless they ask for another.
    pub const DEFAULT: &str = "default";

    /// Sends nothing yet, so it succeeds while MongoDB is down.
    pub async fn new(name: &str, uri: &str) -> Result<Self> {
        let refused = |error: mongodb::error::Error| {
            Code::BadInput
                .because(format!("The MongoDB URI of cluster {name} cannot be used: {}", error.kind))
        };
        let mut options = ClientOptions::parse(uri).await.map_err(refused)?;
        options.write_concern = Some(WriteConcern::majority());
        options.read_concern = Some(ReadConcern::majority());
        options.selection_criteria = Some(ReadPreference::Primary.into());
        options.app_name.get_or_insert_with(|| "allot".into());
        options.max_pool_size.get_or_insert(100);
        options.server_selection_timeout.get_or_insert(ELECTION_WAIT);
        let (down_since, mut watched) = (Arc::new(Mutex::new(Some(Instant::now()))), options.clone());
        let noted = down_since.clone();
        watched.sdam_event_handler = Some(EventHandler::callback(move |event| {
            if let SdamEvent::TopologyDescriptionChanged(change) = event {
                let (mut since, is_down) = (noted.lock(), !change.new_description.has_writable_server());
                *since = is_down.then(|| since.unwrap_or_else(Instant::now));
            }
        }));
        let stopwatch = Arc::<Stopwatch>::default();
        watched.cmap_event_handler = Some(stopwatch.handler());
        Ok(Self {
            down_since,
            name: name.to_owned(),
            client: Client::with_options(watched).map_err(refused)?,
            prefix: options.default_database.clone().unwrap_or_else(|| "allot".into()),
            stopwatch,
            options,
            shelves: moka::sync::Cache::new(10_000),
        })
    }

    /// A client with connections of its own, for work that must not queue behind requests.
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
            refuse!(BadInput, "MongoDB (cluster {name}) refused the user or the password in its URI.");
        }
        let hello = hello?;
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

    /// As the driver last saw it. Background work skips a cluster that is down, or it would keep the others waiting.
    pub fn is_up(&self) -> bool {
        self.down_for().is_none()
    }

    pub fn down_for(&self) -> Option<Duration> {
        self.down_since.lock().map(|since| since.elapsed())
    }

    /// For work that had better fail soon than wait out an election.
    pub async fn reach(self: &Arc<Self>) -> Result<()> {
        let cluster = self.clone();
        match tokio::time::timeout(REACH_PATIENCE, tokio::spawn(async move { cluster.check().await })).await {
            Ok(checked) => checked?,
            Err(_) => refuse!(Unavailable, "The cluster {} cannot be reached.", self.name),
        }
    }

    pub fn database(&self, suffix: &str) -> mongodb::Database {
        self.client.database(&format!("{}_{suffix}", self.prefix))
    }

    pub fn shelf(&self, database_suffix: String, name: String) -> Shelf {
        let key = (database_suffix, name);
        self.shelves.get_with_by_ref(&key, || Shelf::new(&self.name, self.database(&key.0), &key.1))
    }
}
