//! One request's operation as a plain tree of fields: fragments spread, repeats merged, `@skip` and
//! `@include` obeyed, and the variables put in.

mod arguments;
mod literals;
mod variables;

use std::sync::Arc;

use allot_model::{Code, Limits, quoted};
use allot_store::{Error, Result, admission::Account, error};
use apollo_compiler::ast::{DirectiveList, OperationType};
use apollo_compiler::executable::{Field, Selection, SelectionSet};
use apollo_compiler::{Name, Node};
use serde::{Serialize, Serializer};
use serde_json::json;
use sha2::{Digest, Sha256};

use self::literals::Literals;
use crate::types::{Types, node, node::NodeId};
use crate::{Request, Response, check::Document};

pub use self::arguments::Arguments;

pub struct Operation {
    pub types: Arc<Types>,
    pub kind: OperationType,
    pub is_atomic: bool,
    /// Whether its reads must be exact, even for a visitor of a server with near members.
    pub is_fresh: bool,
    /// The key of `@atomic`, and a hash of the request that it was sent with.
    pub key: Option<(String, [u8; 32])>,
    pub roots: Vec<Selected>,
    document: Arc<Document>,
}

pub struct Selected {
    /// Where the document first selects it.
    pub field: Node<Field>,
    pub arguments: Arguments,
    pub children: Vec<Selected>,
    /// For `node`, the type that its id names.
    node_type: Option<Name>,
}

impl Operation {
    /// `account` is charged for each use of a variable.
    pub fn new(
        types: Arc<Types>,
        document: Arc<Document>,
        request: Request,
        limits: &Limits,
        account: Option<&Account>,
    ) -> Result<Self> {
        let name = request.operation_name.as_deref();
        let operation = document.operations.get(name).map_err(|_| {
            Error::new(
                Code::GraphqlValidationFailed,
                match name {
                    Some(name) => format!("The query has no operation named {}.", quoted(name)),
                    None => "The query has several operations. Choose one with operationName.".into(),
                },
            )
        })?;
        let atomic = operation.directives.get("atomic");
        let key = atomic.and_then(|atomic| atomic.specified_argument_by_name("key"));
        let key = key.map(|key| (key, fingerprint(&request, operation.name.as_deref())));
        let variables =
            variables::coerce(&types, operation, request.variables, &request.long_numbers, limits)?;
        let literals =
            Literals::new(&types, variables, request.max_variable_bytes + limits.max_query_bytes, account);
        let mut tree = Tree { types: &types, document: &document, literals };
        let roots = tree.fields(operation.object_type(), [&operation.selection_set])?;
        let key = match key {
            Some((key, request)) => tree.literals.key(key)?.map(|key| (key, request)),
            None => None,
        };
        let (kind, is_atomic) = (operation.operation_type, atomic.is_some());
        let is_fresh = operation.directives.has("fresh");
        Ok(Self { types, kind, is_atomic, is_fresh, key, roots, document })
    }

    /// Why it cannot be run as a request with one answer, if it cannot.
    pub fn refusal(&self, queries_only: bool) -> Option<Response> {
        match self.kind {
            OperationType::Mutation if queries_only => {
                let refusal = error!(BadInput, "A mutation cannot be sent by GET. Use POST.");
                Some(Response { is_refused_mutation: true, ..refusal.into() })
            }
            OperationType::Subscription => Some(
                error!(BadInput, "A subscription needs a WebSocket, with the graphql-transport-ws protocol.")
                    .into(),
            ),
            _ => None,
        }
    }

    /// (line, column)
    pub fn location(&self, selected: &Selected) -> Option<(usize, usize)> {
        let place = selected.field.location()?.line_column(&self.document.sources)?;
        Some((place.line, place.column))
    }
}

/// The order of an object's members makes no difference to it.
fn fingerprint(request: &Request, operation: Option<&str>) -> [u8; 32] {
    let mut whole = json!([&*request.query, operation, null]);
    whole[2] = request.variables.clone().into();
    whole.sort_all_objects();
    Sha256::digest(whole.to_string()).into()
}

impl Selected {
    pub fn name(&self) -> &str {
        &self.field.name
    }

    pub fn is_type_name(&self) -> bool {
        self.name() == "__typename"
    }

    /// Its name in the answer.
    pub fn key(&self) -> &str {
        self.field.response_key()
    }

    pub fn type_name(&self) -> &Name {
        self.node_type.as_ref().unwrap_or_else(|| self.field.ty().inner_named_type())
    }
}

/// Writes all that decides the field's answer, for the cache.
impl Serialize for Selected {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.field.alias.as_deref(), self.name(), &self.arguments.given, &self.children).serialize(to)
    }
}

struct Tree<'a> {
    types: &'a Types,
    document: &'a Document,
    literals: Literals<'a>,
}

/// By key: the field's first selection, and any repeats.
type Found<'a> =
    indexmap::IndexMap<&'a Name, (&'a Node<Field>, Vec<&'a SelectionSet>), foldhash::fast::RandomState>;

impl<'a> Tree<'a> {
    /// `parent` is the type of the object itself, and never an interface that it implements.
    fn fields(
        &mut self,
        parent: &Name,
        sets: impl IntoIterator<Item = &'a SelectionSet>,
    ) -> Result<Vec<Selected>> {
        let mut found = Found::default();
        for set in sets {
            found.reserve(set.selections.len());
            self.find(parent, set, &mut found)?;
        }
        let mut fields = Vec::with_capacity(found.len());
        for (field, repeats) in found.into_values() {
            let arguments = self.literals.arguments(field)?;
            let is_node = field.ty().inner_named_type() == node::INTERFACE;
            let node_type =
                is_node.then(|| Some(NodeId::decode(arguments.text("id")?)?.type_name())).flatten();
            let mut selected = Selected { field: field.clone(), arguments, children: Vec::new(), node_type };
            if !field.selection_set.is_empty() {
                let sets = Vec::from_iter([&field.selection_set].into_iter().chain(repeats));
                selected.children = self.fields(selected.type_name(), sets)?;
            }
            fields.push(selected);
        }
        Ok(fields)
    }

    fn find(&mut self, parent: &Name, set: &'a SelectionSet, found: &mut Found<'a>) -> Result<()> {
        for selection in &set.selections {
            if !self.includes(selection.directives())? {
                continue;
            }
            let fragment = match selection {
                Selection::Field(field) => {
                    found
                        .entry(field.response_key())
                        .and_modify(|(_, repeats)| repeats.push(&field.selection_set))
                        .or_insert((field, Vec::new()));
                    continue;
                }
                Selection::InlineFragment(fragment) => &fragment.selection_set,
                Selection::FragmentSpread(spread) => {
                    &self.document.fragments[&spread.fragment_name].selection_set
                }
            };
            if fragment.ty == *parent || self.types.schema.is_subtype(&fragment.ty, parent) {
                self.find(parent, fragment, found)?;
            }
        }
        Ok(())
    }

    fn includes(&mut self, directives: &DirectiveList) -> Result<bool> {
        for directive in directives {
            if let Some(condition) = directive.specified_argument_by_name("if")
                && self.literals.truth(condition)? == (directive.name == "skip")
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
