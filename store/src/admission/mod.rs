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
mod settings;
mod site_load;

use std::{sync::Arc, time::Duration};

pub use self::account::Account;
pub use self::budget::{Budget, Claim};
pub use self::client::Client;
pub use self::cpu::LARGE_BYTES;
pub use self::holder::Holder;
pub(crate) use self::item_locks::{ItemLocks, LockedItems};
pub use self::memory::MemoryPlan;
pub use self::meter::Activity;
pub use self::rates::{Rate, Rates};
pub use self::settings::Settings;
pub use self::site_load::SiteLoad;
pub(crate) use self::site_load::{QueryPermit, SiteLoads};
use self::site_load::{SHARED_GET_BYTES, SLOW_MS};

const MAX_IMPORTS: usize = 16;
const MAX_SITE_IMPORTS: usize = 2;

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
            imports: Budget::new("imports", MAX_IMPORTS, MAX_SITE_IMPORTS),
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
