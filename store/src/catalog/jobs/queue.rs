//! A site's stored jobs, and which of them can run now.

use bson::{DateTime, oid::ObjectId};
use serde::{Deserialize, Serialize};

use super::task::Task;
use crate::catalog::publish::Published;
use crate::catalog::record::{SiteRecord, Stage};
use crate::mongo::{ELECTION_WAIT, Placement, clock};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Job {
    pub id: ObjectId,
    pub due: DateTime,
    pub task: Task,
    /// How many attempts have met a fault. A server's death is not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub faults: Option<i32>,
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
    /// Work that is not stored in the site's record, and only needs a lock: a webhook's deliveries, or a rollout.
    Apart(ObjectId),
}

/// The parts of a site's record that decide which of its jobs can run.
#[derive(Deserialize)]
pub(crate) struct SiteJobs {
    pub key: String,
    placement: Placement,
    #[serde(default)]
    stage: Stage,
    jobs: Vec<Job>,
}

impl SiteJobs {
    /// Until the installation `is_upgraded` there is one queue, since an older server knows no other.
    pub fn due(&self, is_upgraded: bool) -> impl Iterator<Item = (Queue, &Job)> {
        let is_moving = self.jobs.iter().any(|job| matches!(job.task, Task::Move(_)));
        let due = self.jobs.iter().filter(|job| job.due <= clock::date());
        let queued =
            due.map(move |job| (if is_upgraded { self.queue(&job.task) } else { Queue::Changes }, job));
        queued.filter(move |(queue, job)| match queue {
            Queue::Changes => true,
            _ if self.stage != Stage::Serving => false,
            Queue::Cleanup => !is_moving || matches!(job.task, Task::Vacate(_)),
            Queue::Bulk(_) | Queue::Apart(_) => true,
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
            | Task::TrimHistory { .. }
            | Task::PurgeWebhook { .. }
            | Task::PurgeMetric { .. }
            | Task::ExpireMonths
            | Task::Vacate(_) => Queue::Cleanup,
            Task::AlterCollection { .. }
            | Task::PruneIndexes { .. }
            | Task::CopyItems(_)
            | Task::ClearMetric(_)
            | Task::EraseMember(_)
            | Task::Discard { .. }
            | Task::Move(_)
            | Task::Remove(_) => Queue::Changes,
        }
    }
}

impl SiteRecord {
    /// Adds a job that is due at once.
    pub(crate) fn enqueue(&mut self, task: Task) -> ObjectId {
        self.enqueue_at(DateTime::from_millis(0), task)
    }

    /// If publishing did not wait for some server, adds a job for when that server can no longer be writing.
    pub(crate) fn enqueue_if_lapsed(&mut self, published: Published, task: Task) {
        if published.lease_lapsed {
            self.enqueue_at(clock::date_in(ELECTION_WAIT), task);
        }
    }

    pub(crate) fn enqueue_at(&mut self, due: DateTime, task: Task) -> ObjectId {
        let id = ObjectId::new();
        self.jobs.push(Job { id, due, task, faults: None });
        id
    }

    pub(crate) fn has_job(&self, task: &Task) -> bool {
        self.jobs.iter().any(|job| job.task == *task)
    }

    /// Takes a job off the list, whether it succeeded or not.
    pub(crate) fn complete(&mut self, job: ObjectId) {
        let ended = self.jobs.extract_if(.., |queued| queued.id == job).next();
        if let Some(Job { task: Task::WriteBulk { bulk, .. }, .. }) = ended {
            self.enqueue(Task::PurgeBulk { bulk });
        }
    }

    pub(crate) fn into_jobs(self) -> SiteJobs {
        SiteJobs { key: self.key, placement: self.placement, stage: self.stage, jobs: self.jobs }
    }

    /// Takes a job off the list, and undoes the change of a definition that it was for.
    pub(crate) fn give_up(&mut self, job: ObjectId, task: &Task) {
        if let Task::AlterCollection { .. } = task {
            self.undo_redefinition();
        }
        self.complete(job);
    }
}
