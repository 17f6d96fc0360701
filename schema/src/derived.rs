//! Has async-graphql answer one root field. It is handed a tree that is already checked and flat, with no
//! variables, fragments or directives, so none of its own handling of those is relied on.

use allot_store::{Code, Error};
use apollo_compiler::ast::OperationType;
use async_graphql::{
    Data, EmptySubscription, Name, ObjectType, PathSegment, Positioned, Schema, ServerError,
    parser::types as syntax,
};

use crate::{Failure, fixed::scalars::from_json, operation::Selected, output::Answer};

pub async fn run<Q: ObjectType + 'static, M: ObjectType + 'static>(
    schema: &Schema<Q, M, EmptySubscription>,
    kind: OperationType,
    root: &Selected,
    data: Data,
) -> Answer {
    let operation = syntax::OperationDefinition {
        ty: if kind.is_mutation() { syntax::OperationType::Mutation } else { syntax::OperationType::Query },
        variable_definitions: Vec::new(),
        directives: Vec::new(),
        selection_set: selections(std::slice::from_ref(root)),
    };
    let mut request = async_graphql::Request::new("");
    request.data = data;
    request.set_parsed_query(syntax::ExecutableDocument {
        operations: syntax::DocumentOperations::Single(placed(operation)),
        fragments: Default::default(),
    });
    let (response, key) = (schema.execute(request).await, root.key().to_owned());
    Box::new(move |output| {
        for error in response.errors {
            output.report(failure(error, &key));
        }
        match &response.data {
            async_graphql::Value::Object(roots) => output.value(&roots.get(key.as_str())),
            _ => output.value(&()),
        }
    })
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
fn failure(error: ServerError, root: &str) -> Failure {
    let refusal = error.message.split(" (occurred while parsing").next().unwrap_or_default();
    let cause = error.source::<Error>().cloned().unwrap_or_else(|| Code::BadInput.because(refusal));
    let steps = error.path.into_iter().skip(1).map(|step| match step {
        PathSegment::Field(key) => key.into(),
        PathSegment::Index(at) => at.into(),
    });
    Failure { path: [root.into()].into_iter().chain(steps).collect(), ..cause.into() }
}
