//! Subscriptions: what a write to an item means to one caller with one filter.

use std::sync::Arc;

use allot_model::{Action, Caller, Cell, ChangeKind, Condition, Filter, Item, Matched, Reference, refuse};
use bson::Bson;

use super::{handle::Items, journal::is_change, query::Scope};
use crate::Result;
use crate::admission::Account;
use crate::mongo::{Write, WriteReceiver};
use crate::site::{Site, SiteHandle, Store};

/// A change to what a caller's list would show.
pub struct Change {
    pub kind: ChangeKind,
    /// For a removal, this is the item as it last was, and only its id is shown.
    pub item: Item,
}

/// The writes to one collection from now on. It holds no handle while it waits.
pub struct Feed {
    writes: WriteReceiver,
    store: Arc<Store>,
    caller: Arc<Caller>,
    account: Account,
    site: Arc<Site>,
    collection_key: String,
}

impl Feed {
    /// Waits for a write, or for a change to the site. It returns a new handle, so the site's current rules apply,
    /// with an account of its own.
    pub async fn next(&mut self) -> Result<(SiteHandle, Option<Arc<Write>>)> {
        let write = tokio::select! {
            write = self.writes.next() => Some(write?),
            () = self.site.outdated() => None,
        };
        let handle = self.store.handle(&self.caller, &self.account.another()).await?;
        let site = handle.site();
        if site.key != self.site.key || site.placement != self.site.placement {
            refuse!(Unavailable, "The site was moved or restored. Subscribe again.");
        }
        let [Some(was), Some(is)] =
            [&self.site, site].map(|site| site.definitions.collection_by_key(&self.collection_key))
        else {
            refuse!(NotFound, "The collection was removed.");
        };
        if !self.caller.is_admin() && !was.permissions.read_alike(&is.permissions) {
            refuse!(Unavailable, "The rules on who may read these items have changed. Subscribe again.");
        }
        self.site = site.clone();
        Ok((handle, write))
    }
}

impl Items {
    pub async fn feed(&self) -> Result<Feed> {
        self.viewer().require(Action::Read, &self.collection)?;
        let (store, partition) = (self.handle.store().clone(), self.partition());
        let (cluster, load) = (&partition.site.storage.cluster, partition.site.load.clone());
        let charge = Box::new(move |bytes| Some(Box::new(load.try_take_memory(bytes)?) as _));
        Ok(Feed {
            writes: store
                .change_streams
                .subscribe(cluster, &partition.physical, partition.prefix(), charge)
                .await?,
            account: self.handle.account().clone(),
            caller: self.handle.caller().clone(),
            site: self.handle.site().clone(),
            collection_key: self.collection.key.clone(),
            store,
        })
    }

    pub async fn change(&self, write: &Write, filter: &Filter) -> Result<Option<Change>> {
        if !is_change(write.before.as_ref(), write.after.as_ref()) {
            return Ok(None);
        }
        let (before, after) =
            (self.listed(&write.before, filter).await?, self.listed(&write.after, filter).await?);
        Ok(after.or(before).map(|item| Change { kind: ChangeKind::of(before, after), item: item.clone() }))
    }

    /// The item, if the caller's list would show it.
    async fn listed<'a>(&self, item: &'a Option<Item>, filter: &Filter) -> Result<Option<&'a Item>> {
        let Some(item) = item else { return Ok(None) };
        let row = item.row();
        if !self.readable(|| Scope::of_items([item], &self.collection)).await?.matches(&row) {
            return Ok(None);
        }
        let mut matched = Vec::new();
        for Reference { near, target, filter: on_id, .. } in filter.references() {
            let ids = self.related(target)?.referred(row.cell(near), &on_id.resolve([])?).await?;
            matched.push(Matched { ids, among: None });
        }
        Ok(filter.resolve(matched)?.matches(&row).then_some(item))
    }

    /// The ids in a reference that pass a test on `_id`, and name an item that the caller can read.
    async fn referred(&self, reference: Option<Cell<'_>>, on_id: &Condition) -> Result<Vec<Bson>> {
        let passes = |id: &&str| on_id.matches(&Item::new(bson::rawdoc! {"_id": {"_id": *id}}).row());
        let ids = Vec::from_iter(reference.into_iter().flat_map(Cell::ids).filter(passes));
        Ok(self.get(&ids).await?.iter().map(|item| item.id().into()).collect())
    }
}
