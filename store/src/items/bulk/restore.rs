//! `restoreItems`: makes items what they were at some time.
//!
//! An item was then its first version that was replaced later. One with no such version has not changed.

use allot_model::{Draft, Item, Role, quoted, refuse, time};
use bson::doc;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;
use jiff::Timestamp;
use mongodb::options::FindOptions;

use super::{Action, Edit, Head, Preflight, Unedited};
use crate::Result;
use crate::items::journal::{Version, names_after};
use crate::items::{Awaited, Items};
use crate::items::{
    partition::Partition,
    read::{BATCH_BYTES, BATCH_ITEMS},
};
use crate::mongo::{clock, indexes};

/// What the history has of an item after some time.
struct Since {
    /// The stored id of its first version.
    first: String,
    highest_revision: i32,
}

type EachEdit<'a> = &'a mut (dyn FnMut(Edit) -> Result<()> + Send);

impl Items {
    /// How many items it changed, or would. It releases the handle.
    pub async fn restore(&self, as_of: Timestamp, ids: Option<Vec<String>>, dry_run: bool) -> Result<u64> {
        self.handle.require_admin("restore items")?;
        self.handle.store().catalog.require_upgraded("History").await?;
        let (items, exclusive) = self.wait_for_large_write(Vec::new()).await?;
        let partition = items.partition();
        partition.require_history_from(as_of).await?;
        let ids = match ids {
            Some(ids) => ids.into_iter().filter(|id| id.len() <= self.limits().max_name_bytes).collect(),
            None => items.changed_since(as_of).await?,
        };
        let mut preflight = Preflight::new(partition.clone());
        for ids in ids.iter().map(String::as_str).collect_vec().chunks(BATCH_ITEMS) {
            items
                .handle
                .account()
                .paced(partition.restorations(ids, as_of, &mut |edit| preflight.add(&edit)))
                .await?;
        }
        let (count, growth) = (preflight.items(), preflight.growth);
        let plan = Preflight::finish_together(vec![preflight], Unedited::KeepAll).await?.0.swap_remove(0);
        partition.site.check_quota_for_restore(growth).await?;
        if dry_run {
            items.handle.release();
            return Ok(count as u64);
        }
        items.admit(count)?;
        let head = Head::new(self.handle.caller(), &self.collection, Action::Restore { as_of });
        items.apply(head, plan, exclusive).await
    }

    async fn changed_since(&self, as_of: Timestamp) -> Result<IndexSet<String>> {
        let (history, mut ids) = (self.partition().in_history(), IndexSet::new());
        let mut keep = |version: Item| {
            let id = version.stored().get_str("item")?;
            if ids.insert(id.to_owned()) {
                self.handle.account().hold_idle(2 * (id.len() + size_of::<String>()))?;
            }
            Ok(true)
        };
        let options = FindOptions::builder().projection(doc! {"_id": 0, "item": 1}).build();
        history.find(history.versions_after(as_of), indexes::BY_KEY.into(), options, &mut keep).await?;
        Ok(ids)
    }
}

impl Partition {
    /// One step, in the partition's transaction. Returns how many items it changed.
    pub(super) async fn restore(&self, ids: &[&str], as_of: Timestamp, trade: bool) -> Result<u64> {
        let mut edits = Vec::new();
        let mut keep = |edit| {
            edits.push(edit);
            Ok(())
        };
        self.restorations(ids, as_of, &mut keep).await?;
        // An item may refer to one that a later step brings back.
        let links = edits.iter().flat_map(|edit| self.links_of(edit));
        let targets: HashSet<_> =
            links.filter(|it| it.target == self.collection.key).map(|it| it.id).collect();
        let mut awaited = Awaited::default();
        for targets in targets.iter().map(String::as_str).collect_vec().chunks(BATCH_ITEMS) {
            let coming = self.first_versions(targets, as_of).await?;
            coming.keys().for_each(|id| awaited.add(&self.collection.key, id));
        }
        self.write_edits(&edits, trade, &awaited).await?;
        self.note_absences(&edits).await.and(Ok(edits.len() as u64))
    }

    async fn require_history_from(&self, as_of: Timestamp) -> Result<()> {
        let (retention, name) = (self.collection.history, &self.collection.name);
        if retention.days == 0 {
            refuse!(BadInput, "{name} keeps no history, since its historyDays is 0.");
        }
        self.store.keeps_history(&self.site).await?;
        let begun = self.store.history_begins(&self.site).await?.map_or(i64::MIN, |it| it.timestamp_millis());
        let earliest = begun.max(retention.complete_from(clock::now()).as_millisecond());
        if as_of.as_millisecond() < earliest {
            refuse!(
                BadInput,
                "The history of {name} goes back to {}, and asOf is earlier.",
                time::display(earliest)
            );
        }
        Ok(())
    }

    /// Gives the edit for each of the items that was something else at `as_of`. It holds few of them at a time.
    async fn restorations(&self, ids: &[&str], as_of: Timestamp, each: EachEdit<'_>) -> Result<()> {
        let mut unread = self.first_versions(ids, as_of).await?;
        while !unread.is_empty() {
            let mut were = self.read_some_versions(&mut unread).await?;
            were.retain(|_, (it, _)| {
                it.was.is_none() || it.inserted.timestamp_millis() <= as_of.as_millisecond()
            });
            let ids = were.keys().cloned().collect_vec();
            let mut restore = |id: &str, old: Option<Item>| match were.remove(id) {
                Some((version, revision)) => {
                    let edit = self
                        .restoration(old, version, revision)
                        .map_err(|error| error.at(format_args!("Item {}", quoted(id))));
                    edit?.map_or(Ok(()), &mut *each)
                }
                None => Ok(()),
            };
            let mut stored = |old: Item| restore(old.id(), Some(old.clone())).and(Ok(true));
            self.find_by_ids(ids.iter().map(String::as_str).collect_vec(), &mut stored).await?;
            ids.iter().try_for_each(|id| restore(id, None))?;
        }
        Ok(())
    }

    /// None if the item is as it was. `revision` is the highest that it had since.
    fn restoration(&self, old: Option<Item>, version: Version, revision: i32) -> Result<Option<Edit>> {
        version.is_whole?;
        let Some(mut was) = version.was else {
            let returned = old.filter(|old| old.inserted() == version.inserted);
            return Ok(returned.map(|old| Edit { old: Some(old), new: None }));
        };
        let is = old.as_ref().map(|old| Draft::of(old, &self.collection)).transpose()?;
        if is.as_ref().is_some_and(|is| is.is_like(&was)) {
            return Ok(None);
        }
        was.bump_revision(is.map_or(revision, |is| is.revision.max(revision)));
        Ok(Some(Edit { old, new: Some(self.item(was, Role::Admin)?) }))
    }

    /// By item, for those that have a version that was replaced after `as_of`.
    async fn first_versions(&self, ids: &[&str], as_of: Timestamp) -> Result<HashMap<String, Since>> {
        let (mut filter, mut found) = (self.versions_after(as_of), HashMap::default());
        filter.insert("item", doc! {"$in": ids});
        let group = doc! {"_id": "$item", "first": {"$min": "$_id"}, "revision": {"$max": "$was._revision"}};
        let mut keep = |group: Item| {
            let (first, highest_revision) = (
                group.stored().get_str("first")?.to_owned(),
                group.stored().get_i32("revision").unwrap_or(0),
            );
            found.insert(group.stored().get_str("_id")?.to_owned(), Since { first, highest_revision });
            Ok(true)
        };
        let pipeline = vec![doc! {"$match": filter}, doc! {"$group": group}];
        self.in_history().aggregate(pipeline, Some(indexes::BY_ITEM.into()), 1, &mut keep).await?;
        Ok(found)
    }

    /// Takes a batch of bytes out of `unread`, and returns each of those items' first version and highest revision.
    async fn read_some_versions(
        &self,
        unread: &mut HashMap<String, Since>,
    ) -> Result<HashMap<String, (Version, i32)>> {
        let filter = doc! {"_id": {"$in": unread.values().map(|since| &since.first).collect_vec()}};
        let (mut were, mut bytes) = (HashMap::default(), 0);
        let mut keep = |stored: Item| {
            let version = self.read_version(stored.stored())?;
            were.extend(
                unread.remove_entry(&version.id).map(|(id, since)| (id, (version, since.highest_revision))),
            );
            bytes += stored.size();
            Ok(bytes < BATCH_BYTES)
        };
        self.in_history().find(filter, indexes::BY_KEY.into(), FindOptions::default(), &mut keep).await?;
        if bytes < BATCH_BYTES && !unread.is_empty() {
            refuse!(Conflict, "Some of the versions have expired meanwhile. Give a later asOf.");
        }
        Ok(were)
    }

    fn versions_after(&self, as_of: Timestamp) -> bson::Document {
        self.version_section().after(&self.site.key, Some(&names_after(as_of)))
    }
}
