//! Guesses a column's type, and says when another may be meant.

use allot_model::{FieldType, quoted};
use itertools::Itertools;

use super::{Column, NUMBERS, Survey, TIMES, loose::Sample};
use crate::files::argument;
use crate::files::cells::number::DecimalMark;
use crate::files::cells::time::DateOrder;
use crate::files::cells::{Reading, Shape};

impl Survey<'_> {
    /// The type that holds all of a column and loses nothing. If another type is likely meant, also a note.
    pub fn infer(&self, index: usize) -> (Shape, Option<String>) {
        let Column { has_loose, looks, typed, .. } = &self.columns[index];
        // An export tells 16 from 16.0, but not once a spreadsheet has saved it again and dropped its quotes.
        let resaved_numbers = || {
            typed.shape().of == FieldType::Json
                && looks.number.under(DecimalMark::Point).is_convincing()
                && self.columns.iter().any(|column| column.has_loose)
        };
        if !has_loose && !resaved_numbers() {
            return (typed.shape(), None);
        }
        let mark = self.mark(index).unwrap_or(DecimalMark::Point);
        let (number, time) =
            (looks.number.under(mark), looks.time.under(self.order(index).unwrap_or(DateOrder::Dmy)));
        // Where commas part the cells, "1,2" is as likely a list.
        let doubtful = mark == DecimalMark::Comma
            && self.table.delimiter() == Some(b',')
            && self.table.options().decimal_mark.is_none()
            && looks.number.winner().is_some();
        let inferred = [
            (&looks.boolean, &[FieldType::Boolean][..]),
            (number, if doubtful { &[] } else { &NUMBERS }),
            (time, &TIMES),
        ]
        .into_iter()
        .find_map(|(evidence, preferred)| {
            evidence.types.first(preferred).filter(|_| evidence.is_convincing())
        });
        if let Some(inferred) = inferred {
            return (inferred.into(), self.serial_note(index, inferred));
        }

        let obstacles =
            [number, time, &looks.boolean].map(|it| it.obstacles()).into_iter().find(|it| !it.is_empty());
        // Nobody who wrote 007 or +4930123 meant a number.
        let coded =
            number.strained.as_ref().filter(|it| number.fits_all() && !it.text.starts_with(['0', '+']));
        let coded = coded.zip(number.types.first(&NUMBERS));
        let reason = if doubtful && number.is_convincing() {
            Some("its commas may part lists. If they are decimal marks, use --decimal-mark comma".to_owned())
        } else if let Some(Sample { row, text }) = time.strained.as_ref().filter(|_| time.fits_all()) {
            let shape = Shape::from(time.types.first(&TIMES).unwrap_or(FieldType::DateTime));
            let option = self.field_option(index, &shape.to_string());
            let fault = "lacks its century or is finer than milliseconds";
            Some(format!("{} in row {row} {fault}. To read it anyway, use {option}", quoted(text)))
        } else if let Some((Sample { row, text }, of)) = coded {
            let option = self.field_option(index, &Shape::from(of).to_string());
            Some(format!("{} in row {row} may be a code. If it is a number, use {option}", quoted(text)))
        } else {
            obstacles.map(|obstacles| {
                let options = obstacles.iter().map(|it| format!("--null {}", argument(&it.text))).join(" ");
                let Sample { row, text } = &obstacles[0];
                let header = if Some(*row) == self.first_row {
                    format!(
                        "; if the row is a header, --header-rows 2, or under a title --skip-rows {}",
                        row - 1
                    )
                } else {
                    String::new()
                };
                format!(
                    "row {row} holds {}. If that stands for no value, use {options}{header}",
                    quoted(text)
                )
            })
        };
        let note = reason.map(|reason| format!("The column {} is text because {reason}.", self.title(index)));
        (FieldType::String.into(), note)
    }

    /// A note if reading the column as numbers drops a spelling that may matter.
    pub fn code_note(&self, index: usize, reading: &Reading) -> Option<String> {
        let Column { has_loose, looks, .. } = &self.columns[index];
        let Sample { row, text } = looks.number.under(reading.mark).strained.as_ref()?;
        (*has_loose && NUMBERS.contains(&reading.shape.of)).then(|| {
            format!(
                "{} in row {row}, column {}, may be a code, but its field is of type {} and keeps only the number.",
                quoted(text),
                self.title(index),
                reading.shape
            )
        })
    }

    fn serial_note(&self, index: usize, inferred: FieldType) -> Option<String> {
        let heading = self.headings[index].text.to_lowercase();
        let names_time =
            ["date", "time", "created", "updated", "added"].iter().any(|word| heading.contains(word));
        (names_time && self.columns[index].looks.serial).then(|| {
            let option =
                self.field_option(index, if inferred == FieldType::Int { "date" } else { "datetime" });
            format!(
                "The column {} holds numbers. If they are a spreadsheet's dates, use {option}.",
                self.title(index)
            )
        })
    }
}
