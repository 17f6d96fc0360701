//! `allot import`

use std::path::PathBuf;

use allot_store::operations::ImportCounts;
use anyhow::{Context, Result};
use clap::{ArgMatches, Args};
use futures::TryStreamExt;
use indicatif::{HumanCount, ProgressBar};
use itertools::Itertools;
use reqwest::header::{ACCEPT, CONTENT_LENGTH};
use reqwest::{Body, Method, Response};
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::client::{Client, Failure};
use super::connection::Connection;
use super::print;
use super::progress::{self, counted};
use crate::files::import::{ImportOptions, PROGRESS_TYPE, Progress, Report};

/// Import a file into a collection, which is created if need be
///
/// Types are inferred from the whole file. Every row is checked first, so a file that is refused stores nothing.
/// A row changes only the fields that the file has, and a file that would double the items is refused.
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot import products.csv --site shop --collection products
  allot import Track.csv --site music --collection tracks --id TrackId --field AlbumId=reference:albums
  allot import prices.xlsx --site shop --collection products --sheet Spring --match SKU
  allot import survey.csv --site shop --collection answers --encoding windows-1252 --null N/A --dry-run")]
pub struct Import {
    /// CSV, TSV, JSON or JSON Lines, gzipped or not; or a workbook: .xlsx, .xls or .ods
    file: PathBuf,
    /// The site's id
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    /// The collection's name
    #[arg(long, env = "ALLOT_COLLECTION")]
    collection: String,
    #[command(flatten)]
    options: ImportOptions,
    #[command(flatten)]
    connection: Connection,
}

/// A line of the server's answer.
#[derive(Deserialize)]
#[serde(untagged)]
enum News {
    Progress { progress: Progress },
    Refusal { errors: [Failure; 1] },
    Report(Box<Report>),
}

impl Import {
    pub async fn run(self, arguments: &ArgMatches) -> Result<()> {
        let unreadable = || format!("cannot read {}", self.file.display());
        let file = tokio::fs::File::open(&self.file).await.with_context(unreadable)?;
        let metadata = file.metadata().await.with_context(unreadable)?;
        anyhow::ensure!(!metadata.is_dir(), "{} is a directory: name one file", self.file.display());
        let (client, site) = self.connection.site(self.site.as_deref(), None).await?;
        // The server would say so too, but a refusal in the middle of an upload can look like a broken connection.
        if !site.is_admin() {
            return Err(Failure::new("FORBIDDEN", "Only admins can import.".to_owned()).into());
        }

        let bar = progress::bar("Sending", metadata.len());
        let sent = bar.clone();
        let body =
            ReaderStream::with_capacity(file, 1 << 16).inspect_ok(move |chunk| sent.inc(chunk.len() as u64));
        let mut request = client
            .request(Method::POST, &["collections", &self.collection, "import"])?
            .query(&[("filename", self.file.file_name().unwrap_or_default().to_string_lossy())])
            .query(&ImportOptions::query_of(arguments))
            .header(ACCEPT, PROGRESS_TYPE)
            .body(Body::wrap_stream(body));
        if metadata.is_file() {
            request = request.header(CONTENT_LENGTH, metadata.len());
        }
        let report = async { follow(&client, client.send(request).await?, &bar).await }.await;
        bar.finish_and_clear();
        self.show(&report?)
    }

    fn show(&self, report: &Report) -> Result<()> {
        let verb = if self.options.dry_run { "Would import" } else { "Imported" };
        let new = if report.created { "the new collection " } else { "" };
        print(format_args!("{verb} {} into {new}{}.", counted(report.imported, "item"), report.collection))?;
        if !report.created {
            let ImportCounts { added, changed, unchanged } = report.counts;
            let [added, changed, unchanged] = [added, changed, unchanged].map(HumanCount);
            let by = report.r#match.iter().map(|header| format!(", matched by {header:?}")).join("");
            print(format_args!("{added} added, {changed} changed and {unchanged} unchanged{by}."))?;
        }
        let width = report.fields.iter().map(|field| field.name.len()).max().unwrap_or(0);
        for field in &report.fields {
            let label = field.label.iter().map(|label| format!("{label:?}")).join("");
            print(format!("  {:width$}  {:8}  {label}", field.name, field.r#type).trim_end())?;
        }
        report.notes.iter().for_each(|note| eprintln!("note: {note}"));
        if report.created && !report.notes.is_empty() && !self.options.dry_run {
            eprintln!(
                "note: {} keeps these fields and items. To use other options, import into a new collection; \
                 --dry-run tries them and stores nothing.",
                report.collection
            );
        }
        Ok(())
    }
}

async fn follow(client: &Client, mut response: Response, bar: &ProgressBar) -> Result<Report> {
    const CUT_OFF: &str = "the import was cut off, and some of its rows may be stored";
    let mut received = Vec::new();
    loop {
        let chunk = response.chunk().await.map_err(|error| client.lost(error)).context(CUT_OFF)?;
        received.extend(chunk.context(CUT_OFF)?);
        while let Some(end) = received.iter().position(|&byte| byte == b'\n') {
            match serde_json::from_slice(&received.drain(..=end).collect_vec())? {
                News::Progress { progress: Progress { stage, done, total } } => {
                    if bar.message() != stage.to_string() {
                        bar.set_message(stage.to_string());
                        bar.reset();
                    }
                    bar.set_length(total);
                    bar.set_position(done);
                }
                News::Refusal { errors: [failure] } => return Err(failure.into()),
                News::Report(report) => return Ok(*report),
            }
        }
    }
}
