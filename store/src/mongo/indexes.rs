//! MongoDB's indexes on items, and on the other kinds of data.

use std::time::Duration;

use allot_model::{Collection, CompoundIndex, Form, IndexPart, IndexSlot, PAIRS};
use bson::{Document, doc};
use itertools::Itertools;
use mongodb::{IndexModel, options::IndexOptions};
use sha2::{Digest, Sha256};

/// MongoDB's own index on the compound key.
pub(crate) const BY_KEY: &str = "_id_";
/// For the default order, newest first. Every item has a `w`. The index is partial only so that MongoDB never picks it
/// for a query that cannot have a hint, as in a `$lookup`.
pub(crate) const BY_AGE: &str = "w";
/// Owners, references and indexed lists, each in the default order; and the entries for search.
pub(crate) const BY_PAIR: &str = PAIRS;
const UNIQUE_SUFFIX: &str = "!";

pub(crate) fn of_pool() -> Vec<IndexModel> {
    let sorted = (0..IndexSlot::SORTED_IN_POOL).map(IndexSlot::Sorted);
    with_slots(sorted.chain((0..IndexSlot::UNIQUE_IN_POOL).map(IndexSlot::Unique)))
}

/// On dedicated storage, a collection has only the slots that it uses.
pub(crate) fn of_collection(collection: &Collection) -> Vec<IndexModel> {
    let mut indexes = with_slots(collection.enforced().flat_map(Collection::slots).unique());
    let custom =
        collection.enforced().flat_map(|it| it.custom_indexes().flat_map(|index| of_custom(it, index)));
    indexes.extend(custom.unique_by(name_of));
    indexes
}

/// One index of all the items, to read by; and if it is unique, one of those that have every key.
pub(crate) fn of_custom(collection: &Collection, custom: &CompoundIndex) -> Vec<IndexModel> {
    let keys = |parts: &[IndexPart]| {
        Document::from_iter(parts.iter().map(|it| (it.column.path_of(&it.form), it.direction.sign().into())))
    };
    let parts = collection.parts(custom);
    let mut in_order = keys(&parts);
    in_order.extend(parts.last().map(|last| ("_id._id".to_owned(), last.direction.sign().into())));
    let mut indexes = vec![partial(&physical_name(custom, &parts), in_order, [BY_AGE], false)];
    if custom.unique {
        let (Unique { name, paths }, parts) = (Unique::of(collection, custom), for_equality(parts));
        indexes.push(partial(&name, keys(&parts), paths.iter().map(String::as_str), true));
    }
    indexes
}

fn for_equality(mut parts: Vec<IndexPart>) -> Vec<IndexPart> {
    parts.iter_mut().for_each(|part| part.form = part.column.equality.clone());
    parts
}

/// A custom index is built again under another name when a collation or the language changes what it is on.
pub(crate) fn physical_name(index: &CompoundIndex, parts: &[IndexPart]) -> String {
    if let Some(slot) = index.slot {
        return slot.to_string();
    }
    if parts.iter().all(|part| part.form == Form::Value) {
        return index.name.clone();
    }
    let digest = Sha256::digest(parts.iter().map(|part| part.column.path_of(&part.form)).join(" "));
    format!("{}~{:02x}", index.name, digest[..6].iter().format(""))
}

fn name_of(index: &IndexModel) -> Option<String> {
    index.options.as_ref()?.name.clone()
}

/// Whether one of MongoDB's indexes is that of a slot or a custom index which the collection does not have.
pub(crate) fn is_unused(physical: &str, collection: &Collection) -> bool {
    let is_slot = physical.strip_prefix(['s', 'u']).is_some_and(|number| number.parse::<u16>().is_ok());
    (is_slot || physical.starts_with("by_"))
        && of_collection(collection).iter().filter_map(name_of).all(|name| name != physical)
}

/// An index that keeps items from agreeing in some of their values.
pub(crate) struct Unique {
    pub name: String,
    /// Where the values are in a stored item.
    pub paths: Vec<String>,
}

impl Unique {
    fn of(collection: &Collection, custom: &CompoundIndex) -> Self {
        let parts = for_equality(collection.parts(custom));
        let paths = parts.iter().map(|part| part.column.path_of(&part.form)).collect();
        Self { name: physical_name(custom, &parts) + UNIQUE_SUFFIX, paths }
    }
}

/// The collection's unique indexes, leaving out those that are still being built.
pub(crate) fn unique_ones(collection: &Collection) -> Vec<Unique> {
    let slots = collection.slots().filter(|slot| slot.is_unique());
    let slots = slots.map(|slot| Unique { name: slot.to_string(), paths: vec![slot.to_string()] });
    let custom = collection.custom_indexes().filter(|custom| custom.unique);
    slots.chain(custom.map(|custom| Unique::of(collection, custom))).collect()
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

/// The names of the fields in one of MongoDB's indexes, a slot's or a custom one, and whether any is private.
pub(crate) fn fields_of<'a>(collection: &'a Collection, physical: &str) -> (Vec<&'a str>, bool) {
    let is_it = |slot: Option<IndexSlot>| slot.is_some_and(|slot| slot.to_string() == physical);
    if let Some(field) = collection.enforced_fields().find(|field| is_it(field.slot)) {
        return (vec![&field.name], field.private);
    }
    let name = physical.split(['~', '!']).next();
    let in_compound = collection.enforced().find_map(|it| {
        let index = it.indexes.iter().find(|index| is_it(index.slot) || Some(&*index.name) == name)?;
        Some((it.names_in(index), it.fields_in(index).any(|field| field.private)))
    });
    in_compound.unwrap_or_default()
}

/// For how long a folded event's id or `batchId` is known as a duplicate.
const EVENT_IDS_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// The parcels in an inbox that wait for their fold.
pub(crate) const PENDING: &str = "pending";

/// Versions by the id of their item.
pub(crate) const BY_ITEM: &str = "item";
/// The messages in an outbox that are still to be sent, with all that says which is next.
pub(crate) const DUE: &str = "due";
/// What in an outbox some server must come back to.
pub(crate) const WAKE: &str = "wake";

/// A restore that has begun goes on reading the versions that it was checked on.
const VERSIONS_GRACE: Duration = Duration::from_hours(1);

pub(super) fn of_inbox() -> Vec<IndexModel> {
    vec![
        of_those_with(PENDING, doc! {"_id": 1, PENDING: 1}, None),
        of_those_with("folded", doc! {"folded": 1}, Some(EVENT_IDS_KEPT)),
    ]
}

pub(super) fn of_history() -> Vec<IndexModel> {
    vec![
        of_those_with(BY_ITEM, doc! {BY_ITEM: 1, "_id": 1}, None),
        of_those_with("expires", doc! {"expires": 1}, Some(VERSIONS_GRACE)),
    ]
}

pub(super) fn of_outbox() -> Vec<IndexModel> {
    vec![
        of_those_with(DUE, doc! {"_id": 1, DUE: 1, "item": 1, "bytes": 1}, None),
        of_those_with(WAKE, doc! {WAKE: 1, "_id": 1}, None),
    ]
}

/// An index of the documents that have a member called `name`.
fn of_those_with(name: &str, keys: Document, expire_after: Option<Duration>) -> IndexModel {
    let options = IndexOptions::builder()
        .name(name.to_owned())
        .partial_filter_expression(doc! {name: {"$exists": true}});
    IndexModel::builder().keys(keys).options(options.expire_after(expire_after).build()).build()
}

/// A document with an `expires` is deleted at that time.
pub(super) fn of_ledger() -> Vec<IndexModel> {
    let options = IndexOptions::builder().sparse(true).expire_after(Duration::ZERO);
    vec![IndexModel::builder().keys(doc! {"expires": 1}).options(options.build()).build()]
}
