//! Metrics: events go into an inbox, a fold adds them to their splits, and a read takes both from one snapshot.
//!
//! docs/metric-storage.md explains the design.

mod activity;
mod allowance;
mod cache;
mod clear;
mod define;
mod delivery;
mod erase;
mod event;
mod fetch;
mod files;
mod fold;
mod inbox;
mod input;
mod layout;
mod purge;
mod record;
mod report;
mod snapshot;
mod tally;
mod traffic;

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use allot_model::MetricDefinition;

pub use self::activity::ActivityLog;
use self::activity::ActivityWriter;
use self::cache::MonthCache;
pub(crate) use self::clear::clear_days;
pub use self::define::{define_metric, remove_metric};
pub(crate) use self::erase::erase_user;
pub use self::files::{
    ClearedRows, EventSample, FileLookup, FileNote, FileNotes, FileRun, FirstRows, SampleQuery,
};
use self::fold::Folder;
pub use self::input::read_segments;
pub use self::layout::{MetricPrefix, MonthPart, Splits};
pub(crate) use self::purge::{purge_expired_months, purge_metric};
pub use self::record::would_define;
pub use self::report::{
    Breakdown, BreakdownOrder, BreakdownQuestion, Bucket, Cohort, CountUsers, Measures, Question, Report,
    Row, Source, Spacing, funnel, retention, visitors_now,
};
pub use self::snapshot::{Outline, Snapshot};
pub use self::traffic::{Hit, HitKind, Visitor};
use crate::mongo::Batcher;
use crate::site::{SiteHandle, Store};

const FOLD_BYTES: NonZeroUsize = NonZeroUsize::new(24 << 20).unwrap();

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Metrics")]
#[group(id = "metrics")]
pub struct Settings {
    /// Milliseconds that a few events wait for more before they are folded
    #[arg(long, env = "ALLOT_FOLD_DELAY_MS", value_name = "N", default_value_t = 4_000)]
    pub fold_delay_ms: u32,
    /// Bytes of stored metrics that one transaction rewrites; keep it below a twentieth of MongoDB's cache
    #[arg(long, env = "ALLOT_FOLD_BYTES", value_name = "N", default_value_t = FOLD_BYTES)]
    pub fold_bytes: NonZeroUsize,
    /// Seconds that a visit which is sent as history waits for its next page view
    #[arg(long, env = "ALLOT_VISIT_WAIT_SECONDS", value_name = "N", default_value_t = 1_800)]
    pub visit_wait_seconds: u32,
}

/// What one server keeps for all sites' metrics. Events are recorded through it, and a [`Snapshot`] reads through it.
pub struct Metrics {
    pub folder: Arc<Folder>,
    pub(crate) activity: Arc<ActivityWriter>,
    cache: MonthCache,
    inserts: Arc<Batcher<inbox::Insert>>,
    visit_wait: Duration,
}

impl Metrics {
    pub fn new(store: Arc<Store>, settings: &Settings) -> Self {
        let delay = Duration::from_millis(settings.fold_delay_ms.into());
        Self {
            activity: ActivityWriter::new(&store).into(),
            cache: MonthCache::new(store.memory.months),
            folder: Folder::new(store, delay, settings.fold_bytes.get()).into(),
            inserts: Batcher::new(inbox::Insert),
            visit_wait: Duration::from_secs(settings.visit_wait_seconds.into()),
        }
    }
}

fn metric_prefix(handle: &SiteHandle, metric: &MetricDefinition) -> MetricPrefix {
    MetricPrefix::new(&handle.site().key, handle.caller().database, metric.key)
}
