//! Metrics: their definitions and reports. Recording events is a plan, as it must be quick.

mod definition;
mod journeys;
mod loader;
mod measures;
mod report;
mod segments;
mod traffic;

use std::sync::Arc;

use allot_model::SegmentFilter;
use allot_store::metrics::{self, Question, Report, Source};
use allot_store::{Result, operations};
use async_graphql::{Context, Object};

use self::definition::{MetricDefinition, MetricInput};
use self::report::Metric;
use self::segments::{SegmentCondition, Segments};
use super::{charge, handle, scalars::Date};

pub use self::traffic::{TrafficMutation, TrafficQuery};
pub use self::{journeys::JourneyQuery, loader::MetricReads, measures::Measures};

fn source(context: &Context<'_>) -> Arc<dyn Source> {
    context.data_unchecked::<MetricReads>().source(context.data_unchecked(), handle(context))
}

#[derive(Default)]
pub struct MetricQuery;

#[Object]
impl MetricQuery {
    /// The metrics that the caller may read.
    async fn metrics(&self, context: &Context<'_>) -> Result<Vec<MetricDefinition>> {
        let handle = handle(context);
        let readable = handle
            .view()
            .definitions
            .metrics
            .iter()
            .filter(|metric| metric.read.admits(handle.caller().role));
        let readable = Vec::from_iter(readable);
        let names = readable.iter().flat_map(|metric| metric.segments.iter().chain([&metric.name]));
        charge(context, names.clone().count(), names.map(String::len).sum())?;
        Ok(readable.into_iter().cloned().map(Into::into).collect())
    }

    /// A metric over whole days in the site's time zone. Null if there is no such metric.
    #[expect(clippy::too_many_arguments, reason = "they are the field's")]
    async fn metric(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The metric's name.")] name: String,
        #[graphql(desc = "The first day. Left out, the range is 30 days long.")] from: Option<Date>,
        #[graphql(desc = "The last day, included. Today when left out.")] to: Option<Date>,
        #[graphql(desc = "Instead of `from` and `to`: this many days, ending today.")] last_days: Option<i32>,
        #[graphql(name = "where", desc = "Short for a `filter` in which each segment has one value.")]
        values: Option<Segments>,
        #[graphql(desc = "All of these must hold. Several segments need a combination that has them all.")]
        filter: Option<Vec<SegmentCondition>>,
    ) -> Option<Result<Metric>> {
        let conditions = filter.into_iter().flatten().map(Into::into);
        let question = Question {
            metric: name,
            from: from.map(|date| date.0),
            to: to.map(|date| date.0),
            last_days,
            filter: SegmentFilter::new(conditions.chain(values.into_iter().flat_map(Segments::conditions))),
        };
        Report::open(source(context), question).await.map(|report| report.map(Metric)).transpose()
    }
}

#[derive(Default)]
pub struct MetricMutation;

#[Object]
impl MetricMutation {
    /// Creates the metric or changes its definition. A change applies to later events.
    async fn define_metric(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "What is left out stays as it is; null returns it to its default.")]
        input: MetricInput,
    ) -> Option<Result<MetricDefinition>> {
        Some(metrics::define_metric(handle(context), input.into()).await.map(Into::into))
    }

    /// Removes the definition and everything recorded for it, in both databases. False if there was no such metric.
    async fn remove_metric(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The metric's name.")] name: String,
    ) -> Option<Result<bool>> {
        Some(metrics::remove_metric(handle(context), name).await)
    }

    /// Erases a metric's figures for these days, in the caller's database, and frees the names that only they used.
    /// What was cleared can be recorded again, under the same ids. False if there is no such metric.
    async fn clear_metric(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "The metric's name.")] name: String,
        #[graphql(desc = "The first day, in the site's time zone.")] from: Date,
        #[graphql(desc = "The last day, included.")] to: Date,
    ) -> Option<Result<bool>> {
        Some(operations::clear_metric(handle(context), &name, from.0, to.0).await)
    }
}
