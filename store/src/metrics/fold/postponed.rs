//! Sorts events that arrive out of time order by month, before they are folded.
//!
//! A fold rewrites up to 64 documents for each sheet of each month that it touches, however few events that month has.
//! So while a metric gets events of many months at once, they go back into the inbox month by month, and a month is folded
//! when enough of it has gathered.

use itertools::Itertools;

use crate::metrics::inbox;
use crate::metrics::layout::Unfolded;

const SCATTERED_MONTHS: usize = 3;
const SCATTERED_EVENTS: usize = 500;
/// So much of one month is worth a fold.
const RIPE_WEIGHT: usize = 6 << 20;
/// Every read adds the postponed events, so beyond this the largest months are folded as they are.
const MAX_WEIGHT: usize = 36 << 20;

pub fn is_scattered(events: &Unfolded) -> bool {
    events.months().count() >= SCATTERED_MONTHS && events.len() >= SCATTERED_EVENTS
}

/// Which of a metric's postponed parcels to fold now, from their ids and weights. The largest month comes first.
pub fn choose<'a>(
    parcels: &'a [(String, usize)],
    more_are_coming: bool,
    budget: &mut usize,
) -> Vec<&'a String> {
    let weight = |parcels: &[&(String, usize)]| parcels.iter().map(|(_, weight)| weight).sum::<usize>();
    let months = parcels.iter().into_group_map_by(|(id, _)| inbox::postponed_month(id)).into_values();
    let (mut waiting, mut chosen) = (parcels.iter().map(|(_, weight)| weight).sum::<usize>(), Vec::new());
    for month in months.sorted_by_key(|month| weight(month)).rev() {
        if more_are_coming && weight(&month) < RIPE_WEIGHT && waiting <= MAX_WEIGHT {
            break;
        }
        for (id, weight) in month {
            if *budget == 0 {
                return chosen;
            }
            (*budget, waiting) = (budget.saturating_sub(*weight), waiting - weight);
            chosen.push(id);
        }
    }
    chosen
}
