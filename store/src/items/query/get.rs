//! Items by id.

use allot_model::Item;

use super::references::Scope;
use crate::items::{partition::Partition, read::Each};
use crate::{Result, items::handle::Items};

impl Items {
    /// Those of the items that exist for the caller, in any order. `ids` has no repeats.
    pub async fn get(&self, ids: &[&str]) -> Result<Vec<Item>> {
        let (rule, partition, load) = (self.read_rule()?, self.partition(), &self.handle.site().load);
        // What needs a lookup is tested once the items are there.
        let readable = rule.without_references();
        let mut items = Vec::new();
        let mut keep = |item: Item| {
            load.observe(item.size());
            if readable.is_everything() || readable.matches(&item.row()) {
                self.handle.spend(item.size())?;
                // A copy, or it would keep the whole reply in memory, with others' items and hidden ones.
                items.push(Item::new(item.stored().to_owned()));
            }
            Ok(true)
        };
        // An id that is too long to be stored cannot match.
        let mut ids =
            Vec::from_iter(ids.iter().copied().filter(|id| id.len() <= self.limits().max_name_bytes));
        ids.sort_unstable();
        if !ids.is_empty()
            && let Some(mut missed) = partition.cached(("get", &ids), &mut keep).await?
        {
            self.fetch(&partition, ids, &mut |item| missed.pass(item)).await?;
            missed.finish();
        }
        if !items.is_empty() && !rule.references().is_empty() {
            let readable = self.readable(|| Scope::of_items(&items, &self.collection)).await?;
            items.retain(|item| readable.matches(&item.row()));
        }
        Ok(items)
    }

    /// A few small items share a command with other requests' gets.
    async fn fetch(&self, partition: &Partition, ids: Vec<&str>, each: Each<'_>) -> Result<()> {
        let share = self.handle.site().load.shared_get(self.handle.account(), ids.len()).await;
        if share.is_none() || partition.transaction.is_some() || partition.choose_near() {
            let _permit = if share.is_none() { Some(partition.throttle(ids.len()).await?) } else { None };
            return Box::pin(partition.find_by_ids(ids, each)).await;
        }
        let keys = ids.iter().map(|id| partition.prefix().raw_key(id)).collect();
        let call = (partition.site.storage.cluster.clone(), keys);
        let items = self.handle.store().gets.submit(&partition.physical, call).await?;
        partition.horizon.as_ref().inspect(|horizon| horizon.advance());
        for item in items {
            each(item)?;
        }
        Ok(())
    }
}
