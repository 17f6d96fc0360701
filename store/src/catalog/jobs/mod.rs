//! Work that outlives a request, and the server that began it.
//!
//! A job lies in its site's record, stored in one write with the change that calls for it. It belongs to a
//! [`Queue`], and whoever holds that queue's lock runs its jobs in order. Each step of a job can run twice.

mod failures;
mod locks;
mod queue;
mod task;

use std::sync::Arc;

use bson::doc;
use mongodb::Cursor;
use tokio::sync::Notify;

pub use self::failures::{FailedJob, FailedJobState, JobKind};
pub(crate) use self::locks::HeldLock;
use self::queue::SiteJobs;
pub(crate) use self::queue::{Job, Queue};
pub(crate) use self::task::{Clearing, CopyTask, Erasure, Move, OldCopy, Removal, Task};
pub use self::task::{ConflictPolicy, CopyMode};
use super::Catalog;
use crate::{Result, mongo::clock};

/// Finds the jobs that are due, locks their queues, and keeps the reports of those that fail.
pub struct Jobs {
    catalog: Arc<Catalog>,
    /// Wakes this server's sweeper of clean-up jobs.
    pub(crate) cleanup_due: Notify,
    /// Wakes its sweeper of all other jobs.
    pub(crate) others_due: Notify,
}

impl Jobs {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, cleanup_due: Notify::new(), others_due: Notify::new() }
    }

    /// Has this server look for jobs now, and not only at its next sweep.
    pub(crate) fn wake(&self) {
        self.cleanup_due.notify_one();
        self.others_due.notify_one();
    }

    /// The sites that have a job which is due.
    pub(crate) async fn due(&self) -> Result<Cursor<SiteJobs>> {
        let sites = self.catalog.sites.clone_with_type();
        let due = sites.find(doc! {"jobs.due": {"$lte": clock::date()}});
        Ok(due.projection(doc! {"key": 1, "placement": 1, "stage": 1, "jobs": 1}).await?)
    }
}
