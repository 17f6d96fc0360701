//! Decides which of a file's rows are still to be recorded, from what the metric remembers of it.

use allot_store::Result;
use allot_store::metrics::{FileNote, FileRun, FirstRows};
use jiff::{SignedDuration, Timestamp};

use super::samples::{Fingerprints, Overlap};
use super::{EventFile, RowHash};
use crate::files::refusal;

/// The server remembers the id of a batch or an event for 7 days, and a run takes some time.
const IDS_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24 - 1);

pub enum Next {
    /// Every row has been sent.
    Nothing,
    /// Store this note with this new run, and then send the run's rows.
    Begin(Box<FileNote>, FileRun),
    /// Send the rows of the note's run. Those that were sent before are known by their batches' ids.
    Send(FileRun),
}

/// What the metric remembers, and how to weigh it.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub note: &'a FileNote,
    pub now: Timestamp,
    /// Whether to go on with a file whose rows could count twice.
    pub append: bool,
}

impl Known<'_> {
    fn is_recent(self, time: Timestamp) -> bool {
        self.now.duration_since(time) < IDS_KEPT
    }

    fn unless_appended(self, doubt: &str) -> Result<()> {
        let remedy = "To count them all the same, use --append, after taking out with clearMetric the days that the \
                      metric has already. Or record the new rows from a file of their own.";
        if self.append {
            Ok(())
        } else {
            Err(refusal(format!("{doubt}, so rows could count twice. {remedy}")))
        }
    }
}

impl EventFile {
    /// `known` has the file's own note.
    pub fn next(&self, known: Known) -> Result<Next> {
        let Known { note, now, .. } = known;
        let sent = note.run.as_ref().map_or(&note.done, |run| &run.up_to);
        let anew =
            |ids_since| self.begin(FileNote { version: note.version, ids_since, ..FileNote::default() }, now);
        if self.all.rows == 0 {
            return Ok(Next::Nothing);
        }
        if sent.rows == 0 {
            return Ok(anew(Some(now)));
        }
        if !self.begins_with(sent)? {
            if self.ids_tell(known) {
                return Ok(anew(note.ids_since));
            }
            known.unless_appended(&format!(
                "It begins like a recorded file of {} rows, and then differs",
                sent.rows
            ))?;
            return Ok(anew(Some(now)));
        }
        Ok(match &note.run {
            Some(run) if known.is_recent(run.began) => Next::Send(run.clone()),
            Some(_) => {
                known
                    .unless_appended("Recording it was interrupted over 7 days ago, after an unknown row")?;
                anew(Some(now))
            }
            None if *sent == self.all && note.cleared.is_empty() => Next::Nothing,
            None => self.begin(note.clone(), now),
        })
    }

    /// Refuses to send events that another file had too. `known` has the note of a sample.
    pub fn check_against(&self, events: &Fingerprints, known: Known) -> Result<()> {
        let of_another = known.note.sample.as_ref().filter(|sample| sample.source != self.id);
        let Some(sample) = of_another.filter(|_| !self.ids_tell(known)) else { return Ok(()) };
        let counts = |event| known.note.cleared.iter().all(|cleared| !self.is_on(cleared.days, event));
        match events.overlap(sample, counts) {
            Overlap::Apart => Ok(()),
            _ if sample.parts != self.part_names() => {
                known.unless_appended("It is from the time of another file that was recorded with other options")
            }
            Overlap::None => Ok(()),
            Overlap::Unknown => known.unless_appended(
                "Some of its rows are from the time of another file that was recorded, and too few to compare",
            ),
            Overlap::Found => known.unless_appended("It has events of another file that was recorded"),
        }
    }

    /// Whether the server would know the rows that the note is of by their ids.
    fn ids_tell(&self, known: Known) -> bool {
        self.has_ids && known.note.ids_since.is_some_and(|since| known.is_recent(since))
    }

    fn begin(&self, note: FileNote, now: Timestamp) -> Next {
        let id = match note.done.rows {
            0 => self.all.digest.clone(),
            _ => format!("{}-{}", self.all.digest, now.as_millisecond()),
        };
        let run = FileRun { id, began: now, up_to: self.all.clone(), cleared: note.cleared };
        let ids_since = note.ids_since.filter(|_| self.has_ids);
        Next::Begin(FileNote { cleared: Vec::new(), ids_since, ..note }.into(), run)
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
