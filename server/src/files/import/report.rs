//! What an import tells its caller.

use serde::{Deserialize, Serialize};

use super::columns::{Standing, Target};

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
