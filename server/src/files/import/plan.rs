//! A file's rows as the items of one collection.

use allot_model::{Collection, quoted};
use allot_store::Result;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use super::ImportOptions;
use super::columns::{Columns, Standing, Target};
use crate::files::read::{Row, Source, Table, is_export};
use crate::files::survey::Survey;
use crate::files::{argument, refusal};

const BATCH_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Batch {
    pub items: Vec<Value>,
    /// Where each item came from.
    pub rows: Vec<u64>,
}

pub struct Plan {
    pub(super) table: Table,
    pub(super) collection: String,
    /// In an export an empty cell is null. In any other file it leaves the field to its default.
    exported: bool,
    pub targets: Vec<Target>,
    pub rows: u64,
    pub notes: Vec<String>,
}

impl Plan {
    /// Reads the file once, to learn what its columns hold.
    pub fn survey(
        source: Source,
        options: &ImportOptions,
        collection: &str,
        existing: Option<&Collection>,
        zone: &TimeZone,
    ) -> Result<Self> {
        let table = Table::open(source, options.read.clone())?;
        let mut totals = None;
        let survey = Survey::of(&table, |row| totals = looks_like_totals(row).then_some(row.number))?;
        let mut columns =
            Columns { survey: &survey, existing, zone, notes: table.note().into_iter().collect() };
        let targets = columns.assign(options)?;
        let mut notes = columns.notes;
        notes.extend(
            totals.map(|row| format!("Row {row} looks like a row of totals. If it is no item, remove it.")),
        );
        let (rows, exported) = (survey.rows, is_export(&survey.headings));
        Ok(Self { table, collection: collection.to_owned(), exported, targets, rows, notes })
    }

    /// Reads the file again, `size` items at a time.
    pub fn batches(&self, size: usize, mut take: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let (mut batch, mut bytes) = (Batch::default(), 0);
        self.table.read(|row, _| {
            batch.items.push(self.item(row)?);
            batch.rows.push(row.number);
            bytes += row.parsed_bytes() + self.targets.len() * size_of::<(String, Value)>();
            if batch.rows.len() >= size || bytes > BATCH_BYTES {
                bytes = 0;
                take(std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        if batch.rows.is_empty() { Ok(()) } else { take(batch) }
    }

    pub(super) fn item(&self, row: &Row) -> Result<Value> {
        let mut item = Map::with_capacity(self.targets.len());
        for target @ Target { column, name, reading, standing, .. } in &self.targets {
            let value = match row.cell(*column) {
                Some(cell) => {
                    reading.value(cell).ok_or_else(|| self.misfit(target, &cell.text, row.number))?
                }
                None if self.exported && *standing == Standing::Existing => Value::Null,
                None => continue,
            };
            item.insert(name.clone(), value);
        }
        Ok(item.into())
    }

    fn misfit(
        &self,
        Target { name, reading, standing, .. }: &Target,
        text: &str,
        row: u64,
    ) -> allot_store::Error {
        let remedy = match standing {
            Standing::New(as_text) => format!("Use {as_text} to keep it as text"),
            Standing::Existing | Standing::System => "Correct it".to_owned(),
        };
        refusal(format!(
            "{}.{name}: {} in row {row} is not {}. {remedy}, or use --null {} if it stands for no value.",
            self.collection,
            quoted(text),
            reading.expectation(),
            argument(text),
        ))
    }
}

fn looks_like_totals(row: &Row) -> bool {
    let first = row.texts().find(|text| !text.is_empty()).unwrap_or_default().trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(first))
}
