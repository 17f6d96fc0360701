//! Keeps one site from taking what belongs to all: rates, quotas, turns at heavy work, shares of gets, and a pace.
//!
//! Each server counts for itself, in memory.

mod pace;
mod quota;
mod rate;
mod shares;
mod turns;

use std::{sync::Arc, time::Duration};

use moka::policy::EvictionPolicy;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::turns::Turn;
pub(crate) use self::{pace::Pace, turns::Priority};
use crate::{Error, Result, Role, Site, Store, Visit};

const MOST_METERS: u64 = 20_000;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Each site")]
#[group(id = "fairness")]
pub struct Settings {
    /// Requests a second that this server takes for a site with no such limit of its own
    #[arg(long, env = "ALLOT_SITE_REQUESTS_PER_SECOND", value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    pub site_requests_per_second: Option<i64>,
    /// Items a minute that visitors may write through this server, to a site with no such limit of its own
    #[arg(long, env = "ALLOT_VISITOR_WRITES_PER_MINUTE", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    #[arg(default_value_t = Self::default().visitor_writes_per_minute)]
    pub visitor_writes_per_minute: i64,
    /// Items that a site with no such quota of its own may store
    #[arg(long, env = "ALLOT_MAX_SITE_ITEMS", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    pub max_site_items: Option<i64>,
    /// Bytes that a site with no such quota of its own may store
    #[arg(long, env = "ALLOT_MAX_SITE_BYTES", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    pub max_site_bytes: Option<i64>,
    /// Requests of one site that run at once
    #[arg(long, env = "ALLOT_MAX_SITE_REQUESTS", value_name = "N", default_value_t = Self::default().max_site_requests)]
    pub max_site_requests: usize,
    /// Slow queries of one site that run at once; quicker ones may be more [default: half the cores, at least 2]
    #[arg(long, env = "ALLOT_MAX_SITE_SLOW_QUERIES", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_site_slow_queries: Option<u16>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            site_requests_per_second: None,
            visitor_writes_per_minute: 600,
            max_site_items: None,
            max_site_bytes: None,
            max_site_requests: 1_000,
            max_site_slow_queries: None,
        }
    }
}

pub(crate) struct Fairness {
    settings: Settings,
    slow_queries: usize,
    half_the_cores: usize,
    company: Arc<pace::Company>,
    /// By site key. A meter outlives changes to its site, which would otherwise reset it.
    meters: moka::sync::Cache<String, Arc<Meter>, foldhash::fast::RandomState>,
}

/// What one site has used lately.
pub(crate) struct Meter {
    requests: rate::Rate,
    visitor_writes: rate::Rate,
    usage: quota::Estimate,
    shares: shares::Shares,
    turns: Arc<turns::Turns>,
    wide_turns: Arc<turns::Turns>,
    cores: Arc<Semaphore>,
    large_writes: Arc<Semaphore>,
}

impl Fairness {
    pub fn new(settings: Settings) -> Self {
        let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let meters = moka::sync::Cache::builder().max_capacity(MOST_METERS);
        Self {
            slow_queries: settings.max_site_slow_queries.map_or(half_the_cores.max(2), usize::from),
            meters: meters.eviction_policy(EvictionPolicy::lru()).build_with_hasher(Default::default()),
            half_the_cores,
            company: Arc::default(),
            settings,
        }
    }

    pub fn new_pace(&self) -> Pace {
        Pace::new(self.company.clone())
    }
}

impl Visit {
    /// Counts one request.
    pub fn admit(&self) -> Result<()> {
        let (site, settings) = (self.site(), &self.store().fairness.settings);
        if site.work.visits.len() > settings.max_site_requests {
            let message = format!(
                "The site has {} requests under way, which is its limit.",
                settings.max_site_requests
            );
            return Err(Error::rate_limited(message, Duration::from_secs(1)));
        }
        let Some(limit) = site.limits.requests_per_second.or(settings.site_requests_per_second) else {
            return Ok(());
        };
        self.meter().requests.take(1, limit, Duration::from_secs(1)).map_err(|wait| {
            Error::rate_limited(format!("The site is past its limit of {limit} requests a second."), wait)
        })
    }

    /// Counts items that the caller is about to insert, change or remove.
    pub(crate) fn admit_items(&self, count: usize) -> Result<()> {
        if self.caller().role != Role::Visitor {
            return Ok(());
        }
        let default = self.store().fairness.settings.visitor_writes_per_minute;
        let limit = self.site().limits.visitor_writes_per_minute.unwrap_or(default);
        self.meter().visitor_writes.take(count, limit, Duration::from_secs(60)).map_err(|wait| {
            Error::rate_limited(format!("Visitors may write {limit} items a minute to this site."), wait)
        })
    }

    /// Waits until the site may start a request that asks for many things at once, which costs this server's
    /// time and not only MongoDB's. These have a line of their own, since their queries take turns too.
    pub async fn wide_turn(&self) -> Turn {
        self.meter().wide_turns.take(Priority::Beginning).await
    }

    /// Runs long arithmetic away from the threads that serve requests, on at most half of the cores for one site.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let core = self.meter().cores.clone().acquire_owned().await;
        // The work keeps the core, since it goes on when its request is given up.
        let work = move || {
            let _core = core;
            work()
        };
        Ok(tokio::task::spawn_blocking(work).await?)
    }

    /// Waits until this server runs no other large `_updateMany` or `_removeMany` for the site.
    pub(crate) async fn large_write(&self) -> OwnedSemaphorePermit {
        self.meter().large_writes.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    pub(crate) fn shares(&self) -> &shares::Shares {
        &self.meter().shares
    }

    fn meter(&self) -> &Arc<Meter> {
        self.store().meter(self.site())
    }
}

impl Store {
    /// Waits until the site may start more heavy work, which lasts for as long as the turn is held.
    /// Never wait for one turn while holding another.
    pub(crate) async fn turn(&self, site: &Site, priority: Priority) -> Turn {
        self.meter(site).turns.take(priority).await
    }

    fn meter<'a>(&self, site: &'a Site) -> &'a Arc<Meter> {
        let Fairness { meters, slow_queries, half_the_cores, .. } = &self.fairness;
        let new = || {
            let turns = || Arc::new(turns::Turns::new(*slow_queries));
            Arc::new(Meter {
                requests: Default::default(),
                visitor_writes: Default::default(),
                usage: Default::default(),
                shares: Default::default(),
                turns: turns(),
                wide_turns: turns(),
                cores: Arc::new(Semaphore::new(*half_the_cores)),
                large_writes: Arc::new(Semaphore::new(1)),
            })
        };
        site.meter.get_or_init(|| meters.get_with_by_ref(&site.key, new))
    }
}
