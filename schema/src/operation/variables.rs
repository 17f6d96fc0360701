//! Checks a request's variables against their types, in place. The text of a custom scalar is left to the
//! store, which reads it alike on every path and can reject one item of many.

use std::sync::Arc;

use allot_model::{Code, Limits, LongNumbers, parsed_bytes, quoted, refuse};
use allot_store::{Error, Result};
use apollo_compiler::Name;
use apollo_compiler::ast::{Type, VariableDefinition};
use apollo_compiler::executable::Operation;
use apollo_compiler::schema::{ExtendedType, InputObjectType};
use foldhash::HashMap;
use serde_json::{Map, Value};

use crate::types::Types;

pub type Variables<'a> = HashMap<&'a Name, Variable<'a>>;

pub struct Variable<'a> {
    pub definition: &'a VariableDefinition,
    pub given: Option<Arc<Value>>,
    /// About the length of its JSON.
    pub bytes: usize,
    /// What a copy of it takes in memory beyond that.
    pub overhead: usize,
}

pub fn coerce<'a>(
    types: &Types,
    operation: &'a Operation,
    mut values: Map<String, Value>,
    long_numbers: &LongNumbers,
    limits: &Limits,
) -> Result<Variables<'a>> {
    let variable = |definition: &'a apollo_compiler::Node<VariableDefinition>| {
        let VariableDefinition { name, ty, default_value, .. } = &**definition;
        let mut given = values.swap_remove(name.as_str());
        let mut coercion = Coercion { types, limits, long_numbers, bytes: 0, overhead: 0 };
        match &mut given {
            Some(value) => coercion.value(value, ty, 0).map_err(|fault| fault.of(name))?,
            None if ty.is_non_null() && default_value.is_none() => {
                refuse!(BadInput, "${name} is required, as a {ty}, and was not given.");
            }
            None => {}
        }
        Ok((
            name,
            Variable {
                definition,
                given: given.map(Arc::new),
                bytes: coercion.bytes,
                overhead: coercion.overhead,
            },
        ))
    };
    operation.variables.iter().map(variable).collect()
}

struct Coercion<'a> {
    types: &'a Types,
    limits: &'a Limits,
    long_numbers: &'a LongNumbers,
    bytes: usize,
    overhead: usize,
}

impl Coercion<'_> {
    fn value(&mut self, value: &mut Value, ty: &Type, depth: usize) -> Result<(), Fault> {
        if value.is_null() && !ty.is_non_null() {
            return self.any(value, depth);
        }
        let definition = &self.types.schema.types[ty.inner_named_type()];
        match (&mut *value, definition) {
            (Value::Null, _) => Err(mismatch(value, ty)),
            (Value::Array(elements), _) if ty.is_list() => {
                self.descend(depth)?;
                elements.iter_mut().enumerate().try_for_each(|(at, element)| {
                    self.value(element, ty.item_type(), depth + 1)
                        .map_err(|fault| fault.under(format!("[{at}]")))
                })
            }
            _ if ty.is_list() => {
                self.value(value, ty.item_type(), depth)?;
                *value = Value::Array(vec![value.take()]);
                Ok(())
            }
            (Value::Object(members), ExtendedType::InputObject(input)) => self.object(members, input, depth),
            (Value::String(name), ExtendedType::Enum(choices))
                if choices.values.contains_key(name.as_str()) =>
            {
                self.any(value, depth)
            }
            (_, ExtendedType::Scalar(scalar)) => {
                if scalar.name != "Float" && !self.long_numbers.is_empty() {
                    self.keeps_digits(value, scalar.name == "Decimal")?;
                }
                if fit(value, &scalar.name) { self.any(value, depth) } else { Err(mismatch(value, ty)) }
            }
            _ => Err(mismatch(value, ty)),
        }
    }

    fn object(
        &mut self,
        members: &mut Map<String, Value>,
        input: &InputObjectType,
        depth: usize,
    ) -> Result<(), Fault> {
        self.descend(depth)?;
        for (name, value) in members.iter_mut() {
            let Some(field) = input.fields.get(name.as_str()) else {
                return Err(bad(format!("{} has no field {}.", input.name, quoted(name))));
            };
            self.bytes += name.len();
            self.value(value, &field.ty, depth + 1).map_err(|fault| fault.under(format!(".{name}")))?;
        }
        match self.types.required(&input.name).iter().find(|name| !members.contains_key(name.as_str())) {
            Some(missing) => Err(bad(format!("{missing} is required."))),
            None => Ok(()),
        }
    }

    fn keeps_digits(&self, value: &Value, is_decimal: bool) -> Result<()> {
        match value {
            Value::Number(number) => Ok(self.long_numbers.check(number, is_decimal)?),
            Value::Array(elements) => elements.iter().try_for_each(|it| self.keeps_digits(it, is_decimal)),
            Value::Object(members) => members.values().try_for_each(|it| self.keeps_digits(it, is_decimal)),
            _ => Ok(()),
        }
    }

    /// Measures a value that may have any form.
    fn any(&mut self, value: &Value, depth: usize) -> Result<(), Fault> {
        match value {
            Value::Array(elements) => {
                self.descend(depth)?;
                elements.iter().try_for_each(|element| self.any(element, depth + 1))
            }
            Value::Object(members) => {
                self.descend(depth)?;
                self.bytes += members.keys().map(String::len).sum::<usize>();
                members.values().try_for_each(|member| self.any(member, depth + 1))
            }
            scalar => {
                self.overhead += size_of::<Value>();
                self.bytes += 2 + scalar.as_str().map_or(0, str::len);
                Ok(())
            }
        }
    }

    fn descend(&mut self, depth: usize) -> Result<(), Fault> {
        self.bytes += 2;
        self.overhead += parsed_bytes(b'[');
        if depth >= self.limits.max_depth {
            return Err(crate::check::too_deep(self.limits).into());
        }
        Ok(())
    }
}

/// Whether a value is one of a scalar's. It is left in that scalar's usual form.
fn fit(value: &mut Value, scalar: &str) -> bool {
    match scalar {
        "String" => value.is_string(),
        "Boolean" => value.is_boolean(),
        "Float" => value.is_number(),
        "Int" => {
            let whole = value.as_f64().filter(|number| f64::from(*number as i32) == *number);
            whole.inspect(|number| *value = (*number as i32).into()).is_some()
        }
        "ID" if value.is_i64() || value.is_u64() => {
            *value = value.to_string().into();
            true
        }
        "ID" => value.is_string(),
        _ => true,
    }
}

/// An error, and the steps from its value back up to the variable.
struct Fault {
    error: Error,
    path: Vec<String>,
}

impl Fault {
    fn under(mut self, step: String) -> Self {
        self.path.push(step);
        self
    }

    fn of(self, variable: &Name) -> Error {
        self.error.at(format_args!("${variable}{}", String::from_iter(self.path.into_iter().rev())))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, path: Vec::new() }
    }
}

fn bad(message: String) -> Fault {
    Error::new(Code::BadInput, message).into()
}

fn mismatch(value: &Value, ty: &Type) -> Fault {
    let given = match value {
        Value::String(text) => quoted(text),
        Value::Array(_) => "A list".into(),
        Value::Object(_) => "An object".into(),
        scalar => scalar.to_string(),
    };
    bad(format!("{given} is not of the type {ty}."))
}
