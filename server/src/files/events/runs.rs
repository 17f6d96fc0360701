//! Decides which of a file's rows are still to be recorded, from what the metric remembers of it.

use allot_store::Result;
use allot_store::metrics::{FileNote, FileRun, FirstRows};
use jiff::{SignedDuration, Timestamp};

use super::{EventFile, RowHash};
use crate::files::refusal;

/// The server remembers the id of a batch or an event for 7 days, and a run takes some time.
const IDS_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24 - 1);

pub enum Next {
    /// Every row has been sent.
    Nothing,
    /// Store this note, which has a new run.
    Begin(Box<FileNote>),
    /// Send the rows of the note's run. Those that were sent before are known by their batches' ids.
    Send(FileRun),
}

impl EventFile {
    /// `note` is the one for the file's first row, and `is_end_known` says whether there is one for its last. With
    /// `append`, a file that only resembles a recorded one is a new one.
    pub fn next(&self, note: &FileNote, is_end_known: bool, now: Timestamp, append: bool) -> Result<Next> {
        let is_recent = |time: Timestamp| now.duration_since(time) < IDS_KEPT;
        let sent = note.run.as_ref().map_or(&note.done, |run| &run.up_to);
        let unknown = FileNote { version: note.version, ids_since: Some(now), ..FileNote::default() };
        let fault = match &note.run {
            _ if self.all.rows == 0 => return Ok(Next::Nothing),
            _ if sent.rows == 0 && (!is_end_known || self.has_ids) => return Ok(self.begin(unknown, now)),
            _ if sent.rows == 0 => "It ends like a file that was recorded, but begins otherwise".to_owned(),
            _ if !self.begins_with(sent)? => {
                if self.has_ids && note.ids_since.is_some_and(is_recent) {
                    return Ok(self.begin(FileNote { ids_since: note.ids_since, ..unknown }, now));
                }
                format!("It begins like a recorded file of {} rows, and then differs", sent.rows)
            }
            Some(run) if is_recent(run.began) => return Ok(Next::Send(run.clone())),
            Some(_) => "Recording it was interrupted over 7 days ago, after an unknown row".to_owned(),
            None if *sent == self.all && note.cleared.is_empty() => return Ok(Next::Nothing),
            None => return Ok(self.begin(note.clone(), now)),
        };
        if append {
            return Ok(self.begin(unknown, now));
        }
        Err(refusal(format!(
            "{fault}, so rows could count twice. To count all of its rows, use --append; if the metric has some of \
             them, take their days out with clearMetric first. Or record the new rows from a file of their own."
        )))
    }

    fn begin(&self, note: FileNote, now: Timestamp) -> Next {
        let id = match note.done.rows {
            0 => self.all.digest.clone(),
            _ => format!("{}-{}", self.all.digest, now.as_millisecond()),
        };
        let run = FileRun { id, began: now, up_to: self.all.clone(), cleared: note.cleared };
        let ids_since = note.ids_since.filter(|_| self.has_ids);
        Next::Begin(FileNote { run: Some(run), cleared: Vec::new(), ids_since, ..note }.into())
    }

    fn begins_with(&self, first: &FirstRows) -> Result<bool> {
        if first.rows >= self.all.rows {
            return Ok(*first == self.all);
        }
        let (mut hash, mut count) = (RowHash::default(), 0);
        self.table.read(|row, _| {
            count += 1;
            if count <= first.rows {
                hash.add(row);
            }
            Ok(())
        })?;
        Ok(hash.finish(&self.metric) == first.digest)
    }
}
