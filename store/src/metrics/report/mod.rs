//! Answers questions about one metric over one range of days.
//!
//! Each answer asks its [`Source`] once, for all that it needs, so that a dashboard's answers share a query.

mod breakdown;
mod funnel;
mod load;
mod periods;
mod ranking;
mod retention;
mod selection;
mod series;
mod sheets;
mod subtraction;
mod users;
mod view;

use std::{collections::HashMap, sync::Arc};

use allot_model::{
    DayRange, MetricDefinition, Moment, Month, SegmentFilter, SetKey, Shift, TrafficMetric, quoted, refuse,
};
use futures::future::BoxFuture;
use jiff::civil::Date;
use parking_lot::Mutex;

pub use self::breakdown::{Breakdown, BreakdownOrder, BreakdownQuestion, Row};
pub use self::funnel::funnel;
pub use self::periods::Spacing;
pub use self::retention::{Cohort, retention};
use self::selection::Selection;
pub use self::series::Bucket;
use self::users::DistinctUsers;
use self::view::SegmentView;
use super::delivery::no_such_metric;
use super::layout::{MetricPrefix, MonthPart, Sheet, Splits};
use super::metric_prefix;
use super::snapshot::{Outline, Snapshot};
use super::tally::Tally;
use crate::site::SiteHandle;
use crate::{Error, Result, mongo::clock};

/// Gathers the keys that one request's answers ask for, and passes them to its [`Snapshot`] together.
pub trait Source: Send + Sync {
    fn snapshot(&self) -> &Snapshot;
    fn outline(&self, metric: MetricPrefix) -> BoxFuture<'_, Result<Arc<Outline>>>;
    fn months(&self, parts: Vec<MonthPart>) -> BoxFuture<'_, Result<HashMap<MonthPart, Arc<Splits>>>>;
}

pub struct Question {
    pub metric: String,
    pub from: Option<Date>,
    pub to: Option<Date>,
    pub last_days: Option<i32>,
    pub filter: SegmentFilter,
}

/// Distinct users cost far more to read than tallies, so they are counted only when asked for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum CountUsers {
    Yes,
    No,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Measures {
    pub tally: Tally,
    /// Whether some of the tally came by subtraction, so that its least and greatest value are not known.
    pub lacks_extremes: bool,
    /// `None` where users were not kept, or not asked for.
    pub users: Option<u64>,
}

/// By segment set, and whether its rest is included.
type Selections = HashMap<(SetKey, bool), Arc<Selection>>;

#[derive(Clone)]
pub struct Report {
    source: Arc<dyn Source>,
    definition: Arc<MetricDefinition>,
    prefix: MetricPrefix,
    outline: Arc<Outline>,
    filter: Arc<SegmentFilter>,
    range: DayRange,
    /// Set if the range ends within its last day. All figures then come from the hours.
    last_hour: Option<Moment>,
    oldest_kept: Option<Month>,
    selections: Arc<Mutex<Selections>>,
}

impl Report {
    /// `None` if there is no such metric.
    pub async fn open(source: Arc<dyn Source>, question: Question) -> Result<Option<Self>> {
        let handle = source.snapshot().handle();
        let today = handle.site().today();
        let range = DayRange::new(question.from, question.to, question.last_days, today)?;
        let Some(definition) = handle.view().definitions.metrics.get(&question.metric).cloned() else {
            return Ok(None);
        };
        require_readable(handle, &definition)?;
        SegmentView::fitting(&definition, &question.filter, None)?;
        let prefix = metric_prefix(handle, &definition);
        Ok(Some(Self {
            outline: source.outline(prefix.clone()).await?,
            filter: question.filter.into(),
            oldest_kept: definition.oldest_kept(today),
            last_hour: None,
            selections: Arc::default(),
            source,
            definition,
            prefix,
            range,
        }))
    }

    async fn open_existing(source: Arc<dyn Source>, question: Question) -> Result<Self> {
        let missing = no_such_metric(&question.metric);
        Self::open(source, question).await?.ok_or(missing)
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn range(&self) -> DayRange {
        self.range
    }

    /// With `so_far`, a range that is not over is compared with as much of the earlier one.
    pub fn previous(&self, by: Shift, so_far: bool) -> Result<Self> {
        let (site, range) = (self.source.snapshot().handle().site(), self.range.previous(by)?);
        let mut last_hour = None;
        if so_far && (self.range.to == site.today() || self.last_hour.is_some()) {
            if !self.filter.is_empty() {
                refuse!(
                    BadInput,
                    "`soFar` needs hours, which are kept for a whole metric. Leave out it or the filter."
                );
            }
            let then = range.to.to_datetime(site.zone.to_datetime(clock::now()).time());
            let then = Moment::of(site.zone.to_timestamp(then).map_err(Error::internal)?, &site.zone)?;
            // Where the clocks skipped this time, it may fall on the next day.
            let hour = if then.month.date(then.day) == range.to { then.hour } else { u8::MAX };
            last_hour = Some(Moment { month: Month::of(range.to), day: range.to.day().unsigned_abs(), hour });
        }
        Ok(Self { range, last_hour, selections: Arc::default(), ..self.clone() })
    }

    pub async fn is_complete(&self) -> Result<bool> {
        let views = self.views(None, CountUsers::No).await?;
        Ok(self.is_kept() && self.load_for(&[&views]).await?.miss_nothing(&views.counters))
    }

    pub async fn total(&self, users: CountUsers) -> Result<Measures> {
        if self.last_hour.is_some() {
            let tally = self.hours(&self.load([Sheet::TOTALS]).await?).map(|(_, tally)| tally).sum();
            return Ok(Measures { tally, ..Measures::default() });
        }
        let count = |users: DistinctUsers| users.by_row(1).map(|counts| counts[0]);
        self.with_figures(users, move |selection, users| Measures {
            users: users.and_then(count),
            ..selection.total()
        })
        .await
    }

    /// The users under the filter, unless the metric keeps none or some of the range has expired.
    async fn kept_users(&self) -> Result<Option<DistinctUsers>> {
        Ok(self.with_figures(CountUsers::Yes, |_, users| users).await?.filter(|_| self.is_kept()))
    }

    /// Whether `keepMonths` has spared all of the range.
    fn is_kept(&self) -> bool {
        Some(Month::of(self.range.from)) >= self.oldest_kept.max(self.definition.erased_before)
    }
}

/// The visitors with a page view in the last five minutes. `None` if the site has never tracked its traffic.
pub async fn visitors_now(source: Arc<dyn Source>) -> Result<Option<u64>> {
    let handle = source.snapshot().handle();
    let metrics = [TrafficMetric::Pageviews, TrafficMetric::Visits];
    let [Some(pages), Some(visits)] = metrics.map(|which| handle.site().definitions.traffic_metric(which))
    else {
        return Ok(None);
    };
    require_readable(handle, pages)?;
    Ok(Some(source.outline(metric_prefix(handle, visits)).await?.visitors_now))
}

fn require_readable(handle: &SiteHandle, metric: &MetricDefinition) -> Result<()> {
    if !metric.read.admits(handle.caller().role) {
        refuse!(
            Forbidden,
            "This token's role may not read {}. An admin can change the metric's `read`.",
            quoted(&metric.name)
        );
    }
    Ok(())
}
