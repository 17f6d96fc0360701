//! A segment's values, largest first.

use std::sync::Arc;

use allot_model::{natural, page_size, refuse};

use super::ranking::{Ranking, Score};
use super::selection::Selection;
use super::view::SegmentView;
use super::{CountUsers, Measures, Report, Sheets};
use crate::Result;
use crate::metrics::layout::{Sheet, ValueHash};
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
    pub(super) selection: Selection,
    pub(super) view: Arc<SegmentView>,
    pub(super) report: Report,
}

impl Report {
    pub async fn breakdown(&self, question: BreakdownQuestion) -> Result<Breakdown> {
        let views = SegmentView::fitting(&self.definition, &self.conditions, Some(&question.segment))?;
        let snapshot = self.source.snapshot();
        let first = page_size("first", Some(question.first.into()), 0, snapshot.handle().limits())?;
        let offset = natural("offset", question.offset.into())? as usize;
        let view = self.most_complete(views).await?;
        let users = if question.order == BreakdownOrder::Users { CountUsers::Yes } else { question.users };
        let sheets = self.load(view.sheets(users).chain([Sheet::TOTALS, self.view.counters()])).await?;
        let report = self.clone();
        let work = move |sheets: &Sheets| report.break_down(sheets, &view, &question, offset, first);
        let breakdown = self.compute(sheets, work).await??;
        snapshot.rows.spend(breakdown.rows.len())?;
        Ok(breakdown)
    }

    fn break_down(
        &self,
        sheets: &Sheets,
        view: &Arc<SegmentView>,
        question: &BreakdownQuestion,
        offset: usize,
        first: usize,
    ) -> Result<Breakdown> {
        let (pages, distinct_users) = (sheets.pages(view.counters()), sheets.distinct_users(view));
        let score = match (question.order, &distinct_users) {
            (BreakdownOrder::Count, _) => Score::Count,
            (BreakdownOrder::Sum, _) => Score::Sum,
            (BreakdownOrder::Users, Some(distinct_users)) if distinct_users.is_whole() => {
                Score::Users(distinct_users.by_value())
            }
            (BreakdownOrder::Users, _) => {
                refuse!(
                    BadInput,
                    "Rows cannot be ordered by USERS: that needs {:?} in the metric's `usersBy` throughout the \
                     range, and no `where` on another segment. Order by COUNT or SUM.",
                    question.segment
                );
            }
        };
        let ranking = Ranking::new(pages, view, &score, offset + first);
        let leaders = ranking.leaders();
        let values = leaders.get(offset..).unwrap_or_default();
        let rows = values.iter().zip(Selection::of_rows(pages, view, values)).map(|(value, selection)| {
            let users =
                distinct_users.as_ref().and_then(|distinct_users| distinct_users.total(ValueHash::of(value)));
            let measures = Measures { tally: selection.total(), users };
            Row { value: (*value).into(), measures, selection, view: view.clone(), report: self.clone() }
        });
        let rows: Vec<Row> = rows.collect();
        let shown: Tally = rows.iter().map(|row| row.measures.tally).sum();
        let total = Selection::matching(sheets.pages(self.view.counters()), &self.view).total();
        // Rows pass the total only if the total itself misses events, and then it says so.
        let (other_count, other_sum) = match total.count.checked_sub(shown.count) {
            Some(count) => (count, total.sum() - shown.sum()),
            None => Default::default(),
        };
        let complete = self.is_kept() && sheets.miss_nothing(view) && sheets.miss_nothing(&self.view);
        Ok(Breakdown { rows, distinct: ranking.distinct, complete, other_count, other_sum })
    }
}
