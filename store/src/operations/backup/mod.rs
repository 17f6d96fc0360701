//! A whole site as a stream of bytes, and back.
//!
//! A backup is a [transfer](super::transfer) written down: definitions, chunks of documents, the chunks that
//! replace those which changed meanwhile, and an end. Nothing in it names the site.

mod contents;
mod frames;
mod restore;
mod write;

use allot_model::Definitions;
use bson::{Binary, DateTime};
use serde::{Deserialize, Serialize};

pub use self::restore::{restore, restore_in_place};
pub use self::write::backup;
use crate::catalog::{Clearing, SiteLimits};
use crate::mongo::Chunk;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Frame {
    /// The first frame: the site's settings.
    Site(SiteFrame),
    /// The site's definitions. A later frame of this kind replaces them.
    Definitions(Definitions),
    /// The writes before this time left no versions in the history.
    HistoryBegins(DateTime),
    /// A `clearMetric` job that had failed, and was waiting for its next attempt.
    Clearing(Clearing),
    /// Stored documents, with the site's key taken out of their ids.
    Chunk(Chunk),
    /// The last frame. A backup without it was cut off.
    End {},
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SiteFrame {
    format: i32,
    time_zone: String,
    user_key: Binary,
    dedicated: bool,
    limits: SiteLimits,
}
