//! The part of the site API that is the same for every site, as derived resolvers.
//!
//! A request is checked before it gets here. The fixed root fields of a query run together, and those of a
//! mutation one at a time, each time with a [`Visit`] in the request's data.
//!
//! A store error keeps its code through `?`. Any other error, such as a scalar's, counts as `BAD_INPUT`.
//! A nullable field returns `Option<Result<T>>`: with `Result<Option<T>>`, an error would null its parent.

pub mod scalars;
mod shared;
mod site;

use allot_store::Visit;
use async_graphql::{Context, EmptyMutation, EmptySubscription, MergedObject, Schema};

pub use self::shared::{Access, BulkResult, Database, Direction, PageInfo, Rejection, Role};

/// Reads a site's definitions, items and metrics.
#[derive(Default, MergedObject)]
pub struct Query(site::SiteQuery);

pub type FixedSchema = Schema<Query, EmptyMutation, EmptySubscription>;

pub fn schema() -> FixedSchema {
    Schema::build(Query::default(), EmptyMutation, EmptySubscription).finish()
}

fn visit<'a>(context: &Context<'a>) -> &'a Visit {
    context.data_unchecked()
}
