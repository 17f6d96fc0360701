//! Looks at every cell of a file, and then says how to read each column.

mod loose;
mod typed;

use allot_store::Result;
use allot_store::definitions::FieldType;
use itertools::Itertools;
use jiff::tz::TimeZone;

use self::loose::{Looks, Rivals, Sample};
use self::typed::Typed;
use super::cells::number::DecimalMark;
use super::cells::time::DateOrder;
use super::cells::{Form, Reading, Shape};
use super::read::{Heading, Row, Table};
use super::{argument, export, quoted, refusal};

/// Exact types first: a sum of prices should not end in 0000004.
const NUMBERS: [FieldType; 4] = [FieldType::Int, FieldType::BigInt, FieldType::Decimal, FieldType::Float];
const TIMES: [FieldType; 2] = [FieldType::Date, FieldType::DateTime];

#[derive(Default)]
struct Column {
    filled: u64,
    has_loose: bool,
    looks: Looks,
    typed: Typed,
}

pub struct Survey<'a> {
    table: &'a Table,
    pub headings: Vec<Heading>,
    pub rows: u64,
    first_row: Option<u64>,
    columns: Vec<Column>,
}

impl<'a> Survey<'a> {
    /// Reads the file once, showing each row to `also`.
    pub fn of(table: &'a Table, mut also: impl FnMut(&Row)) -> Result<Self> {
        let (mut rows, mut columns, mut exported) = (0, Vec::<Column>::new(), None);
        let mut first_row = None;
        let headings = table.read(|row, headings| {
            rows += 1;
            first_row.get_or_insert(row.number);
            columns.resize_with(headings.len(), Column::default);
            let exported = *exported.get_or_insert_with(|| export::is_header(headings));
            for (index, cell) in row.cells() {
                let column = &mut columns[index];
                column.filled += 1;
                column.looks.add(row.number, cell);
                match cell.form {
                    Form::Loose => column.has_loose = true,
                    Form::String | Form::Json => column.typed.add(cell, exported),
                }
            }
            also(row);
            Ok(())
        })?;
        columns.resize_with(headings.len(), Column::default);
        Ok(Self { table, headings, rows, first_row, columns })
    }

    /// How many rows have a value in the column.
    pub fn filled(&self, column: usize) -> u64 {
        self.columns[column].filled
    }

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

    /// Refuses a column that could be read as `shape` in two ways.
    pub fn reading(&self, index: usize, shape: Shape, zone: &TimeZone) -> Result<Reading> {
        let looks = &self.columns[index].looks;
        let (mark, order) = (self.mark(index), self.order(index));
        let dispute = match (&looks.number.disputed, &looks.time.disputed) {
            (Some(sample), _) if mark.is_none() && NUMBERS.contains(&shape.of) => Some((
                sample,
                "could hold a fraction or thousands. Use --decimal-mark point if one and a half is 1.5, \
                 or --decimal-mark comma if it is 1,5",
            )),
            (_, Some(sample)) if order.is_none() && TIMES.contains(&shape.of) => Some((
                sample,
                "could have the day or the month first. Use --date-order dmy or --date-order mdy",
            )),
            _ => None,
        };
        if let Some((Sample { row, text }, doubt)) = dispute {
            return Err(refusal(format!(
                "{} in row {row}, column {}, {doubt}.",
                quoted(text),
                self.title(index)
            )));
        }
        let as_written = looks.number.under(DecimalMark::Point);
        Ok(Reading {
            shape,
            mark: mark.unwrap_or(DecimalMark::Point),
            order: order.unwrap_or(DateOrder::Dmy),
            whole: as_written.is_convincing() && as_written.types.has(FieldType::BigInt),
            serial: looks.serial,
            zone: zone.clone(),
        })
    }

    /// How a message names a column.
    pub fn title(&self, index: usize) -> String {
        self.unique_heading(index).map_or_else(|| (index + 1).to_string(), quoted)
    }

    /// The option that gives a column a type, ready for a shell.
    pub fn field_option(&self, index: usize, shape: &str) -> String {
        let column = self.unique_heading(index).map_or_else(|| (index + 1).to_string(), str::to_owned);
        format!("--field {}", argument(&format!("{column}={shape}")))
    }

    fn unique_heading(&self, index: usize) -> Option<&str> {
        let text = self.headings[index].text.as_str();
        (!text.is_empty() && self.headings[..index].iter().all(|earlier| earlier.text != text))
            .then_some(text)
    }

    fn mark(&self, index: usize) -> Option<DecimalMark> {
        let number = &self.columns[index].looks.number;
        // 1.234 is a fraction, except in the files of those who write decimal commas.
        let has_point = number.disputed.as_ref().is_some_and(|sample| sample.text.contains('.'));
        let usual = (has_point && self.table.delimiter() != Some(b';')).then_some(DecimalMark::Point);
        let consensus = || self.consensus(|looks| &looks.number);
        let of_file = || {
            if self.table.delimiter() == Some(b',') {
                // A column of "8,9" may hold lists, so it cannot make a fraction of another's "1,234".
                usual.or_else(|| consensus().filter(|&mark| mark == DecimalMark::Point))
            } else {
                consensus().or(usual)
            }
        };
        self.table.options().decimal_mark.or(number.winner()).or_else(of_file)
    }

    fn order(&self, index: usize) -> Option<DateOrder> {
        let own = self.columns[index].looks.time.winner();
        self.table.options().date_order.or(own).or_else(|| self.consensus(|looks| &looks.time))
    }

    /// The convention of the columns that leave no doubt, if they agree.
    fn consensus<C: Copy + PartialEq>(&self, rivals: fn(&Looks) -> &Rivals<C>) -> Option<C> {
        let sure =
            |rivals: &Rivals<C>| rivals.winner().filter(|&winner| rivals.under(winner).is_convincing());
        self.columns.iter().filter_map(|column| sure(rivals(&column.looks))).all_equal_value().ok()
    }
}
