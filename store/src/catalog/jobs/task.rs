//! What a job is to do, as it is stored.

use allot_model::{Database, DayRange};
use bson::oid::ObjectId;
use serde::{Deserialize, Serialize};

use super::failures::{FailedJobState, JobKind};
use crate::{catalog::relocations::RelocationState, mongo::Placement};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", tag = "kind")]
pub(crate) enum Task {
    /// Brings the items to their collections' next definitions, and then shows those. Only a server of format 1 reads
    /// `collection`, and is given no other change than one collection's.
    AlterCollection { collection: String },
    /// Takes out of a collection's items what its definition no longer has.
    TidyCollection { collection: String },
    /// Drops the indexes that a collection's definition does not have.
    PruneIndexes { collection: String },
    /// Copies items from one of the site's databases to the other.
    CopyItems(CopyTask),
    /// Applies the steps that are staged for a bulk write. One that was never committed is dropped.
    WriteBulk { bulk: ObjectId, committed: bool },
    /// Erases what was staged for a bulk write that has ended.
    PurgeBulk { bulk: ObjectId },
    /// Erases the items of a removed collection.
    PurgeCollection { collection: String },
    /// Erases what copies remember of a removed collection.
    PurgeBaselines { collection: String },
    /// Erases the versions that a collection no longer keeps, or all of a removed collection's.
    TrimHistory { collection: String },
    /// Erases the messages of a removed webhook.
    PurgeWebhook { webhook: ObjectId },
    /// Erases all that was recorded for a removed metric.
    PurgeMetric { metric: u32 },
    /// Erases some days of a metric.
    ClearMetric(Clearing),
    /// Erases all that the site has of one member.
    EraseMember(Erasure),
    /// Erases what lies under a key that the site does not use: what a restore in place has replaced, or left unfinished.
    Discard { key: String, place: Placement },
    /// Erases the months that the metrics no longer keep.
    ExpireMonths,
    /// Copies the site to other storage, and switches it over.
    Move(Move),
    /// Erases the copy that a move has left.
    Vacate(OldCopy),
    /// Removes the site.
    Remove(Removal),
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CopyTask {
    pub from: Database,
    pub to: Database,
    /// The keys of the collections.
    pub collections: Vec<String>,
    pub mode: CopyMode,
    #[serde(default)]
    pub on_conflict: ConflictPolicy,
    /// The caller's `sub`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Erasure {
    pub member: String,
    /// The keys of the collections whose items stay, without their owner.
    pub keep: Vec<String>,
    /// The caller's `sub`.
    pub by: Option<String>,
}

/// `clearMetric`. Reads leave the days out as soon as it is enqueued, so nobody sees it half done.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Clearing {
    pub database: Database,
    pub metric: u32,
    pub days: DayRange,
}

/// The job that copies a site and switches it over.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Move {
    pub relocation: ObjectId,
    pub from: Placement,
    pub to: Placement,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct OldCopy {
    pub place: Placement,
    pub relocation: ObjectId,
    /// The state that the move's report gets once the copy is erased.
    pub outcome: RelocationState,
}

/// The job that deletes a site's record and erases its data.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Removal {
    pub places: Vec<Placement>,
    /// None for a site that was never served, and so had no tokens.
    pub tokens_from: Option<i64>,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CopyMode {
    /// Adds and overwrites.
    Merge,
    /// Also removes the items that the source lacks.
    Replace,
}

/// What to do where copying would undo a write to the target.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ConflictPolicy {
    Refuse,
    Skip,
    /// What a copy that was stored in format 1 does.
    #[default]
    Overwrite,
}

impl Task {
    pub fn kind(&self) -> JobKind {
        match self {
            Self::AlterCollection { .. } => JobKind::ChangeCollection,
            Self::CopyItems(_) => JobKind::CopyItems,
            Self::WriteBulk { .. } => JobKind::BulkWrite,
            Self::ClearMetric(_) => JobKind::ClearMetric,
            Self::EraseMember(_) => JobKind::EraseMember,
            Self::Move(_) => JobKind::Move,
            Self::Remove(_) => JobKind::RemoveSite,
            Self::TidyCollection { .. }
            | Self::PruneIndexes { .. }
            | Self::PurgeBulk { .. }
            | Self::PurgeCollection { .. }
            | Self::PurgeBaselines { .. }
            | Self::TrimHistory { .. }
            | Self::PurgeWebhook { .. }
            | Self::PurgeMetric { .. }
            | Self::Discard { .. }
            | Self::ExpireMonths
            | Self::Vacate(_) => JobKind::Cleanup,
        }
    }

    /// What giving up leaves. None for a job that is never given up, and for a move, which counts its own attempts.
    pub fn outcome_of_giving_up(&self) -> Option<FailedJobState> {
        match self {
            Self::AlterCollection { .. } => Some(FailedJobState::Undone),
            Self::CopyItems(_) | Self::WriteBulk { .. } => Some(FailedJobState::Stopped),
            _ => None,
        }
    }
}
