//! Sends a run's batches of events.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use allot_store::metrics::{FileNote, FileRun};
use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;

use crate::commands::client::{Client, Failure};
use crate::files::events::{Batch, EventFile};

const CALLS_IN_FLIGHT: usize = 4;
/// How long a call is made again while the server is away or busy.
const TIMEOUT: Duration = Duration::from_secs(60);
const REJECTIONS_SHOWN: usize = 10;
const RECORD: &str = "mutation($events: [EventInput!]!, $batchId: ID) {
    recordEvents(events: $events, batchId: $batchId) { recorded duplicates rejected { index code message } }
}";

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
pub struct Totals {
    pub recorded: u64,
    pub accepted: u64,
    pub rejected: u64,
    /// The first rejections, by file and row.
    pub examples: BTreeSet<(PathBuf, u64, String)>,
}

pub async fn send(
    client: &Client,
    (path, file): (&Path, Arc<EventFile>),
    (note, run): (FileNote, FileRun),
    totals: &mut Totals,
) -> Result<()> {
    let batches = crate::files::stream(move |take| file.batches(&note, &run, take));
    let calls = batches.map(|batch| async {
        let batch: Batch = batch.map_err(Failure::from)?;
        // Its id makes it safe to send a batch again.
        let outcome: Outcome = persevere(|| client.graphql(RECORD, &batch)).await?;
        anyhow::Ok((batch.rows, outcome))
    });
    let mut outcomes = std::pin::pin!(calls.buffer_unordered(CALLS_IN_FLIGHT));
    while let Some((rows, outcome)) = outcomes.try_next().await? {
        totals.recorded += outcome.recorded;
        totals.accepted += outcome.recorded + outcome.duplicates;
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

pub async fn persevere<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let (deadline, mut pause) = (Instant::now() + TIMEOUT, Duration::from_millis(100));
    loop {
        match call().await {
            Err(error) if Failure::is_passing(&error) && Instant::now() < deadline => {
                tokio::time::sleep(pause).await
            }
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_secs(2));
    }
}
