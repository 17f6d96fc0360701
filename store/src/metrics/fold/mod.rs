//! Moves events from the inbox into their splits, in the background.

mod backlog;
mod postponed;
mod sweep;
mod transaction;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use allot_model::{Code, TrafficMetric};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::backlog::{BUDGET, Load, METRICS_PER_FOLD};
use self::backlog::{Backlog, Intake, Lane, Next, Outcome};
pub(super) use self::transaction::Fold;
use super::inbox::MAX_REPLY;
use super::layout::{Capacity, MetricPrefix};
use super::traffic::{Join, Joined};
use crate::catalog::WriteGate;
use crate::mongo::DataKind;
use crate::site::{Store, WritePermit};
use crate::{Result, error};

/// The longest that a call is held back while its metric's folding is merely slow.
const SLOW_WAIT: Duration = Duration::from_secs(2);
/// A site that is slow to grant a permit must not keep its lane from the others.
const PERMIT_WAIT: Duration = Duration::from_secs(2);

/// Reads count page views once they are joined, and their metric has many sheets. So they wait this many times longer
/// than other events, for fewer and larger folds.
const PAGE_VIEW_DELAYS: u32 = 5;

pub struct Folder {
    store: Arc<Store>,
    backlog: Mutex<Backlog>,
    delay: Duration,
    max_bytes: usize,
    progress: Notify,
}

impl Folder {
    pub(super) fn new(store: Arc<Store>, delay: Duration, max_bytes: usize) -> Self {
        Self { store, backlog: Mutex::new(Backlog::new(delay)), delay, max_bytes, progress: Notify::new() }
    }

    /// The events that this server has accepted, or found abandoned, and has not yet seen folded.
    pub fn events(&self) -> usize {
        self.backlog.lock().events()
    }

    /// The longest that a metric has had such events without its folding catching up.
    pub fn lag(&self) -> Duration {
        self.backlog.lock().lag(Instant::now())
    }

    /// Holds a call back while its metrics' folding is behind. Only the request's deadline ends a full stop.
    pub(super) async fn wait_for_folds(&self, metrics: Vec<&MetricPrefix>) {
        let max_wait = tokio::time::Instant::now() + SLOW_WAIT;
        for metric in metrics {
            loop {
                let progress = self.progress.notified();
                let intake = self.backlog.lock().intake(metric);
                match intake {
                    Intake::Stop => progress.await,
                    Intake::Slow if tokio::time::Instant::now() < max_wait => {
                        _ = tokio::time::timeout_at(max_wait, progress).await;
                    }
                    Intake::Slow | Intake::Free => break,
                }
            }
        }
    }

    /// Notes events that are in the inbox.
    pub(super) fn fold_later(self: &Arc<Self>, metric: &MetricPrefix, cluster: &str, load: Load) {
        self.fold_after(self.delay, metric, cluster, load);
    }

    fn fold_after(self: &Arc<Self>, delay: Duration, metric: &MetricPrefix, cluster: &str, load: Load) {
        let lane = self.backlog.lock().add(metric, cluster, load, delay, Instant::now());
        self.start_worker(lane);
    }

    fn start_worker(self: &Arc<Self>, lane: Option<Lane>) {
        if let Some(lane) = lane {
            self.store.tasks.spawn(self.clone().work(lane));
        }
    }

    /// A stopping server ends the fold under way, and leaves the other events for any server's sweep.
    async fn work(self: Arc<Self>, lane: Lane) {
        let Folder { backlog, progress, .. } = &*self;
        while !self.store.stopping.is_cancelled() {
            let next = backlog.lock().next(&lane, Instant::now());
            match next {
                Next::Done => return,
                Next::NotBefore(time) => tokio::time::sleep_until(time.into()).await,
                Next::Fold(loads, budget) => {
                    let metrics = loads.iter().map(|(metric, _)| metric.clone()).collect();
                    // In a task of its own, so that a panic is one failed fold and not the lane's end.
                    let outcomes = tokio::spawn(self.clone().fold(metrics, budget)).await.unwrap_or_default();
                    for (metric, load) in loads {
                        let outcome = outcomes.get(&metric).copied().unwrap_or(Outcome::Failed);
                        let lane = backlog.lock().finish(&metric, load, outcome, Instant::now());
                        self.start_worker(lane);
                    }
                    progress.notify_waiters();
                }
            }
        }
    }

    /// One transaction for the metrics of each pool.
    async fn fold(
        self: Arc<Self>,
        metrics: Vec<MetricPrefix>,
        budget: usize,
    ) -> HashMap<MetricPrefix, Outcome> {
        let (mut outcomes, mut permitted) = (HashMap::new(), Vec::new());
        for metric in metrics {
            match tokio::time::timeout(PERMIT_WAIT, self.fold_permit(&metric)).await {
                Ok(Ok(Some(permit))) => {
                    permitted.push((permit.site.storage[DataKind::Inbox].clone(), (metric, permit)))
                }
                Ok(Err(error)) if !error.code.is_fault() => _ = outcomes.insert(metric, Outcome::Emptied),
                _ => _ = outcomes.insert(metric, Outcome::Postponed),
            }
        }
        let max_bytes = self.max_bytes.div_ceil(BUDGET / budget);
        for group in permitted.into_iter().into_group_map().into_values() {
            let capacity = |(metric, permit): &(MetricPrefix, WritePermit)| {
                (metric.clone(), Capacity::of(metric, &permit.site.definitions, &self.store.limits))
            };
            let fold = async {
                let Some(joined) = self.join(&group, budget).await? else { return Ok(None) };
                let (storage, capacities) = (&group[0].1.site.storage, group.iter().map(capacity).collect());
                let metrics = &group.iter().map(|(metric, _)| metric.clone()).collect_vec();
                let (inbox, splits) = (&storage[DataKind::Inbox], &storage[DataKind::Splits]);
                let folded = Fold { inbox, splits, metrics, budget, max_bytes, capacities }.run().await?;
                Result::<_>::Ok(folded.map(|folded| (joined, folded)))
            };
            let folded = fold.await;
            for (metric, permit) in group {
                let outcome = match &folded {
                    Ok(Some(_)) if self.store.confirm(permit).await.is_err() => Outcome::Postponed,
                    Ok(Some((joined, folded))) if !(joined.all && folded.all) => Outcome::Partly(
                        joined.taken.get(&metric).or(folded.loads.get(&metric)).copied().unwrap_or_default(),
                    ),
                    Ok(Some((_, folded))) if folded.postponing.contains(&metric) => Outcome::Sorted,
                    Ok(Some(_)) => Outcome::Emptied,
                    Err(error) if error.code != Code::Unavailable => Outcome::Failed,
                    Ok(None) | Err(_) => Outcome::Postponed,
                };
                outcomes.insert(metric, outcome);
            }
        }
        outcomes
    }

    /// For those of the metrics that count visits, makes events of the page views that wait.
    async fn join(
        self: &Arc<Self>,
        group: &[(MetricPrefix, WritePermit)],
        budget: usize,
    ) -> Result<Option<Joined>> {
        let metrics =
            group.iter().map(|(metric, permit)| (metric, &*permit.site)).filter(|(metric, site)| {
                site.definitions
                    .traffic_metric(TrafficMetric::Visits)
                    .is_some_and(|it| Some(it.key) == metric.metric_key())
            });
        let (fold_delay, max_views) =
            (self.delay * PAGE_VIEW_DELAYS, MAX_REPLY.div_ceil(BUDGET / budget).max(2));
        let joined =
            Join { metrics: metrics.collect(), closes: &|_| false, fold_delay, max_views }.run().await?;
        for (metric, load) in joined.iter().flat_map(|joined| &joined.page_views) {
            self.fold_after(fold_delay, metric, &group[0].1.site.placement.cluster, *load);
        }
        Ok(joined)
    }

    /// `None` while the site's gate bars folds. A refusal means that the metric is gone, and a purge has its events.
    async fn fold_permit(self: &Arc<Self>, metric: &MetricPrefix) -> Result<Option<WritePermit>> {
        if self.store.site(metric.site_id()).await?.gate != WriteGate::Open {
            return Ok(None);
        }
        let permit = self.store.permit(metric.site_key(), WriteGate::Open).await?;
        if !permit.site.definitions.metrics.iter().any(|defined| Some(defined.key) == metric.metric_key()) {
            return Err(error!(NotFound, "The metric was removed."));
        }
        Ok(Some(permit))
    }
}
