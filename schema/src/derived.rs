//! Has async-graphql answer the root fields that have resolvers. It is given a tree that is already checked, with the
//! variables put in and the fragments spread.

use allot_model::Code;
use allot_store::Error;
use apollo_compiler::ast::OperationType;
use async_graphql::{Data, Name, PathSegment, Positioned, ServerError, parser::types as syntax};

use crate::{Failure, fixed::FixedSchema, fixed::scalars::from_json, operation::Selected, output::Answer};

pub async fn run(schema: &FixedSchema, kind: OperationType, root: &Selected, data: Data) -> Answer {
    let mut request = request(kind, std::slice::from_ref(root));
    request.data = data;
    let (response, key) = (schema.execute(request).await, root.key().to_owned());
    Box::new(move |output| {
        for error in &response.errors {
            output.report(failure(error, &key));
        }
        match &response.data {
            async_graphql::Value::Object(roots) => output.value(&roots.get(key.as_str())),
            _ => output.value(&()),
        }
    })
}

/// Given the query's own text, async-graphql would run a repeated field twice, and ignore a variable's default in
/// `@skip`.
pub fn request(kind: OperationType, roots: &[Selected]) -> async_graphql::Request {
    let operation = syntax::OperationDefinition {
        ty: if kind.is_mutation() { syntax::OperationType::Mutation } else { syntax::OperationType::Query },
        variable_definitions: Vec::new(),
        directives: Vec::new(),
        selection_set: selections(roots),
    };
    let operations = syntax::DocumentOperations::Single(placed(operation));
    let mut request = async_graphql::Request::new("");
    request.set_parsed_query(syntax::ExecutableDocument { operations, fragments: Default::default() });
    request
}

fn selections(selected: &[Selected]) -> Positioned<syntax::SelectionSet> {
    let field = |selected: &Selected| {
        let arguments = selected
            .arguments
            .iter()
            .map(|(name, json)| (placed(Name::new(name)), placed(from_json(json.clone()).into_value())));
        placed(syntax::Selection::Field(placed(syntax::Field {
            alias: selected.field.alias.as_ref().map(|alias| placed(Name::new(alias))),
            name: placed(Name::new(selected.name())),
            arguments: arguments.collect(),
            directives: Vec::new(),
            selection_set: selections(&selected.children),
        })))
    };
    placed(syntax::SelectionSet { items: selected.iter().map(field).collect() })
}

fn placed<T>(node: T) -> Positioned<T> {
    Positioned::new(node, Default::default())
}

/// An error that is not the store's is a scalar's refusal of its text.
pub fn cause(error: &ServerError) -> Error {
    let refusal = error.message.split(" (occurred while parsing").next().unwrap_or_default();
    error.source::<Error>().cloned().unwrap_or_else(|| Error::new(Code::BadInput, refusal))
}

fn failure(error: &ServerError, root: &str) -> Failure {
    let cause = cause(error);
    let steps = error.path.iter().skip(1).cloned().map(|step| match step {
        PathSegment::Field(key) => key.into(),
        PathSegment::Index(at) => at.into(),
    });
    Failure { path: [root.into()].into_iter().chain(steps).collect(), ..cause.into() }
}
