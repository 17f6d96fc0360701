//! Says what a column loses on its way into its field.

use allot_model::{FieldType, quoted};

use super::{Column, Survey, evidence::Sample};
use crate::files::cells::{Reading, unit::UnitKind};

impl Survey<'_> {
    /// Whoever has declared the type knows that the column holds numbers, and not codes or versions.
    pub fn remarks(&self, index: usize, reading: &Reading, is_declared: bool) -> Vec<String> {
        let (Column { has_loose, looks, .. }, title) = (&self.columns[index], self.title(index));
        let mut remarks = Vec::new();
        if reading.apostrophes.are_guards() {
            remarks
                .push(format!("The column {title} has apostrophes before its numbers, which are left out."));
        }
        if reading.apostrophes.are_mixed() {
            remarks.push(format!(
                "The column {title} has apostrophes before only some of its numbers, so they are kept."
            ));
        }
        remarks.extend(reading.unit.as_ref().map(|unit| match unit.kind {
            UnitKind::Percent => {
                format!("The column {title} is in %, and is stored as shares of one: 15% is 0.15.")
            }
            _ => format!("The column {title} is in {}, and only its numbers are stored.", unit.name),
        }));
        if is_declared || !has_loose || !reading.shape.of.is_number() {
            return remarks;
        }
        if let Some(Sample { row, text }) = &looks.number.under(reading.mark).strained {
            remarks.push(format!(
                "{} in row {row}, column {title}, may be a code, but its field is of type {} and keeps only the number.",
                quoted(text),
                reading.shape
            ));
        }
        if let Some(long) = &looks.versions.clash {
            remarks.push(format!(
                "The column {title} has both {} and {long}, which are one number. If they are versions, it needs a \
                 field of text, as with {}.",
                &long[..long.len() - 1],
                self.option_for(index, FieldType::String),
            ));
        }
        remarks
    }
}
