//! What an operator is told of jobs that fail.

use std::time::Duration;

use allot_model::{Limits, page_size};
use bson::{DateTime, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use super::Jobs;
use crate::{Error, Result, mongo::clock};

/// How long a failed job counts in the metric that the alert watches.
const NEWS: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum JobKind {
    ChangeCollection,
    CopyItems,
    BulkWrite,
    ClearMetric,
    EraseMember,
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
    /// When the last attempt failed. The report expires 30 days later.
    pub at: DateTime,
}

impl Jobs {
    /// The latest first.
    pub async fn failed(
        &self,
        site: Option<&str>,
        first: Option<i64>,
        limits: &Limits,
    ) -> Result<Vec<FailedJob>> {
        let (first, failures) = (page_size("first", first, 50, limits)?, self.failures());
        let of_site = site.map(|site| doc! {"site": site}).unwrap_or_default();
        let find = || failures.find(of_site.clone()).sort(doc! {"at": -1}).limit(first as i64 + 1);
        let mut found: Vec<_> = self.catalog.cluster.read(find).await?.try_collect().await?;
        found.truncate(first);
        Ok(found)
    }

    /// How many jobs, of all servers', have failed lately and not succeeded since.
    pub async fn count_failed(&self) -> Result<u64> {
        let since = DateTime::from_millis((clock::now() - NEWS).as_millisecond());
        Ok(self.failures().count_documents(doc! {"at": {"$gt": since}}).await?)
    }

    /// Logs the failure, and stores a report on it if the catalog can be reached.
    pub(crate) async fn report_failure(
        &self,
        job: ObjectId,
        site: &str,
        kind: JobKind,
        state: FailedJobState,
        attempts: i32,
        error: &Error,
    ) {
        tracing::error!(site, %job, ?kind, ?state, attempts, %error, "a job failed");
        let (site, error) = (site.to_owned(), error.message.clone());
        let report = FailedJob { id: job, site, kind, state, attempts, error, at: clock::date() };
        if let Err(error) = self.failures().replace_one(doc! {"_id": job}, report).upsert(true).await {
            tracing::warn!(%error, "could not store the report of a failed job");
        }
    }

    /// Deletes the report on a job that has ended. If that fails, the report expires by itself.
    pub(crate) async fn withdraw_failure(&self, job: ObjectId) {
        let delete = mongodb::options::DeleteOneModel::builder().namespace(self.failures().namespace());
        _ = self.catalog.writes.write(delete.filter(doc! {"_id": job}).build()).await;
    }

    pub(crate) async fn forget_failures(&self, site: &str) -> Result<()> {
        self.failures().delete_many(doc! {"site": site}).await?;
        Ok(())
    }

    fn failures(&self) -> Collection<FailedJob> {
        self.catalog.database.collection("failures")
    }
}
