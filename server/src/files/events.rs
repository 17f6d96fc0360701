//! A file's rows as events.

use allot_model::{FieldType, quoted};
use allot_store::Result;
use clap::Args;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::cells::Reading;
use super::read::{Row, Table, find_column};
use super::survey::Survey;
use super::{argument, refusal};

/// Batch ids follow from these two, so changing either makes a file that is recorded again count twice.
const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;

/// Which column holds each part of an event.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Columns")]
pub struct EventColumns {
    /// When it happened. A time with no offset is in the site's zone
    #[arg(long, env = "ALLOT_AT", value_name = "COLUMN")]
    pub at: String,
    /// Whom to count as a distinct user
    #[arg(long, env = "ALLOT_USER", value_name = "COLUMN")]
    pub user: Option<String>,
    /// A number to sum and average
    #[arg(long, env = "ALLOT_VALUE", value_name = "COLUMN")]
    pub value: Option<String>,
    /// How many events the row stands for [default: one]
    #[arg(long, env = "ALLOT_COUNT", value_name = "COLUMN")]
    pub count: Option<String>,
    /// An id: an event whose id came in the last 7 days is not counted
    #[arg(long, env = "ALLOT_ID", value_name = "COLUMN")]
    pub id: Option<String>,
    /// A column to break the metric down by; repeat it for more
    #[arg(long = "segment", env = "ALLOT_SEGMENT", value_name = "COLUMN")]
    pub segments: Vec<String>,
}

/// The arguments of one `recordEvents`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    /// The same for the same rows of the same file, however it is named, zipped or delimited.
    pub batch_id: String,
    pub events: Vec<Value>,
    #[serde(skip)]
    pub rows: Vec<u64>,
}

struct Part {
    key: String,
    column: usize,
    title: String,
    reading: Reading,
}

pub struct EventFile {
    table: Table,
    metric: String,
    fingerprint: String,
    parts: Vec<Part>,
    segments: Vec<Part>,
}

impl EventFile {
    /// Reads the file once, to learn how its times and numbers are written.
    pub fn survey(table: Table, metric: &str, columns: &EventColumns, zone: &TimeZone) -> Result<Self> {
        let mut digest = Sha256::new();
        let survey = Survey::of(&table, |row| {
            for text in row.texts() {
                digest.update((text.len() as u64).to_le_bytes());
                digest.update(text);
            }
            digest.update(u64::MAX.to_le_bytes());
        })?;
        let part = |option: &str, key: &str, wanted: &str, of: FieldType| {
            let column = find_column(&survey.headings, wanted, option)?;
            // Events cannot be taken back, so a column of numbers named by mistake must not pass for days.
            let reading = Reading { serial: false, ..survey.reading(column, of.into(), zone)? };
            Ok(Part { key: key.to_owned(), column, title: survey.title(column), reading })
        };
        let parts = [
            ("at", Some(&columns.at), FieldType::DateTime),
            ("user", columns.user.as_ref(), FieldType::Reference),
            ("value", columns.value.as_ref(), FieldType::Decimal),
            ("count", columns.count.as_ref(), FieldType::Int),
            ("id", columns.id.as_ref(), FieldType::Reference),
        ];
        let parts = parts.into_iter().filter_map(|(key, wanted, of)| Some(part(key, key, wanted?, of)));
        let segments = columns.segments.iter().map(|name| part("segment", name, name, FieldType::String));
        let (parts, segments) = (parts.collect::<Result<_>>()?, segments.collect::<Result<_>>()?);
        let fingerprint = hex::encode(&digest.chain_update(metric).finalize()[..16]);
        Ok(Self { table, metric: metric.to_owned(), fingerprint, parts, segments })
    }

    pub fn note(&self) -> Option<String> {
        self.table.note()
    }

    /// Reads the file again.
    pub fn batches(&self, mut take: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let mut numbers = 1_u64..;
        let mut empty = || {
            let batch_id = format!("{}-{}", self.fingerprint, numbers.next().unwrap_or_default());
            Batch { batch_id, events: Vec::new(), rows: Vec::new() }
        };
        let (mut batch, mut bytes) = (empty(), 0);
        self.table.read(|row, _| {
            batch.events.push(self.event(row)?);
            batch.rows.push(row.number);
            bytes += row.bytes();
            if batch.rows.len() == BATCH_ROWS || bytes > BATCH_BYTES {
                bytes = 0;
                take(std::mem::replace(&mut batch, empty()))?;
            }
            Ok(())
        })?;
        if batch.rows.is_empty() { Ok(()) } else { take(batch) }
    }

    fn event(&self, row: &Row) -> Result<Value> {
        let mut event = values(&self.parts, row)?;
        if !event.contains_key("at") {
            let (number, title) = (row.number, &self.parts[0].title);
            return Err(refusal(format!(
                "Row {number} has no time in the column {title}. Fill it in, or remove the row."
            )));
        }
        event.insert("metric".to_owned(), self.metric.as_str().into());
        event.insert("segments".to_owned(), values(&self.segments, row)?.into());
        Ok(event.into())
    }
}

fn values(parts: &[Part], row: &Row) -> Result<Map<String, Value>> {
    let mut values = Map::new();
    for Part { key, column, title, reading } in parts {
        let Some(cell) = row.cell(*column).filter(|cell| !cell.text.is_empty()) else { continue };
        let value = reading.value(cell).ok_or_else(|| {
            refusal(format!(
                "{} in row {}, column {title}, is not {}. If it stands for no value, use --null {}.",
                quoted(&cell.text),
                row.number,
                reading.expectation(),
                argument(&cell.text),
            ))
        })?;
        values.insert(key.clone(), value);
    }
    Ok(values)
}
