//! Finds what waits in an inbox, and takes it out in a transaction.

use std::collections::HashMap;

use bson::{DateTime, Document, RawDocumentBuf, doc};
use futures::TryStreamExt;
use itertools::Itertools;
use mongodb::options::{Hint, ReadConcern, WriteConcern};
use mongodb::{ClientSession, SessionCursor};
use serde::Deserialize;

use crate::Result;
use crate::metrics::layout::{MetricPrefix, within};
use crate::mongo::{PhysicalCollection, indexes};

/// The most documents that one fold or join takes.
pub const MAX_REPLY: usize = 20_000;
/// MongoDB ends a reply before it passes 16 MB, and a parcel is under 8. A smaller reply was not cut short.
const WHOLE_REPLY_BYTES: usize = 7 << 20;

/// A run of kinds of document, by the letters that [`super::ParcelKey`] gives their ids.
#[derive(Clone, Copy)]
pub struct Kinds(char, char);

impl Kinds {
    pub const NEW: Self = Self('a', 'n');
    pub const POSTPONED: Self = Self('p', 'p');
    pub const PARCELS: Self = Self('a', 'p');
    pub const OPEN_VISITS: Self = Self('r', 'r');
    /// All that a read adds to the splits.
    pub const COUNTED: Self = Self('a', 'r');
    pub const VIEWS: Self = Self('v', 'v');
}

pub fn pending_index() -> Hint {
    Hint::Name(indexes::PENDING.into())
}

/// Matches what waits for some metrics. Each branch names the index's condition, so as to use it.
pub fn pending(metrics: &[MetricPrefix], Kinds(first, last): Kinds) -> Document {
    let of_metric = |metric: &MetricPrefix| {
        doc! { "_id": within(metric.ids(first).start..metric.ids(last).end), "pending": { "$exists": true } }
    };
    doc! { "$or": metrics.iter().map(of_metric).collect_vec() }
}

/// What one metric has waiting.
#[derive(Deserialize)]
pub struct Due {
    pub last_id: String,
    pub parcels: usize,
}

impl Due {
    pub fn metric(&self) -> Result<MetricPrefix> {
        super::metric(&self.last_id)
    }
}

/// The documents that were pending at a time. It reads only the index.
pub async fn due(inbox: &PhysicalCollection, time: DateTime) -> Result<Vec<Due>> {
    let first_three = doc! { "$slice": [{ "$split": ["$_id", "@"] }, 3] };
    let pipeline = [
        doc! { "$match": { "pending": { "$lte": time } } },
        doc! { "$group": { "_id": first_three, "last_id": { "$max": "$_id" }, "parcels": { "$sum": 1 } } },
    ];
    Ok(inbox.aggregate(pipeline).hint(pending_index()).with_type().await?.try_collect().await?)
}

pub async fn begin(inbox: &PhysicalCollection) -> Result<ClientSession> {
    let mut session = inbox.client().start_session().await?;
    session
        .start_transaction()
        .read_concern(ReadConcern::snapshot())
        .write_concern(WriteConcern::majority())
        .await?;
    Ok(session)
}

/// Commits if there is an outcome.
pub async fn end<T>(mut session: ClientSession, outcome: Result<Option<T>>) -> Result<Option<T>> {
    match outcome {
        Ok(Some(_)) => session.commit_transaction().await?,
        _ => session.abort_transaction().await?,
    }
    outcome
}

/// As many documents as fit one reply, and at most `most`.
pub async fn first_reply(
    inbox: &PhysicalCollection,
    metrics: &[MetricPrefix],
    kinds: Kinds,
    most: usize,
    session: &mut ClientSession,
) -> Result<SessionCursor<RawDocumentBuf>> {
    // A negative limit asks for one reply, and leaves no cursor open.
    let query = inbox.find(pending(metrics, kinds)).hint(pending_index()).limit(-(most as i64));
    Ok(query.batch_size(most as u32).session(session).await?)
}

/// Whether [`first_reply`] had all that waits.
pub fn is_whole_reply(documents: usize, most: usize, bytes: usize) -> bool {
    documents < most && bytes < WHOLE_REPLY_BYTES
}

/// The ids and weights of each metric's documents, of a kind that notes its weight.
pub async fn weights(
    inbox: &PhysicalCollection,
    metrics: &[MetricPrefix],
    kinds: Kinds,
    session: &mut ClientSession,
) -> Result<HashMap<MetricPrefix, Vec<(String, usize)>>> {
    let query = inbox.find(pending(metrics, kinds)).hint(pending_index()).projection(doc! { "weight": 1 });
    let (mut cursor, mut found) =
        (query.batch_size(i32::MAX as u32).session(&mut *session).await?, HashMap::<_, Vec<_>>::new());
    while cursor.advance(session).await? {
        let (id, weight) = (cursor.current().get_str("_id")?, cursor.current().get_i64("weight")?);
        found.entry(super::metric(id)?).or_default().push((id.to_owned(), weight as usize));
    }
    Ok(found)
}

pub async fn read(
    inbox: &PhysicalCollection,
    ids: &[&String],
    session: &mut ClientSession,
) -> Result<Vec<RawDocumentBuf>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let query = inbox.find(doc! { "_id": { "$in": ids } }).batch_size(i32::MAX as u32);
    Ok(query.session(&mut *session).await?.stream(session).try_collect().await?)
}
