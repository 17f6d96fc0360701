//! A whole site as a stream of bytes, and back.
//!
//! A backup is a [transfer](crate::transfer) written down: definitions, chunks of documents, the chunks that
//! replace those which changed meanwhile, and an end. Nothing in it names the site.

mod frames;
mod restore;
mod write;

use bson::Binary;
use serde::{Deserialize, Serialize};

use crate::{definitions::Definitions, metrics::Clearing, sites::SiteLimits, transfer::Chunk};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Frame {
    Site {
        format: i32,
        time_zone: String,
        user_key: Binary,
        dedicated: bool,
        limits: SiteLimits,
    },
    /// They replace those of any earlier frame.
    Definitions(Definitions),
    /// One that had failed, and was waiting for its next attempt.
    Clearing(Clearing),
    /// The documents' ids are those within the part.
    Chunk(Chunk),
    End {},
}
