//! The clusters that this server was given.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use allot_model::{quoted, refuse};

use super::cluster::Cluster;
use super::storage::{Placement, SiteStorage};
use super::{horizon::Horizon, near::Tag, tick::Tick};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Clusters(BTreeMap<String, Arc<Cluster>>);

impl Clusters {
    /// `uri` names the default cluster, and `others` are (name, URI). MongoDB need not be up yet.
    pub(crate) async fn new(uri: &str, others: &[(String, String)], near: Option<Tag>) -> Result<Self> {
        let mut clusters = BTreeMap::new();
        for (name, uri) in [(Cluster::DEFAULT.to_owned(), uri.to_owned())].iter().chain(others) {
            if clusters.insert(name.clone(), Arc::new(Cluster::new(name, uri, near.clone()).await?)).is_some()
            {
                refuse!(BadInput, "Two clusters are named {name}.");
            }
        }
        Ok(Self(clusters))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.0.values()
    }

    pub(crate) fn is_up(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|cluster| cluster.is_up())
    }

    /// Each cluster's name, and whether visitors read from a near member of it.
    pub fn near_members(&self) -> impl Iterator<Item = (&str, bool)> {
        self.all().map(|cluster| (cluster.name.as_str(), cluster.choose_near(&Horizon::near(Tick::FIRST))))
    }

    /// Refuses a cluster that an operator names and this server was not given.
    pub(crate) fn require(&self, name: &str) -> Result<()> {
        if !self.0.contains_key(name) {
            let known = itertools::join(self.0.keys(), ", ");
            refuse!(BadInput, "There is no cluster {}. This server has: {known}.", quoted(name));
        }
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Arc<Cluster>> {
        self.0.get(name).ok_or_else(|| {
            tracing::error!(cluster = name, "a site lies on a cluster that no --cluster names");
            Error::unavailable()
        })
    }

    pub(crate) fn storage(&self, placement: &Placement, site_key: &str) -> Result<SiteStorage> {
        let cluster = self.get(&placement.cluster)?.clone();
        Ok(match &placement.pool {
            Some(pool) => SiteStorage::pool(cluster, pool),
            None => SiteStorage::dedicated(cluster, site_key),
        })
    }

    /// Reports how long each command takes, to what `observer_of` gives for its cluster's name.
    pub fn time_commands<F: Fn(Duration) + Send + Sync + 'static>(&self, observer_of: impl Fn(&str) -> F) {
        for (name, cluster) in &self.0 {
            cluster.stopwatch.observer.get_or_init(|| Box::new(observer_of(name)));
        }
    }
}
