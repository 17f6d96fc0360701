//! Answers questions about one metric over one range of days.
//!
//! Each answer asks its [`Source`] once, for all that it needs, so that a dashboard's answers share a query.

mod breakdown;
mod periods;
mod ranking;
mod selection;
mod series;
mod users;
mod view;

use std::{collections::HashMap, sync::Arc};

use allot_model::{DayRange, Days, MetricDefinition, Month, quoted, refuse};
use futures::future::BoxFuture;
use itertools::Itertools;
use jiff::civil::Date;

pub use self::breakdown::{Breakdown, BreakdownOrder, BreakdownQuestion, Row};
use self::selection::{MonthSlice, Selection};
pub use self::series::Bucket;
use self::users::DistinctUsers;
use self::view::{Conditions, SegmentView};
use super::layout::{MetricPrefix, MonthKey, MonthPart, Sheet, Splits};
use super::metric_prefix;
use super::snapshot::{Outline, Snapshot};
use super::tally::Tally;
use crate::Result;

/// A range of up to so many days reads only those. A longer one reads whole months, which other ranges then share.
const FEW_DAYS: i32 = 7;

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
    pub conditions: Conditions,
}

/// Distinct users cost far more to read than tallies, so they are counted only when asked for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum CountUsers {
    Yes,
    No,
}

#[derive(Clone, Copy, Debug)]
pub struct Measures {
    pub tally: Tally,
    /// `None` where users were not kept, or not asked for.
    pub users: Option<u64>,
}

#[derive(Clone)]
pub struct Report {
    source: Arc<dyn Source>,
    definition: Arc<MetricDefinition>,
    prefix: MetricPrefix,
    outline: Arc<Outline>,
    conditions: Arc<Conditions>,
    view: Arc<SegmentView>,
    range: DayRange,
    oldest_kept: Option<Month>,
}

/// The months of some sheets.
struct Sheets(Vec<(Sheet, Vec<MonthSlice>)>);

impl Report {
    /// `None` if there is no such metric.
    pub async fn open(source: Arc<dyn Source>, question: Question) -> Result<Option<Self>> {
        let handle = source.snapshot().handle();
        let today = handle.site().today();
        let range = DayRange::new(question.from, question.to, question.last_days, today)?;
        let Some(definition) = handle.view().definitions.metrics.get(&question.metric).cloned() else {
            return Ok(None);
        };
        if !definition.read.admits(handle.caller().role) {
            refuse!(
                Forbidden,
                "This token's role may not read {}. An admin can change the metric's `read`.",
                quoted(&definition.name)
            );
        }
        let views = SegmentView::fitting(&definition, &question.conditions, None)?;
        let view = views[0].clone().into();
        let prefix = metric_prefix(handle, &definition);
        let outline = source.outline(prefix.clone()).await?;
        let (conditions, oldest_kept) = (question.conditions.into(), definition.oldest_kept(today));
        let report = Self { source, definition, prefix, outline, conditions, view, range, oldest_kept };
        Ok(Some(Self { view: report.most_complete(views).await?, ..report }))
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn range(&self) -> DayRange {
        self.range
    }

    pub fn previous(&self) -> Result<Self> {
        Ok(Self { range: self.range.previous()?, ..self.clone() })
    }

    pub async fn is_complete(&self) -> Result<bool> {
        Ok(self.is_kept() && self.load([Sheet::TOTALS, self.view.counters()]).await?.miss_nothing(&self.view))
    }

    pub async fn total(&self, users: CountUsers) -> Result<Measures> {
        let view = self.view.clone();
        let sheets = self.load(view.sheets(users)).await?;
        self.compute(sheets, move |sheets| {
            let tally = Selection::matching(sheets.pages(view.counters()), &view).total();
            let users =
                sheets.distinct_users(&view).zip(view.only()).and_then(|(all, (_, value))| all.total(value));
            Measures { tally, users }
        })
        .await
    }

    /// Whether `keepMonths` has spared all of the range.
    fn is_kept(&self) -> bool {
        Some(Month::of(self.range.from)) >= self.oldest_kept.max(self.definition.erased_before)
    }

    /// Picks the view that misses the fewest days of the range. Ties go to the fewest in the previous range, and then
    /// to the first.
    async fn most_complete(&self, mut views: Vec<SegmentView>) -> Result<Arc<SegmentView>> {
        if views.len() > 1 {
            let previous = self.previous().unwrap_or_else(|_| self.clone());
            let (now, before) =
                futures::try_join!(self.load([Sheet::TOTALS]), previous.load([Sheet::TOTALS]))?;
            views.sort_by_cached_key(|view| (now.days_missed_by(view), before.days_missed_by(view)));
        }
        Ok(views.swap_remove(0).into())
    }

    async fn load(&self, sheets: impl IntoIterator<Item = Sheet>) -> Result<Sheets> {
        let kept = self.outline.months().filter(|month| Some(*month) >= self.oldest_kept);
        let handle = self.source.snapshot().handle();
        let cleared =
            |month| handle.site().days_being_cleared(handle.caller().database, self.definition.key, month);
        let days = |month| self.range.days_of(month).without(cleared(month));
        let months = kept.map(|month| (month, days(month))).filter(|(_, days)| !days.is_empty());
        let (months, sheets) = (months.collect_vec(), sheets.into_iter().sorted().dedup().collect_vec());
        let key = |sheet, month| MonthPart {
            key: MonthKey { metric: self.prefix.clone(), sheet, month },
            days: if self.range.days() <= FEW_DAYS { self.range.days_of(month) } else { Days::ALL },
        };
        let keys = sheets.iter().cartesian_product(&months).map(|(sheet, (month, _))| key(*sheet, *month));
        let loaded = self.source.months(keys.collect()).await?;
        let page =
            |sheet, &(month, days)| MonthSlice { month, days, splits: loaded[&key(sheet, month)].clone() };
        let pages = |sheet| (sheet, months.iter().map(|month| page(sheet, month)).collect());
        Ok(Sheets(sheets.iter().copied().map(pages).collect()))
    }

    async fn compute<T: Send + 'static>(
        &self,
        sheets: Sheets,
        work: impl FnOnce(&Sheets) -> T + Send + 'static,
    ) -> Result<T> {
        let bytes = sheets.0.iter().flat_map(|(_, pages)| pages).map(|page| page.splits.memory()).sum();
        self.source.snapshot().compute(bytes, move || work(&sheets)).await
    }
}

impl Sheets {
    /// Empty for a sheet that was not loaded.
    fn pages(&self, sheet: Sheet) -> &[MonthSlice] {
        self.find(sheet).unwrap_or_default()
    }

    fn find(&self, sheet: Sheet) -> Option<&[MonthSlice]> {
        self.0.iter().find(|(loaded, _)| *loaded == sheet).map(|(_, pages)| pages.as_slice())
    }

    /// The users of a view's values, if they are kept and were loaded.
    fn distinct_users(&self, view: &SegmentView) -> Option<DistinctUsers<'_>> {
        let sheet = view.users()?;
        Some(DistinctUsers::new(sheet, self.find(sheet)?, self.pages(Sheet::TOTALS)))
    }

    fn days_missed_by(&self, view: &SegmentView) -> usize {
        self.pages(Sheet::TOTALS).iter().map(|page| page.days_missed_by(view.counters()).iter().count()).sum()
    }

    fn miss_nothing(&self, view: &SegmentView) -> bool {
        self.pages(Sheet::TOTALS).iter().all(|page| page.days_missed_by(view.counters()).is_empty())
            && self.pages(view.counters()).iter().all(|page| page.names_all(view))
    }
}
