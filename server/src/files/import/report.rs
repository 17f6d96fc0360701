//! What an import tells its caller.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::columns::{Standing, Target};

/// A caller that accepts this type gets lines of [`Progress`], and then the outcome as the last line.
pub const PROGRESS_TYPE: &str = "application/x-ndjson";

#[derive(Debug, Deserialize, Serialize)]
pub struct Report {
    pub collection: String,
    pub created: bool,
    pub imported: u64,
    pub fields: Vec<FieldReport>,
    /// What was assumed, and the options that would say otherwise.
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct FieldReport {
    pub name: String,
    pub label: Option<String>,
    /// As `--field` spells it.
    pub r#type: String,
}

impl FieldReport {
    pub(super) fn of(target: &Target) -> Option<Self> {
        (target.standing != Standing::System).then(|| Self {
            name: target.name.clone(),
            label: target.label.clone(),
            r#type: target.reading.shape.to_string(),
        })
    }
}

/// In bytes of the file.
#[derive(Deserialize, Serialize)]
pub struct Progress {
    pub stage: Stage,
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Reading,
    Checking,
    Storing,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
