//! A site's document in the catalog: all that a server must know to serve it.

use bson::{Binary, DateTime, RawDocumentBuf, raw::cstr};
use serde::{Deserialize, Serialize};

use crate::{Placement, Result, definitions::Definitions, jobs::Job, sites::SiteLimits};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SiteRecord {
    #[serde(rename = "_id")]
    pub id: String,
    /// Names the site in stored keys: its id, or `id~2` if a removed site had that id.
    pub(crate) key: String,
    /// One more with each change, which is made only if it is still what was read.
    pub(crate) version: i64,
    /// The oldest stored format that holds all of the site.
    #[serde(default = "first_format", skip_serializing_if = "is_first_format")]
    pub(crate) format: i32,
    pub created_at: DateTime,
    #[serde(alias = "zone")]
    pub time_zone: String,
    /// The HMAC key for the users of events. It never changes.
    pub(crate) user_key: Binary,
    pub placement: Placement,
    #[serde(default, skip_serializing_if = "Stage::is_serving")]
    pub(crate) stage: Stage,
    pub(crate) gate: Gate,
    pub suspended: bool,
    /// Tokens must have been issued at this second since the epoch, or later.
    pub(crate) tokens_from: Option<i64>,
    pub limits: SiteLimits,
    pub definitions: Definitions,
    /// Work that is owed, oldest first. A job is stored with the change that calls for it.
    pub(crate) jobs: Vec<Job>,
}

impl SiteRecord {
    /// A server of format 1 that wakes from a pause checks no format. So from format 2 on, `timeZone` is stored
    /// as `zone`, which makes the record unreadable to it.
    pub(crate) fn stored(&self) -> Result<RawDocumentBuf> {
        let plain = bson::serialize_to_raw_document_buf(self)?;
        if is_first_format(&self.format) {
            return Ok(plain);
        }
        let mut renamed = RawDocumentBuf::new();
        for entry in &plain {
            let (name, value) = entry?;
            renamed.append(if name.as_str() == "timeZone" { cstr!("zone") } else { name }, value);
        }
        Ok(renamed)
    }
}

fn first_format() -> i32 {
    1
}

fn is_first_format(format: &i32) -> bool {
    *format == first_format()
}

/// A site exists, for its callers and for operators, only while it is serving.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    /// It is being filled from a template or a backup.
    Forming,
    #[default]
    Serving,
    Removed,
}

impl Stage {
    fn is_serving(&self) -> bool {
        *self == Self::Serving
    }
}

/// Which writes may start. The others wait.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Gate {
    #[default]
    Open,
    NoFolds,
    Held,
}
