//! One webhook's part of its site's outbox: its messages, and a document with its state.

use std::{sync::Arc, time::Duration};

use bson::{DateTime, Document, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::options::{Hint, ReadConcern, UpdateOneModel};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::items::BATCH_ITEMS;
use crate::items::journal::{Message, RETRIED_FOR};
use crate::mongo::indexes::{BY_KEY, DUE, WAKE};
use crate::mongo::{DataKind, PhysicalCollection, Section, clock};
use crate::site::{Site, Transaction};

/// Past this, the oldest are dropped.
const MAX_MESSAGES: u64 = 100_000;
const LONGEST_RETRY_DELAY: Duration = Duration::from_hours(1);

#[derive(Clone, Copy)]
pub(super) struct Outbox<'a> {
    pub site: &'a Arc<Site>,
    pub webhook: ObjectId,
}

/// What one courier leaves for the next.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct State {
    /// When some server must come back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<DateTime>,
    /// How many waves in a row have found the endpoint down.
    pub outages: i32,
    /// Nothing is sent before this.
    pub rests_until: Option<DateTime>,
    pub last_error: Option<String>,
    #[serde(skip_serializing)]
    dropped: i64,
}

pub struct Status {
    pub pending: u64,
    pub failed: u64,
    pub dropped: u64,
    pub last_error: Option<String>,
}

/// About 1 s after the first failure, and twice as long after each further one.
pub(super) fn backoff(failures: i32, longest: Duration) -> DateTime {
    let pause = Duration::from_secs(1 << (failures.clamp(1, 32) - 1)).min(longest);
    clock::date_in(pause.mul_f32(rand::random_range(0.8..1.0)))
}

impl Outbox<'_> {
    pub fn physical(&self) -> &PhysicalCollection {
        &self.site.storage[DataKind::Outbox]
    }

    pub fn name(self, id: &str) -> &str {
        Section::Messages(self.webhook).name(&self.site.key, id)
    }

    fn all(self) -> Document {
        Section::Messages(self.webhook).after(&self.site.key, None)
    }

    /// Matches the messages that have a member, through the index of that name.
    pub fn having(self, member: &str) -> (Document, Hint) {
        let mut filter = self.all();
        filter.insert(member, doc! {"$exists": true});
        (filter, Hint::Name(member.into()))
    }

    fn state_key(self) -> Document {
        doc! {"_id": Section::Webhook(self.webhook).id(&self.site.key, "state")}
    }

    pub async fn state(self) -> Result<State> {
        let states = self.physical().clone_with_type();
        Ok(self.site.storage.cluster.read(|| states.find_one(self.state_key())).await?.unwrap_or_default())
    }

    pub async fn save(self, state: &State) -> Result<()> {
        let mut save = doc! {"$set": bson::serialize_to_document(state)?};
        save.extend(state.wake.is_none().then(|| ("$unset".to_owned(), doc! {WAKE: true}.into())));
        self.physical().update_one(self.state_key(), save).upsert(true).await?;
        Ok(())
    }

    pub async fn status(self) -> Result<Status> {
        let (mut snapshot, mut counts) =
            (self.site.storage.cluster.snapshot(self.physical()).await?, Vec::new());
        for (filter, index) in [self.having(DUE), (self.all(), Hint::Name(BY_KEY.into()))] {
            let count =
                self.physical().count_documents(filter).hint(index).read_concern(ReadConcern::snapshot());
            counts.push(count.session(&mut snapshot).await?);
        }
        let State { dropped, last_error, .. } = self.state().await?;
        Ok(Status {
            pending: counts[0],
            failed: counts[1] - counts[0],
            dropped: dropped.unsigned_abs(),
            last_error,
        })
    }

    pub async fn read(self, ids: &[String]) -> Result<Vec<Message>> {
        let messages = self.physical().clone_with_type();
        let find = messages.find(doc! {"_id": {"$in": ids}}).batch_size(ids.len() as u32 + 1);
        Ok(find.await?.try_collect().await?)
    }

    pub async fn acknowledge(self, ids: &[String]) -> Result<()> {
        if !ids.is_empty() {
            self.physical().delete_many(doc! {"_id": {"$in": ids}}).await?;
        }
        Ok(())
    }

    /// Has each of these tried again later. If one has had its time, all that have had theirs are given up.
    pub async fn postpone(self, failed: &[&Message]) -> Result<()> {
        let postponed = |message: &&Message| {
            let later =
                doc! {"tries": message.tries + 1, DUE: backoff(message.tries + 1, LONGEST_RETRY_DELAY)};
            let model = UpdateOneModel::builder().namespace(self.physical().namespace());
            model.filter(doc! {"_id": &message.id}).update(doc! {"$set": later}).build()
        };
        if !failed.is_empty() {
            self.site.storage.cluster.client.bulk_write(Vec::from_iter(failed.iter().map(postponed))).await?;
        }
        if failed.iter().any(|message| message.ends < clock::date()) {
            let (mut filter, index) = self.having(DUE);
            filter.insert("ends", doc! {"$lt": clock::date()});
            self.physical().update_many(filter, doc! {"$unset": {DUE: true, WAKE: true}}).hint(index).await?;
        }
        Ok(())
    }

    /// Makes the pending messages due as if they were new, and the failed ones too if asked.
    pub async fn start_over(self, with_failed: bool) -> Result<()> {
        let messages = if with_failed { self.all() } else { self.having(DUE).0 };
        let anew =
            doc! {DUE: clock::date(), WAKE: clock::date(), "tries": 0, "ends": clock::date_in(RETRIED_FOR)};
        self.physical().update_many(messages, doc! {"$set": anew}).await?;
        self.physical()
            .update_one(self.state_key(), doc! {"$set": {"outages": 0, "restsUntil": null}})
            .await?;
        Ok(())
    }

    /// Takes the messages out of the sweep's sight. Call this once the state says when to come back.
    pub async fn adopt(self) -> Result<()> {
        let (filter, index) = self.having(WAKE);
        self.physical().update_many(filter, doc! {"$unset": {WAKE: true}}).hint(index).await?;
        Ok(())
    }

    /// The ids of some of the messages that are too many.
    pub async fn excess(self) -> Result<Vec<String>> {
        let newest_first =
            self.physical().find(self.all()).sort(doc! {"_id": -1}).projection(doc! {"_id": 1});
        let found: Vec<_> =
            newest_first.skip(MAX_MESSAGES).limit(10 * BATCH_ITEMS as i64).await?.try_collect().await?;
        found.iter().map(|message| Ok(message.get_str("_id")?.to_owned())).collect()
    }

    /// Erases messages that will never be sent, and counts them.
    pub async fn drop_messages(self, ids: &[String]) -> Result<()> {
        for ids in ids.chunks(BATCH_ITEMS) {
            let work = async |transaction: Transaction| {
                let mut session = transaction.session().await?;
                let deleted =
                    self.physical().delete_many(doc! {"_id": {"$in": ids}}).session(&mut *session).await?;
                let count = doc! {"$inc": {"dropped": deleted.deleted_count as i64}};
                self.physical()
                    .update_one(self.state_key(), count)
                    .upsert(true)
                    .session(&mut *session)
                    .await?;
                Ok(())
            };
            Transaction::try_once(self.site.clone(), work).await?;
        }
        Ok(())
    }
}
