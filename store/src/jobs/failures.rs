//! What an operator is told of jobs that fail.

use std::time::Duration;

use bson::{DateTime, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::{Error, Result, Store, clock, limits::page_size};

/// For how long a job that was given up keeps the alert firing.
const NEWS: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum JobKind {
    ChangeCollection,
    CopyItems,
    BulkWrite,
    ClearMetric,
    Move,
    RemoveSite,
    Cleanup,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FailedJobState {
    Retrying,
    Undone,
    Stopped,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct FailedJob {
    #[serde(rename = "_id")]
    pub id: ObjectId,
    pub site: String,
    pub kind: JobKind,
    pub state: FailedJobState,
    pub attempts: i32,
    pub error: String,
    /// Of the last attempt. The report expires some time after this.
    pub at: DateTime,
}

/// One failed attempt.
pub(crate) struct Failure<'a> {
    pub job: ObjectId,
    pub site: &'a str,
    pub kind: JobKind,
    pub attempts: i32,
    pub state: FailedJobState,
    pub error: &'a Error,
}

impl Task {
    pub(super) fn kind(&self) -> JobKind {
        match self {
            Self::AlterCollection { .. } => JobKind::ChangeCollection,
            Self::CopyItems(_) => JobKind::CopyItems,
            Self::WriteBulk { .. } => JobKind::BulkWrite,
            Self::ClearMetric(_) => JobKind::ClearMetric,
            Self::Move(_) => JobKind::Move,
            Self::Remove(_) => JobKind::RemoveSite,
            Self::TidyCollection { .. }
            | Self::PruneIndexes { .. }
            | Self::PurgeBulk { .. }
            | Self::PurgeCollection { .. }
            | Self::PurgeBaselines { .. }
            | Self::PurgeMetric { .. }
            | Self::ExpireMonths
            | Self::Vacate(_) => JobKind::Cleanup,
        }
    }
}

impl Store {
    /// The latest first.
    pub async fn failed_jobs(&self, site: Option<&str>, first: Option<i64>) -> Result<Vec<FailedJob>> {
        let (first, failures) = (page_size("first", first, 50, &self.limits)?, self.failures());
        let of_site = site.map(|site| doc! {"site": site}).unwrap_or_default();
        let find = || failures.find(of_site.clone()).sort(doc! {"at": -1}).limit(first as i64 + 1);
        let mut found: Vec<_> = self.catalog.cluster.read(find).await?.try_collect().await?;
        found.truncate(first);
        Ok(found)
    }

    /// How many jobs, of all servers', have failed lately and not succeeded since.
    pub async fn count_failed_jobs(&self) -> Result<u64> {
        let since = DateTime::from_millis((clock::now() - NEWS).as_millisecond());
        Ok(self.failures().count_documents(doc! {"at": {"$gt": since}}).await?)
    }

    /// The log has it even if the catalog cannot be reached.
    pub(crate) async fn report_failed_job(
        &self,
        Failure { job, site, kind, attempts, state, error }: Failure<'_>,
    ) {
        tracing::error!(site, %job, ?kind, ?state, attempts, %error, "a job failed");
        let (site, error) = (site.to_owned(), error.message.clone());
        let report = FailedJob { id: job, site, kind, state, attempts, error, at: clock::date() };
        if let Err(error) = self.failures().replace_one(doc! {"_id": job}, report).upsert(true).await {
            tracing::warn!(%error, "could not store the report of a failed job");
        }
    }

    /// For a job that is no longer being tried. If this fails, the report expires.
    pub(crate) async fn withdraw_failure(&self, job: ObjectId) {
        _ = self.failures().delete_one(doc! {"_id": job}).await;
    }

    pub(crate) async fn forget_failures(&self, site: &str) -> Result<()> {
        self.failures().delete_many(doc! {"site": site}).await?;
        Ok(())
    }

    fn failures(&self) -> Collection<FailedJob> {
        self.catalog.database.collection("failures")
    }
}
