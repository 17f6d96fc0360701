//! The part of the site API that is the same for every site, as derived resolvers.
//!
//! A request is checked before it gets here. Each root field runs with the [`data`] of a [`SiteHandle`].
//!
//! A store error keeps its code through `?`. Any other error, such as a scalar's, counts as `BAD_INPUT`.
//! A nullable field returns `Option<Result<T>>`: with `Result<Option<T>>`, an error would null its parent.

mod collections;
mod declared;
mod members;
mod metrics;
pub mod scalars;
mod shared;
mod site;
mod webhooks;

use std::sync::Arc;

use allot_store::{Result, metrics::Metrics, site::SiteHandle};
use async_graphql::{Context, Data, EmptySubscription, MergedObject, Schema, SelectionField, ValidationMode};

pub use self::{
    metrics::MetricReads,
    shared::{Access, BulkResult, Database, PageInfo, Role},
};

/// Reads a site's definitions, items and metrics.
#[derive(Default, MergedObject)]
pub struct Query(
    site::SiteQuery,
    collections::CollectionQuery,
    metrics::MetricQuery,
    metrics::JourneyQuery,
    metrics::TrafficQuery,
    webhooks::WebhookQuery,
    declared::DeclaredQuery,
);

/// Changes a site's definitions and items, and records its events.
#[derive(Default, MergedObject)]
pub struct Mutation(
    collections::CollectionMutation,
    metrics::MetricMutation,
    metrics::TrafficMutation,
    webhooks::WebhookMutation,
    declared::DeclaredMutation,
    members::MemberMutation,
);

pub type FixedSchema = Schema<Query, Mutation, EmptySubscription>;

pub fn schema(metrics: Arc<Metrics>) -> FixedSchema {
    Schema::build(Query::default(), Mutation::default(), EmptySubscription)
        .register_output_type::<metrics::Measures>()
        .register_output_type::<PageInfo>()
        .register_output_type::<BulkResult>()
        .validation_mode(ValidationMode::Fast)
        .limit_recursive_depth(usize::MAX)
        .data(metrics)
        .finish()
}

/// What the resolvers need in a request's data.
pub fn data(handle: SiteHandle, metric_reads: MetricReads) -> Data {
    let mut data = Data::default();
    data.insert(handle);
    data.insert(metric_reads);
    data
}

fn handle<'a>(context: &Context<'a>) -> &'a SiteHandle {
    context.data_unchecked()
}

/// Charges the request for the values that async-graphql will make of a resolver's answer, which aliases may multiply.
/// The answer has so many `objects`, with so many bytes of `text` in all.
fn charge(context: &Context<'_>, objects: usize, text: usize) -> Result<()> {
    const VALUE_BYTES: usize = 150;
    fn size(field: SelectionField<'_>) -> usize {
        1 + field.selection_set().map(size).sum::<usize>()
    }
    handle(context).account().hold(size(context.field()) * (objects * VALUE_BYTES + text))
}
