//! The documents in which acknowledged events wait for their fold.

use std::time::Duration;

use bson::{Document, RawBinaryRef, RawDocument, RawDocumentBuf, doc, rawdoc, spec::BinarySubtype};
use itertools::Itertools;
use mongodb::{
    IndexModel,
    options::{Hint, IndexOptions},
};
use sha2::{Digest, Sha256};

use super::layout::{MetricPrefix, Parcel, within};
use crate::{Error, Result};

/// For how long a folded event's id or `batchId` is known as a duplicate.
const MEMORY: Duration = Duration::from_secs(7 * 24 * 3600);
const PENDING_INDEX: &str = "pending";

/// What makes a parcel's id. MongoDB's refusal of a second document with one id is the duplicate check.
#[derive(Clone, Copy)]
pub enum ParcelKey<'a> {
    Event(&'a str),
    /// A `batchId`, and which stretch of the call the events are from.
    Batch(&'a str, usize),
    None,
}

pub fn indexes() -> Vec<IndexModel> {
    let partial = |name: &str| IndexOptions::builder().name(name.to_owned()).partial_filter_expression(doc! { name: { "$exists": true } });
    vec![
        IndexModel::builder().keys(doc! { "_id": 1, "pending": 1 }).options(partial(PENDING_INDEX).build()).build(),
        IndexModel::builder().keys(doc! { "folded": 1 }).options(partial("folded").expire_after(MEMORY).build()).build(),
    ]
}

pub fn pending_index() -> Hint {
    Hint::Name(PENDING_INDEX.into())
}

/// Matches the parcels that wait for some metrics. Each branch names the index's condition, so as to use it.
pub fn pending(metrics: &[MetricPrefix]) -> Document {
    let of_metric = |metric: &MetricPrefix| doc! { "_id": within(metric.ids("")), "pending": { "$exists": true } };
    doc! { "$or": metrics.iter().map(of_metric).collect_vec() }
}

pub fn document(metric: &MetricPrefix, key: ParcelKey<'_>, parcel: &Parcel) -> Result<RawDocumentBuf> {
    let digest = |text: &str| hex::encode(&Sha256::digest(text)[..16]);
    let id = match key {
        ParcelKey::Event(id) => format!("{metric}e{}", digest(id)),
        ParcelKey::Batch(id, stretch) => format!("{metric}b{}.{stretch}", digest(id)),
        ParcelKey::None => format!("{metric}n{}", uuid::Uuid::now_v7().simple()),
    };
    let bytes = &postcard::to_stdvec(parcel)?;
    let mut document = rawdoc! { "_id": id, "pending": bson::DateTime::now() };
    document.append(bson::raw::cstr!("parcel"), RawBinaryRef { subtype: BinarySubtype::Generic, bytes });
    Ok(document)
}

pub fn parcel(document: &RawDocument) -> Result<Parcel> {
    Ok(postcard::from_bytes(document.get_binary("parcel")?.bytes)?)
}

pub fn metric(id: &str) -> Result<MetricPrefix> {
    MetricPrefix::of_id(id).ok_or_else(|| Error::internal(format!("{id} is not the id of a parcel")))
}

/// Whether the id must outlive the parcel's fold.
pub fn is_keyed(id: &str) -> bool {
    !id.rsplit('@').next().is_some_and(|key| key.starts_with('n'))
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
