//! Events and segments as a caller's JSON spells them.

use std::borrow::Cow;

use allot_model::{Decimal, quoted, refuse, time};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Result, error};

/// Segment names, each once, with their values.
pub type Segments<'a> = Vec<(&'a str, Cow<'a, str>)>;

#[derive(Default)]
pub struct NewEvent<'a> {
    pub metric: &'a str,
    pub id: Option<&'a str>,
    pub at: Option<Timestamp>,
    pub user: Option<&'a str>,
    pub count: i32,
    pub value: Option<Decimal>,
    pub segments: Segments<'a>,
}

impl<'a> NewEvent<'a> {
    pub fn read(input: &'a Value) -> Result<Self> {
        let mut event = Self { count: 1, ..Self::default() };
        for (field, json) in input.as_object().into_iter().flatten().filter(|(_, json)| !json.is_null()) {
            event.set(field, json).map_err(|error| error.at(field))?;
        }
        Ok(event)
    }

    fn set(&mut self, field: &str, json: &'a Value) -> Result<()> {
        let text = || json.as_str().ok_or_else(|| error!(BadInput, "It must be a string."));
        match (field, json.as_i64().map(i32::try_from)) {
            ("metric", _) => self.metric = text()?,
            ("id", _) => self.id = Some(text()?),
            ("at", _) => self.at = Some(time::parse_instant(text()?)?),
            ("user", _) => self.user = Some(text()?),
            ("count", Some(Ok(count))) => self.count = count,
            ("value", _) => self.value = Some(Decimal::from_json(json)?),
            ("segments", _) => self.segments = read_segments(json)?,
            _ => refuse!(BadInput, "An event has no such field, or not of this type."),
        }
        Ok(())
    }
}

/// Numbers and booleans count as their text, and null as absent.
pub fn read_segments(json: &Value) -> Result<Segments<'_>> {
    let Some(members) = json.as_object() else {
        refuse!(BadInput, "Segments are an object, such as {{country: \"DE\"}}.");
    };
    let mut segments = Vec::with_capacity(members.len());
    for (name, value) in members {
        match value {
            Value::Null => {}
            Value::String(text) => segments.push((name.as_str(), text.into())),
            Value::Number(_) | Value::Bool(_) => segments.push((name.as_str(), value.to_string().into())),
            Value::Array(_) | Value::Object(_) => refuse!(
                BadInput,
                "The segment {} is a list or an object. Give a string, a number or a boolean.",
                quoted(name)
            ),
        }
    }
    Ok(segments)
}
