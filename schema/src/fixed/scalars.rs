//! The custom scalars. The store reads and checks their text, so that every path refuses the same values.

use allot_model::time;
use async_graphql::{InputValueError, InputValueResult, Scalar, ScalarType, Value};

/// Any JSON value.
#[derive(Clone, Debug)]
pub struct Json(pub serde_json::Value);

/// Any JSON value.
#[Scalar(name = "JSON")]
impl ScalarType for Json {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(to_json(value)))
    }

    fn to_value(&self) -> Value {
        from_json(self.0.clone())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Date(pub jiff::civil::Date);

/// A calendar day: 2026-03-15.
#[Scalar]
impl ScalarType for Date {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(time::parse_date(&text(value)?)?))
    }

    fn to_value(&self) -> Value {
        self.0.to_string().into()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct DateTime(pub jiff::Timestamp);

/// RFC 3339 with an offset. Returned in UTC with milliseconds: 2026-03-15T14:10:00.000Z.
#[Scalar]
impl ScalarType for DateTime {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(time::parse_instant(&text(value)?)?))
    }

    fn to_value(&self) -> Value {
        time::display(self.0.as_millisecond()).to_string().into()
    }
}

#[derive(Clone, Debug)]
pub struct Decimal(pub allot_model::Decimal);

/// An exact decimal. Returned as a string with no exponent; accepted as a string or a number.
#[Scalar]
impl ScalarType for Decimal {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(allot_model::Decimal::from_json(&to_json(value))?))
    }

    fn to_value(&self) -> Value {
        self.0.to_string().into()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64);

/// A count that may pass 32 bits, as a JSON number.
#[Scalar]
impl ScalarType for Count {
    fn parse(value: Value) -> InputValueResult<Self> {
        let count = to_json(value).as_i64().and_then(|count| u64::try_from(count).ok());
        count.map(Self).ok_or_else(|| InputValueError::custom("A count is a whole number, 0 or more."))
    }

    fn to_value(&self) -> Value {
        self.0.into()
    }
}

fn text(value: Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) => Ok(text),
        _ => Err("It must be a string."),
    }
}

/// Converts by hand, since going through serde would take some object keys for serde_json's own.
pub fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::Null | Value::Binary(_) => serde_json::Value::Null,
        Value::Number(number) => number.into(),
        Value::String(text) => text.into(),
        Value::Boolean(truth) => truth.into(),
        Value::Enum(name) => name.as_str().into(),
        Value::List(elements) => elements.into_iter().map(to_json).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key.to_string(), to_json(value))).collect()
        }
    }
}

pub fn from_json(value: serde_json::Value) -> Value {
    match value {
        serde_json::Value::Null => Value::Null,
        serde_json::Value::Number(number) => Value::Number(number),
        serde_json::Value::String(text) => Value::String(text),
        serde_json::Value::Bool(truth) => Value::Boolean(truth),
        serde_json::Value::Array(elements) => Value::List(elements.into_iter().map(from_json).collect()),
        serde_json::Value::Object(members) => Value::Object(
            members
                .into_iter()
                .map(|(key, value)| (async_graphql::Name::new(key), from_json(value)))
                .collect(),
        ),
    }
}
