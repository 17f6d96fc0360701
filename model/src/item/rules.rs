//! What a field makes of a caller's value, and the rules that the value must keep.

use bson::Bson;

use super::value::{self, elements};
use crate::{Result, decimal::Decimal, definitions::Field, limits::Limits, refuse};

impl Field {
    /// Reads the field's value, a list of them, or null.
    pub fn parse(&self, json: &serde_json::Value, limits: &Limits) -> Result<Bson> {
        match json {
            serde_json::Value::Null => Ok(Bson::Null),
            serde_json::Value::Array(elements) if self.list => {
                if elements.len() > limits.max_item_bytes / 4 {
                    refuse!(
                        LimitExceeded,
                        "An item may have {} bytes, and this list takes more.",
                        limits.max_item_bytes
                    );
                }
                elements
                    .iter()
                    .map(|json| value::parse(self.kind, json, limits))
                    .collect::<Result<_>>()
                    .map(Bson::Array)
            }
            single if self.list => Ok(Bson::Array(vec![value::parse(self.kind, single, limits)?])),
            single => value::parse(self.kind, single, limits),
        }
    }

    pub fn default_value(&self, limits: &Limits) -> Result<Bson> {
        self.default.as_ref().map_or(Ok(Bson::Null), |default| self.parse(&default.0, limits))
    }

    /// Refuses a value that breaks the field's rules.
    pub fn check(&self, value: Option<&Bson>) -> Result<()> {
        let Some(value) = value else {
            return if self.required { refuse!(BadInput, "It is required.") } else { Ok(()) };
        };
        for element in elements(value).iter().filter(|_| self.min.is_some() || self.max.is_some()) {
            let (what, size) = match element {
                Bson::String(text) => ("Its length", Some(Decimal::from(text.chars().count() as i64))),
                number => ("It", value::number(value::as_raw(number))),
            };
            match (&self.min, &size, &self.max) {
                (Some(min), Some(size), _) if size < min => {
                    refuse!(BadInput, "{what} would be {size}, and its min is {min}.")
                }
                (_, Some(size), Some(max)) if size > max => {
                    refuse!(BadInput, "{what} would be {size}, and its max is {max}.")
                }
                _ => {}
            }
        }
        Ok(())
    }
}
