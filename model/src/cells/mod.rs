//! A cell, and the values that it can stand for.

pub mod apostrophes;
mod convert;
pub mod exported;
pub mod number;
mod shape;
pub mod time;
pub mod unit;
mod zone;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::convert::{Reading, ticked};
use self::number::DecimalMark;
pub use self::shape::{Shape, Types};

/// A value as a file wrote it. It is never null: a row has no cell there.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Cell<'a> {
    #[serde(borrow, rename = "t")]
    pub text: Cow<'a, str>,
    #[serde(rename = "f")]
    pub form: Form,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Form {
    /// As a spreadsheet has it: only its looks tell what it is.
    Loose,
    /// Known to be a string.
    String,
    /// The JSON of a number, a boolean, an array or an object.
    Json,
    /// Known to be a number with a decimal point, which is meant exactly.
    Number,
    /// The same, and known to be a measure even if it is whole.
    Decimal,
    /// Known to be a float, even if it is whole.
    Float,
}

impl Form {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Number | Self::Decimal | Self::Float)
    }
}

impl<'a> Cell<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>, form: Form) -> Self {
        Self { text: text.into(), form }
    }

    /// How its number is written, in a column whose texts have this mark.
    pub fn mark(&self, of_column: DecimalMark) -> DecimalMark {
        if self.form == Form::Json || self.form.is_number() { DecimalMark::Point } else { of_column }
    }

    /// `json` is one well-formed value.
    pub fn of_json(json: &'a str) -> serde_json::Result<Option<Self>> {
        Ok(match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            None if json == "null" => None,
            None => Some(Self { text: json.into(), form: Form::Json }),
            Some(string) if !string.contains('\\') => Some(Self { text: string.into(), form: Form::String }),
            Some(_) => Some(Self { text: serde_json::from_str::<String>(json)?.into(), form: Form::String }),
        })
    }

    /// None unless the text is a JSON array.
    pub fn elements(&self) -> Option<Vec<Option<Cell<'_>>>> {
        let elements: Vec<&serde_json::value::RawValue> = serde_json::from_str(&self.text).ok()?;
        elements.into_iter().map(|element| Cell::of_json(element.get()).ok()).collect()
    }
}
