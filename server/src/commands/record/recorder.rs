//! Records what is new in one file, and keeps the metric's note of that file up to date.

use std::path::Path;
use std::sync::Arc;

use allot_store::metrics::{EventSample, FileLookup, FileNote, FileRun, SampleQuery};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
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

/// What to do next with a file.
pub struct Plan {
    /// None if no note can be kept.
    note: Option<FileNote>,
    next: Next,
    /// The note with the sample of a run that is to begin.
    pub sample: Option<FileNote>,
}

impl Recorder<'_> {
    /// Refuses a file whose rows could count twice. `earlier` has the samples of files that are to be recorded before it.
    pub async fn plan(&self, file: &EventFile, earlier: &[FileNote]) -> Result<Plan> {
        let (FileLookup { now, note }, append) = (self.read(&file.id).await?, self.append);
        let own = note.clone().unwrap_or_default();
        let next = block_in_place(|| file.next(Known { note: &own, now, append })).map_err(Failure::from)?;
        let Next::Begin(begun, run) = &next else { return Ok(Plan { note, next, sample: None }) };
        let events = block_in_place(|| file.events_of(begun, run));
        let check =
            |note: &FileNote| file.check_against(&events, Known { note, now, append }).map_err(Failure::from);
        earlier.iter().try_for_each(check)?;
        let sample = events.sample(&file.id, file.part_names());
        let compared = sample.as_ref().filter(|_| note.is_some() && !append);
        let mut query = compared.map(|&EventSample { from, to, .. }| SampleQuery { from, to, after: None });
        while let Some(page) = query {
            let mut others: Vec<(String, FileNote)> =
                self.fetch(|| Ok(self.request(Method::GET, &[])?.query(&page))).await?;
            others.iter().try_for_each(|(_, note)| check(note))?;
            query = others.pop().map(|(last, _)| SampleQuery { after: Some(last), ..page });
        }
        let sampled = FileNote { sample, ids_since: file.has_ids.then_some(now), ..FileNote::default() };
        Ok(Plan { note, next, sample: Some(sampled).filter(|it| it.sample.is_some()) })
    }

    /// Returns how many of the file's rows earlier commands saw rejected.
    pub async fn record(&self, path: &Path, file: Arc<EventFile>, totals: &mut Totals) -> Result<u32> {
        let mut rejected_before = None;
        loop {
            let Plan { note, next, sample } = self.plan(&file, &[]).await?;
            let rejected_before =
                *rejected_before.get_or_insert(note.as_ref().map_or(0, |note| note.rejected));
            let (note, run) = match next {
                Next::Nothing => return Ok(rejected_before),
                Next::Send(run) => (note.unwrap_or_default(), run),
                Next::Begin(begun, run) if note.is_none() => {
                    return send(self.client, (path, file), (*begun, run), totals).await.and(Ok(0));
                }
                Next::Begin(begun, run) if self.begin(&file, &begun, &run, sample).await? => (*begun, run),
                Next::Begin(..) => continue,
            };
            let (accepted, rejected) = (totals.accepted, totals.rejected);
            send(self.client, (path, file.clone()), (note.clone(), run.clone()), totals).await?;
            let (accepted, rejected) = (totals.accepted - accepted, totals.rejected - rejected);
            if accepted == 0 && rejected > 0 {
                return self.end(&file, &run, None).await.and(Ok(rejected_before));
            }
            ensure!(
                self.end(&file, &run, Some(rejected))
                    .await?
                    .is_none_or(|ended| ended.cleared == note.cleared),
                "some days were cleared while the file was recorded. Clear them again before you record it again"
            );
            if run.up_to == file.all && note.cleared.is_empty() {
                return Ok(rejected_before);
            }
        }
    }

    /// False if another command has written the file's note first. The sample is stored before any event is sent, so
    /// that an interrupted run is known too.
    async fn begin(
        &self,
        file: &EventFile,
        note: &FileNote,
        run: &FileRun,
        sample: Option<FileNote>,
    ) -> Result<bool> {
        if let Some(sample) = sample {
            self.write(&format!("{}{}", file.id, run.began.as_millisecond()), &sample).await?;
        }
        self.write(&file.id, &FileNote { run: Some(run.clone()), ..note.clone() }).await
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
        self.fetch(|| self.request(Method::GET, &[id])).await
    }

    async fn fetch<T: DeserializeOwned>(&self, request: impl Fn() -> Result<RequestBuilder>) -> Result<T> {
        persevere(async || {
            let response = self.client.send(request()?).await?;
            Ok(response.json().await.map_err(|error| self.client.lost(error))?)
        })
        .await
    }

    /// False if someone else has written the note since it was read.
    async fn write(&self, id: &str, note: &FileNote) -> Result<bool> {
        match persevere(async || Ok(self.client.send(self.request(Method::PUT, &[id])?.json(note)).await?))
            .await
        {
            Err(error) if Failure::code_of(&error) == Some("CONFLICT") => Ok(false),
            written => written.and(Ok(true)),
        }
    }

    fn request(&self, method: Method, id: &[&str]) -> Result<RequestBuilder> {
        self.client.request(method, &[&["metrics", self.metric, "files"], id].concat())
    }
}
