//! Forms visits from page views. Nothing here does I/O. Times are milliseconds since the epoch.

use std::collections::BTreeMap;

use allot_model::{Moment, SegmentSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::metrics::layout::{Event, Parcel, UserHash};
use crate::metrics::tally::Amount;

/// The longest pause within a visit.
pub const PAUSE: i64 = 30 * 60_000;
/// How long after its time a view may still be on its way to the inbox.
const IN_TRANSIT: i64 = 2 * 60_000;
const NOW: i64 = 5 * 60_000;
/// Every read of the metric adds the open visits, so of those that are over only this many stay open. That matters when
/// history is sent.
const MAX_OVER: usize = 10_000;
/// Past this, the visits that were heard of least recently are closed early. It is about 100,000 visits.
const MAX_BYTES: usize = 16 << 20;
const DOCUMENT_BYTES: usize = 2 << 20;

/// A page view as it waits in the inbox.
#[derive(Debug, Deserialize, Serialize)]
pub struct View {
    pub at: i64,
    pub moment: Moment,
    pub visitor: UserHash,
    /// Near midnight, who a nameless visitor is on the other side of it.
    pub alias: Option<UserHash>,
    /// In the order of the metrics' segments, so the page comes first.
    pub segments: Vec<Option<String>>,
    pub arrived: i64,
    /// For how long after its arrival the next view is waited for, however old this one is.
    pub wait: i64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Visit {
    /// Those of its first view.
    pub moment: Moment,
    pub user: UserHash,
    segments: Vec<Option<String>>,
    /// That of its last view.
    visitor: UserHash,
    first: i64,
    last: i64,
    is_bounce: bool,
    arrived: i64,
    open_until: i64,
}

/// The visits in one inbox document.
#[derive(Deserialize, Serialize)]
pub struct OpenVisits {
    sets: Vec<SegmentSet>,
    visits: Vec<Visit>,
}

/// All of a database's open visits, by their visitor and start.
#[derive(Default)]
pub struct Visits(BTreeMap<(UserHash, i64), Visit>);

impl Visits {
    pub fn extend(&mut self, stored: OpenVisits) {
        self.0.extend(stored.visits.into_iter().map(|visit| ((visit.visitor, visit.first), visit)));
    }

    /// Returns the event for the metric of page views. A view that comes late may join two visits into one.
    pub fn add(&mut self, view: View) -> Event {
        let (at, moment, user, page) = (view.at, view.moment, view.visitor, view.segments[0].clone());
        let near = |visitor| {
            let begun = self.0.range((visitor, i64::MIN)..=(visitor, at + PAUSE)).rev();
            begun.take_while(|(_, visit)| at <= visit.last + PAUSE).map(|(key, _)| *key)
        };
        let near = [view.visitor].into_iter().chain(view.alias).flat_map(near).collect_vec();
        let visit = near.iter().filter_map(|key| self.0.remove(key)).fold(Visit::of(view), Visit::join);
        let segments = [page].into_iter().chain(visit.segments[1..].iter().cloned()).collect();
        self.0.insert((visit.visitor, visit.first), visit);
        Event { moment, count: 1, value: None, user: Some(user), segments }
    }

    pub fn close(&mut self, mut is_closed: impl FnMut(&Visit) -> bool) -> Vec<Event> {
        self.0.extract_if(.., |_, visit| is_closed(visit)).map(|(_, visit)| visit.into_event()).collect()
    }

    /// Closes the visits that no view can join any more, but only once that is [due](Self::due).
    pub fn close_expired(&mut self, now: i64) -> Vec<Event> {
        let is_due = self.due().is_some_and(|due| due <= now);
        self.close(|visit| is_due && visit.open_until <= now)
    }

    /// Visits are closed a little late, so that several are folded together.
    pub fn due(&self) -> Option<i64> {
        self.0
            .values()
            .map(|visit| visit.open_until + (visit.open_until - visit.arrived).min(PAUSE) / 3)
            .min()
    }

    /// Keeps the open visits within their limits. `latest` is the time of the newest view that has just come.
    pub fn close_surplus(&mut self, latest: i64) -> Vec<Event> {
        let (mut over, mut bytes) = (0, 0);
        let newest_first = self.0.iter().sorted_by_key(|(_, visit)| -visit.arrived);
        let surplus = newest_first.filter(|(_, visit)| {
            let is_over = visit.last + PAUSE < latest;
            over += usize::from(is_over);
            let is_kept = !is_over || over <= MAX_OVER;
            bytes += if is_kept { visit.bytes() } else { 0 };
            !is_kept || bytes > MAX_BYTES
        });
        let surplus = surplus.map(|(key, _)| *key).collect_vec();
        surplus.iter().filter_map(|key| self.0.remove(key)).map(Visit::into_event).collect()
    }

    pub fn into_stored(self, sets: &[SegmentSet]) -> Vec<OpenVisits> {
        let mut bytes = 0;
        let documents = self.0.into_values().chunk_by(|visit| {
            bytes += visit.bytes();
            bytes / DOCUMENT_BYTES
        });
        documents
            .into_iter()
            .map(|(_, visits)| OpenVisits { sets: sets.to_vec(), visits: visits.collect() })
            .collect()
    }
}

impl OpenVisits {
    /// How many have a view in the last five minutes.
    pub fn visitors_at(&self, now: i64) -> u64 {
        self.visits.iter().filter(|visit| visit.first <= now && now - visit.last <= NOW).count() as u64
    }

    /// The visits as they stand.
    pub fn into_parcel(self) -> Parcel {
        Parcel { sets: self.sets, events: self.visits.into_iter().map(Visit::into_event).collect() }
    }
}

impl Visit {
    fn of(View { at, moment, visitor, segments, arrived, wait, .. }: View) -> Self {
        let open_until = (at + PAUSE + IN_TRANSIT).max(arrived + wait);
        Self {
            moment,
            user: visitor,
            segments,
            visitor,
            first: at,
            last: at,
            is_bounce: true,
            arrived,
            open_until,
        }
    }

    /// Of two that begin at one instant, `older` came first.
    fn join(self, older: Self) -> Self {
        let (last, visitor) = (self.last, self.visitor).max((older.last, older.visitor));
        let (arrived, open_until) = (self.arrived.max(older.arrived), self.open_until.max(older.open_until));
        let start = if self.first < older.first { self } else { older };
        Self { visitor, last, is_bounce: false, arrived, open_until, ..start }
    }

    fn into_event(mut self) -> Event {
        self.segments.push(Some(self.is_bounce.to_string()));
        let value = Some(Amount::thousandths(self.last - self.first));
        Event { moment: self.moment, count: 1, value, user: Some(self.user), segments: self.segments }
    }

    fn bytes(&self) -> usize {
        80 + self.segments.iter().flatten().map(String::len).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use jiff::{Timestamp, tz::TimeZone};

    use super::*;
    use crate::metrics::layout::UserHasher;

    fn view(visitor: usize, minute: i64, arrived: i64) -> View {
        let (at, visitor) = (minute * 60_000, UserHasher::new(b"key").hash(&visitor.to_string()));
        let moment = Moment::of(Timestamp::from_millisecond(at).unwrap(), &TimeZone::UTC).unwrap();
        View {
            at,
            moment,
            visitor,
            alias: None,
            segments: vec![Some(format!("/{minute}"))],
            arrived,
            wait: PAUSE,
        }
    }

    fn summary(events: Vec<Event>) -> Vec<(String, Amount)> {
        events
            .into_iter()
            .map(|it| (it.segments.into_iter().flatten().join(" "), it.value.unwrap()))
            .collect()
    }

    #[test]
    fn a_late_view_joins_the_visits_on_both_sides_of_it() {
        let mut visits = Visits::default();

        for minute in [70, 10, 40, 101] {
            visits.add(view(1, minute, 0));
        }

        let expected =
            [("/10 false".into(), Amount::thousandths(3_600_000)), ("/101 true".into(), Amount::default())];
        assert_eq!(summary(visits.close(|_| true)), expected);
    }

    #[test]
    fn a_long_history_keeps_open_only_what_came_last_or_may_go_on() {
        let mut visits = Visits::default();
        visits.add(view(0, 1000, 0));
        for visitor in 1..=MAX_OVER + 1 {
            visits.add(view(visitor, i64::from(visitor > 1), visitor as i64));
        }

        assert_eq!(summary(visits.close_surplus(1000 * 60_000)), [("/0 true".into(), Amount::default())]);
    }
}
