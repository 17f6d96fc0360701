//! One site, as an operator sees it.

use allot_model::DayRange;
use allot_store::Result;
use allot_store::catalog::{SiteLimitsChange, SiteRecord};
use allot_store::metrics::ActivityLog;
use async_graphql::{Context, ID, InputObject, MaybeUndefined, Object, SimpleObject};

use super::indexes::Index;
use super::jobs::{self, FailedJob};
use super::pools::Placement;
use super::relocation::Relocation;
use super::store;
use crate::fixed::scalars::{Count, Date, DateTime};

pub struct Site(pub SiteRecord);

/// One tenant, with its own collections, items and metrics.
#[Object]
impl Site {
    /// What its tokens have as `site`.
    async fn id(&self) -> ID {
        ID(self.0.id.clone())
    }

    /// The IANA zone in which its metric days begin.
    async fn time_zone(&self) -> &str {
        &self.0.time_zone
    }

    /// When it was created or restored.
    async fn created_at(&self) -> DateTime {
        DateTime(self.0.created_at.to_system_time().try_into().unwrap_or_default())
    }

    /// Whether its requests are refused with SITE_SUSPENDED.
    async fn suspended(&self) -> bool {
        self.0.suspended
    }

    /// Where its data lies.
    async fn placement(&self) -> Placement {
        (&self.0.placement).into()
    }

    /// The limits that are set on this site.
    async fn limits(&self) -> Limits {
        let limits = self.0.limits;
        let count = |limit: i64| Count(limit.unsigned_abs());
        Limits {
            requests_per_second: limits.requests_per_second,
            visitor_writes_per_minute: limits.visitor_writes_per_minute,
            items: limits.items.map(count),
            bytes: limits.bytes.map(count),
        }
    }

    /// What it stores now. In a pool, finding out reads all of its documents.
    async fn usage(&self, context: &Context<'_>) -> Result<Usage> {
        let usage = store(context).usage(&self.0).await?;
        Ok(Usage { items: Count(usage.items), bytes: Count(usage.bytes) })
    }

    /// The site whose rollouts it gets.
    async fn template(&self, context: &Context<'_>) -> Option<Result<ID>> {
        Some(store(context).catalog.template_of(&self.0).await.transpose()?.map(ID))
    }

    /// What it has done on some days, in UTC.
    async fn activity(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The first day.")] from: Date,
        #[graphql(desc = "The last day, included.")] to: Date,
    ) -> Result<Activity> {
        let days = DayRange::new(Some(from.0), Some(to.0), None, to.0)?;
        let sum = ActivityLog::new(&store(context).catalog).sum(self.0.lineage(), days).await?;
        let [requests, items_written, events, bytes_sent] =
            [sum.requests, sum.items_written, sum.events, sum.bytes_sent].map(Count);
        Ok(Activity { requests, items_written, events, bytes_sent })
    }

    /// Its custom indexes.
    async fn indexes(&self) -> Vec<Index> {
        let collections = self.0.definitions.collections.iter();
        collections.flat_map(|of| of.custom_indexes().map(|index| Index::of(of, index))).collect()
    }

    /// Its latest 50 jobs that are failing or were given up.
    async fn failed_jobs(&self, context: &Context<'_>) -> Result<Vec<FailedJob>> {
        jobs::failed(context, Some(&self.0.id), None).await
    }

    /// The move under way, if any.
    async fn relocation(&self, context: &Context<'_>) -> Option<Result<Relocation>> {
        Some(store(context).relocations.under_way(&self.0).await.transpose()?.map(Into::into))
    }
}

/// What a site has done, in both of its databases. It is some seconds behind, and a killed server loses at most 10 s of it.
#[derive(SimpleObject)]
struct Activity {
    /// Requests with a valid token that `requestsPerSecond` did not refuse. Each operation on a WebSocket is one.
    requests: Count,
    /// Items that were inserted, changed or removed.
    items_written: Count,
    /// Events that were recorded, without duplicates.
    events: Count,
    /// The bytes of answers and exports, after compression and without headers.
    bytes_sent: Count,
}

/// What a site stores, in both of its databases.
#[derive(SimpleObject)]
struct Usage {
    /// Its items.
    items: Count,
    /// The bytes of its items, history, metrics and waiting messages, uncompressed and without indexes.
    bytes: Count,
}

/// A site's own limits. Where one is null, the server's default holds.
#[derive(SimpleObject)]
struct Limits {
    /// Requests that each server takes for the site in a second.
    requests_per_second: Option<i64>,
    /// Items that visitors may write through each server in a minute.
    visitor_writes_per_minute: Option<i64>,
    /// The quota on `usage.items`.
    items: Option<Count>,
    /// The quota on `usage.bytes`.
    bytes: Option<Count>,
}

/// A limit left out stays as it is; null returns it to the server's default.
#[derive(InputObject)]
pub struct LimitsInput {
    /// Requests that each server takes for the site in a second.
    requests_per_second: MaybeUndefined<i32>,
    /// Items that visitors may write through each server in a minute.
    visitor_writes_per_minute: MaybeUndefined<i32>,
    /// The quota on `usage.items`.
    items: MaybeUndefined<Count>,
    /// The quota on `usage.bytes`.
    bytes: MaybeUndefined<Count>,
}

impl From<LimitsInput> for SiteLimitsChange {
    fn from(input: LimitsInput) -> Self {
        let signed = |Count(count)| count.cast_signed();
        Self {
            requests_per_second: input.requests_per_second.map_value(i64::from).into(),
            visitor_writes_per_minute: input.visitor_writes_per_minute.map_value(i64::from).into(),
            items: input.items.map_value(signed).into(),
            bytes: input.bytes.map_value(signed).into(),
        }
    }
}
