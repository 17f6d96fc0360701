//! Guesses a column's type, and says why one stays text that may be meant as something else.

use allot_model::{FieldType, quoted};
use itertools::Itertools;

use super::evidence::{Evidence, Obstacles, Sample};
use super::{Column, NUMBERS, Survey, TIMES};
use crate::files::argument;
use crate::files::cells::Shape;
use crate::files::cells::number::DecimalMark;
use crate::files::cells::time::DateOrder;
use crate::files::cells::unit::UnitKind;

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
        let looked = self.by_looks(index);
        let shape = match *has_loose || resaved_numbers() {
            true => looked.as_ref().map_or(FieldType::String, |of| *of).into(),
            false if self.is_export => return (typed.shape(), None),
            false => typed.shape(),
        };
        if shape != FieldType::String.into() {
            let note = self.serial_note(index, shape.of);
            return (shape, note);
        }
        let reason = looked.map_or_else(
            |reason| reason,
            |of| Some(format!("the file has it as text. To convert it, use {}", self.option_for(index, of))),
        );
        (shape, reason.map(|reason| format!("The column {} is text because {reason}.", self.title(index))))
    }

    /// The type that every cell looks like or, if there nearly is one, what is in its way.
    fn by_looks(&self, index: usize) -> Result<FieldType, Option<String>> {
        let looks = &self.columns[index].looks;
        let mark = self.mark(index).unwrap_or(DecimalMark::Point);
        let number = looks.number.under(mark);
        let time = looks.time.under(self.order(index).unwrap_or(DateOrder::Dmy));
        if looks.boolean.is_convincing() {
            return Ok(FieldType::Boolean);
        }
        if number.fits_all() {
            return self.as_numbers(index, number, mark);
        }
        if time.fits_all() {
            let of = time.types.first(&TIMES).unwrap_or(FieldType::DateTime);
            let Some(Sample { row, text }) = &time.strained else { return Ok(of) };
            let (fault, option) =
                ("lacks its century or is finer than milliseconds", self.option_for(index, of));
            return Err(Some(format!(
                "{} in row {row} {fault}. To read it anyway, use {option}",
                quoted(text)
            )));
        }
        let is_in_words = looks.units.first.as_ref().is_some_and(|(unit, _)| unit.kind == UnitKind::Other)
            && looks.units.bare.is_none();
        let number = Some(number).filter(|number| !holds_codes(number) && !is_in_words);
        let mut candidates = number.into_iter().chain([time, &looks.boolean]);
        Err(candidates.find_map(|evidence| self.obstacle_reason(evidence)))
    }

    /// For a column in which every cell could be a number.
    fn as_numbers(
        &self,
        index: usize,
        number: &Evidence,
        mark: DecimalMark,
    ) -> Result<FieldType, Option<String>> {
        let looks = &self.columns[index].looks;
        let because = |reason: String| Err(Some(reason));
        let Some(of) = number.types.first(&NUMBERS) else {
            return because("it has numbers that are too long for any type of number".to_owned());
        };
        let option = self.option_for(index, of);
        if holds_codes(number) {
            return Err(None);
        }
        if let Some((unit, Sample { row, text })) = &looks.units.first {
            let first = format!("{} in row {row}", quoted(text));
            let mixed = |Sample { row, text }: &Sample| {
                format!("its units differ, as in {first} and {} in row {row}", quoted(text))
            };
            match (&looks.units.differing, &looks.units.bare, unit.kind) {
                (Some(other), ..) | (_, Some(other), UnitKind::Percent) => {
                    return because(format!("{}. For numbers, give them one unit", mixed(other)));
                }
                (_, Some(bare), _) => {
                    return because(format!("{}. If all are in {}, use {option}", mixed(bare), unit.name));
                }
                (.., UnitKind::Other) => {
                    return because(format!(
                        "it has a unit, as in {first}. To keep only the numbers, use {option}"
                    ));
                }
                _ => {}
            }
        }
        if let Some(Sample { row, text }) = &number.strained {
            return because(format!(
                "{} in row {row} may be a code. If it is a number, use {option}",
                quoted(text)
            ));
        }
        // Where commas separate the cells, "1,2" is as likely a list.
        let may_be_lists = mark == DecimalMark::Comma
            && self.table.delimiter() == Some(b',')
            && self.table.options().decimal_mark.is_none()
            && looks.number.winner().is_some()
            && looks.units.first.is_none();
        if may_be_lists {
            return because(
                "its commas may part lists. If they are decimal marks, use --decimal-mark comma".to_owned(),
            );
        }
        Ok(of)
    }

    fn obstacle_reason(&self, evidence: &Evidence) -> Option<String> {
        let null = |sample: &Sample| format!("--null {}", argument(&sample.text));
        Some(match evidence.obstacles()? {
            Obstacles::SuchAs(first @ Sample { row, text }) => format!(
                "{} of its cells are unlike the rest, such as {} in row {row}. Correct them, or name each text that \
                 stands for no value, as in {}",
                evidence.misfits,
                quoted(text),
                null(first),
            ),
            Obstacles::These(all) => {
                let (Sample { row, text }, options) = (&all[0], all.iter().map(null).join(" "));
                let header = match Some(*row) == self.first_row && self.table.has_header() {
                    true => format!(
                        "; if the row is a header, --header-rows 2, or under a title --skip-rows {}",
                        row - 1
                    ),
                    false => String::new(),
                };
                format!(
                    "row {row} holds {}. If that stands for no value, use {options}{header}",
                    quoted(text)
                )
            }
        })
    }

    fn serial_note(&self, index: usize, inferred: FieldType) -> Option<String> {
        let heading = self.headings[index].text.to_lowercase();
        let names_time =
            ["date", "time", "created", "updated", "added"].iter().any(|word| heading.contains(word));
        (names_time && self.columns[index].looks.serial).then(|| {
            let of = if inferred == FieldType::Int { FieldType::Date } else { FieldType::DateTime };
            let (title, option) = (self.title(index), self.option_for(index, of));
            format!("The column {title} holds numbers. If they are a spreadsheet's dates, use {option}.")
        })
    }

    pub(super) fn option_for(&self, index: usize, of: FieldType) -> String {
        self.field_option(index, &Shape::from(of).to_string())
    }
}

/// Nobody who keeps writing 007 or +4930123 means numbers.
fn holds_codes(number: &Evidence) -> bool {
    !number.has_few_strains()
        && number.strained.as_ref().is_some_and(|first| first.text.starts_with(['0', '+']))
}
