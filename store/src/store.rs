//! The store as a whole: its connections, and its life from start to stop.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Code, Limits, Placement, Result,
    catalog::Catalog,
    clock,
    cluster::Cluster,
    fairness::{self, Fairness},
    items,
    jobs::Sweepers,
    metrics,
    placement::Home,
    refuse,
    sites::PoolSettings,
};

/// How long a stopping server waits for its writes.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "store")]
pub struct Settings {
    #[command(flatten)]
    pub fairness: fairness::Settings,
    #[command(flatten)]
    pub pools: PoolSettings,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub metrics: metrics::Settings,
}

pub struct Store {
    pub limits: Limits,
    pub(crate) pool_settings: PoolSettings,
    pub(crate) fairness: Fairness,
    pub(crate) clusters: BTreeMap<String, Arc<Cluster>>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) metrics: metrics::Engine,
    pub(crate) items: items::Shared,
    pub(crate) sweepers: Sweepers,
    /// Writes that a stopping server lets finish.
    pub(crate) tasks: TaskTracker,
    /// Tells background work to wind down.
    pub(crate) stopping: CancellationToken,
    /// Ends the heartbeats, which the last writes still need.
    stopped: CancellationToken,
}

impl Store {
    /// `uri` names the default cluster, and `others` are (name, URI). MongoDB need not be up yet.
    pub async fn new(uri: &str, others: &[(String, String)], settings: Settings) -> Result<Arc<Self>> {
        settings.limits.check()?;
        let default = Arc::new(Cluster::new(Cluster::DEFAULT, uri).await?);
        let catalog = Arc::new(Catalog::new(default.clone())?);
        let mut clusters = BTreeMap::from([(default.name.clone(), default)]);
        for (name, uri) in others {
            if clusters.insert(name.clone(), Arc::new(Cluster::new(name, uri).await?)).is_some() {
                refuse!(BadInput, "Two clusters are named {name}.");
            }
        }
        Ok(Arc::new(Self {
            items: items::Shared::new(&settings.limits),
            limits: settings.limits,
            pool_settings: settings.pools,
            fairness: Fairness::new(settings.fairness),
            clusters,
            catalog,
            metrics: metrics::Engine::new(&settings.metrics),
            sweepers: Sweepers::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
        }))
    }

    /// Waits for MongoDB, however long that takes, and starts the background work. It fails only if waiting
    /// cannot help, as when the data is from a newer release.
    pub async fn start(self: &Arc<Self>) -> Result<()> {
        while let Err(error) = self.open_catalog().await {
            if error.code != Code::Unavailable {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        let (catalog, stopped) = (self.catalog.clone(), self.stopped.clone());
        tokio::spawn(stopped.run_until_cancelled_owned(async move { catalog.follow().await }));
        self.in_background(Self::sweep_jobs);
        self.in_background(Self::sweep_inboxes);
        self.in_background(Self::sweep_remains);
        self.in_background(Self::measure_pools);
        self.in_background(|store| async move { store.catalog.await_older_servers().await });
        for cluster in self.clusters.values() {
            let (abandoned, cluster) = (cluster.clone(), cluster.clone());
            self.in_background(|_| async move { abandoned.end_abandoned_transactions().await });
            self.in_background(|_| async move {
                while !cluster.is_up() {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                cluster.check_image_expiry().await;
            });
        }
        while self.catalog.lease.wait(crate::ELECTION_WAIT).await.is_err() {}
        Ok(())
    }

    async fn open_catalog(&self) -> Result<()> {
        self.catalog.cluster.check().await?;
        let sent = std::time::Instant::now();
        let hello = self.catalog.database.run_command(bson::doc! {"hello": 1}).await?;
        clock::observe(sent, *hello.get_datetime("localTime")?);
        self.catalog.migrate().await
    }

    /// Runs a loop until the server stops.
    pub(crate) fn in_background<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work(self.clone())));
    }

    /// Why this server should be sent no requests, if so. It stays ready through an election, which they wait out.
    pub fn why_not_ready(&self) -> Option<&'static str> {
        if self.catalog.lease.lapsed_for().is_none_or(|lapse| lapse >= crate::ELECTION_WAIT) {
            return Some("waiting for MongoDB");
        }
        (clock::skew().abs() > clock::MAX_SKEW).then_some("this server's clock is far from MongoDB's")
    }

    /// Whether requests can start. If not, they wait for the catalog's primary.
    pub fn has_lease(&self) -> bool {
        self.catalog.lease.held().is_some()
    }

    /// Lets writes under way finish, then tells the other servers that this one has gone.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        let finished = tokio::time::timeout(STOP_PATIENCE, self.tasks.wait()).await.is_ok();
        self.stopped.cancel();
        if finished && self.has_lease() {
            _ = tokio::time::timeout(Duration::from_secs(2), self.catalog.leave()).await;
        }
    }

    /// Refuses a cluster that an operator names and this server was not given.
    pub(crate) fn require_cluster(&self, name: &str) -> Result<()> {
        if !self.clusters.contains_key(name) {
            let known = itertools::join(self.clusters.keys(), ", ");
            crate::refuse!(
                BadInput,
                "There is no cluster {}. This server has: {known}.",
                crate::quoted(name)
            );
        }
        Ok(())
    }

    pub(crate) fn cluster(&self, name: &str) -> Result<&Arc<Cluster>> {
        self.clusters.get(name).ok_or_else(|| {
            tracing::error!(cluster = name, "a site lies on a cluster that no --cluster names");
            crate::Error::unavailable()
        })
    }

    pub(crate) fn home(&self, placement: &Placement, site_key: &str) -> Result<Home> {
        let cluster = self.cluster(&placement.cluster)?.clone();
        Ok(match &placement.pool {
            Some(pool) => Home::pool(cluster, pool),
            None => Home::dedicated(cluster, site_key),
        })
    }
}
