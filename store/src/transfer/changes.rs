//! Which of a site's documents have been written since a copy began.

use std::collections::{BTreeMap, BTreeSet};

use bson::doc;
use futures::TryStreamExt;
use mongodb::{change_stream::ChangeStream, options::ReturnDocument};
use serde::{Deserialize, de::IgnoredAny};

use super::Part;
use crate::{Database, Error, Result, placement::Home, shelf::Shelf};

pub(super) type Changed = BTreeMap<Part, BTreeSet<String>>;

pub(super) struct Changes {
    stream: ChangeStream<Event>,
    home: Home,
    /// Holds one document, whose only use is that writing it makes an event.
    marker: Shelf,
}

#[derive(Deserialize)]
struct Event {
    /// For the marker, how often it has been written.
    marks: Option<i64>,
    shelf: String,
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
    pub async fn follow(home: &Home, site: &str) -> Result<Self> {
        let marker = home.cluster.shelf("shared".into(), "marker".into());
        let shelves = match home.pooled_items() {
            Some(items) => {
                let fixed = Part::FIXED.iter().map(|part| part.shelf(home).name().to_owned());
                doc! {"$in": Vec::from_iter(fixed.chain([items.name().to_owned()]))}
            }
            None => doc! {"$regex": format!("^{site}@")},
        };
        let of_site = [
            doc! {"documentKey._id.site": site},
            doc! {"documentKey._id": Part::Splits.range(site).get_document("_id")?},
        ];
        let wanted = doc! {"$or": [
            {"ns.db": home.splits.database().name(), "ns.coll": shelves, "$or": of_site.as_slice()},
            {"ns.db": marker.database().name(), "ns.coll": marker.name()},
        ], "operationType": {"$in": ["insert", "update", "replace", "delete"]}};
        let marks = doc! {"$ifNull": ["$updateDescription.updatedFields.marks", "$fullDocument.marks"]};
        let kept = doc! {"marks": marks, "shelf": "$ns.coll", "key": "$documentKey._id"};
        let stream = home.cluster.client.watch().pipeline([doc! {"$match": wanted}, doc! {"$project": kept}]);
        Ok(Self { stream: stream.await?.with_type(), home: home.clone(), marker })
    }

    /// What was written between the last call and this one; or the first `most` of those writes. Also their number.
    pub async fn until_now(&mut self, most: usize) -> Result<(Changed, usize)> {
        // The mark is known by its number: a write that the driver retries reports a later time than its event's.
        let mark = self.marker.find_one_and_update(doc! {"_id": 0}, doc! {"$inc": {"marks": 1_i64}});
        let mark = mark.upsert(true).return_document(ReturnDocument::After).await?;
        let now = mark.ok_or_else(|| Error::internal("an upsert gave no document"))?.get_i64("marks")?;

        let (mut changed, mut writes) = (Changed::new(), 0);
        while writes < most {
            let Event { marks, shelf, key } = self.stream.try_next().await?.ok_or_else(Error::unavailable)?;
            let (part, id) = match key {
                Key::Marker(_) if marks >= Some(now) => break,
                Key::Marker(_) => continue,
                Key::Item { database, collection, id } => (Part::Items { database, collection }, id),
                Key::Fixed(key) => {
                    let part = Part::FIXED.into_iter().find(|part| part.shelf(&self.home).name() == shelf);
                    let part =
                        part.ok_or_else(|| Error::internal(format!("{shelf} is no part of a site")))?;
                    (part, key.split_once('@').unwrap_or_default().1.to_owned())
                }
            };
            changed.entry(part).or_default().insert(id);
            writes += 1;
        }
        Ok((changed, writes))
    }
}
