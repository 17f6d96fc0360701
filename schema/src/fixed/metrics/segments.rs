//! The scalar that carries segment values.

use allot_store::quoted;
use async_graphql::{InputValueError, InputValueResult, Name, Scalar, ScalarType, Value};

pub struct Segments(pub Vec<(String, String)>);

/// An object of segment names to values: {country: "DE"}. Numbers and booleans count as their text; null as absent.
#[Scalar]
impl ScalarType for Segments {
    fn parse(value: Value) -> InputValueResult<Self> {
        let Value::Object(members) = value else {
            return Err(InputValueError::custom("Segments are an object, such as {country: \"DE\"}."));
        };
        let present = members.into_iter().filter(|(_, value)| *value != Value::Null);
        let segments = present.map(|(name, value)| match value {
            Value::String(text) => Ok((name.to_string(), text)),
            Value::Number(_) | Value::Boolean(_) | Value::Enum(_) => {
                Ok((name.to_string(), value.to_string()))
            }
            _ => Err(InputValueError::custom(format!(
                "The segment {} is a list or an object. Give a string, a number or a boolean.",
                quoted(&name)
            ))),
        });
        segments.collect::<Result<_, _>>().map(Self)
    }

    fn to_value(&self) -> Value {
        Value::Object(self.0.iter().map(|(name, value)| (Name::new(name), value.as_str().into())).collect())
    }
}
