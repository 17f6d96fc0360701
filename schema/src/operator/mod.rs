//! The operator API, which async-graphql runs. The token is checked before a request gets here.

mod indexes;
mod jobs;
mod pools;
mod relocation;
mod rollouts;
mod site;
mod sites;

use std::sync::Arc;

use allot_store::{Error, Result, site::Store};
use async_graphql::{
    Context, EmptySubscription, MergedObject, Name, PathSegment, Pos, Schema, ServerError, ValidationMode,
    Value,
};
use futures::FutureExt;
use indexmap::IndexMap;

use crate::execute::not_run;
use crate::operation::Operation;
use crate::time_limit::TimeLimit;
use crate::types::Types;
use crate::{Request, Response, check, derived, introspect};

/// Reads which sites exist and where they lie.
#[derive(Default, MergedObject)]
pub struct Query(
    sites::SitesQuery,
    pools::PoolsQuery,
    relocation::RelocationQuery,
    jobs::JobsQuery,
    rollouts::RolloutQuery,
);

/// Creates, limits, moves and removes sites.
#[derive(Default, MergedObject)]
pub struct Mutation(
    sites::SitesMutation,
    relocation::RelocationMutation,
    indexes::IndexesMutation,
    rollouts::RolloutMutation,
);

pub struct OperatorApi {
    store: Arc<Store>,
    schema: Schema<Query, Mutation, EmptySubscription>,
    types: Arc<Types>,
}

impl OperatorApi {
    pub fn new(store: Arc<Store>) -> Self {
        let schema = Schema::build(Query::default(), Mutation::default(), EmptySubscription)
            .validation_mode(ValidationMode::Fast)
            .limit_recursive_depth(usize::MAX)
            .data(store.clone())
            .finish();
        Self { types: Types::operator(&schema.sdl()).into(), schema, store }
    }

    /// Each error's source is the store's [`Error`]. A request is held to the same bounds as a site's, and one that
    /// is refused before it runs gets the same codes.
    pub async fn execute(&self, request: Request) -> Result<async_graphql::Response, Response> {
        let (limits, queries_only) = (&self.store.limits, request.queries_only);
        check::size(&request.query, limits)?;
        let document = check::document(&request.query, &self.types, limits)?;
        let operation = Operation::new(self.types.clone(), document.into(), request, limits, None)?;
        introspect::check_size(&operation)?;
        if let Some(refusal) = operation.refusal(queries_only) {
            return Err(refusal);
        }
        let mut response = if operation.kind.is_mutation() {
            self.mutate(&operation).await
        } else {
            let query = self.schema.execute(derived::request(operation.kind, &operation.roots));
            TimeLimit::new(&self.store, None).time(query.map(Ok)).await.unwrap_or_else(failed)
        };
        response.errors.iter_mut().for_each(|error| add_code(error, &operation));
        Ok(response)
    }

    /// Runs one field at a time. Given them all, async-graphql would go on after a failure, and after a bad argument
    /// it would drop the answers of those that had succeeded.
    async fn mutate(&self, operation: &Operation) -> async_graphql::Response {
        let (mut data, mut errors) = (IndexMap::new(), Vec::new());
        for root in &operation.roots {
            let request = derived::request(operation.kind, std::slice::from_ref(root));
            let may_run = errors.is_empty() || root.is_type_name();
            let answer = if may_run { self.schema.execute(request).await } else { failed(not_run()) };
            data.insert(Name::new(root.key()), Value::Null);
            if let Value::Object(field) = answer.data {
                data.extend(field);
            }
            errors.extend(answer.errors.into_iter().map(|error| match error.path.is_empty() {
                true => error.with_path(vec![PathSegment::Field(root.key().into())]),
                false => error,
            }));
        }
        let mut response = async_graphql::Response::new(data);
        response.errors = errors;
        response
    }
}

/// Gives an error its `extensions.code`, and the location of its root field.
fn add_code(error: &mut ServerError, operation: &Operation) {
    let cause = derived::cause(error);
    let root = operation
        .roots
        .iter()
        .find(|root| error.path.first() == Some(&PathSegment::Field(root.key().into())));
    error.locations = Vec::from_iter(root.and_then(|root| operation.location(root)).map(Pos::from));
    error.extensions.get_or_insert_default().set("code", cause.code.as_str());
    error.message.clone_from(&cause.message);
    error.source = Some(Arc::new(cause));
}

fn store<'a>(context: &Context<'a>) -> &'a Arc<Store> {
    context.data_unchecked()
}

fn failed(cause: Error) -> async_graphql::Response {
    let error = async_graphql::Error::new_with_source(cause).into_server_error(Pos::default());
    async_graphql::Response::from_errors(vec![error])
}
