//! The background work that has failed.

use allot_store::{Result, catalog};
use async_graphql::{Context, Enum, ID, Object, SimpleObject};

use super::store;
use crate::fixed::scalars::DateTime;

#[derive(Default)]
pub struct JobsQuery;

#[Object]
impl JobsQuery {
    /// The jobs that are failing, or were given up in the last 30 days, the latest first.
    async fn failed_jobs(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "Only this site's.")] site: Option<ID>,
        #[graphql(desc = "How many; 50 if left out.")] first: Option<i32>,
    ) -> Result<Vec<FailedJob>> {
        failed(context, site.as_ref().map(|site| site.as_str()), first).await
    }
}

pub async fn failed(context: &Context<'_>, site: Option<&str>, first: Option<i32>) -> Result<Vec<FailedJob>> {
    let jobs = store(context).jobs.failed(site, first.map(i64::from), &store(context).limits).await?;
    Ok(jobs.into_iter().map(FailedJob::from).collect())
}

/// Work that outlives a request, and did not end well.
#[derive(SimpleObject)]
pub struct FailedJob {
    /// What the log calls `job`.
    id: ID,
    /// The site's id.
    site: ID,
    /// What it was for.
    kind: JobKind,
    /// What has become of it.
    state: FailedJobState,
    /// How often it was tried.
    attempts: i32,
    /// Why the last attempt failed.
    error: String,
    /// When that was.
    at: DateTime,
}

impl From<catalog::FailedJob> for FailedJob {
    fn from(job: catalog::FailedJob) -> Self {
        Self {
            id: ID(job.id.to_hex()),
            site: ID(job.site),
            kind: job.kind.into(),
            state: job.state.into(),
            attempts: job.attempts,
            error: job.error,
            at: DateTime(job.at.to_system_time().try_into().unwrap_or_default()),
        }
    }
}

/// What a job is for.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "catalog::JobKind")]
enum JobKind {
    /// Bringing a collection's items to a new definition.
    ChangeCollection,
    /// `copyItems`.
    CopyItems,
    /// `_updateMany`, `_removeMany` or an import.
    BulkWrite,
    /// `clearMetric`.
    ClearMetric,
    /// `eraseMember`.
    EraseMember,
    /// Moving the site.
    Move,
    /// Erasing a removed site.
    RemoveSite,
    /// Erasing what nobody can see any more.
    Cleanup,
}

/// What has become of a job that failed.
#[derive(Clone, Copy, Enum, Eq, PartialEq)]
#[graphql(remote = "catalog::FailedJobState")]
enum FailedJobState {
    /// It will be tried again.
    Retrying,
    /// It was given up, and the site is as it was before.
    Undone,
    /// It was given up midway. `error` says how many items it had changed.
    Stopped,
}
