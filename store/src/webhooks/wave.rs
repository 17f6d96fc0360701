//! Chooses the messages that are sent together: the oldest that are due, and of each item only its first.
//!
//! An item's next message waits until its first is off the queue, so a repeat never overtakes.

use bson::{DateTime, doc};
use foldhash::HashMap;
use futures::TryStreamExt;
use mongodb::options::ReadConcern;
use serde::Deserialize;

use super::outbox::Outbox;
use crate::Result;
use crate::items::journal::{Message, WAKE_AFTER};
use crate::mongo::{clock, indexes::DUE};

const MAX_MESSAGES: usize = 256;
const MAX_BYTES: usize = 1 << 20;
/// How far the search goes past messages that will be sendable in the next waves.
const MAX_FOLLOWERS: usize = 500;

#[derive(Default)]
pub(super) struct Wave {
    pub ids: Vec<String>,
    pub bytes: usize,
    /// The position of the one that has been due the longest, which is one that was never tried if there is any.
    pub probe: usize,
    /// When the first of the messages that wait for another attempt is due.
    pub next_due: Option<DateTime>,
    /// How many messages the search passed that wait for such an attempt, their own or an earlier one's.
    pub waiting: u32,
    /// Whether the oldest message is old enough for a sweep to come for it.
    pub has_backlog: bool,
}

/// What the index holds of a pending message.
#[derive(Deserialize)]
struct Pending {
    #[serde(rename = "_id")]
    id: String,
    due: DateTime,
    item: i64,
    bytes: usize,
}

impl Wave {
    pub async fn next(outbox: Outbox<'_>) -> Result<Self> {
        let ((filter, index), messages) =
            (outbox.having(DUE), outbox.physical().clone_with_type::<Pending>());
        let find = messages.find(filter).hint(index).sort(doc! {"_id": 1});
        let find = find
            .projection(doc! {DUE: 1, "item": 1, "bytes": 1})
            .batch_size((MAX_MESSAGES + MAX_FOLLOWERS) as u32);
        // Only in a snapshot is an item's earlier message sure to be seen with its later one.
        let mut pending = find.read_concern(ReadConcern::snapshot()).await?;
        let (now, old) = (clock::date(), (clock::now() - WAKE_AFTER).as_microsecond());
        let (mut wave, mut is_sent, mut followers) = (Self::default(), HashMap::default(), 0);
        let mut longest_due = DateTime::MAX;
        while let Some(Pending { id, due, item, bytes }) = pending.try_next().await? {
            wave.has_backlog |= Message::place(outbox.name(&id)) < old;
            match is_sent.get(&item) {
                Some(true) => followers += 1,
                Some(false) => wave.waiting += 1,
                None if due > now => {
                    is_sent.insert(item, false);
                    wave.waiting += 1;
                    wave.next_due = Some(wave.next_due.map_or(due, |first| first.min(due)));
                }
                None => {
                    is_sent.insert(item, true);
                    if due < longest_due {
                        (longest_due, wave.probe) = (due, wave.ids.len());
                    }
                    wave.ids.push(id);
                    wave.bytes += bytes;
                }
            }
            if wave.ids.len() == MAX_MESSAGES || wave.bytes >= MAX_BYTES || followers == MAX_FOLLOWERS {
                break;
            }
        }
        Ok(wave)
    }
}
