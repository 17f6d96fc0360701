//! The references that a write adds, and whether their targets exist.

use allot_model::{Cell, Column, FieldKey, Item};
use bson::{Bson, Document, doc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::items::{Edit, write::no_such_target};
use crate::items::{partition::Partition, read::BATCH_ITEMS};
use crate::{Error, Result};

/// One id in a reference that has an `onRemove`.
#[derive(Clone, Eq, Hash, PartialEq)]
pub(crate) struct Link {
    pub field: FieldKey,
    /// The key of the collection that it refers to.
    pub target: String,
    pub id: String,
}

/// Items that a later step of an import or a copy writes, by their collection's key. Earlier steps may refer to them, and
/// leave them alone as dependents.
#[derive(Default)]
pub(crate) struct Awaited(HashMap<String, HashSet<String>>);

impl Awaited {
    pub fn add(&mut self, collection: &str, id: &str) {
        self.0.entry(collection.to_owned()).or_default().insert(id.to_owned());
    }

    pub fn written(&mut self, collection: &str, ids: &[String]) {
        self.0.get_mut(collection).into_iter().for_each(|left| ids.iter().for_each(|id| _ = left.remove(id)));
    }

    pub(super) fn has(&self, collection: &str, id: &str) -> bool {
        self.0.get(collection).is_some_and(|ids| ids.contains(id))
    }
}

impl Partition {
    /// Those that `new` has and `old` does not.
    pub fn new_links(&self, old: Option<&Item>, new: &Item) -> Vec<Link> {
        let mut links = Vec::new();
        for (field, target) in self.collection.tied_fields() {
            let (column, Ok(target)) = (Column::of(field), self.view().model.collection(target)) else {
                continue;
            };
            let had: HashSet<_> =
                old.and_then(|old| old.row().cell(&column)).into_iter().flat_map(Cell::ids).collect();
            let ids = new.row().cell(&column).into_iter().flat_map(Cell::ids).filter(|id| !had.contains(id));
            links.extend(ids.map(|id| Link {
                field: field.key,
                target: target.key.clone(),
                id: id.to_owned(),
            }));
        }
        links
    }

    pub fn links_of(&self, edit: &Edit) -> Vec<Link> {
        edit.new.iter().flat_map(|new| self.new_links(edit.old.as_ref(), new)).collect()
    }

    /// Those that name no item.
    pub async fn broken(&self, links: &HashSet<Link>) -> Result<HashSet<Link>> {
        let mut broken = HashSet::default();
        for (target, links) in links.iter().into_group_map_by(|link| &link.target) {
            let (target, mut found) =
                (self.beside(self.site.collection_in(self.database, target)?), HashSet::default());
            let mut keep = |item: Item| {
                found.insert(item.id().to_owned());
                Ok(true)
            };
            let ids = links.iter().map(|link| link.id.as_str()).collect_vec();
            target.find_among(ids, Document::new(), Some(doc! {"_id": 1}), &mut keep).await?;
            broken.extend(links.into_iter().filter(|link| !found.contains(&link.id)).cloned());
        }
        Ok(broken)
    }

    /// Keeps others from removing the targets of some edits until the transaction ends, and returns the links that have
    /// none yet. A bit of each target's stamp is flipped twice, which leaves it just as it was. Call this before the edits
    /// are sent, so that a busy target has the least time to change first.
    pub(crate) async fn hold_targets(&self, edits: &[Edit]) -> Result<HashSet<Link>> {
        let links: HashSet<_> = edits.iter().flat_map(|edit| self.links_of(edit)).collect();
        let transaction =
            self.transaction.as_ref().ok_or_else(|| Error::internal("a link needs a transaction"))?;
        let mut are_all_there = true;
        for (target, ids) in links.iter().map(|link| (&link.target, &link.id)).unique().into_group_map() {
            let target = self.beside(self.site.collection_in(self.database, target)?);
            for ids in ids.chunks(BATCH_ITEMS) {
                let keys = ids.iter().map(|id| Bson::from(target.prefix().key(*id))).collect_vec();
                for _ in 0..2 {
                    let flip = target
                        .physical
                        .update_many(doc! {"_id": {"$in": &keys}}, doc! {"$bit": {"w": {"xor": 1_i64}}});
                    are_all_there &= flip.session(&mut *transaction.session().await?).await?.matched_count
                        == ids.len() as u64;
                }
            }
        }
        if are_all_there { Ok(HashSet::default()) } else { self.broken(&links).await }
    }

    pub fn no_target(&self, link: &Link) -> Error {
        let field = self.collection.enforced_fields().find(|field| field.key == link.field);
        // A private reference may have a default.
        match field.filter(|field| field.is_writable_by(self.role)) {
            Some(field) => {
                no_such_target(&link.id).at(format_args!("{}.{}", self.collection.name, field.name))
            }
            None => {
                crate::error!(Conflict, "A default of {} names no item. Ask an admin.", self.collection.name)
            }
        }
    }
}
