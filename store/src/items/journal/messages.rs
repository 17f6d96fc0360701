//! A webhook's messages as they are stored. Each is named by its place in the webhook's queue.

use std::time::Duration;

use allot_model::{ChangeKind, Database, FieldKey, Item, Webhook};
use bson::{DateTime, RawDocumentBuf, doc};
use mongodb::options::FindOptions;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::is_change;
use crate::Result;
use crate::items::{Edit, Partition};
use crate::mongo::{DataKind, Section, clock, indexes};

pub(crate) const RETRIED_FOR: Duration = Duration::from_hours(3 * 24);
/// A new message is left to the server that wrote it for this long. Then any server may come for it.
pub(crate) const WAKE_AFTER: Duration = Duration::from_secs(3);

/// The hexadecimal digits of a place, which begin a name.
const PLACE_DIGITS: usize = 14;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    #[serde(rename = "_id")]
    pub id: String,
    /// The collection's key.
    pub collection: String,
    /// Equal for the messages about one item.
    item: i64,
    bytes: i64,
    pub at: DateTime,
    /// When it is tried next. None once it has been given up.
    due: Option<DateTime>,
    /// When it is given up.
    pub ends: DateTime,
    pub tries: i32,
    /// Taken away once the webhook's state says when to come back.
    wake: Option<DateTime>,
    /// Its item's owner has been erased, so it tells only the id.
    pub is_forgotten: bool,
    pub last_field: FieldKey,
    pub old: Option<RawDocumentBuf>,
    pub new: Option<RawDocumentBuf>,
}

impl Message {
    /// When the message of this name was queued, in microseconds. It is later if some server's clock was ahead.
    pub fn place(name: &str) -> i64 {
        name.get(..PLACE_DIGITS).and_then(|digits| i64::from_str_radix(digits, 16).ok()).unwrap_or_default()
    }
}

impl Partition {
    pub(super) fn tells(&self, webhook: &Webhook, old: Option<&Item>, new: Option<&Item>) -> bool {
        self.database == Database::Live
            && webhook.wants(&self.collection.key, ChangeKind::of(old, new))
            && is_change(old, new)
    }

    /// Call this in the transaction that has just written the edits. It bills them, and queues their messages.
    pub(in crate::items) async fn announce(&self, edits: &[Edit]) -> Result<()> {
        self.bill(edits.iter().filter(|edit| is_change(edit.old.as_ref(), edit.new.as_ref())).count());
        for webhook in &self.site.definitions.webhooks {
            let told = Vec::from_iter(
                edits.iter().filter(|it| self.tells(webhook, it.old.as_ref(), it.new.as_ref())),
            );
            let Some(transaction) = self.transaction.as_ref().filter(|_| !told.is_empty()) else { continue };
            let (section, site) = (Section::Messages(webhook.key), &self.site.key);
            let messages = told.into_iter().zip(self.next_place(section).await?..).map(|(edit, place)| {
                let name = format!("{place:0PLACE_DIGITS$x}{:016x}", rand::random::<u64>());
                bson::serialize_to_raw_document_buf(&self.message(section.id(site, &name), edit))
            });
            let messages = messages.collect::<Result<Vec<_>, _>>()?;
            transaction.spend(messages.iter().map(|message| message.as_bytes().len()).sum())?;
            self.insert_beside(DataKind::Outbox, messages).await?;
            let (store, outbox) = (self.store.clone(), (site.clone(), webhook.key));
            transaction.after_commit(move || store.outboxes.wake(outbox));
        }
        Ok(())
    }

    /// The transaction sees the messages of its items' earlier writes, so its own follow them whatever the clocks say.
    async fn next_place(&self, section: Section<'_>) -> Result<i64> {
        let (site, mut place) = (&self.site.key, clock::now().as_microsecond());
        let ahead = section.after(site, Some(&format!("{place:0PLACE_DIGITS$x}")));
        let last = FindOptions::builder().sort(doc! {"_id": -1}).limit(1).projection(doc! {"_id": 1}).build();
        let mut follow = |last: Item| {
            place = Message::place(section.name(site, last.stored().get_str("_id")?)) + 1;
            Ok(true)
        };
        let outbox = self.of_kind(DataKind::Outbox);
        outbox.find_in(None, ahead, indexes::BY_KEY.into(), last, &mut follow).await.and(Ok(place))
    }

    fn message(&self, id: String, edit: &Edit) -> Message {
        let digest = Sha256::digest(format!("{}@{}", self.collection.key, edit.item().id()));
        let is_forgotten = self.is_forgotten(edit.old.as_ref());
        let kept = |item: &Item| {
            if is_forgotten {
                bson::rawdoc! {"_id": {"_id": item.id()}}
            } else {
                item.bare()
            }
        };
        let [old, new] = [&edit.old, &edit.new].map(|item| item.as_ref().map(kept));
        let at = DateTime::from_millis(self.time_of(edit, clock::now()));
        Message {
            id,
            collection: self.collection.key.clone(),
            item: i64::from_be_bytes(std::array::from_fn(|at| digest[at])),
            bytes: old.iter().chain(&new).map(|item| item.as_bytes().len() as i64).sum(),
            at,
            due: Some(DateTime::from_millis(0)),
            ends: at.saturating_add_duration(RETRIED_FOR),
            tries: 0,
            wake: Some(at.saturating_add_duration(WAKE_AFTER)),
            is_forgotten,
            last_field: self.collection.last_settled_field(),
            old,
            new,
        }
    }
}
