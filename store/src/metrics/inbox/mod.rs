//! The documents in which acknowledged events wait for their fold.

mod waiting;

use std::collections::HashMap;

use allot_model::{DayRange, Month};
use bson::raw::cstr;
use bson::spec::BinarySubtype;
use bson::{DateTime, Document, RawArrayBuf, RawBinaryRef, RawDocument, RawDocumentBuf, doc, rawdoc};
use futures::TryStreamExt;
use itertools::Itertools;
use mongodb::ClientSession;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

pub use self::waiting::{
    Kinds, MAX_REPLY, begin, due, end, first_reply, is_whole_reply, pending, pending_index, read, weights,
};
use super::layout::{MetricPrefix, Parcel};
use crate::mongo::{Batch, PhysicalCollection, clock, mongo_code, refused_inserts, refused_write};
use crate::{Error, Result};

/// What makes a parcel's id. MongoDB's refusal of a second document with one id is the duplicate check.
#[derive(Clone, Copy)]
pub enum ParcelKey<'a> {
    Event(&'a str),
    /// A `batchId`, and which stretch of the call the events are from.
    Batch(&'a str, usize),
    /// What a fold left. It sorts before the others, and so is folded first.
    Remainder,
    None,
    /// Events of one month, which wait for more of it.
    Postponed(Month),
    /// Some of the visits that may still go on.
    OpenVisits(usize),
    /// A page view that belongs to no visit yet.
    View,
    /// Says that all of the metric is to be erased. It sorts last.
    Tombstone,
}

impl ParcelKey<'_> {
    pub fn id(self, metric: &MetricPrefix) -> String {
        let digest = |text: &str| hex::encode(&Sha256::digest(text)[..16]);
        match self {
            Self::Event(id) => format!("{metric}e{}", digest(id)),
            Self::Batch(id, stretch) => format!("{metric}b{}.{stretch}", digest(id)),
            Self::Remainder => format!("{metric}a{}", uuid::Uuid::now_v7().simple()),
            Self::None => format!("{metric}n{}", uuid::Uuid::now_v7().simple()),
            Self::Postponed(month) => format!("{metric}p{month}.{}", uuid::Uuid::now_v7().simple()),
            Self::OpenVisits(number) => format!("{metric}r{number}"),
            Self::View => format!("{metric}v{}", uuid::Uuid::now_v7().simple()),
            Self::Tombstone => format!("{metric}x{}", uuid::Uuid::now_v7().simple()),
        }
    }
}

/// A sweep looks after the document from `pending` on.
pub fn packed(id: &str, pending: DateTime, contents: &impl Serialize) -> Result<RawDocumentBuf> {
    let (mut document, bytes) = (rawdoc! { "_id": id, "pending": pending }, &postcard::to_stdvec(contents)?);
    document.append(cstr!("parcel"), RawBinaryRef { subtype: BinarySubtype::Generic, bytes });
    Ok(document)
}

pub fn unpack<T: DeserializeOwned>(document: &RawDocument) -> Result<T> {
    Ok(postcard::from_bytes(document.get_binary("parcel")?.bytes)?)
}

/// For [`weights`].
pub fn with_weight(mut document: RawDocumentBuf, weight: usize) -> RawDocumentBuf {
    document.append(cstr!("weight"), weight as i64);
    document
}

pub fn document(id: &str, parcel: &Parcel) -> Result<RawDocumentBuf> {
    let mut document = packed(id, clock::date(), parcel)?;
    let days = parcel.events.iter().map(|event| event.moment.ordinal());
    if let Some((first, last)) = days.minmax().into_option().filter(|_| is_keyed(id)) {
        document.append(cstr!("first"), first);
        document.append(cstr!("last"), last);
    }
    Ok(document)
}

/// Notes which of a call's events are in a batch's parcel.
pub fn note_accepted(document: &mut RawDocumentBuf, indexes: &[usize]) {
    let indexes: RawArrayBuf = indexes.iter().map(|index| *index as i32).collect();
    document.append(cstr!("accepted"), indexes);
}

/// What is kept of a parcel with an id or a `batchId` after its fold, to recognise duplicates.
#[derive(Default, Deserialize)]
pub struct Note {
    #[serde(rename = "_id")]
    id: String,
    /// The positions of its events in their call. None if it had all of them.
    accepted: Option<Vec<usize>>,
    #[serde(default)]
    cleared: Vec<[i32; 2]>,
}

impl Note {
    pub fn had(&self, index: usize) -> bool {
        self.accepted.as_ref().is_none_or(|accepted| accepted.binary_search(&index).is_ok())
    }

    pub fn is_cleared(&self, day: i32) -> bool {
        self.cleared.iter().any(|days| covers(*days, day))
    }
}

/// The notes of those of some parcels that are stored, by id.
pub async fn notes(
    inbox: &PhysicalCollection,
    ids: &[&str],
    session: &mut ClientSession,
) -> Result<HashMap<String, Note>> {
    let notes = inbox.clone_with_type::<Note>();
    let query = notes.find(doc! { "_id": { "$in": ids } }).projection(doc! { "accepted": 1, "cleared": 1 });
    let mut notes = query.batch_size(i32::MAX as u32).session(&mut *session).await?;
    Ok(notes.stream(session).map_ok(|note| (note.id.clone(), note)).try_collect().await?)
}

pub fn covers([first, last]: [i32; 2], day: i32) -> bool {
    (first..=last).contains(&day)
}

/// Matches the ids that can be deleted when some days are cleared. One that was marked as cleared before must stay,
/// since new parcels' ids are derived from it.
pub fn forgettable(days: DayRange) -> Document {
    let [first, last] = days.ordinals();
    doc! { "first": { "$gte": first }, "last": { "$lte": last }, "cleared": { "$exists": false } }
}

/// As [`forgettable`], for a parcel whose waiting events are all cleared.
pub fn can_forget(stored: &RawDocument, days: DayRange) -> bool {
    let is_within = |end| stored.get_i32(end).is_ok_and(|day| covers(days.ordinals(), day));
    !stored.get_str("_id").is_ok_and(is_keyed)
        || is_within("first") && is_within("last") && stored.get_array("cleared").is_err()
}

/// Matches the ids that may have had events on some days. One of format 1 does not say which it had.
pub fn touching(days: DayRange) -> Document {
    let [first, last] = days.ordinals();
    doc! { "first": { "$not": { "$gt": last } }, "last": { "$not": { "$lt": first } } }
}

/// As [`touching`], for one parcel.
pub fn touches(stored: &RawDocument, days: DayRange) -> bool {
    let ([first, last], end) = (days.ordinals(), |name| stored.get_i32(name).ok());
    stored.get_str("_id").is_ok_and(is_keyed)
        && end("first").is_none_or(|day| day <= last)
        && end("last").is_none_or(|day| day >= first)
}

/// The update that lets a parcel's events of some days be recorded again.
pub fn mark_cleared(days: DayRange) -> Document {
    doc! { "$addToSet": { "cleared": days.ordinals().to_vec() } }
}

pub fn metric(id: &str) -> Result<MetricPrefix> {
    MetricPrefix::of_id(id).ok_or_else(|| Error::internal(format!("{id} is not the id of a parcel")))
}

/// Whether the id must outlive the parcel's fold.
pub fn is_keyed(id: &str) -> bool {
    matches!(kind(id), Some('b' | 'e'))
}

pub fn is_remainder(id: &str) -> bool {
    kind(id) == Some('a')
}

pub fn is_tombstone(id: &str) -> bool {
    kind(id) == Some('x')
}

pub fn holds_open_visits(id: &str) -> bool {
    kind(id) == Some('r')
}

/// Equal for one metric's postponed parcels of one month.
pub fn postponed_month(id: &str) -> &str {
    id.rsplit_once('.').map_or(id, |(month, _)| month)
}

fn kind(id: &str) -> Option<char> {
    id.rsplit('@').next()?.chars().next()
}

/// Matches a parcel while it is as it was read. A parcel only ever shrinks.
pub fn unchanged(stored: &RawDocument) -> Result<Document> {
    let size = stored.get_binary("parcel")?.bytes.len() as i64;
    Ok(doc! {"_id": stored.get_str("_id")?, "$expr": {"$eq": [{"$binarySize": "$parcel"}, size]}})
}

/// The update that leaves only a parcel's id, to expire.
pub fn emptied() -> Document {
    doc! { "$unset": { "pending": true, "parcel": true }, "$currentDate": { "folded": true } }
}

/// The update that leaves only the events that a fold had no room for.
pub fn reduced_to(rest: &Parcel) -> Result<Document> {
    let bytes = postcard::to_stdvec(rest)?;
    Ok(doc! { "$set": { "parcel": bson::Binary { subtype: BinarySubtype::Generic, bytes } } })
}

/// Stores the parcels of concurrent calls with one unordered write.
pub struct Insert;

impl Batch for Insert {
    type Key = PhysicalCollection;
    type Input = Vec<RawDocumentBuf>;
    /// For each document, whether its id was new.
    type Output = Result<Vec<bool>>;

    const CAPACITY: usize = 4 << 20;

    fn weight(documents: &Self::Input) -> usize {
        documents.iter().map(|document| 512 + document.as_bytes().len()).sum()
    }

    async fn run(&self, inbox: &PhysicalCollection, calls: Vec<Self::Input>) -> Result<Vec<Self::Output>> {
        let refused = refused_inserts(inbox.insert_many(calls.iter().flatten()).ordered(false).await)?;
        let refused: HashMap<_, _> = refused.into_iter().map(|refusal| (refusal.index, refusal)).collect();
        let mut outcomes = (0..).map(|index| match refused.get(&index) {
            None => Ok(true),
            Some(error) if error.code == mongo_code::DUPLICATE_KEY => Ok(false),
            Some(error) => Err(refused_write(error.code, &error.message)),
        });
        let per_call = calls.iter().map(|call| outcomes.by_ref().take(call.len()).collect_vec());
        Ok(per_call.map(|outcomes| outcomes.into_iter().collect()).collect())
    }
}
