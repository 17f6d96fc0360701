//! The values that items have in a unique index, and the items that have some values.

use allot_model::{Item, identity};
use bson::{Bson, Document, RawBsonRef, doc};
use itertools::Itertools;
use mongodb::options::FindOptions;
use sha2::{Digest, Sha256};

use super::partition::Partition;
use crate::{Result, mongo::Unique};

/// A hash of an item's values in one index.
pub(crate) type Key = [u8; 16];

/// An item's values in an index. None if it lacks any, since it is then not in the index.
pub(super) fn values(index: &Unique, item: &Item) -> Option<Vec<Bson>> {
    let at = |path: &String| {
        let value = path.split('.').try_fold(RawBsonRef::Document(item.stored()), |within, name| {
            within.as_document()?.get(name).ok()?
        });
        Bson::try_from(value?).ok()
    };
    index.paths.iter().map(at).collect()
}

/// `index` tells apart the indexes whose keys are kept together.
pub(crate) fn key(index: usize, values: &[Bson]) -> Key {
    let digest = Sha256::digest(format!("{index} {:?}", values.iter().map(identity).collect_vec()));
    std::array::from_fn(|at| digest[at])
}

/// Matches the items that have any of these values. Those that differ in the last alone share a branch.
pub(super) fn holders(partition: &Partition, index: &Unique, wanted: Vec<Vec<Bson>>) -> Document {
    let leading = |values: &Vec<Bson>| key(0, &values[..values.len() - 1]);
    let branches = wanted.into_iter().into_group_map_by(leading).into_values().map(|mut alike| {
        let last = doc! {"$exists": true, "$in": alike.iter_mut().filter_map(Vec::pop).collect_vec()};
        let tests = alike.swap_remove(0).into_iter().map(|value| doc! {"$eq": value}).chain([last]);
        let mut branch = partition.prefix().filter();
        branch.extend(index.paths.iter().cloned().zip(tests.map(Bson::from)));
        branch
    });
    doc! {"$or": branches.collect_vec()}
}

/// The id of the item that has these values.
pub(super) async fn holder(partition: &Partition, index: &Unique, values: &[Bson]) -> Result<Option<String>> {
    let (filter, mut id) = (holders(partition, index, vec![values.to_vec()]), None);
    let options = FindOptions::builder().projection(doc! {"_id": 1}).limit(1).build();
    let mut keep = |holder: Item| {
        id = Some(holder.id().to_owned());
        Ok(true)
    };
    partition.find_in(None, filter, index.name.clone(), options, &mut keep).await.and(Ok(id))
}
