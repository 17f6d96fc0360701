//! A segment's values, largest first.

use std::sync::Arc;

use allot_model::{natural, page_size, refuse};
use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::load::Views;
use super::ranking::{Ranking, Score};
use super::selection::Selection;
use super::sheets::Sheets;
use super::users::DistinctUsers;
use super::view::{SegmentView, Side};
use super::{CountUsers, Measures, Report};
use crate::Result;
use crate::metrics::layout::ValueHash;
use crate::metrics::tally::{Amount, Tally};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum BreakdownOrder {
    Count,
    Sum,
    Users,
}

pub struct BreakdownQuestion {
    pub segment: String,
    pub first: i32,
    pub offset: i32,
    pub order: BreakdownOrder,
    pub users: CountUsers,
}

pub struct Breakdown {
    pub rows: Vec<Row>,
    pub distinct: u64,
    pub complete: bool,
    pub other_count: u64,
    pub other_sum: Amount,
}

pub struct Row {
    pub value: String,
    pub measures: Measures,
    pub(super) selection: Arc<Selection>,
    pub(super) users: Option<DistinctUsers>,
    /// Of the sheets that it comes from.
    pub(super) bytes: usize,
    pub(super) report: Report,
}

impl Report {
    pub async fn breakdown(&self, question: BreakdownQuestion) -> Result<Breakdown> {
        if self.last_hour.is_some() {
            refuse!(
                BadInput,
                "`soFar` needs hours, which are kept for a whole metric. Break down without it."
            );
        }
        let snapshot = self.source.snapshot();
        let first = page_size("first", Some(question.first.into()), 0, snapshot.handle().limits())?;
        let offset = natural("offset", question.offset.into())? as usize;
        let users = if question.order == BreakdownOrder::Users { CountUsers::Yes } else { question.users };
        let (views, whole) =
            futures::try_join!(self.views(Some(&question.segment), users), self.views(None, CountUsers::No))?;
        let (sheets, report) = (self.load_for(&[&views, &whole]).await?, self.clone());
        let work = move |sheets: &Sheets| {
            let (rows, distinct) = report.rows(sheets, &views, &question, offset, first)?;
            let shown: Tally = rows.iter().map(|row| row.measures.tally).sum();
            let total = report.selection(sheets, &whole.counters).total().tally;
            // Rows pass the total only if the total itself misses events, and then it says so.
            let (other_count, other_sum) = match total.count.checked_sub(shown.count) {
                Some(count) => (count, total.sum() - shown.sum()),
                None => Default::default(),
            };
            let complete =
                report.is_kept() && [views, whole].iter().all(|it| sheets.miss_nothing(&it.counters));
            Result::<_>::Ok(Breakdown { rows, distinct, complete, other_count, other_sum })
        };
        let breakdown = self.compute(sheets, work).await??;
        snapshot.rows.spend(breakdown.rows.len())?;
        Ok(breakdown)
    }

    /// Also returns how many rows there are in all.
    fn rows(
        &self,
        sheets: &Sheets,
        views: &Views,
        question: &BreakdownQuestion,
        offset: usize,
        first: usize,
    ) -> Result<(Vec<Row>, u64)> {
        let view = &views.counters;
        let ranked = views.users.as_ref().filter(|_| question.order == BreakdownOrder::Users);
        let ranked = ranked.map(|view| (view, self.selection(sheets, view)));
        let score = match (
            question.order,
            ranked.as_ref().and_then(|(view, it)| users_of_all(sheets, view, it)),
        ) {
            (BreakdownOrder::Count, _) => Score::Count,
            (BreakdownOrder::Sum, _) => Score::Sum,
            (BreakdownOrder::Users, Some(users)) => Score::Users(users),
            (BreakdownOrder::Users, None) => refuse!(
                BadInput,
                "Rows cannot be ordered by USERS: that needs the users of {:?} throughout the range, from the metric's \
                 `usersBy` or, with other segments, `usersByCombination`. Order by COUNT or SUM.",
                question.segment
            ),
        };
        let (matching, mut ranking) =
            ((!view.is_plain()).then(|| self.selection(sheets, view)), Ranking::new(offset + first));
        match &matching {
            None => ranking.offer_values(sheets.of(view.counters(Side::Set)), &score),
            Some(matching) => {
                let rows = matching.rows(view, |tally| score.worth(tally));
                rows.into_iter().for_each(|(row, total)| ranking.offer(&score, total, || row));
            }
        }
        let leaders = ranking.leaders();
        let values = leaders.get(offset..).unwrap_or_default();
        let selections = match &matching {
            None => values
                .iter()
                .map(|it| Selection::named(sheets, view, [(Side::Set, *it)].into_iter()))
                .collect(),
            Some(matching) => matching.divide(view, values),
        };
        let users = views.users.as_ref().map(|view| self.users_of(sheets, view, values));
        let counts = match &score {
            Score::Users(all) => {
                Some(values.iter().map(|row| all.get(row).copied().unwrap_or_default()).collect_vec())
            }
            _ => users.as_ref().and_then(|users| users.by_row(values.len())),
        };
        let mut users = users.into_iter().flat_map(|users| users.divide(values.len()));
        let row = |(at, selection): (usize, Selection)| Row {
            value: values[at].into(),
            measures: Measures { users: counts.as_ref().map(|counts| counts[at]), ..selection.total() },
            selection: selection.into(),
            users: users.next(),
            bytes: sheets.memory(),
            report: self.clone(),
        };
        Ok((selections.into_iter().enumerate().map(row).collect(), ranking.distinct))
    }

    fn users_of(&self, sheets: &Sheets, view: &SegmentView, rows: &[&str]) -> DistinctUsers {
        if view.segments() == 1 {
            let values = rows.iter().zip(0..).map(|(row, at)| (Side::Set, ValueHash::of(row), at));
            return DistinctUsers::new(sheets, view, values, false);
        }
        let (positions, selection) =
            (HashMap::from_iter(rows.iter().copied().zip(0..)), self.selection(sheets, view));
        let placed = |(side, value, name)| Some((side, value, *positions.get(view.row_of(side, name)?)?));
        DistinctUsers::new(sheets, view, selection.values().filter_map(placed), true)
    }
}

/// `None` if some are not known.
fn users_of_all<'a>(
    sheets: &Sheets,
    view: &SegmentView,
    selection: &'a Selection,
) -> Option<HashMap<&'a str, u64>> {
    let mut rows = IndexSet::<_, foldhash::fast::RandomState>::default();
    let placed =
        |(side, value, name)| Some((side, value, rows.insert_full(view.row_of(side, name)?).0 as u32));
    let users = DistinctUsers::new(sheets, view, selection.values().filter_map(placed), view.segments() > 1);
    Some(users.by_row(rows.len())?.into_iter().zip(rows).map(|(users, row)| (row, users)).collect())
}
