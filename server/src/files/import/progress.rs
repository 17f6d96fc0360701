//! How far an import has come.

use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A caller that accepts this type gets lines of [`Progress`], and then the outcome as the last line.
pub const PROGRESS_TYPE: &str = "application/x-ndjson";

/// In bytes of the file, or of a workbook's sheet once that is unpacked.
#[derive(Deserialize, Serialize)]
pub struct Progress {
    pub stage: Stage,
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Reading,
    Checking,
    Storing,
}

/// Shared by a job and whoever watches it.
pub struct Tracker {
    /// For the file's source to advance.
    pub bytes: ProgressBar,
    stage: Mutex<Stage>,
}

impl Tracker {
    pub fn new(total: u64) -> Self {
        let bytes = ProgressBar::hidden();
        bytes.set_length(total);
        Self { bytes, stage: Mutex::new(Stage::Reading) }
    }

    pub(super) fn begin(&self, next: Stage) {
        let mut stage = self.stage.lock();
        *stage = next;
        self.bytes.set_position(0);
    }

    /// For a stage that does not read the file.
    pub(super) fn reach(&self, share: f64) {
        self.bytes.set_position((self.total() as f64 * share) as u64);
    }

    pub fn progress(&self) -> Progress {
        let stage = self.stage.lock();
        Progress { stage: *stage, done: self.bytes.position().min(self.total()), total: self.total() }
    }

    fn total(&self) -> u64 {
        self.bytes.length().unwrap_or(0)
    }
}
