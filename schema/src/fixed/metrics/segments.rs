//! The scalar that carries segment values.

use allot_model::quoted;
use allot_store::metrics::read_segments;
use async_graphql::{InputValueResult, Name, Scalar, ScalarType, Value};

use crate::fixed::scalars::to_json;

pub struct Segments(pub Vec<(String, String)>);

/// An object of segment names to values: {country: "DE"}. Numbers and booleans count as their text. In an event, null is absent.
#[Scalar]
impl ScalarType for Segments {
    fn parse(value: Value) -> InputValueResult<Self> {
        let json = to_json(value);
        // Only `where` is read here, and without one of its conditions it would count too much.
        if let Some((name, _)) = json.as_object().into_iter().flatten().find(|(_, value)| value.is_null()) {
            return Err(format!(
                "The segment {} cannot be null. Give a value, or leave it out.",
                quoted(name)
            )
            .into());
        }
        Ok(Self(read_segments(&json)?.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }

    fn to_value(&self) -> Value {
        Value::Object(self.0.iter().map(|(name, value)| (Name::new(name), value.as_str().into())).collect())
    }
}
