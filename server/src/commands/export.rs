//! `allot export`

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::Args;
use indicatif::ProgressBar;
use reqwest::Method;

use super::{connection::Connection, progress};
use crate::files::export::Format;

/// Write a collection's items to standard output
#[derive(Args)]
#[command(after_help = "\
Examples:
  allot export --site shop --collection products > products.csv
  allot export --site shop --collection orders --format jsonl | gzip > orders.jsonl.gz")]
pub struct Export {
    /// The site's id
    #[arg(long, env = "ALLOT_SITE")]
    site: Option<String>,
    /// The collection's name
    #[arg(long, env = "ALLOT_COLLECTION")]
    collection: String,
    /// CSV for a spreadsheet, or one JSON object on each line
    #[arg(long, env = "ALLOT_FORMAT", default_value = "csv", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub async fn run(self) -> Result<()> {
        let (client, _) = self.connection.site(self.site.as_deref(), None).await?;
        let request = client.request(Method::GET, &["collections", &self.collection, "export"])?;
        let response = client.send(request.query(&[("format", self.format)])).await?;

        let mut output = io::stdout();
        let bar = if output.is_terminal() { ProgressBar::hidden() } else { progress::download("Exporting") };
        client.download(response, &mut output, &bar).await.context("the export is incomplete")?;
        Ok(output.flush()?)
    }
}
