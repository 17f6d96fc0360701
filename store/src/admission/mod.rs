//! Keeps one site from taking what belongs to all: rates, quotas, and limits on the work under way.
//!
//! Each server counts for itself, in memory.

mod budget;
mod gets;
mod item_locks;
mod pace;
mod quota;
mod rate;
mod throttle;

use std::sync::Arc;

use moka::policy::EvictionPolicy;

pub(crate) use self::budget::Budget;
pub(crate) use self::item_locks::ItemLocks;
use self::pace::Neighbours;
pub(crate) use self::throttle::{Priority, ThrottlePermit};

const MOST_BUDGETS: u64 = 20_000;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Each site")]
#[group(id = "admission")]
pub struct Settings {
    /// Requests a second that this server takes for a site with no such limit of its own
    #[arg(long, env = "ALLOT_SITE_REQUESTS_PER_SECOND", value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    pub site_requests_per_second: Option<i64>,
    /// Items a minute that visitors may write through this server, to a site with no such limit of its own
    #[arg(long, env = "ALLOT_VISITOR_WRITES_PER_MINUTE", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    #[arg(default_value_t = 600)]
    pub visitor_writes_per_minute: i64,
    /// Items that a site with no such quota of its own may store
    #[arg(long, env = "ALLOT_MAX_SITE_ITEMS", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    pub max_site_items: Option<i64>,
    /// Bytes that a site with no such quota of its own may store
    #[arg(long, env = "ALLOT_MAX_SITE_BYTES", value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    pub max_site_bytes: Option<i64>,
    /// Requests of one site that run at once
    #[arg(long, env = "ALLOT_MAX_SITE_REQUESTS", value_name = "N", default_value_t = 1_000)]
    pub max_site_requests: usize,
    /// Slow queries of one site that run at once; quicker ones may be more [default: half the cores, at least 2]
    #[arg(long, env = "ALLOT_MAX_SITE_SLOW_QUERIES", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub max_site_slow_queries: Option<u16>,
}

pub(crate) struct Admission {
    settings: Settings,
    half_the_cores: usize,
    neighbours: Arc<Neighbours>,
    /// By site key. A budget outlives changes to its site, which would otherwise reset it.
    budgets: moka::sync::Cache<String, Arc<Budget>, foldhash::fast::RandomState>,
}

impl Admission {
    pub fn new(settings: Settings) -> Self {
        let budgets =
            moka::sync::Cache::builder().max_capacity(MOST_BUDGETS).eviction_policy(EvictionPolicy::lru());
        let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        Self {
            settings,
            half_the_cores,
            neighbours: Arc::default(),
            budgets: budgets.build_with_hasher(Default::default()),
        }
    }

    pub fn budget(&self, site_key: &str) -> Arc<Budget> {
        let new = || Budget::new(&self.settings, self.half_the_cores, self.neighbours.clone()).into();
        self.budgets.get_with_by_ref(site_key, new)
    }
}
