//! Divides `--memory-bytes` between the caches and the work under way.

use allot_model::refuse;

use super::Settings;
use crate::Result;

/// Where a container finds its limit, under version 2 and version 1 of cgroups.
const LIMIT_FILES: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
/// Version 1 gives a number near 2^63 where there is no limit.
const NO_LIMIT: usize = 1 << 60;
const DEFAULT_BYTES: usize = 1536 << 20;

/// In bytes.
#[derive(Clone, Copy)]
pub struct MemoryPlan {
    /// The size of the memory budget.
    pub work: usize,
    /// A part of `work`: a schema is charged to that for as long as it is cached or in use.
    pub schemas: usize,
    pub months: usize,
    pub reads: usize,
    pub sites: usize,
    /// For each of the caches of documents, tokens and persisted queries.
    pub small_cache: usize,
}

impl MemoryPlan {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let limit =
            LIMIT_FILES.iter().find_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
        let default =
            limit.filter(|limit| *limit < NO_LIMIT).map_or(DEFAULT_BYTES, |limit: usize| limit / 4 * 3);
        let whole = settings.memory_bytes.map_or(default, |bytes| bytes as usize);
        let (months, sites, small_cache) =
            (settings.metric_cache_bytes.unwrap_or(whole / 6), whole / 24, whole / 48);
        if months > whole / 2 {
            refuse!(
                BadInput,
                "--metric-cache-bytes may be at most {}, half of --memory-bytes. Raise that too.",
                whole / 2
            );
        }
        let reads = settings.read_cache_bytes.unwrap_or(whole / 24);
        if reads > whole / 4 {
            refuse!(
                BadInput,
                "--read-cache-bytes may be at most {}, a quarter of --memory-bytes. Raise that too.",
                whole / 4
            );
        }
        Ok(Self {
            reads,
            work: whole - months - reads - sites - 3 * small_cache,
            schemas: whole / 16,
            months,
            sites,
            small_cache,
        })
    }
}
