//! The part of the site API that is the same for every site, as derived resolvers.
//!
//! A request is checked before it gets here. The fixed root fields of a query run together, and those of a
//! mutation one at a time, each time with the [`data`] of a [`Visit`].
//!
//! A store error keeps its code through `?`. Any other error, such as a scalar's, counts as `BAD_INPUT`.
//! A nullable field returns `Option<Result<T>>`: with `Result<Option<T>>`, an error would null its parent.

mod metrics;
pub mod scalars;
mod shared;
mod site;

use allot_store::Visit;
use async_graphql::{Context, Data, EmptySubscription, MergedObject, Schema};

pub use self::shared::{Access, BulkResult, Database, Direction, PageInfo, Rejection, Role};

/// Reads a site's definitions, items and metrics.
#[derive(Default, MergedObject)]
pub struct Query(site::SiteQuery, metrics::MetricQuery);

/// Changes a site's definitions and items, and records its events.
#[derive(Default, MergedObject)]
pub struct Mutation(metrics::MetricMutation);

pub type FixedSchema = Schema<Query, Mutation, EmptySubscription>;

pub fn schema() -> FixedSchema {
    Schema::build(Query::default(), Mutation::default(), EmptySubscription)
        .register_output_type::<metrics::Measures>()
        .finish()
}

/// What the resolvers need in a request's data.
pub fn data(visit: Visit) -> Data {
    let mut data = Data::default();
    data.insert(visit);
    data.insert(metrics::MetricReads::default());
    data
}

fn visit<'a>(context: &Context<'a>) -> &'a Visit {
    context.data_unchecked()
}
