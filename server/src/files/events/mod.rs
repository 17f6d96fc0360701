//! A file's rows as events.

mod runs;
mod samples;

use allot_model::{DayRange, FieldType, quoted};
use allot_store::Result;
use allot_store::metrics::{ClearedRows, FileNote, FileRun, FirstRows};
use clap::Args;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

pub use self::runs::{Known, Next};
use self::samples::{Fingerprints, fingerprint, time_of};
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
    /// The same for the same rows of the same run.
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
    /// The site's, whose days are the ones that are cleared.
    zone: TimeZone,
    pub all: FirstRows,
    /// What its note is looked up by: a hash of its first row.
    pub id: String,
    /// Each row's event, in the file's order.
    fingerprints: Vec<i64>,
    /// Whether every row has an id.
    pub has_ids: bool,
    parts: Vec<Part>,
    segments: Vec<Part>,
    pub notes: Vec<String>,
}

/// A hash of rows' cells, and so the same however their file is named, zipped or delimited.
#[derive(Clone, Default)]
struct RowHash(Sha256);

impl RowHash {
    fn add(&mut self, row: &Row) {
        for text in row.texts() {
            self.0.update((text.len() as u64).to_le_bytes());
            self.0.update(text);
        }
        self.0.update(u64::MAX.to_le_bytes());
    }

    fn finish(&self, last: &str) -> String {
        hex::encode(&self.0.clone().chain_update(last).finalize()[..16])
    }
}

impl EventFile {
    /// Reads the file to learn how its times and numbers are written, and again to refuse a row that is no event.
    pub fn survey(table: Table, metric: &str, columns: &EventColumns, zone: &TimeZone) -> Result<Self> {
        let (mut all, mut first) = (RowHash::default(), None);
        let survey = Survey::of(&table, |row| {
            all.add(row);
            first.get_or_insert_with(|| all.clone());
        })?;
        let part = |option: &str, key: &str, wanted: &str, of: FieldType| {
            let column = find_column(&survey.headings, wanted, option)?;
            // Events cannot be taken back, so a column of numbers named by mistake must not pass for days.
            let reading = Reading { serial: false, ..survey.reading(column, of.into(), false, zone)? };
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
        let (parts, segments): (Vec<_>, Vec<_>) =
            (parts.collect::<Result<_>>()?, segments.collect::<Result<_>>()?);
        let remarks =
            parts.iter().chain(&segments).flat_map(|part| survey.remarks(part.column, &part.reading, true));
        let file = Self {
            metric: metric.to_owned(),
            zone: zone.clone(),
            all: FirstRows { rows: survey.rows, digest: all.finish(metric) },
            id: first.unwrap_or_default().finish("start"),
            fingerprints: Vec::new(),
            has_ids: parts.iter().any(|part| part.key == "id" && survey.filled(part.column) == survey.rows),
            notes: table.note().into_iter().chain(remarks).collect(),
            parts,
            segments,
            table,
        };
        let mut fingerprints = Vec::with_capacity(file.all.rows as usize);
        file.table.read(|row, _| file.event(row).map(|event| fingerprints.push(fingerprint(event))))?;
        Ok(Self { fingerprints, ..file })
    }

    /// What the options make its events of, beside ids.
    pub fn part_names(&self) -> Vec<String> {
        let segments = self.segments.iter().map(|segment| format!("segment {}", segment.key));
        self.parts
            .iter()
            .map(|part| part.key.clone())
            .filter(|key| key != "id")
            .chain(segments)
            .sorted()
            .collect()
    }

    /// The events that a run sends. `note` is the one that it is the run of.
    pub fn events_of(&self, note: &FileNote, run: &FileRun) -> Fingerprints {
        let rows = (1..).zip(&self.fingerprints).filter(|(nth, _)| self.is_sent(*nth, note, run));
        rows.map(|(_, event)| *event).collect()
    }

    /// Reads the file again, for the rows of a run. `note` is the one that it is the run of.
    pub fn batches(
        &self,
        note: &FileNote,
        run: &FileRun,
        mut take: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let mut numbers = 1_u64..;
        let mut empty = || {
            let batch_id = format!("{}-{}", run.id, numbers.next().unwrap_or_default());
            Batch { batch_id, events: Vec::new(), rows: Vec::new() }
        };
        let mut send = |batch: Batch| if batch.rows.is_empty() { Ok(()) } else { take(batch) };
        let (mut batch, mut count, mut rows, mut bytes) = (empty(), 0, 0, 0);
        self.table.read(|row, _| {
            count += 1;
            if !self.is_sent(count, note, run) {
                return Ok(());
            }
            // What was cleared since the run began is left to the next, but keeps its place in the batches.
            if !self.is_cleared(count, &note.cleared) {
                batch.events.push(self.event(row)?);
                batch.rows.push(row.number);
            }
            (rows, bytes) = (rows + 1, bytes + row.bytes());
            if rows == BATCH_ROWS || bytes > BATCH_BYTES {
                (rows, bytes) = (0, 0);
                send(std::mem::replace(&mut batch, empty()))?;
            }
            Ok(())
        })?;
        send(batch)
    }

    /// `nth` counts the rows from 1.
    fn is_sent(&self, nth: u64, note: &FileNote, run: &FileRun) -> bool {
        nth <= run.up_to.rows && (nth > note.done.rows || self.is_cleared(nth, &run.cleared))
    }

    fn is_cleared(&self, nth: u64, cleared: &[ClearedRows]) -> bool {
        let event = self.fingerprints[nth as usize - 1];
        cleared.iter().any(|cleared| nth <= cleared.rows && self.is_on(cleared.days, event))
    }

    fn is_on(&self, days: DayRange, event: i64) -> bool {
        time_of(event).is_some_and(|time| (days.from..=days.to).contains(&self.zone.to_datetime(time).date()))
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
                "{} in row {}, column {title}, {}. If it stands for no value, use --null {}.",
                quoted(&cell.text),
                row.number,
                reading.fault(&cell.text),
                argument(&cell.text),
            ))
        })?;
        values.insert(key.clone(), value);
    }
    Ok(values)
}
