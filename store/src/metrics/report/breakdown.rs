//! A segment's values, largest first.

use std::sync::Arc;

use super::{
    CountUsers, Measures, Report, Sheets,
    lens::Lens,
    ranking::{Ranking, Score},
    selection::Selection,
};
use crate::{
    Result,
    limits::{natural, page_size},
    metrics::{
        layout::{Sheet, ValueHash},
        tally::{Amount, Tally},
    },
    refuse,
};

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
    pub(super) lens: Arc<Lens>,
    pub(super) report: Report,
}

impl Report {
    pub async fn breakdown(&self, question: BreakdownQuestion) -> Result<Breakdown> {
        let lenses = Lens::fitting(&self.definition, &self.conditions, Some(&question.segment))?;
        let snapshot = self.source.snapshot();
        let first = page_size("first", Some(question.first.into()), 0, snapshot.visit().limits())?;
        let offset = natural("offset", question.offset.into())? as usize;
        let lens = self.clearest(lenses).await?;
        let users = if question.order == BreakdownOrder::Users { CountUsers::Yes } else { question.users };
        let sheets = self.load(lens.sheets(users).chain([Sheet::TOTALS, self.lens.counters()])).await?;
        let report = self.clone();
        let work = move |sheets: &Sheets| report.break_down(sheets, &lens, &question, offset, first);
        let breakdown = self.compute(sheets, work).await??;
        snapshot.rows.spend(breakdown.rows.len())?;
        Ok(breakdown)
    }

    fn break_down(
        &self,
        sheets: &Sheets,
        lens: &Arc<Lens>,
        question: &BreakdownQuestion,
        offset: usize,
        first: usize,
    ) -> Result<Breakdown> {
        let (pages, audience) = (sheets.pages(lens.counters()), sheets.audience(lens));
        let score = match (question.order, &audience) {
            (BreakdownOrder::Count, _) => Score::Count,
            (BreakdownOrder::Sum, _) => Score::Sum,
            (BreakdownOrder::Users, Some(audience)) if audience.is_whole() => {
                Score::Users(audience.by_value())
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
        let ranking = Ranking::new(pages, lens, &score, offset + first);
        let leaders = ranking.leaders();
        let values = leaders.get(offset..).unwrap_or_default();
        let rows = values.iter().zip(Selection::of_rows(pages, lens, values)).map(|(value, selection)| {
            let users = audience.as_ref().and_then(|audience| audience.total(ValueHash::of(value)));
            let measures = Measures { tally: selection.total(), users };
            Row { value: (*value).into(), measures, selection, lens: lens.clone(), report: self.clone() }
        });
        let rows: Vec<Row> = rows.collect();
        let shown: Tally = rows.iter().map(|row| row.measures.tally).sum();
        let total = Selection::matching(sheets.pages(self.lens.counters()), &self.lens).total();
        // Rows pass the total only if the total itself misses events, and then it says so.
        let (other_count, other_sum) = match total.count.checked_sub(shown.count) {
            Some(count) => (count, total.sum() - shown.sum()),
            None => Default::default(),
        };
        let complete = self.is_kept() && sheets.miss_nothing(lens) && sheets.miss_nothing(&self.lens);
        Ok(Breakdown { rows, distinct: ranking.distinct, complete, other_count, other_sum })
    }
}
