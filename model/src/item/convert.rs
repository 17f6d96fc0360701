//! Converts a stored value to its field's new type, as an import would read it from a file.

use bson::{Bson, RawBson};
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::rules::in_message;
use super::value::{self, Cell};
use crate::cells::number::{DecimalMark, Number};
use crate::cells::time::{DateOrder, Moment};
use crate::cells::{self, Form, Reading, Shape};
use crate::definitions::{Field, FieldType, FormerType};
use crate::{Error, Limits, Result, refuse};

impl Field {
    /// What becomes of a value that was stored under the key at some position of `formerly`.
    pub(super) fn converted(&self, mut value: Bson, since: usize, limits: &Limits) -> Result<Bson> {
        let later =
            self.formerly[since + 1..].iter().map(|it| (it.kind, it.list)).chain([(self.kind, self.list)]);
        for (from, (kind, list)) in self.formerly[since..].iter().zip(later) {
            let elements = match value {
                Bson::Null => break,
                Bson::Array(elements) if from.list => elements,
                one => vec![one],
            };
            let mut elements: Vec<_> =
                elements.into_iter().map(|it| convert(it, from, kind, limits)).try_collect()?;
            elements.retain(|element| *element != Bson::Null);
            value = match elements.len() {
                0 if !from.list => Bson::Null,
                _ if list => elements.into(),
                0 | 1 => elements.pop().into(),
                count => refuse!(BadInput, "It has {count} values, and would hold only one."),
            };
        }
        Ok(value)
    }
}

fn convert(value: Bson, from: &FormerType, to: FieldType, limits: &Limits) -> Result<Bson> {
    if from.kind == to {
        return Ok(value);
    }
    let shown = json!(Cell { kind: from.kind, stored: RawBson::try_from(value)?.as_raw_bson_ref() });
    let cell = match &shown {
        Value::String(text) if text.is_empty() && to != FieldType::String => return Ok(Bson::Null),
        Value::String(text) if from.kind.is_number() && to != FieldType::Json => {
            cells::Cell::new(text, Form::Number)
        }
        Value::String(text) if from.kind == FieldType::String || to != FieldType::Json => {
            cells::Cell::new(text, Form::Loose)
        }
        other => cells::Cell::new(other.to_string(), Form::Json),
    };
    let zone = TimeZone::get(&from.zone).map_err(Error::internal)?;
    let reading = |(mark, order)| Reading {
        shape: Shape { of: to, list: false, references: None },
        mark,
        order,
        whole: false,
        serial: false,
        zone: zone.clone(),
        unit: None,
        apostrophes: Default::default(),
    };
    // An import settles these by a column's other cells. Here each value must be clear by itself.
    let marks = [DecimalMark::Point, DecimalMark::Comma].into_iter();
    let readings = marks.cartesian_product([DateOrder::Dmy, DateOrder::Mdy]).map(reading).collect_vec();
    let json = match &readings.iter().filter_map(|reading| reading.value(&cell)).unique().collect_vec()[..] {
        [] => refuse!(BadInput, "{} {}.", in_message(&shown), readings[0].fault(&cell.text)),
        [only] => only.clone(),
        [one, other, ..] => {
            refuse!(BadInput, "{} could be {} or {}.", in_message(&shown), in_message(one), in_message(other))
        }
    };
    if let Some(loss) = loss(&cell, to) {
        refuse!(BadInput, "{} {loss}.", in_message(&shown));
    }
    if json.is_null() { Ok(Bson::Null) } else { value::parse(to, &json, limits) }
}

/// What an import would let go, since its file remains.
fn loss(cell: &cells::Cell<'_>, to: FieldType) -> Option<&'static str> {
    let number =
        [DecimalMark::Point, DecimalMark::Comma].into_iter().find_map(|mark| Number::parse(&cell.text, mark));
    let moment =
        [DateOrder::Dmy, DateOrder::Mdy].into_iter().find_map(|order| Moment::parse(&cell.text, order));
    match to {
        FieldType::Date | FieldType::DateTime if !moment.as_ref()?.plain => {
            Some("has a year of two digits, or parts of a millisecond")
        }
        FieldType::Float if !number.as_ref()?.is_float() => Some("has more digits than a FLOAT holds"),
        _ => (to.is_number() && cell.form == Form::Loose && !number?.plain)
            .then_some("is spelled as a code is, and a number would lose that"),
    }
}
