//! The indexes on items.

use bson::{Document, doc};
use itertools::Itertools;
use mongodb::{IndexModel, options::IndexOptions};

use crate::definitions::{Collection, Slot};

/// The default order.
pub(crate) const BY_AGE: &str = "age";
/// References and indexed lists, each in the default order.
pub(crate) const BY_PAIR: &str = "r";

pub(crate) fn of_pool() -> Vec<IndexModel> {
    let sorted = (0..Slot::SORTED_IN_POOL).map(Slot::Sorted);
    with_slots(sorted.chain((0..Slot::UNIQUE_IN_POOL).map(Slot::Unique)))
}

/// On dedicated storage, a collection has only the slots that it uses.
pub(crate) fn of_collection(collection: &Collection) -> Vec<IndexModel> {
    with_slots(collection.enforced_fields().filter_map(|field| field.slot).unique())
}

fn with_slots(slots: impl Iterator<Item = Slot>) -> Vec<IndexModel> {
    let mut indexes = vec![
        index(BY_AGE, doc! {"_createdDate": 1, "_id._id": 1}, false, false),
        index(BY_PAIR, doc! {BY_PAIR: 1, "_createdDate": 1, "_id._id": 1}, true, false),
    ];
    indexes.extend(slots.map(|slot| {
        let name = slot.to_string();
        match slot {
            Slot::Sorted(_) => index(&name, doc! {&name: 1, "_id._id": 1}, true, false),
            Slot::Unique(_) => index(&name, doc! {&name: 1}, true, true),
        }
    }));
    indexes
}

/// A partial index holds the items that have the field after which it is named.
fn index(name: &str, after_prefix: Document, partial: bool, unique: bool) -> IndexModel {
    let mut keys = doc! {"_id.site": 1, "_id.database": 1, "_id.collectionName": 1};
    keys.extend(after_prefix);
    let options = IndexOptions::builder()
        .name(name.to_owned())
        .partial_filter_expression(partial.then(|| doc! {name: {"$exists": true}}))
        .unique(unique.then_some(true));
    IndexModel::builder().keys(keys).options(options.build()).build()
}
