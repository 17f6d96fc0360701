//! The type of a column whose cells say what they are: one of JSON, of a workbook, or of an export.

use allot_model::FieldType;
use jiff::{Timestamp, civil::Date};

use crate::files::cells::number::{DecimalMark, Number};
use crate::files::cells::time::{DateOrder, Moment};
use crate::files::cells::{Cell, Form, Shape, Types};

const PREFERRED: [FieldType; 8] = [
    FieldType::Boolean,
    FieldType::Int,
    FieldType::BigInt,
    FieldType::Float,
    FieldType::Decimal,
    FieldType::Date,
    FieldType::DateTime,
    FieldType::String,
];

pub struct Typed {
    types: Types,
    has_lists: bool,
    has_scalars: bool,
    has_exact_numbers: bool,
}

impl Default for Typed {
    fn default() -> Self {
        Self { types: Types::ALL, has_lists: false, has_scalars: false, has_exact_numbers: false }
    }
}

impl Typed {
    /// An `exported` value gets only a type under which the API returns it exactly as it is.
    pub fn add(&mut self, cell: &Cell, exported: bool) {
        let types =
            |cell: &Cell| if exported && !cell.form.is_number() { exact_types(cell) } else { types(cell) };
        self.has_exact_numbers |= matches!(cell.form, Form::Number | Form::Decimal);
        if cell.form == Form::Json && cell.text.starts_with('[') {
            self.has_lists = true;
            for element in cell.elements().unwrap_or(vec![None]) {
                self.types = self.types & element.as_ref().map_or(Types::NONE, types);
            }
        } else {
            self.has_scalars = true;
            self.types = self.types & types(cell);
        }
    }

    pub fn shape(&self) -> Shape {
        let of = match self.types.first(&PREFERRED) {
            _ if self.types == Types::ALL => Some(FieldType::String),
            Some(FieldType::Float) if self.has_exact_numbers && self.types.has(FieldType::Decimal) => {
                Some(FieldType::Decimal)
            }
            first => first,
        };
        match of.filter(|_| !(self.has_lists && self.has_scalars)) {
            Some(of) => Shape { list: self.has_lists, ..of.into() },
            None => FieldType::Json.into(),
        }
    }
}

fn types(cell: &Cell) -> Types {
    let text = &*cell.text;
    if cell.form == Form::String {
        // As in `2026-03-16`, and as JavaScript prints a time.
        let is_iso = text.as_bytes().get(4) == Some(&b'-');
        let is_certain =
            |moment: &Moment| is_iso || moment.has_zone() && text.starts_with(char::is_alphabetic);
        let moment = Moment::parse(text, DateOrder::Dmy).filter(|moment| moment.plain && is_certain(moment));
        return moment.map_or(Types::NONE, |moment| moment.types()).with(FieldType::String, true);
    }
    match Number::parse(text, DecimalMark::Point) {
        Some(number) if matches!(cell.form, Form::Decimal | Form::Float) => {
            number.into_measure(0).types().with(FieldType::String, true)
        }
        Some(number) => number.types().with(FieldType::String, true),
        None => Types::NONE.with(FieldType::Boolean, matches!(text, "true" | "false")),
    }
}

fn exact_types(cell: &Cell) -> Types {
    let text = &*cell.text;
    let number = Number::parse(text, DecimalMark::Point);
    if cell.form == Form::Json {
        return Types::NONE
            .with(FieldType::Boolean, matches!(text, "true" | "false"))
            .with(FieldType::Int, text.parse::<i32>().is_ok())
            .with(FieldType::Float, number.is_some() && text.contains(['.', 'e']));
    }
    let numeric =
        number.filter(|number| number.to_string() == text).map_or(Types::NONE, |number| number.types());
    let starts_with_year = text.as_bytes().get(4) == Some(&b'-');
    Types::of(FieldType::String)
        .with(FieldType::BigInt, numeric.has(FieldType::BigInt))
        .with(FieldType::Decimal, numeric.has(FieldType::Decimal))
        .with(
            FieldType::Date,
            starts_with_year && text.parse::<Date>().is_ok_and(|date| date.to_string() == text),
        )
        .with(
            FieldType::DateTime,
            starts_with_year && text.parse::<Timestamp>().is_ok_and(|at| format!("{at:.3}") == text),
        )
}
