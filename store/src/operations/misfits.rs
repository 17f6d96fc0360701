//! Finds, without writing, the stored items that a redefinition could not be brought to.

use std::sync::Arc;

use allot_model::{Collection, Database, Draft, Field, Item, OnRemove, Redefinition, quoted};
use itertools::Itertools;

use crate::items::{Edit, Partition, UniqueValues, is_last_batch};
use crate::mongo::indexes;
use crate::site::{Site, Store};
use crate::{Error, Result};

pub(super) struct Misfit {
    /// The field that the item does not fit, as `posts.title`, or else its collection.
    pub path: String,
    pub error: Error,
}

impl Misfit {
    pub fn new(partition: &Partition, id: &str, field: Option<&str>, error: Error) -> Self {
        let (database, id) = (partition.database, quoted(id));
        Self {
            path: [&*partition.collection.name].into_iter().chain(field).join("."),
            error: error
                .at(format_args!("Nothing was changed, because the {database} item {id} would not fit")),
        }
    }
}

/// The first in each collection.
pub(super) async fn misfits(
    store: &Arc<Store>,
    site: &Arc<Site>,
    redefinition: &Redefinition,
) -> Result<Vec<Misfit>> {
    let mut found = Vec::new();
    for next in &redefinition.changed {
        let current = Collection::clone(&*site.collection_by_key(&next.key)?);
        let both =
            Arc::new(Collection { last_field: next.last_field, next: Some(next.clone().into()), ..current });
        for database in [Database::Live, Database::Sandbox] {
            let Some(collection) = both.in_database(database).filter(|it| it.is_being_refitted()) else {
                continue;
            };
            let partition = Partition::new(store.clone(), site.clone(), database, collection);
            if let Some(misfit) = first_misfit(&partition).await? {
                found.push(misfit);
                break;
            }
        }
    }
    Ok(found)
}

async fn first_misfit(partition: &Partition) -> Result<Option<Misfit>> {
    let collection = &partition.collection;
    let (mut unique, mut after) = (UniqueValues::of(collection.next.as_deref().unwrap_or(collection)), None);
    loop {
        let (batch, mut fitted) = (partition.scan(after.as_deref()).await?, Vec::new());
        let fit = async {
            batch.iter().try_for_each(|item| fit(partition, item, &mut unique).map(|it| fitted.push(it)))
        };
        if let Err(misfit) = partition.site.load.paced(fit).await {
            return Ok(Some(misfit));
        }
        let orphan = orphan(partition, &fitted).await?;
        if orphan.is_some() || is_last_batch(&batch) {
            return Ok(orphan);
        }
        after = batch.last().map(|last| last.id().to_owned());
    }
}

fn fit(partition: &Partition, item: &Item, unique: &mut UniqueValues) -> Result<Item, Misfit> {
    let (collection, limits) = (&partition.collection, &partition.store.limits);
    let misfit = |field: Option<&str>, error: Error| Misfit::new(partition, item.id(), field, error);
    let mut draft = Draft::of(item, collection).map_err(|error| misfit(None, error.into()))?;
    draft.fit(collection, limits).map_err(|(Field { name, .. }, error)| {
        misfit(Some(name), error.at(format_args!("{}.{name}", collection.name)).into())
    })?;
    let fitted = draft
        .into_item(partition.prefix(), collection, limits)
        .map_err(|error| misfit(None, error.into()))?;
    unique.note(0, &Edit { old: None, new: Some(fitted.clone()) }).map_err(|repeat| {
        let next = collection.next.as_deref().unwrap_or(collection);
        let field = indexes::fields_of(next, &repeat.index).0.into_iter().exactly_one().ok();
        misfit(field, partition.duplicate(&repeat.index, item))
    })?;
    Ok(fitted)
}

/// An item whose reference is getting an `onRemove`, or other values, and names no item.
pub(super) async fn orphan(partition: &Partition, items: &[Item]) -> Result<Option<Misfit>> {
    let collection = &partition.collection;
    let was_unchecked = |key| collection.field_by_key(key).is_none_or(|it| it.on_remove == OnRemove::Keep);
    let links =
        |item: &Item| partition.new_links(None, item).into_iter().filter(move |it| was_unchecked(it.field));
    let broken = partition.broken(&items.iter().flat_map(links).collect()).await?;
    let broken_link = |item: &Item| links(item).find(|link| broken.contains(link));
    let suspects = items.iter().filter(|item| broken_link(item).is_some()).map(Item::id).collect();
    // An item may have been changed, and its target then removed, since it was read.
    for (id, item) in partition.by_id(suspects, None).await? {
        let item = fit(partition, &item, &mut UniqueValues::of(collection)).unwrap_or(item);
        if let Some(link) = broken_link(&item) {
            let field = collection.enforced_fields().filter(|it| it.key == link.field).last();
            return Ok(Some(Misfit::new(
                partition,
                &id,
                field.map(|it| &*it.name),
                partition.no_target(&link),
            )));
        }
    }
    Ok(None)
}
