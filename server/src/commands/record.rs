//! `allot record`

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::{StreamExt, TryStreamExt};
use indicatif::ProgressBar;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, Failure};
use super::connection::Connection;
use super::print;
use super::progress::{self, counted};
use crate::files::events::{Batch, EventColumns, EventFile};
use crate::files::read::{ReadOptions, Source, Table};

const CALLS_IN_FLIGHT: usize = 4;
/// How long a batch is sent again while the server is away or busy. Its id makes that safe.
const TIMEOUT: Duration = Duration::from_secs(60);
const REJECTIONS_SHOWN: usize = 10;

/// Record the rows of files as a metric's events
///
/// Every file is checked before any event is sent. Running it again on the same file within 7 days counts
/// nothing twice, so an interrupted run can simply be repeated.
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot record orders.csv.gz --site shop --metric sales --at Date --user Customer --value Total --segment Country
  allot record visits-*.jsonl --site blog --metric views --at time --segment path --users-by path")]
pub struct Record {
    /// CSV, TSV, a JSON array or JSON Lines, gzipped or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The site's id
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    /// The metric's name. It is defined if need be
    #[arg(long, env = "ALLOT_METRIC")]
    metric: String,
    /// A segment whose values also count their distinct users; repeat it for more
    #[arg(long, env = "ALLOT_USERS_BY", value_name = "SEGMENT", requires = "user")]
    users_by: Vec<String>,
    #[command(flatten)]
    columns: EventColumns,
    #[command(flatten)]
    options: ReadOptions,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Outcome {
    recorded: u64,
    duplicates: u64,
    rejected: Vec<Rejection>,
}

#[derive(Deserialize)]
struct Rejection {
    index: usize,
    code: String,
    message: String,
}

#[derive(Default)]
struct Totals {
    recorded: u64,
    duplicates: u64,
    rejected: u64,
    /// The first rejections, by file and row.
    examples: BTreeSet<(PathBuf, u64, String)>,
}

impl Record {
    pub async fn run(self) -> Result<()> {
        if let Some(stray) = self.users_by.iter().find(|name| !self.columns.segments.contains(name)) {
            bail!("--users-by {stray} needs --segment {stray}");
        }
        let (client, site) = self.connection.site(self.site.as_deref(), None).await?;
        let zone = TimeZone::get(&site.time_zone)?;
        let bar = progress::bar("Checking", 0);
        let check =
            |path: &PathBuf| self.check(path, &zone, &bar).with_context(|| path.display().to_string());
        let files: Vec<_> = tokio::task::block_in_place(|| self.files.iter().map(check).try_collect())?;
        if site.is_admin() {
            self.define(&client).await?;
        }

        bar.set_length(bar.length().unwrap_or(0) / 2);
        bar.set_message("Recording");
        bar.reset();
        let mut totals = Totals::default();
        for (path, file) in self.files.iter().zip(files) {
            send(&client, file, path, &mut totals).await.with_context(|| {
                let recorded = counted(totals.recorded, "event");
                format!(
                    "stopped after {recorded}. The same command records the rest, and counts nothing twice"
                )
            })?;
        }
        bar.finish_and_clear();
        self.report(&totals)
    }

    fn check(&self, path: &Path, zone: &TimeZone, bar: &ProgressBar) -> Result<EventFile> {
        let file = rereadable(path)?;
        bar.inc_length(2 * file.metadata()?.len());
        let source = Source {
            file,
            name: path.display().to_string(),
            max_bytes: u64::MAX,
            progress: bar.clone(),
            account: None,
        };
        let checked = Table::open(source, self.options.clone())
            .and_then(|table| EventFile::survey(table, &self.metric, &self.columns, zone))
            .and_then(|file| file.batches(|_| Ok(())).map(|()| file));
        let file = checked.map_err(Failure::from)?;
        if let Some(note) = file.note() {
            bar.suspend(|| eprintln!("note: {}: {note}", path.display()));
        }
        Ok(file)
    }

    /// Events would define the metric too, but every call in flight would race to, and none sets `usersBy`.
    async fn define(&self, client: &Client) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Definition {
            name: String,
            segments: Vec<String>,
            users_by: Vec<String>,
        }
        let metrics: Vec<Definition> =
            client.graphql("{ metrics { name segments usersBy } }", json!({})).await?;
        let known = metrics
            .into_iter()
            .find(|metric| metric.name == self.metric)
            .map(|it| (it.segments, it.users_by));
        let (segments, users_by) = known.clone().unwrap_or_default();
        let union =
            |known: Vec<String>, more: &[String]| known.iter().chain(more).unique().cloned().collect_vec();
        let wanted = (union(segments, &self.columns.segments), union(users_by, &self.users_by));
        if known.as_ref() != Some(&wanted) {
            let input = json!({ "name": self.metric, "segments": wanted.0, "usersBy": wanted.1 });
            let define = "mutation($input: MetricInput!) { defineMetric(input: $input) { name } }";
            client.graphql::<Value>(define, json!({ "input": input })).await?;
        }
        Ok(())
    }

    fn report(&self, totals: &Totals) -> Result<()> {
        let skipped = match totals.duplicates {
            0 => String::new(),
            duplicates => format!(", and skipped {}", counted(duplicates, "duplicate")),
        };
        print(format_args!("Recorded {} in {}{skipped}.", counted(totals.recorded, "event"), self.metric))?;
        if totals.rejected > 0 {
            let rows = totals
                .examples
                .iter()
                .map(|(path, row, why)| format!("  {}, row {row}: {why}", path.display()));
            bail!(
                "the server rejected {}. Record those from a file of their own: an edited file is a new one, \
                 and all of its rows count again.\n{}",
                counted(totals.rejected, "row"),
                rows.format("\n"),
            );
        }
        Ok(())
    }
}

/// The file, or a copy of what comes down a pipe.
fn rereadable(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}

async fn send(client: &Client, file: EventFile, path: &Path, totals: &mut Totals) -> Result<()> {
    let batches = crate::files::stream(move |take| file.batches(take));
    let calls = batches.map(|batch| async { call(client, batch.map_err(Failure::from)?).await });
    let mut outcomes = std::pin::pin!(calls.buffer_unordered(CALLS_IN_FLIGHT));
    while let Some((rows, outcome)) = outcomes.try_next().await? {
        totals.recorded += outcome.recorded;
        totals.duplicates += outcome.duplicates;
        for Rejection { index, code, message } in outcome.rejected {
            totals.rejected += 1;
            let row = *rows.get(index).context("the server rejected an event that was not sent")?;
            totals.examples.insert((path.to_owned(), row, format!("{code}  {message}")));
            if totals.examples.len() > REJECTIONS_SHOWN {
                totals.examples.pop_last();
            }
        }
    }
    Ok(())
}

async fn call(client: &Client, batch: Batch) -> Result<(Vec<u64>, Outcome)> {
    const RECORD: &str = "mutation($events: [EventInput!]!, $batchId: ID) {
        recordEvents(events: $events, batchId: $batchId) { recorded duplicates rejected { index code message } }
    }";
    let (deadline, mut pause) = (Instant::now() + TIMEOUT, Duration::from_millis(100));
    loop {
        match client.graphql(RECORD, &batch).await {
            Err(error) if Failure::is_passing(&error) && Instant::now() < deadline => {
                tokio::time::sleep(pause).await
            }
            outcome => return Ok((batch.rows, outcome?)),
        }
        pause = (pause * 2).min(Duration::from_secs(2));
    }
}
