//! The operator API, as derived resolvers. A request is checked, and its token too, before it gets here.

mod indexes;
mod jobs;
mod pools;
mod relocation;
mod site;
mod sites;

use std::sync::Arc;

use allot_store::Store;
use async_graphql::{Context, EmptySubscription, MergedObject, Schema, ValidationMode};

/// Reads which sites exist and where they lie.
#[derive(Default, MergedObject)]
pub struct Query(sites::SitesQuery, pools::PoolsQuery, relocation::RelocationQuery, jobs::JobsQuery);

/// Creates, limits, moves and removes sites.
#[derive(Default, MergedObject)]
pub struct Mutation(sites::SitesMutation, relocation::RelocationMutation, indexes::IndexesMutation);

pub type OperatorSchema = Schema<Query, Mutation, EmptySubscription>;

pub fn schema(store: Arc<Store>) -> OperatorSchema {
    Schema::build(Query::default(), Mutation::default(), EmptySubscription)
        .validation_mode(ValidationMode::Fast)
        .limit_recursive_depth(usize::MAX)
        .data(store)
        .finish()
}

fn store<'a>(context: &Context<'a>) -> &'a Arc<Store> {
    context.data_unchecked()
}
