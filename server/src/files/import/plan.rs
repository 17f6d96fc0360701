//! A file's rows as the items of one collection.

use allot_model::{FieldType, quoted};
use allot_store::Result;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use super::ImportOptions;
use super::columns::{Columns, Existing, Standing, Target};
use super::{doubles::Lookalikes, key::Key, totals::Totals};
use crate::files::read::{Row, Source, Table};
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
    /// How an option names each of the file's columns.
    pub(super) headers: Vec<String>,
    pub targets: Vec<Target>,
    pub key: Option<Key>,
    pub(super) lookalikes: Lookalikes,
    pub rows: u64,
    pub notes: Vec<String>,
}

impl Plan {
    /// Reads the file once, to learn what its columns hold.
    pub fn survey(
        source: Source,
        options: &ImportOptions,
        collection: &str,
        existing: Option<&Existing>,
        zone: &TimeZone,
    ) -> Result<Self> {
        let progress = source.progress.clone();
        let mut table = Table::open(source, options.read.clone())?;
        progress.set_length(table.bytes()?);
        let (mut notes, mut last) = (Vec::from_iter(table.note()), None);
        let may_have_totals = table.has_header() && !options.keep_totals;
        let mut survey = Survey::of(&table, |row| Totals::track(&mut last, row))?;
        if let Some(totals @ Totals { row, .. }) = last.filter(|_| may_have_totals && !survey.is_export) {
            if totals.is_sum_of_the_others(&table)? {
                notes.push(format!(
                    "Row {row} looks like a row of totals, and is the sum of the others, so it is left out. To \
                     import it, use --keep-totals."
                ));
                table.leave_out(row);
                survey = Survey::of(&table, |_| {})?;
            } else if totals.has_label {
                notes.push(format!("Row {row} looks like a row of totals. If it is no item, remove it."));
            }
        }
        let mut columns = Columns { survey: &survey, options, existing, zone, notes };
        let mut targets = columns.assign()?;
        let key = columns.key(&mut targets)?;
        columns.refuse_keyless_rows(key.as_ref(), &targets)?;
        let (lookalikes, notes) = (Lookalikes::of(&columns, key.as_ref(), &targets), columns.notes);
        let (rows, headers) =
            (survey.rows, (0..survey.headings.len()).map(|column| survey.header(column)).collect());
        Ok(Self { table, collection: collection.to_owned(), headers, targets, key, lookalikes, rows, notes })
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

    /// It has no member for a column of which the row says nothing.
    pub(super) fn item(&self, row: &Row) -> Result<Value> {
        let mut item = Map::with_capacity(self.targets.len());
        for target @ Target { column, name, reading, empty, .. } in &self.targets {
            let value = match row.cell(*column) {
                Some(cell) => {
                    reading.value(cell).ok_or_else(|| self.misfit(target, &cell.text, row.number))?
                }
                None if row.has(*column) => empty.clone(),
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
            Standing::Existing if matches!(reading.shape.of, FieldType::Int | FieldType::BigInt) => {
                "Correct it, or import into a new collection to have another type".to_owned()
            }
            Standing::Existing | Standing::System => "Correct it".to_owned(),
        };
        refusal(format!(
            "{}.{name}: {} in row {row} {}. {remedy}, or use --null {} if it stands for no value.",
            self.collection,
            quoted(text),
            reading.fault(text),
            argument(text),
        ))
    }
}
