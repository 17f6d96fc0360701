//! Turns a cell into a value of the API.

use crate::{FieldType, Json, LongNumbers};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::apostrophes::Apostrophes;
use super::number::{DecimalMark, Number};
use super::time::{self, DateOrder, Moment};
use super::unit::{Amount, Unit, UnitKind};
use super::{Cell, Form, Shape};

/// How to read one column.
#[derive(Clone, Debug)]
pub struct Reading {
    pub shape: Shape,
    pub mark: DecimalMark,
    pub order: DateOrder,
    /// Every cell is a whole number, so as an id `17.0` is `17`. Data frames add the `.0` to a column with gaps.
    pub whole: bool,
    /// Every cell could be a spreadsheet's count of days, so as a date it is one.
    pub serial: bool,
    pub zone: TimeZone,
    /// The one unit that its numbers may have.
    pub unit: Option<Unit>,
    pub apostrophes: Apostrophes,
}

impl Reading {
    /// None if the cell is not of the column's type.
    pub fn value(&self, cell: &Cell) -> Option<Value> {
        if !self.shape.list {
            return self.scalar(cell);
        }
        if cell.form != Form::Json && !cell.text.starts_with('[') {
            let typed = cell.text.split([',', ';']).map(str::trim).filter(|element| !element.is_empty());
            let form = if cell.form.is_number() { cell.form } else { Form::Loose };
            return typed.map(|text| self.scalar(&Cell::new(text, form))).collect();
        }
        if self.shape.of == FieldType::Json {
            return json(&cell.text).filter(Value::is_array);
        }
        cell.elements()?.iter().map(|element| self.scalar(element.as_ref()?)).collect()
    }

    /// Why a cell with this text has no value, to follow the text.
    pub fn fault(&self, text: &str) -> String {
        let moment = Moment::parse(text, self.order).filter(|_| self.shape.of == FieldType::DateTime);
        match moment.as_ref().and_then(Moment::zone_name) {
            Some(name) => format!(
                "is in {name}, which is not the same zone everywhere. Say which with --time-zone, as in \
                 --time-zone America/Chicago"
            ),
            None => format!("is not {}", self.expectation()),
        }
    }

    fn expectation(&self) -> String {
        let one = match self.shape.of {
            FieldType::String => "text",
            FieldType::Int => "a whole number of 32 bits",
            FieldType::BigInt => "a whole number of 64 bits",
            FieldType::Float => "a number",
            FieldType::Decimal => "a decimal",
            FieldType::Boolean => "true or false",
            FieldType::Date => "a date, such as 2026-03-15",
            FieldType::DateTime => "a time, such as 2026-03-15 14:10",
            FieldType::Json => "valid JSON, with quotes around any number too long for a float",
            FieldType::Reference => "an id",
        };
        match &self.unit {
            Some(unit) => format!("{one} in {}, like others in its column", unit.name),
            None if self.shape.list => format!("a list in which each element is {one}"),
            None => one.to_owned(),
        }
    }

    fn number(&self, text: &str, mark: DecimalMark) -> Option<Number> {
        let Some(unit) = &self.unit else { return Number::parse(text, mark) };
        let amount = Amount::of(text.trim());
        // Among percentages, 5 could be 5% or 500%.
        let may_be_bare = |number: &Number| unit.kind != UnitKind::Percent || number.is_zero();
        amount
            .number(mark)
            .filter(|number| amount.unit.as_ref().map_or(may_be_bare(number), |its| its == unit))
    }

    fn scalar(&self, cell: &Cell) -> Option<Value> {
        let text = self.apostrophes.dropped_from(&cell.text);
        let number = || self.number(text, cell.mark(self.mark));
        let moment = || if self.serial { Moment::of_serial(text) } else { Moment::parse(text, self.order) };
        let nested = text.starts_with(['[', '{']);
        Some(match self.shape.of {
            FieldType::String => text.into(),
            FieldType::Reference if nested && cell.form == Form::Json => return None,
            FieldType::Reference if self.whole && cell.form != Form::String => {
                text.trim_end_matches(".0").into()
            }
            FieldType::Reference => text.into(),
            FieldType::Int => i32::try_from(number()?.whole()?).ok()?.into(),
            FieldType::BigInt => number()?.whole()?.to_string().into(),
            FieldType::Float => number()?.float()?.into(),
            FieldType::Decimal => number()?.to_string().into(),
            FieldType::Boolean => boolean(text)?.into(),
            FieldType::Date => moment()?.day()?.to_string().into(),
            FieldType::DateTime => {
                let instant =
                    moment().map_or_else(|| time::unix_time(text), |moment| moment.instant(&self.zone))?;
                format!("{instant:.3}").into()
            }
            FieldType::Json if cell.form == Form::String => text.into(),
            FieldType::Json => {
                json(text).or_else(|| (!nested && cell.form == Form::Loose).then(|| text.into()))?
            }
        })
    }
}

/// A truth value that could be nothing else.
pub fn ticked(text: &str) -> Option<bool> {
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(&["true", "checked", "✓", "✔", "✔\u{fe0f}", "☑", "✅"]) {
        return Some(true);
    }
    is_among(&["false", "unchecked", "☐"]).then_some(false)
}

fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "t" | "yes" | "y" | "1" => Some(true),
        "f" | "no" | "n" | "0" => Some(false),
        other => ticked(other),
    }
}

fn json(text: &str) -> Option<Value> {
    let Json(value) = serde_json::from_str(text).ok()?;
    (!LongNumbers::of(text.as_bytes()).loses_digits()).then_some(value)
}
