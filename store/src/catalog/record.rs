//! A site's document in the catalog: all that a server must know to serve it.

use std::sync::Arc;

use allot_model::{Collection, Database, Definer, DefinitionLimits, Definitions, Limits, Redefinition};
use bson::{Binary, DateTime, RawDocumentBuf, raw::cstr};
use serde::{Deserialize, Serialize};

use sha2::{Digest, Sha256};

use super::{jobs::Job, limits::SiteLimits, revocations::Revocations};
use crate::{Error, Result, error, mongo::Placement};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SiteRecord {
    #[serde(rename = "_id")]
    pub id: String,
    /// Stands for the site in all stored ids. It is the site's id, or `id~2` if a removed site had the same id.
    pub(crate) key: String,
    /// Rises with each change. A change is stored only if the version is still the one that was read.
    pub(crate) version: i64,
    /// The stored format of this site. It rises when the site first uses a feature that needs a newer one.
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
    pub(crate) gate: WriteGate,
    pub suspended: bool,
    /// Tokens must have been issued at this second since the epoch, or later.
    pub(crate) tokens_from: Option<i64>,
    #[serde(default, skip_serializing_if = "Revocations::is_empty")]
    pub(crate) revocations: Revocations,
    /// For a site that came from a backup, when the history in that began, if it lacks earlier writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) history_begins: Option<DateTime>,
    pub limits: SiteLimits,
    pub definitions: Definitions,
    /// While collections have a `next`, the rest of that change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) redefinition: Option<Box<Redefinition>>,
    /// Some fields have just moved to new keys, and a server may still be using the old ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_switching: bool,
    /// The jobs still to be done, oldest first. Each is stored in the same write as the change that calls for it.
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

    pub(crate) fn collection_by_key(&self, key: &str) -> Result<Arc<Collection>> {
        self.definitions.collection_by_key(key).cloned().ok_or_else(collection_removed)
    }

    pub fn lineage(&self) -> Lineage {
        let digest = Sha256::digest(format!("{}@{}", self.id, self.created_at.timestamp_millis()));
        Lineage(u128::from_be_bytes(std::array::from_fn(|at| digest[at])))
    }

    /// For a token of `database`. The installation `is_upgraded` once no server of format 1 is left.
    pub(crate) fn definer<'a>(
        &'a self,
        database: Database,
        limits: &'a Limits,
        is_upgraded: bool,
    ) -> Definer<'a> {
        let allowed = DefinitionLimits { limits, is_shared: self.placement.pool.is_some(), is_upgraded };
        Definer { database, zone: &self.time_zone, allowed }
    }
}

/// Stands for a site without naming it. Unlike its key it outlasts a restore in place, and a later site of the same id
/// has another.
#[derive(Clone, Copy, derive_more::Display, Eq, Hash, PartialEq)]
#[display("{_0:032x}")]
pub struct Lineage(u128);

pub(crate) fn collection_removed() -> Error {
    error!(NotFound, "The collection was removed meanwhile.")
}

fn first_format() -> i32 {
    1
}

fn is_first_format(format: &i32) -> bool {
    *format == first_format()
}

/// Callers and operators see a site only while it is `Serving`.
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

/// Which writes may start: all, all but the folds of metrics, or none. The others wait.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WriteGate {
    #[default]
    Open,
    NoFolds,
    Held,
}
