//! Turns the values written in a document into JSON, with the variables put in. It also holds the rules that
//! validation applies only to whole arguments: that a variable is declared, and fits where it stands.

use std::sync::Arc;

use allot_model::{LongNumbers, refuse};
use allot_store::{Result, admission::Account};
use apollo_compiler::ast::{InputValueDefinition, Type, Value as Literal};
use apollo_compiler::executable::Field;
use apollo_compiler::{Name, Node, ty};
use serde_json::{Map, Number, Value};

use super::{Arguments, variables::Variables};
use crate::types::Types;

pub struct Literals<'a> {
    types: &'a Types,
    variables: Variables<'a>,
    /// The bytes of variables so far, counted each time that one is used.
    bytes: usize,
    max_bytes: usize,
    account: Option<&'a Account>,
    /// The last unset variable that was met.
    unset: Option<Name>,
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// None inside a custom scalar, where anything goes.
    ty: Option<&'a Type>,
    has_default: bool,
}

impl<'a> Place<'a> {
    fn of(definition: &'a InputValueDefinition) -> Self {
        Self { ty: Some(&definition.ty), has_default: definition.default_value.is_some() }
    }

    fn typed(ty: Option<&'a Type>) -> Self {
        Self { ty, has_default: false }
    }
}

impl<'a> Literals<'a> {
    pub fn new(
        types: &'a Types,
        variables: Variables<'a>,
        max_bytes: usize,
        account: Option<&'a Account>,
    ) -> Self {
        Self { types, variables, bytes: 0, max_bytes, account, unset: None }
    }

    pub fn arguments(&mut self, field: &Field) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in &field.arguments {
            let place = field
                .definition
                .argument_by_name(&argument.name)
                .map_or(Place::typed(None), |it| Place::of(it));
            let value = match &*argument.value {
                Literal::Variable(name) => self.variable(name, place)?,
                literal => self.value(literal, place)?.map(Arc::new),
            };
            arguments.given.extend(value.map(|value| (argument.name.clone(), value)));
            arguments.unset.extend(self.unset.take().map(|variable| (argument.name.clone(), variable)));
        }
        Ok(arguments)
    }

    pub fn truth(&mut self, literal: &Literal) -> Result<bool> {
        Ok(self.value(literal, Place::typed(Some(&ty!(Boolean!))))? == Some(Value::Bool(true)))
    }

    /// The `key` argument of `@atomic`.
    pub fn key(&mut self, literal: &Literal) -> Result<Option<String>> {
        let Some(key) = self.value(literal, Place::typed(Some(&ty!(String))))? else {
            refuse!(
                BadInput,
                "The key of @atomic is {literal}, which is not set. Give null to do without a key."
            );
        };
        Ok(key.as_str().map(str::to_owned))
    }

    /// None for an unset variable.
    fn value(&mut self, literal: &Literal, place: Place<'_>) -> Result<Option<Value>> {
        let list = place.ty.filter(|ty| ty.is_list());
        let element = Place::typed(list.map(Type::item_type));
        let scalar = place.ty.map_or("", |ty| ty.inner_named_type());
        Ok(Some(match literal {
            Literal::Variable(name) => return Ok(self.variable(name, place)?.map(Arc::unwrap_or_clone)),
            Literal::Null => Value::Null,
            Literal::List(elements) => {
                let each =
                    elements.iter().map(|literal| Ok(self.value(literal, element)?.unwrap_or_default()));
                each.collect::<Result<_>>()?
            }
            _ if list.is_some() => self.value(literal, element)?.into_iter().collect(),
            Literal::Object(members) => self.object(members, scalar)?.into(),
            Literal::Boolean(truth) => (*truth).into(),
            Literal::String(text) => text.as_str().into(),
            Literal::Enum(name) => name.as_str().into(),
            Literal::Int(digits) => number(digits.as_str(), scalar)?,
            Literal::Float(digits) => number(digits.as_str(), scalar)?,
        }))
    }

    fn object(&mut self, members: &[(Name, Node<Literal>)], type_name: &str) -> Result<Map<String, Value>> {
        let input = self.types.schema.get_input_object(type_name);
        let mut object = Map::with_capacity(members.len());
        for (name, literal) in members {
            let field = input.and_then(|input| input.fields.get(name));
            let place = field.map_or(Place::typed(None), |field| Place::of(field));
            let value = match name.as_str() {
                "visible" | "grants" if type_name == "PermissionsInput" => {
                    self.whole(name, literal, place)?
                }
                _ => self.value(literal, place)?,
            };
            if value.is_some_and(|value| object.insert(name.to_string(), value).is_some()) {
                refuse!(GraphqlValidationFailed, "An object gives {name} twice.");
            }
        }
        Ok(object)
    }

    /// For a rule on who sees what, which would show more if a part of it were dropped.
    fn whole(&mut self, name: &str, literal: &Literal, place: Place<'_>) -> Result<Option<Value>> {
        let earlier = self.unset.take();
        let value = self.value(literal, place)?;
        if let Some(variable) = self.unset.as_ref().filter(|_| value.is_some()) {
            refuse!(BadInput, "{name} uses ${variable}, which is not set. Only a read drops a condition.");
        }
        self.unset = self.unset.take().or(earlier);
        Ok(value)
    }

    fn variable(&mut self, name: &Name, place: Place<'_>) -> Result<Option<Arc<Value>>> {
        let Some(variable) = self.variables.get(name) else {
            refuse!(GraphqlValidationFailed, "Variable \"${name}\" is not defined.");
        };
        let definition = variable.definition;
        if let Some(wanted) = place.ty.filter(|wanted| !definition.ty.is_assignable_to(wanted)) {
            let has_default = place.has_default || definition.default_value.is_some();
            if !(has_default && definition.ty.is_assignable_to(&wanted.clone().nullable())) {
                refuse!(
                    GraphqlValidationFailed,
                    "${name} is a {}, and stands where a {wanted} must.",
                    definition.ty
                );
            }
        }
        self.bytes += variable.bytes + definition.default_value.as_ref().map_or(0, length);
        if self.bytes > self.max_bytes {
            let limit = self.max_bytes;
            refuse!(LimitExceeded, "Variables may have {limit} bytes, counted each time that one is used.");
        }
        // Each use makes a filter or an item of it, and then a command.
        let copy =
            variable.bytes + variable.overhead + 40 * definition.default_value.as_ref().map_or(0, length);
        self.account.map_or(Ok(()), |account| account.hold(2 * copy))?;
        let value = match (&variable.given, &definition.default_value) {
            (Some(given), _) => Some(given.clone()),
            (None, Some(default)) => self.value(default, Place::typed(Some(&definition.ty)))?.map(Arc::new),
            (None, None) => None,
        };
        match value.as_deref() {
            None => self.unset = Some(name.clone()),
            Some(Value::Null) if place.ty.is_some_and(Type::is_non_null) => {
                refuse!(BadInput, "${name} is null, and stands where a value is required.");
            }
            Some(_) => {}
        }
        Ok(value)
    }
}

fn length(literal: &Node<Literal>) -> usize {
    literal.location().map_or(0, |span| span.node_len())
}

/// The exact scalars keep every digit, which a float would not.
fn number(digits: &str, scalar: &str) -> Result<Value> {
    if matches!(scalar, "ID" | "BigInt" | "Decimal") {
        return Ok(digits.into());
    }
    let Ok(number) = digits.parse::<Number>() else {
        refuse!(BadInput, "{digits:.40} is too large a number.");
    };
    if scalar != "Float" {
        LongNumbers::of(digits.as_bytes()).check(&number, false)?;
    }
    Ok(number.into())
}
