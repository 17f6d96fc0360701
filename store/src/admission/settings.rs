//! The flags that size the budgets, the rates and the quotas.

use clap::value_parser;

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
