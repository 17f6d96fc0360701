//! Looks at every cell of a file, and then says how to read each column.

mod evidence;
mod infer;
mod loose;
mod remarks;
mod typed;

use allot_model::{FieldType, quoted};
use allot_store::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;

use self::evidence::{Rivals, Sample};
use self::loose::Looks;
use self::typed::Typed;
use super::cells::number::DecimalMark;
use super::cells::time::DateOrder;
use super::cells::unit::UnitKind;
use super::cells::{Form, Reading, Shape};
use super::read::{Heading, Row, Table};
use super::{argument, refusal};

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
    pub table: &'a Table,
    pub headings: Vec<Heading>,
    pub rows: u64,
    /// Whether Allot wrote the file.
    pub is_export: bool,
    first_row: Option<u64>,
    columns: Vec<Column>,
}

impl<'a> Survey<'a> {
    /// Reads the file once, showing each row to `also`.
    pub fn of(table: &'a Table, mut also: impl FnMut(&Row)) -> Result<Self> {
        let (mut rows, mut columns, mut is_export) = (0, Vec::<Column>::new(), false);
        let mut first_row = None;
        let headings = table.read(|row, headings| {
            rows += 1;
            first_row.get_or_insert(row.number);
            columns.resize_with(headings.len(), Column::default);
            is_export |= row.is_export;
            for (index, cell) in row.cells() {
                let column = &mut columns[index];
                column.filled += 1;
                column.looks.add(row.number, cell);
                match cell.form {
                    Form::Loose => column.has_loose = true,
                    _ => column.typed.add(cell, row.is_export),
                }
                if !row.is_export && table.has_header() {
                    column.looks.apostrophes.add(&cell.text);
                }
            }
            also(row);
            Ok(())
        })?;
        columns.resize_with(headings.len(), Column::default);
        Ok(Self { table, headings, rows, is_export, first_row, columns })
    }

    /// How many rows have a value in the column.
    pub fn filled(&self, column: usize) -> u64 {
        self.columns[column].filled
    }

    /// Refuses a column that could be read as `shape` in two ways. Only if an option has declared that shape may a unit
    /// such as `kg` be dropped.
    pub fn reading(&self, index: usize, shape: Shape, is_declared: bool, zone: &TimeZone) -> Result<Reading> {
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
        let unit = looks.units.first.as_ref().map(|(unit, _)| unit);
        let unit = unit.filter(|unit| {
            shape.of.is_number() && !shape.list && (is_declared || unit.kind != UnitKind::Other)
        });
        Ok(Reading {
            unit: unit.cloned(),
            apostrophes: looks.apostrophes,
            shape,
            mark: mark.unwrap_or(DecimalMark::Point),
            order: order.unwrap_or(DateOrder::Dmy),
            whole: as_written.is_convincing() && as_written.types.has(FieldType::BigInt),
            serial: looks.serial,
            zone: self.table.options().time_zone.as_ref().unwrap_or(zone).clone(),
        })
    }

    /// How a message names a column.
    pub fn title(&self, index: usize) -> String {
        self.unique_heading(index).map_or_else(|| (index + 1).to_string(), quoted)
    }

    /// How an option names a column.
    pub fn header(&self, index: usize) -> String {
        self.unique_heading(index).map_or_else(|| (index + 1).to_string(), str::to_owned)
    }

    /// The option that gives a column a type, ready for a shell.
    pub fn field_option(&self, index: usize, shape: &str) -> String {
        format!("--field {}", argument(&format!("{}={shape}", self.header(index))))
    }

    fn unique_heading(&self, index: usize) -> Option<&str> {
        let text = self.headings[index].text.as_str();
        (!text.is_empty() && self.headings[..index].iter().all(|earlier| earlier.text != text))
            .then_some(text)
    }

    fn mark(&self, index: usize) -> Option<DecimalMark> {
        let Looks { number, units, .. } = &self.columns[index].looks;
        // 1.234 is a fraction, except as money, and in the files of those who write decimal commas.
        let is_money = units.first.as_ref().is_some_and(|(unit, _)| unit.kind == UnitKind::Currency);
        let has_point = !is_money && number.disputed.as_ref().is_some_and(|sample| sample.text.contains('.'));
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
