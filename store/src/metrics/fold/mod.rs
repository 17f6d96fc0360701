//! Moves events from the inbox into their splits, in the background.

mod backlog;
mod sweep;
mod transaction;
mod writer;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::backlog::Load;
use self::{
    backlog::{BUDGET, Backlog, Intake, Lane, Next, Outcome},
    transaction::{Fold, Folded},
};
use super::layout::{Capacity, MetricPrefix};
use crate::{Code, Result, Store, catalog::Gate, site::Permit};

/// The longest that a call is held back while its metric's folding is merely slow.
const SLOW_WAIT: Duration = Duration::from_secs(2);
/// A site that is slow to grant a permit must not keep its lane from the others.
const PERMIT_WAIT: Duration = Duration::from_secs(2);

pub struct Folder {
    backlog: Mutex<Backlog>,
    delay: Duration,
    room: usize,
    progress: Notify,
}

impl Folder {
    pub fn new(delay: Duration, room: usize) -> Self {
        Self { backlog: Mutex::new(Backlog::new(delay)), delay, room, progress: Notify::new() }
    }

    pub fn events(&self) -> usize {
        self.backlog.lock().events()
    }

    pub fn lag(&self) -> Duration {
        self.backlog.lock().lag(Instant::now())
    }

    /// Holds a call back while its metrics' folding is behind. Only the request's deadline ends a full stop.
    pub async fn wait_for_room(&self, metrics: Vec<&MetricPrefix>) {
        let patience = tokio::time::Instant::now() + SLOW_WAIT;
        for metric in metrics {
            loop {
                let progress = self.progress.notified();
                let intake = self.backlog.lock().intake(metric);
                match intake {
                    Intake::Stop => progress.await,
                    Intake::Slow if tokio::time::Instant::now() < patience => {
                        _ = tokio::time::timeout_at(patience, progress).await;
                    }
                    Intake::Slow | Intake::Free => break,
                }
            }
        }
    }
}

impl Store {
    /// Notes events that are in the inbox.
    pub(super) fn fold_later(self: &Arc<Self>, metric: &MetricPrefix, cluster: &str, load: Load) {
        let lane = self.metrics.folder.backlog.lock().add(metric, cluster, load, Instant::now());
        self.staff(lane);
    }

    fn staff(self: &Arc<Self>, lane: Option<Lane>) {
        if let Some(lane) = lane {
            self.tasks.spawn(self.clone().work(lane));
        }
    }

    /// A stopping server ends the fold under way, and leaves the other events for any server's sweep.
    async fn work(self: Arc<Self>, lane: Lane) {
        let Folder { backlog, progress, .. } = &self.metrics.folder;
        while !self.stopping.is_cancelled() {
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
                        self.staff(lane);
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
                Ok(Ok(Some(permit))) => permitted.push((permit.site.home.inbox.clone(), (metric, permit))),
                Ok(Err(error)) if !error.code.is_fault() => _ = outcomes.insert(metric, Outcome::Emptied),
                _ => _ = outcomes.insert(metric, Outcome::Postponed),
            }
        }
        let capacity = Capacity::for_month(self.limits.max_segment_values);
        let room = self.metrics.folder.room.div_ceil(BUDGET / budget);
        for group in permitted.into_iter().into_group_map().into_values() {
            let (metrics, permits): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            let folded =
                Fold { home: &permits[0].site.home, metrics: &metrics, budget, room, capacity }.run().await;
            for (metric, permit) in metrics.into_iter().zip(permits) {
                let outcome = match &folded {
                    Ok(Some(_)) if self.confirm(permit).await.is_err() => Outcome::Postponed,
                    Ok(Some(Folded { all: true, .. })) => Outcome::Emptied,
                    Ok(Some(Folded { loads, .. })) => {
                        Outcome::Partly(loads.get(&metric).copied().unwrap_or_default())
                    }
                    Err(error) if error.code != Code::Unavailable => Outcome::Failed,
                    Ok(None) | Err(_) => Outcome::Postponed,
                };
                outcomes.insert(metric, outcome);
            }
        }
        outcomes
    }

    /// `None` while the site's gate bars folds. A refusal means that the metric is gone, and a purge has its events.
    async fn fold_permit(self: &Arc<Self>, metric: &MetricPrefix) -> Result<Option<Permit>> {
        if self.site(metric.site_id()).await?.gate != Gate::Open {
            return Ok(None);
        }
        let permit = self.permit(metric.site_key(), Gate::Open).await?;
        if !permit.site.definitions.metrics.iter().any(|defined| Some(defined.key) == metric.metric_key()) {
            return Err(Code::NotFound.because("The metric was removed."));
        }
        Ok(Some(permit))
    }
}
