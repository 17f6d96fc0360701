//! Chooses the segment sets that answer a question, and fetches their months.

use std::sync::Arc;

use allot_model::{Days, Shift};
use itertools::Itertools;

use super::selection::Selection;
use super::sheets::{MonthSlice, Sheets};
use super::users::DistinctUsers;
use super::view::{SegmentView, Side};
use super::{CountUsers, Report};
use crate::Result;
use crate::metrics::layout::{MonthKey, MonthPart, Sheet, ValueHash};

/// A range of up to so many days reads only those. A longer one reads whole months, which other ranges then share.
const FEW_DAYS: i32 = 7;

/// Where a question's tallies come from, and its users if they are kept and asked for.
#[derive(Clone)]
pub struct Views {
    pub counters: SegmentView,
    pub users: Option<SegmentView>,
}

impl Report {
    pub(super) async fn views(&self, by: Option<&str>, users: CountUsers) -> Result<Views> {
        let mut fitting = SegmentView::fitting(&self.definition, &self.filter, by)?;
        let with_users =
            fitting.iter().filter(|it| it.keeps_users && users == CountUsers::Yes).cloned().collect_vec();
        // A segment is at least as old as any combination of it.
        fitting.truncate(if fitting[0].segments() < 2 { 1 } else { usize::MAX });
        let (counters, users) = futures::try_join!(
            self.most_complete(fitting, SegmentView::counters),
            self.most_complete(with_users, SegmentView::users)
        )?;
        Ok(Views { counters: counters.expect("at least one view fits"), users })
    }

    /// Picks the view that misses the fewest days of the range. Ties go to the fewest in the previous range, and then
    /// to the first.
    async fn most_complete(
        &self,
        mut views: Vec<SegmentView>,
        sheet: fn(&SegmentView, Side) -> Sheet,
    ) -> Result<Option<SegmentView>> {
        if views.len() > 1 {
            let previous = self.previous(Shift::Days, false).unwrap_or_else(|_| self.clone());
            let (now, before) =
                futures::try_join!(self.load([Sheet::TOTALS]), previous.load([Sheet::TOTALS]))?;
            views.sort_by_cached_key(|view| {
                [&now, &before].map(|it| it.days_missed_by(sheet(view, Side::Set)))
            });
        }
        Ok(views.into_iter().next())
    }

    /// All that the views need, with the totals, which say what each sheet has missed.
    pub(super) async fn load_for(&self, all: &[&Views]) -> Result<Sheets> {
        let with_users = || all.iter().flat_map(|views| &views.users);
        let views = all.iter().map(|views| &views.counters).chain(with_users()).collect_vec();
        let mut wanted = vec![Sheet::TOTALS];
        views.iter().for_each(|view| wanted.extend(view.sides().iter().map(|side| view.counters(*side))));
        with_users().for_each(|view| wanted.extend(view.sides().iter().map(|side| view.users(*side))));
        let sheets = self.load(wanted.clone()).await?;
        let months = 0..sheets.of(Sheet::TOTALS).len();
        let subtracts =
            |view: &&SegmentView| months.clone().any(|at| !sheets.days_without_rest(view, at).is_empty());
        let singles = views.into_iter().filter(subtracts).flat_map(|view| view.singles.clone()).collect_vec();
        match singles.is_empty() {
            true => Ok(sheets),
            false => self.load([wanted, singles.into_iter().map(Sheet::Counters).collect()].concat()).await,
        }
    }

    pub(super) async fn load(&self, sheets: impl IntoIterator<Item = Sheet>) -> Result<Sheets> {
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
        let slice =
            |sheet, &(month, days)| MonthSlice { month, days, splits: loaded[&key(sheet, month)].clone() };
        let slices = |sheet| (sheet, months.iter().map(|month| slice(sheet, month)).collect());
        Ok(Sheets(sheets.iter().copied().map(slices).collect()))
    }

    /// The values that pass the filter. A combination's names are read once for all of a dashboard's answers.
    pub(super) fn selection(&self, sheets: &Sheets, view: &SegmentView) -> Arc<Selection> {
        let mut known = self.selections.lock();
        let other = known.get(&(view.set, !view.has_rest())).cloned();
        known
            .entry((view.set, view.has_rest()))
            .or_insert_with(|| Selection::matching(sheets, view, other.as_deref()).into())
            .clone()
    }

    /// Passes the filter's values, and their users if those are asked for and kept.
    pub(super) async fn with_figures<T: Send + 'static>(
        &self,
        users: CountUsers,
        work: impl FnOnce(&Selection, Option<DistinctUsers>) -> T + Send + 'static,
    ) -> Result<T> {
        let (views, report) = (self.views(None, users).await?, self.clone());
        self.compute(self.load_for(&[&views]).await?, move |sheets| {
            let users = views.users.as_ref().map(|view| match view.listed() {
                Some(names) => {
                    let values = names.iter().map(|(side, name)| (*side, ValueHash::of(name), 0));
                    DistinctUsers::new(sheets, view, values, false)
                }
                None => {
                    let selection = report.selection(sheets, view);
                    DistinctUsers::new(
                        sheets,
                        view,
                        selection.values().map(|(side, value, _)| (side, value, 0)),
                        true,
                    )
                }
            });
            work(&report.selection(sheets, &views.counters), users)
        })
        .await
    }

    pub(super) async fn compute<T: Send + 'static>(
        &self,
        sheets: Sheets,
        work: impl FnOnce(&Sheets) -> T + Send + 'static,
    ) -> Result<T> {
        self.source.snapshot().compute(sheets.memory(), move || work(&sheets)).await
    }
}
