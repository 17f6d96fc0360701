//! MongoDB's Extended JSON, canonical and relaxed, in which a value such as `{"$date": …}` names its type.

use allot_model::{Json, LongNumbers};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::files::cells::{Cell, Form};

const UUID_SUBTYPE: u8 = 4;

/// As [`Cell::of_json`], with each such value replaced by a plain one.
pub fn cell(json: &str) -> serde_json::Result<Option<Cell<'_>>> {
    if !json.starts_with(['{', '['])
        || !json.contains("\"$")
        || LongNumbers::of(json.as_bytes()).loses_digits()
    {
        return Cell::of_json(json);
    }
    let Json(mut value) = serde_json::from_str(json)?;
    for (kind, form) in [("$numberDecimal", Form::Decimal), ("$numberDouble", Form::Float)] {
        if let Some(number) = value[kind].as_str().filter(|text| is_finite(text)) {
            // MongoDB's zero may have an exponent of thousands.
            let is_zero = number.trim_start_matches('-').starts_with("0E");
            return Ok(Some(Cell::new(if is_zero { "0" } else { number }.to_owned(), form)));
        }
    }
    simplify(&mut value);
    Ok(match value {
        Value::Null => None,
        Value::String(text) => Some(Cell::new(text, Form::String)),
        other => Some(Cell::new(other.to_string(), Form::Json)),
    })
}

fn simplify(value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(simplify),
        Value::Object(members) => {
            members.values_mut().for_each(simplify);
            if let Some(plain) = plain(members) {
                *value = plain;
            }
        }
        _ => {}
    }
}

/// None for an ordinary object, and for a type that has no plain form, such as a regular expression.
fn plain(object: &Map<String, Value>) -> Option<Value> {
    let (kind, value) = object.iter().next().filter(|_| object.len() == 1)?;
    Some(match (kind.as_str(), value) {
        ("$oid" | "$uuid" | "$symbol" | "$numberDecimal" | "$date", Value::String(_)) => value.clone(),
        ("$numberInt" | "$numberLong", Value::String(text)) => text.parse::<i64>().ok()?.into(),
        ("$numberDouble", Value::String(text)) if is_finite(text) => text.parse::<f64>().ok()?.into(),
        ("$numberDouble", Value::String(_)) => value.clone(),
        ("$date", _) => format!("{:.3}", Timestamp::from_millisecond(value.as_i64()?).ok()?).into(),
        ("$undefined", _) => Value::Null,
        ("$binary", _) => {
            let (text, subtype) = (value["base64"].as_str()?, value["subType"].as_str()?);
            match u8::from_str_radix(subtype, 16) {
                Ok(UUID_SUBTYPE) => {
                    uuid::Uuid::from_slice(&BASE64_STANDARD.decode(text).ok()?).ok()?.to_string().into()
                }
                _ => text.into(),
            }
        }
        _ => return None,
    })
}

fn is_finite(number: &str) -> bool {
    number.parse().is_ok_and(f64::is_finite)
}
