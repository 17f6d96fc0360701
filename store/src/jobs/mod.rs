//! Work that outlives a request, and the server that began it.
//!
//! A job lies in its site's record, stored in one write with the change that calls for it. It belongs to a
//! [`Queue`], and whoever holds that queue's [`Lock`] runs its jobs in order. Each step of a job can run twice.

mod failures;
mod lock;
mod run;
mod sweep;

use bson::{DateTime, oid::ObjectId};
use serde::{Deserialize, Serialize};

pub use self::failures::{FailedJob, FailedJobState, JobKind};
pub(crate) use self::{failures::Failure, lock::Lock, sweep::Sweepers};
use crate::{
    ELECTION_WAIT, Placement, Result, SiteRecord,
    catalog::{Published, Stage},
    clock, items, metrics,
    relocation::{Move, Vacancy},
    sites::{Removal, prune_indexes},
};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Job {
    pub id: ObjectId,
    pub due: DateTime,
    pub task: Task,
    /// How many attempts have met a fault. A server's death is not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    faults: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind")]
pub(crate) enum Task {
    /// Brings a collection's items to its next definition, and then shows that.
    AlterCollection {
        collection: String,
    },
    /// Takes out of a collection's items what its definition no longer has.
    TidyCollection {
        collection: String,
    },
    /// Drops the indexes that a collection's definition does not have.
    PruneIndexes {
        collection: String,
    },
    CopyItems(items::Copy),
    /// Applies the steps that are staged for a bulk write. One that was never committed is dropped.
    WriteBulk {
        bulk: ObjectId,
        committed: bool,
    },
    /// Erases what was staged for a bulk write that has ended.
    PurgeBulk {
        bulk: ObjectId,
    },
    /// Erases the items of a removed collection.
    PurgeCollection {
        collection: String,
    },
    PurgeBaselines {
        collection: String,
    },
    /// Erases all that was recorded for a removed metric.
    PurgeMetric {
        metric: u32,
    },
    ClearMetric(metrics::Clearing),
    /// Erases the months that the metrics no longer keep.
    ExpireMonths,
    Move(Move),
    Vacate(Vacancy),
    Remove(Removal),
}

impl Task {
    async fn run(&self, lock: &Lock) -> Result<()> {
        match self {
            Self::AlterCollection { collection } => items::alter(lock, collection).await.map(drop),
            Self::TidyCollection { collection } => items::tidy(lock, collection).await,
            Self::PruneIndexes { collection } => prune_indexes(lock, collection).await,
            Self::CopyItems(copy) => copy.resume(lock).await,
            Self::WriteBulk { bulk, committed } => {
                items::write_staged(lock, *bulk, *committed, &|_| {}).await.map(drop)
            }
            Self::PurgeBulk { bulk } => items::purge_staged(lock, *bulk).await,
            Self::PurgeCollection { collection } => items::purge(lock, collection).await,
            Self::PurgeBaselines { collection } => items::purge_baselines(lock, collection).await,
            Self::PurgeMetric { metric } => metrics::purge::metric(lock, *metric).await,
            Self::ClearMetric(clearing) => clearing.run(lock).await,
            Self::ExpireMonths => metrics::purge::expired_months(lock).await,
            Self::Move(planned) => planned.run(lock).await,
            Self::Vacate(vacancy) => vacancy.run(lock).await,
            Self::Remove(removal) => removal.run(lock).await,
        }
    }
}

/// Jobs that run one after another. A site's queues run side by side.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Queue {
    /// Definition changes, copies, moves and the site's removal. A backup holds its lock too.
    Changes,
    /// Erases what nobody can see any more. A move holds its lock too, and clean-up makes way for that.
    Cleanup,
    /// One bulk write.
    Bulk(ObjectId),
}

/// What decides which of a site's jobs can run.
#[derive(Deserialize)]
struct Agenda {
    key: String,
    placement: Placement,
    #[serde(default)]
    stage: Stage,
    jobs: Vec<Job>,
}

impl Agenda {
    /// Until the installation `is_upgraded` there is one queue, since an older server knows no other.
    fn due(&self, is_upgraded: bool) -> impl Iterator<Item = (Queue, &Job)> {
        let is_moving = self.jobs.iter().any(|job| matches!(job.task, Task::Move(_)));
        let due = self.jobs.iter().filter(|job| job.due <= clock::date());
        let queued =
            due.map(move |job| (if is_upgraded { self.queue(&job.task) } else { Queue::Changes }, job));
        queued.filter(move |(queue, job)| match queue {
            Queue::Changes => true,
            _ if self.stage != Stage::Serving => false,
            Queue::Cleanup => !is_moving || matches!(job.task, Task::Vacate(_)),
            Queue::Bulk(_) => true,
        })
    }

    fn queue(&self, task: &Task) -> Queue {
        match task {
            Task::WriteBulk { bulk, .. } => Queue::Bulk(*bulk),
            // Dropping a physical collection is quick, and must not happen under a backup that reads it.
            Task::PurgeCollection { .. } if self.placement.pool.is_none() => Queue::Changes,
            Task::TidyCollection { .. }
            | Task::PurgeBulk { .. }
            | Task::PurgeCollection { .. }
            | Task::PurgeBaselines { .. }
            | Task::PurgeMetric { .. }
            | Task::ExpireMonths
            | Task::Vacate(_) => Queue::Cleanup,
            Task::AlterCollection { .. }
            | Task::PruneIndexes { .. }
            | Task::CopyItems(_)
            | Task::ClearMetric(_)
            | Task::Move(_)
            | Task::Remove(_) => Queue::Changes,
        }
    }
}

impl SiteRecord {
    /// Adds a job that is due at once.
    pub(crate) fn owe(&mut self, task: Task) -> ObjectId {
        self.owe_from(DateTime::from_millis(0), task)
    }

    /// Adds a job for when the servers that a publisher excused can no longer be at work, if it excused any.
    pub(crate) fn owe_after(&mut self, published: Published, task: Task) {
        if published.excused {
            self.owe_from(clock::date_in(ELECTION_WAIT), task);
        }
    }

    pub(crate) fn owe_from(&mut self, due: DateTime, task: Task) -> ObjectId {
        let id = ObjectId::new();
        self.jobs.push(Job { id, due, task, faults: None });
        id
    }

    pub(crate) fn owes(&self, task: &Task) -> bool {
        self.jobs.iter().any(|job| job.task == *task)
    }

    /// Strikes a job off, however it has ended.
    fn settle(&mut self, job: ObjectId) {
        let ended = self.jobs.extract_if(.., |owed| owed.id == job).next();
        if let Some(Job { task: Task::WriteBulk { bulk, .. }, .. }) = ended {
            self.owe(Task::PurgeBulk { bulk });
        }
    }

    fn into_agenda(self) -> Agenda {
        Agenda { key: self.key, placement: self.placement, stage: self.stage, jobs: self.jobs }
    }
}
