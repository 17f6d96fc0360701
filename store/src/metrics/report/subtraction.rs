//! Works out a set's rest for the days on which it was not counted, as what the set and its segments leave of the total.

use allot_model::{Days, Moment};
use foldhash::HashMap;

use super::sheets::Sheets;
use super::view::{SegmentView, Side};
use crate::metrics::layout::{Sheet, combination_name, combination_values};
use crate::metrics::tally::Tally;

/// One value of a rest on one day. Its least and greatest value are not known.
#[derive(Clone)]
pub struct Difference {
    pub moment: Moment,
    pub name: String,
    pub tally: Tally,
}

pub fn rest(sheets: &Sheets, view: &SegmentView) -> Vec<Difference> {
    let mut found = Vec::new();
    for (month, totals) in sheets.of(Sheet::TOTALS).iter().enumerate() {
        for day in
            sheets.days_without_rest(view, month).without(sheets.days_past_subtraction(view, month)).iter()
        {
            let tallies = |sheet| {
                let splits = sheets.of(sheet).get(month).into_iter().flat_map(|slice| slice.splits.iter());
                splits.flat_map(move |(_, split)| {
                    let tallies =
                        split.counters.days(Days::only(day)).flat_map(|(_, tallies)| tallies.tallies());
                    tallies.map(|(index, tally)| (split.names.get(index), tally))
                })
            };
            // By a segment's position and value: the events that have this one and none of the others.
            let mut alone = HashMap::default();
            for (at, single) in view.singles.iter().enumerate() {
                alone.extend(tallies(Sheet::Counters(*single)).map(|(value, tally)| ((at, value), tally)));
            }
            let mut counted = Tally::default();
            for (name, tally) in tallies(view.counters(Side::Set)) {
                counted += tally;
                for (at, value) in combination_values(name).take(view.singles.len()).enumerate() {
                    if let Some(all) = value.and_then(|value| alone.get_mut(&(at, value))) {
                        *all = all.without(tally);
                    }
                }
            }
            counted += alone.values().copied().sum();
            let with_none = tallies(Sheet::TOTALS).map(|(_, tally)| (None, tally.without(counted)));
            let all = alone.into_iter().map(|(only, tally)| (Some(only), tally)).chain(with_none);
            found.extend(all.filter(|(_, tally)| tally.count > 0).map(|(only, tally)| {
                let values =
                    (0..view.segments()).map(|at| only.filter(|(own, _)| *own == at).map(|(_, value)| value));
                Difference {
                    moment: Moment { month: totals.month, day, hour: 0 },
                    name: combination_name(values),
                    tally,
                }
            }));
        }
    }
    found
}
