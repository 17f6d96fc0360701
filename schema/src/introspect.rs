//! Answers `__schema`, `__type` and a root's `__typename`.

use allot_model::refuse;
use allot_store::{Error, Result, admission::Account};
use apollo_compiler::ast::{Argument, OperationType, Value};
use apollo_compiler::executable::{self, Field, Selection, SelectionSet};
use apollo_compiler::introspection::partial_execute;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Node};

use crate::operation::{Operation, Selected};
use crate::output::Answer;
use crate::types::SchemaSize;

/// What each value that [`values`] counts takes in memory. Most of them never come to be.
const VALUE_BYTES: usize = 16;

/// It cannot be null, so it is answered whatever becomes of the fields beside it.
pub fn type_name(operation: &Operation) -> Answer {
    let name = operation.kind.default_type_name();
    Box::new(move |output| output.value(&name))
}

pub async fn run(operation: &Operation, root: &Selected, account: &Account) -> Result<Answer> {
    if root.is_type_name() {
        return Ok(type_name(operation));
    }
    check_size(operation)?;
    let mut selection_set = SelectionSet::new(operation.kind.default_type_name());
    selection_set.push(selection(root));
    let query = executable::Operation {
        operation_type: OperationType::Query,
        name: None,
        variables: Vec::new(),
        directives: Default::default(),
        selection_set,
    };
    let types = operation.types.clone();
    let bytes = VALUE_BYTES * values(root, 1.0, true, &types.size) as usize;
    account.hold(bytes)?;
    let execute = move || {
        let (document, variables) = (ExecutableDocument::new(), Default::default());
        let (document, variables) = (Valid::assume_valid(document), Valid::assume_valid(variables));
        let response =
            partial_execute(&types.schema, &types.schema.implementers_map(), &document, &query, &variables)
                .map_err(|error| Error::internal(error.message()))?;
        serde_json::value::to_raw_value(&response.data.iter().flat_map(|data| data.values()).next())
            .map_err(Error::internal)
    };
    let json = account.compute(bytes, execute).await??;
    Ok(Box::new(move |output| output.value(&json)))
}

/// The types form cycles, so a short query can ask for a vast answer. Tools ask for half of what this allows.
pub fn check_size(operation: &Operation) -> Result<()> {
    let size = &operation.types.size;
    let cost: f64 = operation.roots.iter().map(|root| values(root, 1.0, true, size)).sum();
    if cost > (200 * size.members + 200_000) as f64 {
        refuse!(LimitExceeded, "The introspection asks for the schema many times over. Ask for less.");
    }
    Ok(())
}

fn selection(selected: &Selected) -> Selection {
    let argument = |(name, json): (&apollo_compiler::Name, &serde_json::Value)| {
        let value = json.as_str().map(Value::from).or(json.as_bool().map(Value::from));
        Node::new(Argument { name: name.clone(), value: Node::new(value.unwrap_or(Value::Null)) })
    };
    let mut field = Field::new(selected.field.name.clone(), selected.field.definition.clone());
    field.alias = selected.field.alias.clone();
    field.arguments = selected.arguments.iter().map(argument).collect();
    field.selection_set.extend(selected.children.iter().map(selection));
    field.into()
}

/// At most about how many values a field gives under so many parents, which are `distinct` until a type is
/// reached from something that has it.
fn values(selected: &Selected, parents: f64, distinct: bool, size: &SchemaSize) -> f64 {
    let count = match selected.name() {
        "types" => parents * size.types as f64,
        "fields" | "inputFields" | "enumValues" | "args" if distinct => {
            (parents * size.widest as f64).min(size.members as f64)
        }
        "fields" | "inputFields" | "enumValues" => parents * size.widest as f64,
        "args" | "directives" => parents * 8.0,
        "interfaces" | "possibleTypes" => parents * 3.0,
        _ => parents,
    };
    let distinct = distinct && !matches!(selected.name(), "type" | "ofType" | "interfaces" | "possibleTypes");
    count + selected.children.iter().map(|child| values(child, count, distinct, size)).sum::<f64>()
}
