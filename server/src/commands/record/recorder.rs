//! Records what is new in one file, and keeps the metric's note of that file up to date.

use std::path::Path;
use std::sync::Arc;

use allot_store::metrics::{FileLookup, FileNote, FileRun};
use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use reqwest::Method;
use tokio::task::block_in_place;

use super::send::{Totals, persevere, send};
use crate::commands::client::{Client, Failure};
use crate::files::events::{EventFile, Known, Next};

pub struct Recorder<'a> {
    pub client: &'a Client,
    pub metric: &'a str,
    pub append: bool,
    /// Only an admin may read and write notes.
    pub is_admin: bool,
}

impl Recorder<'_> {
    /// The file's note, if one can be kept, and what to do next.
    pub async fn plan(&self, file: &EventFile) -> Result<(Option<FileNote>, Next)> {
        let (FileLookup { now, note }, append) = (self.read(&file.id).await?, self.append);
        let own = note.clone().unwrap_or_default();
        let next = block_in_place(|| file.next(Known { note: &own, now, append })).map_err(Failure::from)?;
        if let Next::Begin(begun) = &next {
            for mark in
                block_in_place(|| file.marks(begun.done.rows, file.all.rows)).map_err(Failure::from)?
            {
                let note = &self.read(&mark).await?.note.unwrap_or_default();
                file.check_mark(Known { note, now, append }).map_err(Failure::from)?;
            }
        }
        Ok((note, next))
    }

    /// Returns how many of the file's rows earlier commands saw rejected.
    pub async fn record(&self, path: &Path, file: Arc<EventFile>, totals: &mut Totals) -> Result<u32> {
        let mut rejected_before = None;
        loop {
            let (note, next) = self.plan(&file).await?;
            let rejected_before =
                *rejected_before.get_or_insert(note.as_ref().map_or(0, |note| note.rejected));
            match (note, next) {
                (_, Next::Nothing) => return Ok(rejected_before),
                (Some(_), Next::Begin(begun)) => _ = self.write(&file.id, &begun).await?,
                (Some(note), Next::Send(run)) => {
                    let (accepted, rejected) = (totals.accepted, totals.rejected);
                    send(self.client, (path, file.clone()), (note.clone(), run.clone()), totals).await?;
                    let (accepted, rejected) = (totals.accepted - accepted, totals.rejected - rejected);
                    if accepted == 0 && rejected > 0 {
                        return self.end(&file, &run, None).await.and(Ok(rejected_before));
                    }
                    self.mark(&file, note.done.rows, &run).await?;
                    let ended = self.end(&file, &run, Some(rejected)).await?;
                    ensure!(
                        ended.is_none_or(|ended| ended.cleared == note.cleared),
                        "some days were cleared while the file was recorded. Clear them again before you record it again"
                    );
                    if run.up_to == file.all && note.cleared.is_empty() {
                        return Ok(rejected_before);
                    }
                }
                (None, Next::Begin(begun)) => {
                    let run = begun.run.clone().context("a run begins with a note of it")?;
                    return send(self.client, (path, file), (*begun, run), totals).await.and(Ok(0));
                }
                (None, Next::Send(_)) => bail!("a run goes on only by a note of it"),
            }
        }
    }

    /// A mark that is there already stays as it is.
    async fn mark(&self, file: &EventFile, after: u64, run: &FileRun) -> Result<()> {
        let ids_since = file.has_ids.then_some(run.began);
        let note = FileNote { source: Some(file.id.clone()), ids_since, ..FileNote::default() };
        for mark in block_in_place(|| file.marks(after, run.up_to.rows)).map_err(Failure::from)? {
            self.write(&mark, &note).await?;
        }
        Ok(())
    }

    /// Notes that a run has sent its rows, of which so many were rejected; or, with None, that it stored nothing.
    /// Returns the note, unless another command has ended the run.
    async fn end(&self, file: &EventFile, run: &FileRun, rejected: Option<u64>) -> Result<Option<FileNote>> {
        loop {
            let note = self.read(&file.id).await?.note;
            let Some(mut note) = note.filter(|note| note.run.as_ref() == Some(run)) else { return Ok(None) };
            note.run = None;
            match rejected {
                Some(rejected) => {
                    note.rejected = note.rejected.saturating_add(rejected.try_into().unwrap_or(u32::MAX));
                    note.done = run.up_to.clone();
                }
                None => note.cleared.extend(&run.cleared),
            }
            if self.write(&file.id, &note).await? {
                return Ok(Some(note));
            }
        }
    }

    async fn read(&self, id: &str) -> Result<FileLookup> {
        if !self.is_admin {
            return Ok(FileLookup { now: Timestamp::now(), note: None });
        }
        persevere(async || {
            let response = self.client.send(self.request(Method::GET, id)?).await?;
            Ok(response.json().await.map_err(|error| self.client.lost(error))?)
        })
        .await
    }

    /// False if someone else has written the note since it was read.
    async fn write(&self, id: &str, note: &FileNote) -> Result<bool> {
        match persevere(async || Ok(self.client.send(self.request(Method::PUT, id)?.json(note)).await?)).await
        {
            Err(error) if Failure::code_of(&error) == Some("CONFLICT") => Ok(false),
            written => written.and(Ok(true)),
        }
    }

    fn request(&self, method: Method, id: &str) -> Result<reqwest::RequestBuilder> {
        self.client.request(method, &["metrics", self.metric, "files", id])
    }
}
