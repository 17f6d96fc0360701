//! One value's way from a caller's JSON into BSON, and back.

use std::{borrow::Cow, cmp::Ordering};

use bson::{Bson, RawBsonRef};
use itertools::Itertools;
use serde::{Serialize, Serializer, ser::Error as _};
use serde_json::Value;

use crate::{Result, decimal::Decimal, definitions::FieldType, error, limits::Limits, quoted, refuse, time};

/// Reads one value of a type, as opposed to a list of them.
pub fn parse(kind: FieldType, value: &Value, limits: &Limits) -> Result<Bson> {
    let parsed = match (kind, value) {
        (_, Value::Null) => None,
        (FieldType::String, Value::String(text)) => Some(text.into()),
        (FieldType::Boolean, Value::Bool(truth)) => Some(truth.into()),
        (FieldType::Int, _) => whole(value).and_then(|number| i32::try_from(number).ok()).map(Bson::Int32),
        (FieldType::BigInt, Value::String(text)) => text.parse().ok().map(Bson::Int64),
        (FieldType::BigInt, _) => whole(value).map(Bson::Int64),
        (FieldType::Float, _) => value.as_f64().map(Bson::Double),
        (FieldType::Decimal, _) => {
            Some(Decimal::from_json(value)?.within(limits.max_decimal_digits)?.to_bson().into())
        }
        (FieldType::Date, Value::String(text)) => Some(time::parse_date(text)?.to_string().into()),
        (FieldType::DateTime, Value::String(text)) => {
            Some(bson::DateTime::from_millis(time::parse_instant(text)?.as_millisecond()).into())
        }
        (FieldType::Reference, Value::String(id)) => Some(checked_id(id, limits)?.into()),
        (FieldType::Reference, Value::Number(id)) if !id.is_f64() => Some(id.to_string().into()),
        (FieldType::Json, _) => Some(store_json(value, limits.max_depth)?),
        _ => None,
    };
    parsed.ok_or_else(|| {
        let given =
            value.as_str().map_or_else(|| quoted(&value.to_string()).replace(['"', '\\'], ""), quoted);
        error!(BadInput, "{given} is not {}.", expected(kind))
    })
}

fn expected(kind: FieldType) -> &'static str {
    match kind {
        FieldType::String | FieldType::Date | FieldType::DateTime => "a string",
        FieldType::Int => "a whole number that fits 32 bits",
        FieldType::BigInt => "a whole number that fits 64 bits",
        FieldType::Float | FieldType::Decimal => "a number",
        FieldType::Boolean => "true or false",
        FieldType::Json => "allowed inside a list",
        FieldType::Reference => "an id",
    }
}

/// `3.0` is whole too, but only in the range where a float is exact.
fn whole(value: &Value) -> Option<i64> {
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64;
    value.as_i64().or_else(|| value.as_f64().filter(exact).map(|float| float as i64))
}

fn checked_id<'a>(id: &'a str, limits: &Limits) -> Result<&'a str> {
    if id.len() > limits.max_name_bytes {
        refuse!(
            LimitExceeded,
            "An id may have {} bytes, and {} has more.",
            limits.max_name_bytes,
            quoted(id)
        );
    }
    Ok(id)
}

fn store_json(value: &Value, depth_left: usize) -> Result<Bson> {
    let inner = |value| match depth_left.checked_sub(1) {
        Some(depth_left) => store_json(value, depth_left),
        None => refuse!(LimitExceeded, "The JSON is nested past the depth limit."),
    };
    Ok(match value {
        Value::Null => Bson::Null,
        Value::Bool(truth) => truth.into(),
        Value::String(text) => text.into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => signed.into(),
            (None, Some(large)) => Decimal::new(large, 0).to_bson().into(),
            (None, None) => number.as_f64().into(),
        },
        Value::Array(elements) => Bson::Array(elements.iter().map(inner).collect::<Result<_>>()?),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| Ok((escape_key(key), inner(value)?)));
            Bson::Document(members.collect::<Result<_>>()?)
        }
    })
}

/// `%` comes first, so that it is escaped before the others and restored after them.
const ESCAPES: [(&str, &str); 4] = [("%", "%25"), (".", "%2E"), ("$", "%24"), ("\0", "%00")];

pub(crate) fn escape_key(key: &str) -> String {
    ESCAPES.iter().fold(key.to_owned(), |key, (plain, escaped)| key.replace(plain, escaped))
}

fn unescape_key(key: &str) -> Cow<'_, str> {
    if !key.contains('%') {
        return key.into();
    }
    ESCAPES.iter().rfold(key.to_owned(), |key, (plain, escaped)| key.replace(escaped, plain)).into()
}

/// A stored value. It serializes as the API shows it.
#[derive(Clone, Copy, Debug)]
pub struct Cell<'a> {
    pub kind: FieldType,
    pub stored: RawBsonRef<'a>,
}

impl<'a> Cell<'a> {
    /// A list's elements, or the one value of a field that is no list.
    pub fn elements(self) -> impl Iterator<Item = RawBsonRef<'a>> {
        let list = self.stored.as_array();
        list.into_iter().flatten().flatten().chain(list.is_none().then_some(self.stored))
    }

    /// The ids in a reference, or in a list of them.
    pub fn ids(self) -> impl Iterator<Item = &'a str> {
        self.elements().filter_map(RawBsonRef::as_str)
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (kind, is_json) = (self.kind, self.kind == FieldType::Json);
        let inner = |stored| Cell { kind, stored };
        match self.stored {
            RawBsonRef::String(text) => to.serialize_str(text),
            RawBsonRef::Boolean(truth) => to.serialize_bool(truth),
            RawBsonRef::Int32(number) => to.serialize_i32(number),
            RawBsonRef::Double(number) => to.serialize_f64(number),
            RawBsonRef::Int64(number) if is_json => to.serialize_i64(number),
            RawBsonRef::Int64(number) => to.collect_str(&number),
            RawBsonRef::Decimal128(large) if is_json => {
                let large = Decimal::from_bson(large).scaled(0).and_then(|large| u64::try_from(large).ok());
                large.serialize(to)
            }
            RawBsonRef::Decimal128(number) => to.collect_str(&Decimal::from_bson(number)),
            RawBsonRef::DateTime(instant) => to.collect_str(&time::display(instant.timestamp_millis())),
            RawBsonRef::Array(elements) => to.collect_seq(elements.into_iter().flatten().map(inner)),
            RawBsonRef::Document(members) => to.collect_map(
                members.iter().flatten().map(|(key, value)| (unescape_key(key.as_str()), inner(value))),
            ),
            RawBsonRef::Null => to.serialize_unit(),
            other => Err(S::Error::custom(format!("an item holds a {:?}", other.element_type()))),
        }
    }
}

/// A scalar as the raw type, which is what stored items are read as.
pub fn as_raw(value: &Bson) -> RawBsonRef<'_> {
    match value {
        Bson::String(text) => RawBsonRef::String(text),
        Bson::Boolean(truth) => RawBsonRef::Boolean(*truth),
        Bson::Int32(number) => RawBsonRef::Int32(*number),
        Bson::Int64(number) => RawBsonRef::Int64(*number),
        Bson::Double(number) => RawBsonRef::Double(*number),
        Bson::Decimal128(number) => RawBsonRef::Decimal128(*number),
        Bson::DateTime(instant) => RawBsonRef::DateTime(*instant),
        _ => RawBsonRef::Null,
    }
}

/// A number's value. A float counts as the shortest decimal that reads back as it.
pub fn number(value: RawBsonRef<'_>) -> Option<Decimal> {
    match value {
        RawBsonRef::Int32(number) => Some(i64::from(number).into()),
        RawBsonRef::Int64(number) => Some(number.into()),
        RawBsonRef::Double(number) => Decimal::from_f64(number),
        RawBsonRef::Decimal128(number) => Some(Decimal::from_bson(number)),
        _ => None,
    }
}

/// Compares two scalars as MongoDB does. Those of different kinds have no order.
pub fn compare(a: RawBsonRef<'_>, b: RawBsonRef<'_>) -> Option<Ordering> {
    match (a, b) {
        (RawBsonRef::String(a), RawBsonRef::String(b)) => Some(a.cmp(b)),
        (RawBsonRef::Boolean(a), RawBsonRef::Boolean(b)) => Some(a.cmp(&b)),
        (RawBsonRef::DateTime(a), RawBsonRef::DateTime(b)) => Some(a.cmp(&b)),
        (RawBsonRef::Int32(a), RawBsonRef::Int32(b)) => Some(a.cmp(&b)),
        (RawBsonRef::Int64(a), RawBsonRef::Int64(b)) => Some(a.cmp(&b)),
        (RawBsonRef::Double(a), RawBsonRef::Double(b)) => a.partial_cmp(&b),
        _ => Some(number(a)?.cmp(&number(b)?)),
    }
}

/// A list's elements, or the one value of a field that is no list.
pub fn elements(value: &Bson) -> &[Bson] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Equal for equal values, however a number is spelled or an object ordered, and hashable.
pub fn identity(value: &Bson) -> String {
    match value {
        Bson::Array(elements) => format!("[{}]", elements.iter().map(identity).join(",")),
        Bson::Document(members) => {
            let members = members.iter().map(|(key, value)| format!("{key:?}:{}", identity(value)));
            format!("{{{}}}", members.sorted().join(","))
        }
        scalar => number(as_raw(scalar)).map_or_else(|| format!("{scalar:?}"), String::from),
    }
}
