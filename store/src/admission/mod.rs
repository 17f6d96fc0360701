//! Keeps one client from taking what belongs to its site, and one site from taking what belongs to all.
//!
//! Whatever is scarce is a [`Budget`]. A request's [`Account`] holds its part of them, and counts its client's rates.
//! Each server counts for itself, in memory. docs/load.md explains the design.

mod account;
mod budget;
mod client;
mod cpu;
mod holder;
mod item_locks;
mod memory;
mod meter;
mod quota;
mod rates;
mod site_load;

use std::{sync::Arc, time::Duration};

use clap::value_parser;
use moka::policy::EvictionPolicy;

pub use self::account::Account;
pub use self::budget::{Budget, Claim};
pub use self::client::Client;
pub use self::cpu::LARGE_BYTES;
pub use self::holder::Holder;
pub(crate) use self::item_locks::{ItemLocks, LockedItems};
pub use self::memory::MemoryPlan;
pub use self::rates::{Rate, Rates};
pub(crate) use self::site_load::QueryPermit;
pub use self::site_load::SiteLoad;
use self::site_load::{SHARED_GET_BYTES, SLOW_MS};
use crate::catalog::id_of;

const MOST_SITES: u64 = 20_000;
const MOST_IMPORTS: usize = 16;
const MOST_SITE_IMPORTS: usize = 2;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Load")]
#[group(id = "admission")]
pub struct Settings {
    /// Bytes for caches and all work under way [default: three quarters of the container's limit, or 1.5 GiB]
    #[arg(long, env = "ALLOT_MEMORY_BYTES", value_name = "N", value_parser = value_parser!(u64).range(16 << 20..))]
    pub memory_bytes: Option<u64>,
    /// Bytes of that for the months of metrics that were read lately [default: a sixth]
    #[arg(long, env = "ALLOT_METRIC_CACHE_BYTES", value_name = "N")]
    pub metric_cache_bytes: Option<usize>,
    /// Bytes of that for cached reads of items; 0 turns the cache off [default: a 24th]
    #[arg(long, env = "ALLOT_READ_CACHE_BYTES", value_name = "N")]
    pub read_cache_bytes: Option<usize>,
    /// Requests of sites that run at once
    #[arg(long, env = "ALLOT_MAX_CONCURRENT_REQUESTS", value_name = "N", default_value_t = 2_000)]
    pub max_concurrent_requests: usize,
    /// Requests of one site that run at once
    #[arg(long, env = "ALLOT_MAX_SITE_REQUESTS", value_name = "N", default_value_t = 1_000)]
    pub max_site_requests: usize,
    /// Slow queries of one site that run at once; quicker ones may be more
    #[arg(long, env = "ALLOT_MAX_SITE_SLOW_QUERIES", value_name = "N", value_parser = value_parser!(u16).range(1..))]
    #[arg(default_value_t = 2)]
    pub max_site_slow_queries: u16,
    /// Items a minute that one visitor's address may write to one site
    #[arg(long, env = "ALLOT_CLIENT_WRITES_PER_MINUTE", value_name = "N", default_value_t = 60)]
    pub client_writes_per_minute: usize,
    /// Items a minute that one member may write
    #[arg(long, env = "ALLOT_MEMBER_WRITES_PER_MINUTE", value_name = "N", default_value_t = 1_000)]
    pub member_writes_per_minute: usize,
    /// Events a minute that one visitor's address or one member may send to one site; a long one counts as several
    #[arg(long, env = "ALLOT_CLIENT_EVENTS_PER_MINUTE", value_name = "N", default_value_t = 600)]
    pub client_events_per_minute: usize,
    /// Requests a second that this server takes for a site with no such limit of its own
    #[arg(long, env = "ALLOT_SITE_REQUESTS_PER_SECOND", value_name = "N", value_parser = value_parser!(i64).range(1..))]
    pub site_requests_per_second: Option<i64>,
    /// Items a minute that visitors may write through this server, to a site with no such limit of its own
    #[arg(long, env = "ALLOT_VISITOR_WRITES_PER_MINUTE", value_name = "N", value_parser = value_parser!(i64).range(0..))]
    #[arg(default_value_t = 600)]
    pub visitor_writes_per_minute: i64,
    /// Items that a site with no such quota of its own may store
    #[arg(long, env = "ALLOT_MAX_SITE_ITEMS", value_name = "N", value_parser = value_parser!(i64).range(0..))]
    pub max_site_items: Option<i64>,
    /// Bytes that a site with no such quota of its own may store
    #[arg(long, env = "ALLOT_MAX_SITE_BYTES", value_name = "N", value_parser = value_parser!(i64).range(0..))]
    pub max_site_bytes: Option<i64>,
}

pub struct Admission {
    /// In bytes.
    pub memory: Arc<Budget>,
    pub requests: Arc<Budget>,
    /// Imports whose files are arriving or being read.
    imports: Arc<Budget>,
    /// In bytes of the requests that are being polled.
    cpu: Arc<Budget>,
    /// In expected milliseconds of the commands that may cost MongoDB any amount of work.
    queries: Arc<Budget>,
    /// In expected bytes of the items in shared gets.
    gets: Arc<Budget>,
    pub rates: Rates,
    pub(crate) meter: meter::Meter,
    settings: Settings,
    /// How long a request waits for memory.
    max_wait: Duration,
}

impl Admission {
    pub fn new(settings: Settings, memory_bytes: usize, max_wait: Duration) -> Arc<Self> {
        // With what the rule leaves free, so many clients can run a slow query each, but one cannot run them all.
        let site_queries = (9 * usize::from(settings.max_site_slow_queries) + 1) * SLOW_MS / 8;
        // One client can hold all of these, and still leave what the rule asks.
        let site_gets = SHARED_GET_BYTES + SHARED_GET_BYTES / 4;
        Arc::new(Self {
            memory: Budget::new("memory", memory_bytes, usize::MAX),
            requests: Budget::new("requests", settings.max_concurrent_requests, settings.max_site_requests),
            imports: Budget::new("imports", MOST_IMPORTS, MOST_SITE_IMPORTS),
            cpu: cpu::budget(),
            queries: Budget::new("queries", 16 * site_queries, site_queries),
            gets: Budget::new("gets", (memory_bytes / 48).max(4 * site_gets), site_gets),
            rates: Rates::default(),
            meter: Default::default(),
            settings,
            max_wait,
        })
    }

    pub fn budgets(&self) -> [&Arc<Budget>; 6] {
        [&self.memory, &self.requests, &self.cpu, &self.queries, &self.gets, &self.imports]
    }
}

/// By site key. A site's load outlives changes to the site, which would otherwise reset it.
pub(crate) struct SiteLoads(moka::sync::Cache<String, Arc<SiteLoad>, foldhash::fast::RandomState>);

impl SiteLoads {
    pub fn new() -> Self {
        let loads =
            moka::sync::Cache::builder().max_capacity(MOST_SITES).eviction_policy(EvictionPolicy::lru());
        Self(loads.build_with_hasher(Default::default()))
    }

    pub fn of(&self, admission: &Arc<Admission>, site_key: &str) -> Arc<SiteLoad> {
        self.0.get_with_by_ref(site_key, || SiteLoad::new(admission.clone(), id_of(site_key)).into())
    }
}
