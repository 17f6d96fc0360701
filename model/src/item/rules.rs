//! What a field makes of a caller's value, and the rules that the value must keep.

use bson::Bson;
use itertools::Itertools;
use serde_json::{Value, json};

use super::value::{self, Cell, elements};
use crate::definitions::{Field, FieldType};
use crate::{Result, decimal::Decimal, limits::Limits, quoted, refuse};

const MAX_CHOICES: usize = 500;
const MAX_CHOICES_BYTES: usize = 16 << 10;
const CHOICES_SHOWN: usize = 20;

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

    /// What the stored items got when the field was added.
    pub fn first_default_value(&self, limits: &Limits) -> Result<Bson> {
        let first = self.first_default.as_ref().or(self.default.as_ref());
        first.map_or(Ok(Bson::Null), |default| self.parse(&default.0, limits))
    }

    /// Refuses a value that breaks the field's rules.
    pub fn check(&self, value: Option<&Bson>) -> Result<()> {
        let Some(value) = value else {
            return if self.required { refuse!(BadInput, "It is required.") } else { Ok(()) };
        };
        let Some(choices) = self.rules.choices() else { return self.check_each(value) };
        let mut shown = elements(value).iter().map(|element| self.shown(element)).unique();
        if let Some(stranger) = shown.find(|element| !choices.contains(element)) {
            let more = if choices.len() > CHOICES_SHOWN { ", …" } else { "" };
            let choices = choices.iter().take(CHOICES_SHOWN).map(in_message).join(", ");
            refuse!(BadInput, "{} is not one of {choices}{more}.", in_message(&stranger));
        }
        // The choices were checked against the other rules when they were defined.
        Ok(())
    }

    /// Has `oneOf` spell its values as the API shows them, so that `1.50` and `1.5` are one decimal.
    pub(crate) fn normalise_choices(&mut self, limits: &Limits) -> Result<()> {
        let Some(choices) = self.rules.choices() else { return Ok(()) };
        if choices.is_empty() || self.kind == FieldType::Json {
            refuse!(BadInput, "It needs at least one value, and a field that is not JSON.");
        }
        if choices.len() > MAX_CHOICES || json!(choices).to_string().len() > MAX_CHOICES_BYTES {
            refuse!(LimitExceeded, "It may have {MAX_CHOICES} values, of {MAX_CHOICES_BYTES} bytes in all.");
        }
        let parsed: Vec<_> =
            choices.iter().map(|choice| value::parse(self.kind, choice, limits)).try_collect()?;
        self.rules.one_of =
            Some(Value::from_iter(parsed.iter().map(|choice| self.shown(choice)).unique()).into());
        Ok(())
    }

    fn shown(&self, scalar: &Bson) -> Value {
        json!(Cell { kind: self.kind, stored: value::as_raw(scalar) })
    }

    /// Checks the bounds, the format and the pattern on a value, or on each element of a list.
    pub(crate) fn check_each(&self, value: &Bson) -> Result<()> {
        self.check_bounds(value)?;
        let texts = || elements(value).iter().filter_map(Bson::as_str);
        self.rules.format.iter().try_for_each(|format| texts().try_for_each(|text| format.check(text)))?;
        self.rules.pattern.iter().try_for_each(|pattern| pattern.check(texts()))
    }

    fn check_bounds(&self, value: &Bson) -> Result<()> {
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

/// A value as an error shows it.
pub fn in_message(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), quoted)
}
