//! Which metrics have events waiting on this server, and which to fold next. Nothing here does I/O.

use std::collections::{BTreeSet, HashMap};
use std::ops::SubAssign;
use std::sync::Arc;
use std::time::{Duration, Instant};

use derive_more::AddAssign;

use crate::metrics::layout::{MetricPrefix, Parcel};

/// A metric with this much waiting is folded at once, and alone.
const BUSY_WEIGHT: usize = 2 << 20;
/// The most that one fold takes on.
pub const BUDGET: usize = 12 << 20;
/// Once a metric has the first of these waiting, its recording is slowed down. At the second it stops.
const SLOW_WEIGHT: usize = 8 << 20;
const STOP_WEIGHT: usize = 24 << 20;
/// When all metrics together pass this, every one with more than a trickle slows down.
const CROWDED_WEIGHT: usize = 512 << 20;
const TRICKLE_WEIGHT: usize = 16 << 10;
pub const METRICS_PER_FOLD: usize = 24;
const RETRY: Duration = Duration::from_millis(200);

/// An amount of waiting events.
#[derive(AddAssign, Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Load {
    pub events: usize,
    pub weight: usize,
}

impl Load {
    pub fn of(parcel: &Parcel) -> Self {
        Self { events: parcel.events.len(), weight: parcel.weight() }
    }

    /// Of page views, each in a document of its own.
    pub fn of_views(views: usize) -> Self {
        Self { events: views, weight: views * Parcel::DOCUMENT_WEIGHT }
    }
}

impl SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        *self = Self {
            events: self.events.saturating_sub(other.events),
            weight: self.weight.saturating_sub(other.weight),
        };
    }
}

/// A queue with one worker. Each cluster has two, so neither a busy site nor a cluster that is down delays the rest.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Lane {
    cluster: Arc<str>,
    alone: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Intake {
    Free,
    Slow,
    Stop,
}

pub enum Next {
    /// The metrics, each with what it had waiting, and the fold's budget.
    Fold(Vec<(MetricPrefix, Load)>, usize),
    NotBefore(Instant),
    /// The lane is gone, and its worker ends.
    Done,
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// Everything that waited when the fold began is folded.
    Emptied,
    Partly(Load),
    /// It is all folded or sorted by month, and what is sorted waits for more.
    Sorted,
    /// Another server's fold, a move or an election was in the way.
    Postponed,
    Failed,
}

struct Waiting {
    load: Load,
    cluster: Arc<str>,
    /// How long it waits unless it is busy.
    delay: Duration,
    /// `None` during its fold.
    place: Option<(Lane, Instant)>,
    /// Each failure halves the next fold's budget, so that a fold which is too large for MongoDB comes to fit.
    failures: u32,
    /// When its oldest unfolded events began to wait, at the earliest.
    since: Instant,
}

pub struct Backlog {
    delay: Duration,
    metrics: HashMap<MetricPrefix, Waiting>,
    lanes: HashMap<Lane, BTreeSet<(Instant, MetricPrefix)>>,
    total: Load,
}

impl Backlog {
    pub fn new(delay: Duration) -> Self {
        Self { delay, metrics: HashMap::new(), lanes: HashMap::new(), total: Load::default() }
    }

    pub fn events(&self) -> usize {
        self.total.events
    }

    pub fn lag(&self, now: Instant) -> Duration {
        self.metrics.values().map(|waiting| now - waiting.since).max().unwrap_or_default()
    }

    pub fn knows(&self, metric: &MetricPrefix) -> bool {
        self.metrics.contains_key(metric)
    }

    pub fn intake(&self, metric: &MetricPrefix) -> Intake {
        match self.metrics.get(metric).map_or(0, |waiting| waiting.load.weight) {
            STOP_WEIGHT.. => Intake::Stop,
            SLOW_WEIGHT.. => Intake::Slow,
            TRICKLE_WEIGHT.. if self.total.weight > CROWDED_WEIGHT => Intake::Slow,
            _ => Intake::Free,
        }
    }

    /// Like [`Backlog::finish`], returns a lane that now needs a worker.
    #[must_use]
    pub fn add(
        &mut self,
        metric: &MetricPrefix,
        cluster: &str,
        load: Load,
        delay: Duration,
        now: Instant,
    ) -> Option<Lane> {
        self.total += load;
        let Some(waiting) = self.metrics.get_mut(metric) else {
            self.metrics.insert(
                metric.clone(),
                Waiting { load, cluster: cluster.into(), delay, place: None, failures: 0, since: now },
            );
            return self.queue_by_load(metric, now);
        };
        waiting.load += load;
        if *waiting.cluster != *cluster {
            waiting.cluster = cluster.into();
        }
        let (lane, due) =
            waiting.place.take_if(|(lane, _)| !lane.alone && waiting.load.weight >= BUSY_WEIGHT)?;
        self.lanes.get_mut(&lane)?.remove(&(due, metric.clone()));
        self.queue_by_load(metric, now)
    }

    pub fn next(&mut self, lane: &Lane, now: Instant) -> Next {
        let Some((queue, &(due, _))) = self.lanes.get(lane).and_then(|queue| Some((queue, queue.first()?)))
        else {
            self.lanes.remove(lane);
            return Next::Done;
        };
        if due > now {
            // Nothing wakes a worker, so it sleeps only briefly: another metric may become due earlier.
            return Next::NotBefore(due.min(now + RETRY));
        }
        let nearly_due = queue.iter().take_while(|(due, _)| *due <= now + self.delay / 4);
        let places: Vec<_> =
            nearly_due.take(if lane.alone { 1 } else { METRICS_PER_FOLD }).cloned().collect();
        let (mut metrics, mut failures, mut weight) = (Vec::new(), 0, 0);
        for place in places {
            let Some(waiting) = self.metrics.get_mut(&place.1).filter(|_| weight < BUSY_WEIGHT) else {
                break;
            };
            self.lanes.entry(lane.clone()).or_default().remove(&place);
            (waiting.place, failures, weight) =
                (None, failures.max(waiting.failures), weight + waiting.load.weight);
            metrics.push((place.1, waiting.load));
        }
        Next::Fold(metrics, BUDGET >> failures)
    }

    #[must_use]
    pub fn finish(
        &mut self,
        metric: &MetricPrefix,
        began_with: Load,
        outcome: Outcome,
        now: Instant,
    ) -> Option<Lane> {
        let waiting = self.metrics.get_mut(metric)?;
        let (done, failures, pause) = match outcome {
            Outcome::Emptied => {
                waiting.since = now;
                (began_with, 0, None)
            }
            Outcome::Sorted => (Load { events: began_with.events.saturating_sub(1), ..began_with }, 0, None),
            Outcome::Partly(folded) => {
                // The fold may have taken other servers' events, so at least one of ours counts as waiting until the
                // inbox is empty.
                let events = folded.events.min(began_with.events.saturating_sub(1));
                let done = Load { events, weight: folded.weight.min(began_with.weight) };
                (done, waiting.failures.saturating_sub(1), Some(Duration::ZERO))
            }
            Outcome::Postponed => {
                (Load::default(), waiting.failures, Some(RETRY.mul_f64(rand::random_range(0.5..1.5))))
            }
            Outcome::Failed => {
                let failures = (waiting.failures + 1).min(BUDGET.ilog2());
                (Load::default(), failures, Some(RETRY * failures))
            }
        };
        waiting.load -= done;
        waiting.failures = failures;
        self.total -= done;
        match pause {
            Some(pause) => self.queue(metric, true, now + pause),
            None if waiting.load.events > 0 => self.queue_by_load(metric, now),
            None => self.metrics.remove(metric).and(None),
        }
    }

    fn queue_by_load(&mut self, metric: &MetricPrefix, now: Instant) -> Option<Lane> {
        let Waiting { load, delay, .. } = *self.metrics.get(metric)?;
        let busy = load.weight >= BUSY_WEIGHT;
        self.queue(metric, busy, if busy { now } else { now + delay })
    }

    fn queue(&mut self, metric: &MetricPrefix, alone: bool, due: Instant) -> Option<Lane> {
        let waiting = self.metrics.get_mut(metric)?;
        let lane = Lane { cluster: waiting.cluster.clone(), alone };
        waiting.place = Some((lane.clone(), due));
        let is_new = !self.lanes.contains_key(&lane);
        self.lanes.entry(lane.clone()).or_default().insert((due, metric.clone()));
        is_new.then_some(lane)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use allot_model::Database;

    const DELAY: Duration = Duration::from_secs(4);
    const FEW: Load = Load { events: 3, weight: 600 };

    fn metric(site: &str) -> MetricPrefix {
        MetricPrefix::new(site, Database::Live, 1)
    }

    fn turn(backlog: &mut Backlog, lane: &Lane, now: Instant) -> (Vec<(MetricPrefix, Load)>, usize) {
        match backlog.next(lane, now) {
            Next::Fold(metrics, budget) => (metrics, budget),
            Next::NotBefore(_) | Next::Done => Default::default(),
        }
    }

    #[test]
    fn quiet_metrics_wait_and_share_a_fold_while_a_busy_one_goes_at_once_in_its_own_lane() {
        let (mut backlog, now) = (Backlog::new(DELAY), Instant::now());
        let flood = Load { events: 90_000, weight: SLOW_WEIGHT };
        let shared = backlog.add(&metric("a"), "default", FEW, backlog.delay, now).unwrap();
        assert_eq!(backlog.add(&metric("b"), "default", FEW, backlog.delay, now), None);
        let own = backlog.add(&metric("c"), "default", flood, backlog.delay, now).unwrap();

        assert_eq!(
            [backlog.intake(&metric("a")), backlog.intake(&metric("c"))],
            [Intake::Free, Intake::Slow]
        );
        assert_eq!(turn(&mut backlog, &own, now).0, [(metric("c"), flood)]);
        assert_eq!(turn(&mut backlog, &shared, now).0, []);
        assert_eq!(turn(&mut backlog, &shared, now + DELAY).0, [(metric("a"), FEW), (metric("b"), FEW)]);
    }

    #[test]
    fn events_that_come_during_a_fold_get_another() {
        let (mut backlog, now) = (Backlog::new(Duration::ZERO), Instant::now());
        let lane = backlog.add(&metric("a"), "default", FEW, backlog.delay, now).unwrap();
        turn(&mut backlog, &lane, now);
        _ = backlog.add(&metric("a"), "default", FEW, backlog.delay, now);
        _ = backlog.finish(&metric("a"), FEW, Outcome::Emptied, now);

        assert_eq!(backlog.events(), 3);
        assert_eq!(turn(&mut backlog, &lane, now).0, [(metric("a"), FEW)]);
    }

    #[test]
    fn a_fold_of_other_servers_events_does_not_empty_the_gauge() {
        let (mut backlog, now) = (Backlog::new(Duration::ZERO), Instant::now());
        let lane = backlog.add(&metric("a"), "default", FEW, backlog.delay, now).unwrap();
        turn(&mut backlog, &lane, now);
        _ = backlog.finish(&metric("a"), FEW, Outcome::Partly(Load { events: 500, weight: BUDGET }), now);

        assert_eq!(backlog.events(), 1);
    }

    #[test]
    fn a_failed_fold_is_tried_again_at_half_the_size() {
        let (mut backlog, now) = (Backlog::new(Duration::ZERO), Instant::now());
        let lane = backlog.add(&metric("a"), "default", FEW, backlog.delay, now).unwrap();
        let (_, budget) = turn(&mut backlog, &lane, now);
        let alone = backlog.finish(&metric("a"), FEW, Outcome::Failed, now).unwrap();

        assert_eq!(turn(&mut backlog, &alone, now + DELAY), (vec![(metric("a"), FEW)], budget / 2));
    }
}
