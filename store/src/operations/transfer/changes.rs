//! Which of a site's documents have been written since a copy began.

use std::collections::{BTreeMap, BTreeSet};

use allot_model::Database;
use bson::doc;
use futures::TryStreamExt;
use mongodb::{change_stream::ChangeStream, options::ReturnDocument};
use serde::{Deserialize, de::IgnoredAny};

use crate::mongo::{DataKind, Part, PhysicalCollection, SiteStorage};
use crate::{Error, Result};

pub(super) type Changed = BTreeMap<Part, BTreeSet<String>>;

pub(super) struct Changes {
    stream: ChangeStream<Event>,
    storage: SiteStorage,
    /// Holds one document, whose only use is that writing it makes an event.
    marker: PhysicalCollection,
}

#[derive(Deserialize)]
struct Event {
    /// For the marker, how often it has been written.
    marks: Option<i64>,
    physical: String,
    key: Key,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Key {
    Item {
        database: Database,
        #[serde(rename = "collectionName")]
        collection: String,
        #[serde(rename = "_id")]
        id: String,
    },
    Fixed(String),
    Marker(IgnoredAny),
}

impl Changes {
    pub async fn follow(storage: &SiteStorage, site: &str) -> Result<Self> {
        let marker = storage.cluster.physical("shared".into(), "marker".into());
        let collections = match storage.pooled_items() {
            Some(_) => {
                doc! {"$in": Vec::from_iter(storage.pool_collections().map(|it| it.name()))}
            }
            None => doc! {"$regex": format!("^{site}@")},
        };
        let of_site = [
            doc! {"documentKey._id.site": site},
            doc! {"documentKey._id": DataKind::range(site).get_document("_id")?},
        ];
        let wanted = doc! {"$or": [
            {"ns.db": storage[DataKind::Splits].database().name(), "ns.coll": collections, "$or": of_site.as_slice()},
            {"ns.db": marker.database().name(), "ns.coll": marker.name()},
        ], "operationType": {"$in": ["insert", "update", "replace", "delete"]}};
        let marks = doc! {"$ifNull": ["$updateDescription.updatedFields.marks", "$fullDocument.marks"]};
        let kept = doc! {"marks": marks, "physical": "$ns.coll", "key": "$documentKey._id"};
        let stream =
            storage.cluster.client.watch().pipeline([doc! {"$match": wanted}, doc! {"$project": kept}]);
        Ok(Self { stream: stream.await?.with_type(), storage: storage.clone(), marker })
    }

    /// What was written between the last call and this one; or the first `most` of those writes. Also their number.
    pub async fn until_now(&mut self, most: usize) -> Result<(Changed, usize)> {
        // The marker's event is recognised by its count, not by its time: a write that the driver retries reports a
        // later time.
        let mark = self.marker.find_one_and_update(doc! {"_id": 0}, doc! {"$inc": {"marks": 1_i64}});
        let mark = mark.upsert(true).return_document(ReturnDocument::After).await?;
        let now = mark.ok_or_else(|| Error::internal("an upsert gave no document"))?.get_i64("marks")?;

        let (mut changed, mut writes) = (Changed::new(), 0);
        while writes < most {
            let Event { marks, physical, key } =
                self.stream.try_next().await?.ok_or_else(Error::unavailable)?;
            let (part, id) = match key {
                Key::Marker(_) if marks >= Some(now) => break,
                Key::Marker(_) => continue,
                Key::Item { database, collection, id } => (Part::Items { database, collection }, id),
                Key::Fixed(key) => {
                    let kind = DataKind::ALL.into_iter().find(|kind| self.storage[*kind].name() == physical);
                    let kind =
                        kind.ok_or_else(|| Error::internal(format!("{physical} is no part of a site")))?;
                    (Part::Other { kind }, key.split_once('@').unwrap_or_default().1.to_owned())
                }
            };
            changed.entry(part).or_default().insert(id);
            writes += 1;
        }
        Ok((changed, writes))
    }
}
