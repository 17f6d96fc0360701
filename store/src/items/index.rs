//! The indexes on items.

use bson::{Bson, Document, doc};
use itertools::Itertools;
use mongodb::{IndexModel, options::IndexOptions};

use crate::definitions::{Collection, CustomIndex, FieldKey, Slot};

/// MongoDB's own index on the compound key.
pub(crate) const BY_KEY: &str = "_id_";
/// The default order. Every item has a `w`; the index is partial only so that a query that cannot take a
/// hint, as in a `$lookup`, never falls back on it.
pub(crate) const BY_AGE: &str = "w";
/// Owners, references and indexed lists, each in the default order.
pub(crate) const BY_PAIR: &str = "r";
const UNIQUE_SUFFIX: &str = "!";

/// One element of an item's `r`.
pub(crate) fn pair(key: FieldKey, value: impl Into<Bson>) -> Document {
    doc! {"k": key.0, "v": value.into()}
}

pub(crate) fn of_pool() -> Vec<IndexModel> {
    let sorted = (0..Slot::SORTED_IN_POOL).map(Slot::Sorted);
    with_slots(sorted.chain((0..Slot::UNIQUE_IN_POOL).map(Slot::Unique)))
}

/// On dedicated storage, a collection has only the slots that it uses.
pub(crate) fn of_collection(collection: &Collection) -> Vec<IndexModel> {
    let mut indexes = with_slots(collection.enforced_fields().filter_map(|field| field.slot).unique());
    indexes.extend(collection.indexes.iter().flat_map(of_custom));
    indexes
}

/// One index of all the items, to read by; and if it is unique, one of those that have every key.
pub(crate) fn of_custom(custom: &CustomIndex) -> Vec<IndexModel> {
    let keys = custom.keys.iter().map(|(path, direction)| (path.clone(), direction.sign().into()));
    let tie_breaker = keys.clone().next_back().map(|(_, sign)| ("_id._id".to_owned(), sign));
    let mut indexes = vec![partial(&custom.name, keys.clone().chain(tie_breaker).collect(), [BY_AGE], false)];
    if custom.unique {
        let paths = custom.keys.iter().map(|(path, _)| path.as_str());
        indexes.push(partial(&format!("{}{UNIQUE_SUFFIX}", custom.name), keys.collect(), paths, true));
    }
    indexes
}

/// The name of the custom index that one of MongoDB's belongs to, if any.
pub(crate) fn custom_name(physical: &str) -> Option<&str> {
    physical.starts_with("by_").then(|| physical.trim_end_matches(UNIQUE_SUFFIX))
}

/// Whether one of MongoDB's indexes is that of a slot or a custom index which the collection does not have.
pub(crate) fn is_unused(physical: &str, collection: &Collection) -> bool {
    let is_slot = physical.strip_prefix(['s', 'u']).is_some_and(|number| number.parse::<u16>().is_ok());
    let mut slots = collection.enforced_fields().filter_map(|field| field.slot);
    match custom_name(physical) {
        Some(custom) => collection.indexes.iter().all(|index| index.name != custom),
        None => is_slot && slots.all(|slot| slot.to_string() != physical),
    }
}

/// An index that keeps items from agreeing in some of their values.
pub(crate) struct Unique {
    pub name: String,
    /// Where the values are in a stored item.
    pub paths: Vec<String>,
}

/// Those that are built.
pub(crate) fn unique_ones(collection: &Collection) -> Vec<Unique> {
    let slots = collection
        .fields
        .iter()
        .filter_map(|field| field.slot)
        .filter(|slot| matches!(slot, Slot::Unique(_)));
    let slots = slots.map(|slot| Unique { name: slot.to_string(), paths: vec![slot.to_string()] });
    let custom = collection.indexes.iter().filter(|custom| custom.unique).map(|custom| Unique {
        name: format!("{}{UNIQUE_SUFFIX}", custom.name),
        paths: custom.keys.iter().map(|(path, _)| path.clone()).collect(),
    });
    slots.chain(custom).collect()
}

fn with_slots(slots: impl Iterator<Item = Slot>) -> Vec<IndexModel> {
    let mut indexes = vec![
        index(BY_AGE, doc! {"_createdDate": 1, "_id._id": 1}, false),
        index(BY_PAIR, doc! {BY_PAIR: 1, "_createdDate": 1, "_id._id": 1}, false),
    ];
    indexes.extend(slots.map(|slot| {
        let name = slot.to_string();
        match slot {
            Slot::Sorted(_) => index(&name, doc! {&name: 1, "_id._id": 1}, false),
            Slot::Unique(_) => index(&name, doc! {&name: 1}, true),
        }
    }));
    indexes
}

/// It holds the items that have the field after which it is named.
fn index(name: &str, after_prefix: Document, unique: bool) -> IndexModel {
    partial(name, after_prefix, [name], unique)
}

fn partial<'a>(
    name: &str,
    after_prefix: Document,
    required: impl IntoIterator<Item = &'a str>,
    unique: bool,
) -> IndexModel {
    let required = required.into_iter().map(|path| (path.to_owned(), doc! {"$exists": true}.into()));
    let mut keys = doc! {"_id.site": 1, "_id.database": 1, "_id.collectionName": 1};
    keys.extend(after_prefix);
    let options = IndexOptions::builder()
        .name(name.to_owned())
        .partial_filter_expression(Document::from_iter(required))
        .unique(unique.then_some(true));
    IndexModel::builder().keys(keys).options(options.build()).build()
}
