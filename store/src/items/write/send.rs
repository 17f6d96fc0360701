//! Sends item writes to MongoDB, and learns what became of each.

use allot_model::{Code, Collection, IndexSlot, Item, PAIRS, quoted};
use bson::{Document, RawDocumentBuf, doc};
use mongodb::error::{ErrorKind, PartialBulkWriteResult};
use mongodb::options::{DeleteOneModel, InsertOneModel, ReplaceOneModel, WriteModel};

use crate::admission::QueryPermit;
use crate::items::{Edit, journal::is_change};
use crate::items::{partition::Partition, read::BATCH_ITEMS};
use crate::mongo::{DataKind, Growth, Outcome, indexes, insert_items, mongo_code};
use crate::site::{Transaction, undone};
use crate::{Error, Result};

/// Items with this many bytes of pairs have over a thousand entries in an index, which take MongoDB milliseconds.
const COSTLY_PAIR_BYTES: usize = 32 << 10;

/// Who chose the ids of some new items.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Ids {
    Given,
    Generated,
}

/// When the items that a write replaces were read.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Read {
    /// In its transaction, which notices another's write by itself. MongoDB finds an item by its key alone much faster.
    Within,
    /// Outside any transaction, so the write must check that each still has its stamp.
    Before,
}

impl Partition {
    /// Refuses to store new items, each in the place of an old one or of none, past the site's quotas.
    pub async fn check_quota(&self, puts: Vec<(Option<&Item>, &Item)>) -> Result<()> {
        let mut growth = Growth::default();
        puts.into_iter().for_each(|(old, new)| growth += self.growth(old, Some(new)));
        if self.has_quota { self.site.check_quota_for(growth, self.role).await } else { Ok(()) }
    }

    /// A write of items with very many references costs as much as a query, and waits as one does.
    async fn permit_if_costly<'a>(
        &self,
        items: impl Iterator<Item = &'a Item>,
    ) -> Result<Option<QueryPermit>> {
        let pairs = items.filter_map(|item| item.stored().get_array(PAIRS).ok());
        if pairs.map(|pairs| pairs.as_bytes().len()).sum::<usize>() < COSTLY_PAIR_BYTES {
            return Ok(None);
        }
        Box::pin(self.throttle(0)).await.map(Some)
    }

    fn stores_more(&self, old: Option<&Item>, new: Option<&Item>) -> bool {
        self.is_journaled(old, new) || self.involves_others(old, new)
    }

    pub async fn insert(&self, items: Vec<Item>, ids: Ids) -> Result<Vec<Outcome>> {
        if items.iter().any(|new| self.stores_more(None, Some(new))) {
            let edits = items.into_iter().map(|new| Edit { old: None, new: Some(new) });
            return Box::pin(self.write_together(edits.collect())).await;
        }
        let outcomes = self.send_inserts(items, ids).await?;
        self.bill(outcomes.iter().filter(|it| matches!(it, Outcome::Done)).count());
        Ok(outcomes)
    }

    /// Replaces each old item by a new one, or removes it, if it is still as it was read.
    pub async fn compare_and_swap(&self, swaps: &[(&Item, Option<&Item>)]) -> Result<Vec<Outcome>> {
        if swaps.iter().any(|(old, new)| self.stores_more(Some(old), *new)) {
            let edits = swaps.iter().map(|(old, new)| Edit { old: Some((*old).clone()), new: new.cloned() });
            return Box::pin(self.write_together(edits.collect())).await;
        }
        let read = if self.transaction.is_some() { Read::Within } else { Read::Before };
        let outcomes = self.send_swaps(swaps, read, Vec::new()).await?;
        let done = swaps.iter().zip(&outcomes).filter(|(_, outcome)| matches!(outcome, Outcome::Done));
        self.bill(done.filter(|((old, new), _)| is_change(Some(old), *new)).count());
        Ok(outcomes)
    }

    /// Sends edits that are either all inserts or none, with their versions and messages. Ties are left to the caller.
    pub(crate) async fn send_edits(&self, edits: &[Edit], read: Read) -> Result<Vec<Outcome>> {
        let swaps =
            Vec::from_iter(edits.iter().filter_map(|edit| Some((edit.old.as_ref()?, edit.new.as_ref()))));
        let outcomes = match swaps.is_empty() {
            true => self.send_inserts(edits.iter().map(Edit::item).cloned().collect(), Ids::Given).await?,
            false => self.send_swaps(&swaps, read, self.versions_of(edits).await?).await?,
        };
        if outcomes.iter().all(|outcome| matches!(outcome, Outcome::Done)) {
            self.announce(edits).await?;
        }
        Ok(outcomes)
    }

    /// Stores another kind of the site's data, in the transaction.
    pub(crate) async fn insert_beside(&self, kind: DataKind, documents: Vec<RawDocumentBuf>) -> Result<()> {
        if let Some(transaction) = self.transaction.as_ref().filter(|_| !documents.is_empty()) {
            self.site.storage[kind]
                .insert_many(documents)
                .session(&mut *transaction.session().await?)
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn send_inserts(&self, items: Vec<Item>, ids: Ids) -> Result<Vec<Outcome>> {
        let permit = self.permit_if_costly(items.iter()).await?;
        match &self.transaction {
            _ if items.is_empty() => Ok(Vec::new()),
            None if permit.is_some() => Box::pin(self.insert_apart(&items)).await,
            Some(transaction) => Box::pin(self.insert_within(transaction, &items)).await,
            None => {
                // An insert that collides with an open transaction waits for its end, and so does all of its command.
                let may_collide = ids == Ids::Given
                    || self.collection.enforced().flat_map(Collection::slots).any(IndexSlot::is_unique);
                let key = (self.physical.clone(), may_collide.then(|| self.site.key.clone()));
                self.store.inserts.submit(&key, items).await?
            }
        }
    }

    async fn insert_within(&self, transaction: &Transaction, items: &[Item]) -> Result<Vec<Outcome>> {
        transaction.spend(items.iter().map(Item::size).sum())?;
        insert_items(&self.physical, items, Some(&mut *transaction.session().await?))
            .await?
            .into_iter()
            .collect()
    }

    /// A slow insert, which other sites' writes must not wait for. So it shares no command, and it uses a transaction:
    /// a plain insert takes its place in the oplog before its work, and holds up every majority write behind it.
    async fn insert_apart(&self, items: &[Item]) -> Result<Vec<Outcome>> {
        let all_or_none = |transaction| async move {
            let outcomes = self.insert_within(&transaction, items).await?;
            if outcomes.iter().all(|it| matches!(it, Outcome::Done)) { Ok(outcomes) } else { Err(undone()) }
        };
        match Transaction::try_once(self.site.clone(), all_or_none).await {
            // Nothing was written, and each item needs an outcome of its own.
            Err(error) if error.transient || !error.code.is_fault() => {
                insert_items(&self.physical, items, None).await?.into_iter().collect()
            }
            outcomes => outcomes,
        }
    }

    /// The `versions` go into the history, in the same command if that can be.
    pub(crate) async fn send_swaps(
        &self,
        swaps: &[(&Item, Option<&Item>)],
        read: Read,
        versions: Vec<RawDocumentBuf>,
    ) -> Result<Vec<Outcome>> {
        if swaps.is_empty() {
            return Ok(Vec::new());
        }
        let changed = Vec::from_iter(swaps.iter().flat_map(|(old, new)| new.iter().copied().chain([*old])));
        let _permit = self.permit_if_costly(changed.into_iter()).await?;
        if let Some(transaction) =
            self.transaction.as_ref().filter(|_| read == Read::Within && are_few_removals(swaps))
        {
            transaction.spend(swaps.iter().map(|(old, _)| old.size()).sum())?;
            let keys = Vec::from_iter(swaps.iter().map(|(old, _)| self.prefix().key(old.id())));
            let remove = self.physical.delete_many(doc! {"_id": {"$in": keys}});
            remove.session(&mut *transaction.session().await?).await?;
            return self
                .insert_beside(DataKind::History, versions)
                .await
                .and(Ok(vec![Outcome::Done; swaps.len()]));
        }
        let keep = |version: RawDocumentBuf| {
            let model = InsertOneModel::builder().namespace(self.site.storage[DataKind::History].namespace());
            Ok(model.document(Document::try_from(version)?).build().into())
        };
        let models = swaps
            .iter()
            .map(|(old, new)| self.write_model(old, *new, read))
            .chain(versions.into_iter().map(keep));
        let models = models.collect::<Result<Vec<_>>>()?;
        let command = self.site.storage.cluster.client.bulk_write(models).verbose_results();
        let sent = match &self.transaction {
            Some(transaction) => {
                transaction
                    .spend(swaps.iter().map(|(old, new)| old.size() + new.map_or(0, Item::size)).sum())?;
                command.session(&mut *transaction.session().await?).await
            }
            None => command.ordered(false).await,
        };
        let mut outcomes = vec![Outcome::Stale; swaps.len()];
        let results = match sent {
            Ok(results) => results,
            Err(error) => match &*error.kind {
                ErrorKind::BulkWrite(failed) if is_only_about_items(&error, failed) => {
                    for (at, failure) in &failed.write_errors {
                        outcomes[*at] = Outcome::of_failure(failure.code, &failure.message)?;
                    }
                    match &failed.partial_result {
                        Some(PartialBulkWriteResult::Verbose(results)) => results.clone(),
                        _ => return Ok(outcomes),
                    }
                }
                _ => return Err(error.into()),
            },
        };
        let replaced =
            results.update_results.iter().filter(|(_, result)| result.matched_count == 1).map(|(at, _)| at);
        let removed =
            results.delete_results.iter().filter(|(_, result)| result.deleted_count == 1).map(|(at, _)| at);
        replaced.chain(removed).for_each(|at| outcomes[*at] = Outcome::Done);
        Ok(outcomes)
    }

    fn write_model(&self, old: &Item, new: Option<&Item>, read: Read) -> Result<WriteModel> {
        let (namespace, mut filter) = (self.physical.namespace(), doc! {"_id": self.prefix().key(old.id())});
        if read == Read::Before {
            filter.insert("w", old.stamp());
        }
        Ok(match new {
            Some(new) => {
                let replacement = Document::try_from(new.stored())?;
                ReplaceOneModel::builder()
                    .namespace(namespace)
                    .filter(filter)
                    .replacement(replacement)
                    .build()
                    .into()
            }
            None => DeleteOneModel::builder().namespace(namespace).filter(filter).build().into(),
        })
    }

    /// Names the id or the field that collided, but not the item that it collided with.
    pub fn duplicate(&self, index: &str, item: &Item) -> Error {
        let name = &self.collection.name;
        let (keys, is_private) = indexes::fields_of(&self.collection, index);
        Error::new(
            Code::AlreadyExists,
            match &keys[..] {
                _ if index == indexes::BY_KEY => {
                    format!("{name} has an item with the _id {}.", quoted(item.id()))
                }
                _ if keys.is_empty() || is_private => {
                    format!("Another item of {name} has a value of this one's that must be unique.")
                }
                [field] => format!("{name}.{field}: Another item has this value, which must be unique."),
                keys => {
                    format!("Another item of {name} has the same {}, which must be unique.", keys.join(", "))
                }
            },
        )
    }
}

/// Whether all are removals, and few enough for one `delete_many`, which costs MongoDB less than a delete for each.
fn are_few_removals(swaps: &[(&Item, Option<&Item>)]) -> bool {
    swaps.len() <= BATCH_ITEMS && swaps.iter().all(|(_, new)| new.is_none())
}

/// Whether only duplicate keys went wrong. After any other error, it is unknown which writes were applied.
fn is_only_about_items(error: &mongodb::error::Error, failed: &mongodb::error::BulkWriteError) -> bool {
    let are_duplicates =
        failed.write_errors.values().all(|failure| failure.code == mongo_code::DUPLICATE_KEY);
    are_duplicates && failed.write_concern_errors.is_empty() && std::error::Error::source(error).is_none()
}
