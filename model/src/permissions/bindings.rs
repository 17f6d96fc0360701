//! The operands `{claim: "teams"}` and `{now: "-P7D"}`, which each request gives a value.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jiff::{Span, Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use crate::{Caller, FieldType, Limits, Result, error, quoted, refuse, text::fold, time};

/// Who asks, and when.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub now: Timestamp,
    /// The site's.
    pub zone: &'a TimeZone,
    pub limits: &'a Limits,
    /// Is set when a rule uses a claim or the time.
    pub is_bound: Option<&'a AtomicBool>,
}

#[derive(Clone, Copy)]
pub(crate) enum Bindings<'a> {
    /// Any value of the right type, to check a rule that is being defined.
    Samples,
    Of(Request<'a>),
}

enum Operand<'a> {
    Claim(&'a str),
    Now(&'a str),
}

impl<'a> Operand<'a> {
    /// A field named `claim` or `now` is never taken for one, since its condition is no string.
    fn of(json: &'a Value) -> Option<Self> {
        match json.as_object().filter(|members| members.len() == 1)?.iter().next()? {
            (key, Value::String(name)) if key == "claim" => Some(Self::Claim(name)),
            (key, Value::String(offset)) if key == "now" => Some(Self::Now(offset)),
            _ => None,
        }
    }
}

/// Whether some JSON has such an operand anywhere.
pub(crate) fn is_bound(json: &Value) -> bool {
    match json {
        Value::Array(elements) => elements.iter().any(is_bound),
        Value::Object(members) => Operand::of(json).is_some() || members.values().any(is_bound),
        _ => false,
    }
}

impl Bindings<'_> {
    /// The value of a filter's operand. A claim that is one text must not pass for a list, nor an empty one match every text.
    pub fn bind_for<'j>(self, operator: &str, json: &'j Value, kind: FieldType) -> Result<Cow<'j, Value>> {
        let bound = self.bind(json, if operator == "isNull" { FieldType::Boolean } else { kind })?;
        let is_amiss = match operator {
            "in" | "notIn" | "hasAll" => !bound.is_array(),
            "contains" | "startsWith" | "endsWith" => {
                bound.as_str().is_some_and(|text| fold(text).is_empty())
            }
            _ => false,
        };
        match (self, Operand::of(json)) {
            (Self::Of(_), Some(Operand::Claim(name))) if is_amiss => {
                refuse!(Forbidden, "The token's claim {name} is no operand for {operator}.")
            }
            _ => Ok(bound),
        }
    }

    /// An operand's value, or that of each in a list. Its reader checks that it is of the `kind`.
    pub fn bind(self, json: &Value, kind: FieldType) -> Result<Cow<'_, Value>> {
        let operand = Operand::of(json);
        if let (Some(_), Self::Of(Request { is_bound: Some(is_bound), .. })) = (&operand, self) {
            is_bound.store(true, Relaxed);
        }
        Ok(Cow::Owned(match (operand, json) {
            (Some(Operand::Claim(name)), _) => self.claim(name, kind)?,
            (Some(Operand::Now(offset)), _) => self.now(offset, kind)?.into(),
            (None, Value::Array(elements)) if is_bound(json) => {
                elements.iter().map(|it| self.bind(it, kind).map(Cow::into_owned)).collect::<Result<_>>()?
            }
            _ => return Ok(Cow::Borrowed(json)),
        }))
    }

    fn claim(self, name: &str, kind: FieldType) -> Result<Value> {
        let Self::Of(Request { caller, .. }) = self else {
            return Ok(match kind {
                FieldType::Boolean => json!(true),
                FieldType::Date | FieldType::DateTime => self.now("PT0S", kind)?.into(),
                _ if kind.is_number() => json!(1),
                _ => json!("a"),
            });
        };
        let found = if name.starts_with('/') { caller.claims.pointer(name) } else { caller.claims.get(name) };
        found
            .filter(|it| !it.is_null())
            .cloned()
            .ok_or_else(|| error!(Forbidden, "The token has no claim {name}."))
    }

    /// Days and months are those of the site's zone.
    fn now(self, offset: &str, kind: FieldType) -> Result<String> {
        let now = match self {
            Self::Of(Request { now, zone, .. }) => now.to_zoned_datetime(zone.clone()),
            Self::Samples => Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC),
        };
        let Ok(then) = offset.parse::<Span>().and_then(|span| now.checked_add(span)) else {
            refuse!(BadInput, "now takes an ISO 8601 duration such as PT0S or -P7D, not {}.", quoted(offset));
        };
        match kind {
            FieldType::Date => Ok(then.date().to_string()),
            FieldType::DateTime => Ok(time::display(then.timestamp().as_millisecond()).to_string()),
            _ => refuse!(BadInput, "Only a DATE or a DATETIME can take now."),
        }
    }
}
