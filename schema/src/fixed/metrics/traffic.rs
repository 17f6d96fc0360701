//! A site's traffic. Its figures are those of two ordinary metrics.

use allot_store::{Result, metrics, operations};
use async_graphql::{Context, Object};

use super::source;
use crate::fixed::{handle, scalars::Count};

#[derive(Default)]
pub struct TrafficQuery;

#[Object]
impl TrafficQuery {
    /// Visitors with a page view in the last five minutes, for those who may read `pageviews`. Null if the site has no
    /// such metric from `trackTraffic`.
    async fn visitors_now(&self, context: &Context<'_>) -> Option<Result<Count>> {
        metrics::visitors_now(source(context)).await.map(|visitors| visitors.map(Count)).transpose()
    }
}

#[derive(Default)]
pub struct TrafficMutation;

#[Object]
impl TrafficMutation {
    /// Turns on `/collect`, and defines the metrics `pageviews` and `visits`. If the site has another metric of either
    /// name, that is CONFLICT. It answers true.
    async fn track_traffic(
        &self,
        context: &Context<'_>,
        #[graphql(
            desc = "Pages of these and their subdomains count. An empty list turns it off, and keeps the figures."
        )]
        domains: Vec<String>,
    ) -> Option<Result<bool>> {
        Some(operations::track_traffic(handle(context), domains).await.and(Ok(true)))
    }
}
