//! MongoDB's indexes on items, and on the other kinds of data.

use std::time::Duration;

use allot_model::{Collection, CustomIndex, IndexSlot, PAIRS};
use bson::{Document, doc};
use itertools::Itertools;
use mongodb::{IndexModel, options::IndexOptions};

/// MongoDB's own index on the compound key.
pub(crate) const BY_KEY: &str = "_id_";
/// For the default order, newest first. Every item has a `w`. The index is partial only so that MongoDB never picks it
/// for a query that cannot have a hint, as in a `$lookup`.
pub(crate) const BY_AGE: &str = "w";
/// Owners, references and indexed lists, each in the default order.
pub(crate) const BY_PAIR: &str = PAIRS;
const UNIQUE_SUFFIX: &str = "!";

pub(crate) fn of_pool() -> Vec<IndexModel> {
    let sorted = (0..IndexSlot::SORTED_IN_POOL).map(IndexSlot::Sorted);
    with_slots(sorted.chain((0..IndexSlot::UNIQUE_IN_POOL).map(IndexSlot::Unique)))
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

/// The collection's unique indexes, leaving out those that are still being built.
pub(crate) fn unique_ones(collection: &Collection) -> Vec<Unique> {
    let slots = collection
        .fields
        .iter()
        .filter_map(|field| field.slot)
        .filter(|slot| matches!(slot, IndexSlot::Unique(_)));
    let slots = slots.map(|slot| Unique { name: slot.to_string(), paths: vec![slot.to_string()] });
    let custom = collection.indexes.iter().filter(|custom| custom.unique).map(|custom| Unique {
        name: format!("{}{UNIQUE_SUFFIX}", custom.name),
        paths: custom.keys.iter().map(|(path, _)| path.clone()).collect(),
    });
    slots.chain(custom).collect()
}

fn with_slots(slots: impl Iterator<Item = IndexSlot>) -> Vec<IndexModel> {
    let mut indexes = vec![
        index(BY_AGE, doc! {"_createdDate": 1, "_id._id": 1}, false),
        index(BY_PAIR, doc! {BY_PAIR: 1, "_createdDate": 1, "_id._id": 1}, false),
    ];
    indexes.extend(slots.map(|slot| {
        let name = slot.to_string();
        match slot {
            IndexSlot::Sorted(_) => index(&name, doc! {&name: 1, "_id._id": 1}, false),
            IndexSlot::Unique(_) => index(&name, doc! {&name: 1}, true),
        }
    }));
    indexes
}

/// An index of the items that have a member called `name`.
pub(super) fn index(name: &str, after_prefix: Document, unique: bool) -> IndexModel {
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

/// The names of the fields in one of MongoDB's indexes, a slot's or a custom one, and whether each is private.
pub(crate) fn fields_of<'a>(
    collection: &'a Collection,
    physical: &'a str,
) -> impl Iterator<Item = (&'a str, bool)> {
    let in_slot = collection
        .enforced_fields()
        .find(|field| field.slot.is_some_and(|slot| slot.to_string() == physical));
    let custom = collection.indexes.iter().find(|custom| custom_name(physical) == Some(&custom.name));
    let keys = custom.into_iter().flat_map(|custom| &custom.keys).map(|(path, _)| {
        collection.field_at(path).map_or((path.as_str(), false), |field| (&field.name, field.private))
    });
    in_slot.map(|field| (field.name.as_str(), field.private)).into_iter().chain(keys)
}

/// For how long a folded event's id or `batchId` is known as a duplicate.
const EVENT_IDS_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// The parcels in an inbox that wait for their fold.
pub(crate) const PENDING: &str = "pending";

pub(super) fn of_inbox() -> Vec<IndexModel> {
    let partial = |name: &str| {
        IndexOptions::builder()
            .name(name.to_owned())
            .partial_filter_expression(doc! { name: { "$exists": true } })
    };
    vec![
        IndexModel::builder().keys(doc! { "_id": 1, "pending": 1 }).options(partial(PENDING).build()).build(),
        IndexModel::builder()
            .keys(doc! { "folded": 1 })
            .options(partial("folded").expire_after(EVENT_IDS_KEPT).build())
            .build(),
    ]
}

/// A document with an `expires` is deleted at that time.
pub(super) fn of_ledger() -> Vec<IndexModel> {
    let options = IndexOptions::builder().sparse(true).expire_after(Duration::ZERO);
    vec![IndexModel::builder().keys(doc! {"expires": 1}).options(options.build()).build()]
}
