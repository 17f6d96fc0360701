//! Sends a partition's reads, all but the gets that share a command: to the cache, a near member or the primary.

use allot_model::Item;
use bson::{Bson, Document, RawDocument, doc};
use foldhash::HashMap;
use futures::{Stream, StreamExt, TryStreamExt};
use mongodb::action::Action;
use mongodb::options::{FindOptions, Hint};
use mongodb::raw_batch_cursor::RawBatch;

use super::{partition::Partition, query::all};
use crate::admission::{Account, QueryPermit};
use crate::mongo::{indexes, items_in};
use crate::{Result, task};

/// A scan's batch ends at this many items, or this many bytes.
pub(crate) const BATCH_ITEMS: usize = 1000;
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// Whether a scan has nothing after this batch.
pub(crate) fn is_last_batch(batch: &[Item]) -> bool {
    batch.len() < BATCH_ITEMS && batch.iter().map(Item::size).sum::<usize>() < BATCH_BYTES
}

/// Is called with each item that a query finds, until it returns false.
pub(super) type Each<'a> = &'a mut (dyn FnMut(Item) -> Result<bool> + Send);

/// Sends a command that opens a cursor, in the transaction if there is one, and hands out its documents.
/// The driver has no one type for the two kinds of cursor.
macro_rules! read {
    ($partition:expr, $permit:expr, |$physical:ident| $command:expr, $each:expr) => {
        let (permit, $physical) = ($permit, $partition.physical.clone());
        match &$partition.transaction {
            None => {
                // MongoDB goes on working when the caller gives up, so the permit is held by a task that outlives the
                // caller.
                let (cluster, horizon) = ($partition.site.storage.cluster.clone(), $partition.horizon.clone());
                let read = async move {
                    if let Some((near, horizon)) = cluster.near.as_ref().zip(horizon.as_deref())
                        && let Some(mut reading) = near.reading(horizon).await?
                    {
                        let $physical = reading.member.copy_of(&$physical);
                        let opening = $command.session(&mut reading.session).batch();
                        if let Some(cursor) = near.unless_it_fails(opening).await? {
                            return Result::<_>::Ok((reading.batches(cursor).left_stream(), permit));
                        }
                    }
                    let batches = cluster.read(|| $command.batch()).await?;
                    horizon.inspect(|horizon| horizon.advance());
                    Ok((batches.right_stream(), permit))
                };
                let (batches, _permit) = task::spawn(read).await??;
                hand_out(batches, $each).await?;
            }
            Some(transaction) => {
                let mut session = transaction.session().await?;
                let mut batches = $command.session(&mut *session).batch().await?;
                hand_out(batches.stream(&mut session), $each).await?;
            }
        }
    };
}

async fn hand_out(
    mut batches: impl Stream<Item = mongodb::error::Result<RawBatch>> + Unpin,
    each: Each<'_>,
) -> Result<()> {
    while let Some(batch) = batches.try_next().await? {
        for item in items_in(batch)? {
            if !each(item)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

impl Partition {
    /// Whether a near member would answer the next read.
    pub(super) fn choose_near(&self) -> bool {
        self.horizon.as_deref().is_some_and(|horizon| self.site.storage.cluster.choose_near(horizon))
    }

    /// Waits until a query for up to so many items may start. Never wait for this while holding an earlier result of it.
    pub async fn throttle(&self, items: usize) -> Result<QueryPermit> {
        self.site.load.query(self.account.as_ref(), items).await
    }

    /// Is throttled, since a filter may cost any amount of work.
    pub async fn find(
        &self,
        filter: Document,
        index: String,
        options: FindOptions,
        each: Each<'_>,
    ) -> Result<()> {
        let Some(mut missed) = self.cached(("find", &filter, &index, &options), each).await? else {
            return Ok(());
        };
        let permit = self.throttle(options.limit.map_or(BATCH_ITEMS, |limit| limit as usize)).await?;
        self.find_in(Some(permit), filter, index, options, &mut |item| missed.pass(item)).await?;
        missed.finish();
        Ok(())
    }

    pub(super) async fn find_in(
        &self,
        permit: Option<QueryPermit>,
        filter: Document,
        index: String,
        mut options: FindOptions,
        each: Each<'_>,
    ) -> Result<()> {
        options.hint = Some(Hint::Name(index));
        options.max_time = self.time_limit;
        // One more than the limit, so that the first reply also closes the cursor.
        let whole = options.limit.and_then(|limit| u32::try_from(limit + 1).ok());
        options.batch_size.get_or_insert(whole.unwrap_or(100_000));
        read!(self, permit, |physical| physical.find(filter.clone()).with_options(options.clone()), each);
        Ok(())
    }

    /// With no index, the pipeline runs on the database and brings its own documents. `expected` is how many items
    /// the throttle counts on, and no limit.
    pub async fn aggregate(
        &self,
        pipeline: Vec<Document>,
        index: Option<String>,
        expected: usize,
        each: Each<'_>,
    ) -> Result<()> {
        let Some(mut missed) = self.cached(("aggregate", &pipeline, &index), each).await? else {
            return Ok(());
        };
        let time_limit = self.time_limit;
        read!(
            self,
            self.throttle(expected).await?,
            |physical| match index.clone() {
                Some(index) => physical.aggregate(pipeline.clone()).hint(Hint::Name(index)),
                None => physical.database().aggregate(pipeline.clone()),
            }
            .batch_size(100_000)
            .optional(time_limit, |command, limit| command.max_time(limit)),
            &mut |item| missed.pass(item)
        );
        missed.finish();
        Ok(())
    }

    /// It stops at `most`.
    pub async fn count(&self, filter: Document, index: String, most: usize) -> Result<usize> {
        let (pipeline, mut count) =
            (vec![doc! {"$match": filter}, doc! {"$limit": most as i64}, doc! {"$count": "n"}], 0);
        let mut keep = |counted: Item| {
            count = counted.stored().get_i32("n")? as usize;
            Ok(true)
        };
        self.aggregate(pipeline, Some(index), 1, &mut keep).await.and(Ok(count))
    }

    pub async fn find_by_ids<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
        each: Each<'_>,
    ) -> Result<()> {
        self.find_among(ids, Document::new(), None, each).await
    }

    /// Those of the items that match a filter in MongoDB's language.
    pub async fn matching_among<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
        filter: &RawDocument,
    ) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut keep = |item| {
            items.push(item);
            Ok(true)
        };
        self.find_among(ids, filter.try_into()?, None, &mut keep).await.and(Ok(items))
    }

    pub(super) async fn find_among<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a str>,
        filter: Document,
        projection: Option<Document>,
        each: Each<'_>,
    ) -> Result<()> {
        let keys = Vec::from_iter(ids.into_iter().map(|id| Bson::from(self.prefix().key(id))));
        // An id may take 2,000 bytes, and a command 16 MB.
        for keys in keys.chunks(if filter.is_empty() { 5000 } else { BATCH_ITEMS }) {
            let filter = all([doc! {"_id": {"$in": keys}}, filter.clone()]);
            let options = FindOptions::builder().projection(projection.clone()).build();
            self.find_in(None, filter, indexes::BY_KEY.into(), options, each).await?;
        }
        Ok(())
    }

    /// Items that are about to be rewritten. `account` is charged for them, and for the copies that this takes.
    pub async fn by_id(&self, ids: Vec<&str>, account: Option<&Account>) -> Result<HashMap<String, Item>> {
        let mut found = HashMap::default();
        self.find_by_ids(ids, &mut |item| {
            account.map_or(Ok(()), |account| account.hold(item.size() + 3 * item.size().min(64 << 10)))?;
            found.insert(item.id().to_owned(), item);
            Ok(true)
        })
        .await?;
        Ok(found)
    }

    /// The next batch of all the items, in the order of their ids. It is empty at the end.
    pub async fn scan(&self, after: Option<&str>) -> Result<Vec<Item>> {
        let past = after.map_or(Bson::MinKey, Bson::from);
        let filter = doc! {"_id": {"$gt": self.prefix().key(past), "$lt": self.prefix().key(Bson::MaxKey)}};
        let options = FindOptions::builder().sort(doc! {"_id": 1}).limit(BATCH_ITEMS as i64).build();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        self.find_in(None, filter, indexes::BY_KEY.into(), options, &mut |item| {
            bytes += item.size();
            batch.push(item);
            Ok(bytes < BATCH_BYTES)
        })
        .await?;
        Ok(batch)
    }
}
