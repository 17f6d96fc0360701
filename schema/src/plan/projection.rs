//! For small answers, which are built whole as JSON and then cut down to what the query selects.

use allot_store::{Error, Result};
use apollo_compiler::Name;
use serde_json::{Value, json};

use super::shape::Shape;
use crate::operation::Selected;
use crate::output::{Answer, Output};

pub struct Projection(Shape<(Name, Projection)>);

impl Projection {
    pub fn new(selected: &Selected) -> Result<Self> {
        Shape::new(selected, |member| Ok((member.field.name.clone(), Self::new(member)?))).map(Self)
    }

    pub fn write(&self, output: &mut Output<'_>, json: &Value) -> Result<()> {
        match json {
            Value::Array(elements) => output.list(elements, |output, element| self.write(output, element)),
            Value::Object(_) => {
                self.0.write(output, |output, (name, inner)| inner.write(output, &json[name.as_str()]))
            }
            scalar => output.value(scalar),
        }
    }
}

pub fn answer(selected: &Selected, json: Value) -> Result<Answer> {
    let projection = Projection::new(selected)?;
    Ok(Box::new(move |output| projection.write(output, &json)))
}

/// Why one element of a list argument was not applied.
pub fn rejection((index, error): (usize, &Error)) -> Value {
    json!({"index": index, "code": error.code.as_str(), "message": error.message})
}
