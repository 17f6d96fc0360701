//! `allot record`

mod recorder;
mod send;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use indicatif::ProgressBar;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use self::{recorder::Recorder, send::Totals};
use super::client::{Client, Failure};
use super::connection::Connection;
use super::print;
use super::progress::{self, counted};
use crate::files::events::{EventColumns, EventFile};
use crate::files::read::{ReadOptions, Source, Table};

/// Record the rows of files as a metric's events
///
/// Every file is checked before any event is sent. The metric remembers how much of each file it has, so a
/// file that has grown, or a run that was interrupted, can simply be recorded again.
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot record orders.csv.gz --site shop --metric sales --at Date --user Customer --value Total --segment Country
  allot record visits-*.jsonl --site blog --metric views --at time --segment path --users-by path")]
pub struct Record {
    /// CSV, TSV, JSON or JSON Lines, gzipped or not; or a workbook: .xlsx, .xls or .ods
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
    /// Count every row of a file that resembles a recorded one, but is not that file or its continuation
    #[arg(long, env = "ALLOT_APPEND", value_parser = clap::builder::BoolishValueParser::new())]
    append: bool,
    #[command(flatten)]
    columns: EventColumns,
    #[command(flatten)]
    options: ReadOptions,
    #[command(flatten)]
    connection: Connection,
}

impl Record {
    pub async fn run(self) -> Result<()> {
        if let Some(stray) = self.users_by.iter().find(|name| !self.columns.segments.contains(name)) {
            bail!("--users-by {stray} needs --segment {stray}");
        }
        let (client, site) = self.connection.site(self.site.as_deref(), None).await?;
        if !site.is_admin() && !self.append {
            let message = "Only admins can ask what was recorded before. To count every row all the same, use --append.";
            return Err(Failure::new("FORBIDDEN", message.to_owned()).into());
        }
        let recorder = Recorder {
            client: &client,
            metric: &self.metric,
            append: self.append,
            is_admin: site.is_admin(),
        };
        let zone = TimeZone::get(&site.time_zone)?;
        let bar = progress::bar("Checking", 0);
        let check =
            |path: &PathBuf| self.check(path, &zone, &bar).with_context(|| path.display().to_string());
        let files: Vec<_> = tokio::task::block_in_place(|| self.files.iter().map(check).try_collect())?;
        let mut samples = Vec::new();
        for (path, file) in self.files.iter().zip(&files) {
            let plan = recorder.plan(file, &samples).await.with_context(|| path.display().to_string())?;
            samples.extend(plan.sample);
        }
        if site.is_admin() {
            self.define(&client).await?;
        }

        bar.set_length(bar.length().unwrap_or(0) / 2);
        bar.set_message("Recording");
        bar.reset();
        let (mut totals, mut rows) = (Totals::default(), 0);
        for (path, file) in self.files.iter().zip(files) {
            rows += file.all.rows;
            let rejected_before = recorder.record(path, file.into(), &mut totals).await.map_err(|error| {
                let rest = if Failure::is_passing(&error) {
                    ". The same command records the rest, and counts nothing twice"
                } else {
                    ""
                };
                error.context(format!(
                    "{}: stopped after {}{rest}",
                    path.display(),
                    counted(totals.recorded, "event")
                ))
            })?;
            if rejected_before > 0 {
                let (path, rejected) = (path.display(), counted(rejected_before.into(), "row"));
                bar.suspend(|| {
                    eprintln!("note: {path}: An earlier run had {rejected} rejected, which it skips.")
                });
            }
        }
        bar.finish_and_clear();
        self.report(rows, &totals)
    }

    fn check(&self, path: &Path, zone: &TimeZone, bar: &ProgressBar) -> Result<EventFile> {
        let source = Source {
            file: rereadable(path)?,
            name: path.display().to_string(),
            max_bytes: u64::MAX,
            progress: bar.clone(),
            account: None,
        };
        let checked = || {
            let table = Table::open(source, self.options.clone())?;
            bar.inc_length(2 * table.bytes()?);
            EventFile::survey(table, &self.metric, &self.columns, zone)
        };
        let file = checked().map_err(Failure::from)?;
        for note in &file.notes {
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

    fn report(&self, rows: u64, totals: &Totals) -> Result<()> {
        let skipped = match rows.saturating_sub(totals.recorded + totals.rejected) {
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
                "the server rejected {}. Correct those, and record them from a file of their own, with --append.\n{}",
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
