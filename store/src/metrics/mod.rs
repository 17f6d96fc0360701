//! Metrics: events go into an inbox, a fold adds them to their splits, and a read takes both from one snapshot.
//!
//! docs/metric-storage.md explains the design.

mod allowance;
mod cache;
mod calendar;
mod clear;
mod define;
mod delivery;
mod event;
mod fold;
pub(crate) mod inbox;
mod input;
mod layout;
mod locks;
pub(crate) mod purge;
mod record;
mod report;
mod snapshot;
mod tally;

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

pub use self::{
    calendar::DayRange,
    delivery::Recorded,
    input::read_segments,
    layout::{MetricPrefix, MonthKey, Splits},
    report::{
        Breakdown, BreakdownOrder, BreakdownQuestion, Bucket, Conditions, CountUsers, Interval, Measures,
        Question, Report, Row, Source,
    },
    snapshot::{Outline, Snapshot},
    tally::{Amount, Tally, Values},
};
pub(crate) use self::{
    calendar::Month,
    clear::Clearing,
    layout::{SegmentSet, SetKey},
};
use crate::{Store, Visit, batch::Batcher, definitions::MetricDefinition};

const FOLD_BYTES: NonZeroUsize = NonZeroUsize::new(24 << 20).unwrap();

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Metrics")]
#[group(id = "metrics")]
pub struct Settings {
    /// Milliseconds that a few events wait for more before they are folded
    #[arg(long, env = "ALLOT_FOLD_DELAY_MS", value_name = "N", default_value_t = Self::default().fold_delay_ms)]
    pub fold_delay_ms: u32,
    /// Bytes of stored metrics that one transaction rewrites; keep it below a twentieth of MongoDB's cache
    #[arg(long, env = "ALLOT_FOLD_BYTES", value_name = "N", default_value_t = Self::default().fold_bytes)]
    pub fold_bytes: NonZeroUsize,
    /// Bytes of memory for the months that were read lately
    #[arg(long, env = "ALLOT_METRIC_CACHE_BYTES", value_name = "N", default_value_t = Self::default().metric_cache_bytes)]
    pub metric_cache_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { fold_delay_ms: 4_000, fold_bytes: FOLD_BYTES, metric_cache_bytes: 256 << 20 }
    }
}

/// What one server keeps for all sites' metrics.
pub(crate) struct Engine {
    cache: cache::MonthCache,
    folder: fold::Folder,
    inserts: Arc<Batcher<inbox::Insert>>,
    defining: locks::SiteLocks,
}

impl Engine {
    pub fn new(settings: &Settings) -> Self {
        Self {
            cache: cache::MonthCache::new(settings.metric_cache_bytes),
            folder: fold::Folder::new(
                Duration::from_millis(settings.fold_delay_ms.into()),
                settings.fold_bytes.get(),
            ),
            inserts: Batcher::new(inbox::Insert),
            defining: locks::SiteLocks::default(),
        }
    }
}

impl Store {
    /// The events that this server has accepted, or found abandoned, and has not yet seen folded.
    pub fn unfolded_events(&self) -> usize {
        self.metrics.folder.events()
    }

    /// The longest that a metric has had such events without its folding catching up.
    pub fn fold_lag(&self) -> Duration {
        self.metrics.folder.lag()
    }
}

impl Visit {
    fn metric_prefix(&self, metric: &MetricDefinition) -> MetricPrefix {
        MetricPrefix::new(&self.site().key, self.caller().database, metric.key)
    }
}
