//! Updates and removals of all the items that match a filter. Each is atomic for one item at a time.

use std::sync::Arc;

use mongodb::options::FindOptions;

use super::{Patch, rewrite::Verdict};
use crate::{
    Access, Result,
    items::{
        Filter, Item, Items,
        partition::{BATCH_BYTES, BATCH_ITEMS},
        query::{Condition, Route},
    },
    quoted, refuse,
};

impl Items {
    /// How many items it changed.
    pub async fn update_many(&self, filter: &Filter, patch: Patch) -> Result<u64> {
        if patch.is_empty() {
            refuse!(BadInput, "The update changes nothing. Give set or increment.");
        }
        let items = self.clone();
        let decide = move |item: &Item| {
            let patched = items
                .patched(item, &patch)
                .map_err(|error| error.at(format_args!("Item {}", quoted(item.id()))));
            patched.map(Verdict::Put)
        };
        self.rewrite_matching(self.collection.permissions.update, "update", filter, decide).await
    }

    /// How many items it removed.
    pub async fn remove_many(&self, filter: &Filter) -> Result<u64> {
        self.rewrite_matching(self.collection.permissions.remove, "remove", filter, |_| Ok(Verdict::Remove))
            .await
    }

    async fn rewrite_matching(
        &self,
        access: Access,
        action: &str,
        filter: &Filter,
        decide: impl Fn(&Item) -> Result<Verdict> + Send + Sync + 'static,
    ) -> Result<u64> {
        self.viewer().require(access, action, &self.collection)?;
        let condition =
            Condition::all([self.matching(filter).await?.condition, self.viewer().granted(access)]);
        let batches = self.rehearse(condition.clone(), &decide).await?;
        self.admit(batches.iter().map(Vec::len).sum())?;
        let decide = Arc::new(move |item: Option<&Item>| match item {
            Some(item) if condition.matches(&item.row()) => decide(item),
            _ => Ok(Verdict::Leave),
        });
        let mut count = 0;
        for ids in batches {
            let decide = decide.clone();
            let rewrite = self.write(|partition| async move {
                partition
                    .rewrite(&Vec::from_iter(ids.iter().map(String::as_str)), |_, item| decide(item))
                    .await
            });
            let results = rewrite.await?;
            count += results.iter().flatten().flatten().count() as u64;
            match results.into_iter().find_map(Result::err) {
                Some(error) if self.is_in_transaction() => return Err(error),
                Some(error) => {
                    return Err(error.at(format_args!("It changed {count} items, and then stopped")));
                }
                None => {}
            }
        }
        Ok(count)
    }

    /// Tries the change on every matching item without storing it, so that a change that one of them cannot
    /// take alters none. Custom indexes are not tried. Returns their ids in batches.
    async fn rehearse(
        &self,
        condition: Condition,
        decide: &(impl Fn(&Item) -> Result<Verdict> + Sync),
    ) -> Result<Vec<Vec<String>>> {
        let partition = self.partition();
        let route = Route::choose(&partition, condition, None);
        let unique = self
            .collection
            .fields
            .iter()
            .filter(|field| field.index == crate::definitions::IndexKind::Unique);
        let unique = Vec::from_iter(unique.filter_map(|field| field.slot).map(|slot| slot.to_string()));
        let mut previous: Option<Item> = None;
        let (mut batches, mut batch, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut seen = foldhash::HashSet::default();
        let mut each = |item: Item| {
            // A cursor can meet an item again when a concurrent write moves it in the index.
            if !seen.insert(item.id().to_owned()) {
                return Ok(true);
            }
            if let Verdict::Put(new) = decide(&item)? {
                // Setting a UNIQUE field gives each item the same value as the one before.
                let held =
                    |item: &Item, slot: &str| item.stored().get(slot).ok().flatten().map(bson::RawBson::from);
                let shared = |slot: &&String| {
                    held(&new, slot).is_some_and(|value| {
                        previous.as_ref().and_then(|item| held(item, slot)) == Some(value)
                    })
                };
                if let Some(slot) = unique.iter().find(shared) {
                    return Err(partition.duplicate(slot, &new));
                }
                previous = Some(new);
            }
            batch.push(item.id().to_owned());
            bytes += item.size();
            if batch.len() == BATCH_ITEMS || bytes >= BATCH_BYTES {
                batches.push(std::mem::take(&mut batch));
                bytes = 0;
            }
            Ok(true)
        };
        partition.find(route.filter(), route.hint(), FindOptions::default(), &mut each).await?;
        batches.extend((!batch.is_empty()).then_some(batch));
        Ok(batches)
    }
}
