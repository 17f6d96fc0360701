//! What one site has used lately, and what it has under way.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Mutex, Semaphore};

use super::Settings;
use super::gets::GetBudget;
use super::pace::{Neighbours, Pace};
use super::quota::StorageQuota;
use super::rate::Rate;
use super::throttle::Throttle;
use crate::{Error, Result, catalog::SiteLimits, task};

pub(crate) struct Budget {
    settings: Settings,
    requests: Rate,
    visitor_writes: Rate,
    pub quota: Arc<StorageQuota>,
    pub gets: GetBudget,
    pub pace: Pace,
    /// For queries that may cost MongoDB any amount of work.
    pub queries: Arc<Throttle>,
    /// For requests that ask for many things at once. It is apart from `queries`, which such a request then waits for.
    pub wide_requests: Arc<Throttle>,
    /// Held by a large `_updateMany` or `_removeMany`.
    pub large_write: Arc<Mutex<()>>,
    /// Held while events define a metric, so that of many first events only one does.
    pub defining_metrics: Mutex<()>,
    /// Held while months are fetched, so that the site's other readers then find them in the cache.
    pub fetching_metrics: Mutex<()>,
    cores: Arc<Semaphore>,
}

impl Budget {
    pub(super) fn new(settings: &Settings, cores: usize, neighbours: Arc<Neighbours>) -> Self {
        let throttle =
            || Throttle::new(settings.max_site_slow_queries.map_or(cores.max(2), usize::from)).into();
        Self {
            settings: settings.clone(),
            requests: Rate::default(),
            visitor_writes: Rate::default(),
            quota: StorageQuota::new(settings).into(),
            gets: GetBudget::default(),
            pace: Pace::new(neighbours),
            queries: throttle(),
            wide_requests: throttle(),
            large_write: Arc::default(),
            defining_metrics: Mutex::default(),
            fetching_metrics: Mutex::default(),
            cores: Semaphore::new(cores).into(),
        }
    }

    /// Counts one request. `running` includes it.
    pub fn admit_request(&self, limits: SiteLimits, running: usize) -> Result<()> {
        let (most, second) = (self.settings.max_site_requests, Duration::from_secs(1));
        if running > most {
            return Err(Error::rate_limited(
                format!("The site has {most} requests under way, which is its limit."),
                second,
            ));
        }
        let Some(limit) = limits.requests_per_second.or(self.settings.site_requests_per_second) else {
            return Ok(());
        };
        self.requests.take(1, limit, second).map_err(|wait| {
            Error::rate_limited(format!("The site is past its limit of {limit} requests a second."), wait)
        })
    }

    pub fn admit_visitor_writes(&self, limits: SiteLimits, items: usize) -> Result<()> {
        let limit = limits.visitor_writes_per_minute.unwrap_or(self.settings.visitor_writes_per_minute);
        self.visitor_writes.take(items, limit, Duration::from_secs(60)).map_err(|wait| {
            Error::rate_limited(format!("Visitors may write {limit} items a minute to this site."), wait)
        })
    }

    /// Runs long arithmetic away from the threads that serve requests, on at most half of the cores for one site.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let core = self.cores.clone().acquire_owned().await;
        // The work holds the permit, since it goes on when its request is given up.
        let work = move || {
            let _core = core;
            work()
        };
        Ok(task::spawn_blocking(work).await?)
    }
}
