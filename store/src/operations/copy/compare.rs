//! Reads an item in both of a site's databases, beside its baseline, and decides what a copy does with it.

use std::collections::{BTreeMap, VecDeque};

use allot_model::{Collection, Database, Draft, Item, Place, Role};
use bson::{Bson, doc};
use futures::TryStreamExt;
use itertools::Itertools;

use super::baseline::{Baseline, Hashes};
use crate::Result;
use crate::catalog::CopyMode;
use crate::items::{BATCH_ITEMS, Edit, Partition};
use crate::mongo::{DataKind, Section, clock};
use crate::site::Transaction;

/// One collection in both databases.
pub(super) struct Databases {
    pub source: Partition,
    pub target: Partition,
}

/// One id's item in each database, and its baseline.
#[derive(Default)]
pub(super) struct Versions {
    source: Option<Item>,
    target: Option<Item>,
    baseline: Option<Baseline>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum CopyOutcome {
    /// The target has the source's item, or is given it.
    Copied,
    Removed,
    /// It was changed or removed in the target alone.
    Kept,
    Conflict,
    /// The source lacks it, and the copy does not remove it.
    Ignored,
}

pub(super) struct Decision {
    pub outcome: CopyOutcome,
    pub edit: Option<Edit>,
    /// None if the baseline stays, and `Some(None)` if it is to be deleted.
    pub baseline: Option<Option<Baseline>>,
    /// The size of the items that were read.
    pub bytes: usize,
}

impl Databases {
    pub fn decide(&self, versions: Versions, mode: CopyMode, overwrite: bool) -> Result<Decision> {
        let Versions { source, target, baseline } = versions;
        let (collection, limits) = (self.shared(), &self.target.store.limits);
        let [ours, theirs] = [&source, &target].map(|item| Some(Hashes::of(item.as_ref()?, collection)));
        let changed = |item: &Hashes, other: &Option<Hashes>| {
            baseline.as_ref().map(|baseline| baseline.was_changed(item, other.as_ref(), collection, limits))
        };
        let outcome = match (&ours, &theirs) {
            (None, None) => CopyOutcome::Ignored,
            (None, Some(_)) if mode == CopyMode::Merge => CopyOutcome::Ignored,
            (None, Some(theirs)) if overwrite || changed(theirs, &None) == Some(false) => {
                CopyOutcome::Removed
            }
            (None, Some(_)) => CopyOutcome::Conflict,
            (Some(_), _) if overwrite || ours == theirs => CopyOutcome::Copied,
            (Some(ours), None) => match changed(ours, &None) {
                None => CopyOutcome::Copied,
                Some(false) => CopyOutcome::Kept,
                Some(true) => CopyOutcome::Conflict,
            },
            (Some(from), Some(to)) => match changed(from, &theirs).zip(changed(to, &ours)) {
                None if from.differ_only_in_creation(to) => CopyOutcome::Copied,
                Some((true, false)) => CopyOutcome::Copied,
                Some((false, true)) => CopyOutcome::Kept,
                _ => CopyOutcome::Conflict,
            },
        };
        let bytes = source.iter().chain(&target).map(Item::size).sum();
        let (is_alike, is_gone) =
            (ours == theirs, outcome == CopyOutcome::Removed || ours.is_none() && theirs.is_none());
        let next = match ours.filter(|_| outcome == CopyOutcome::Copied) {
            Some(hashes) => Some(Some(Baseline::new(hashes, collection))),
            None => is_gone.then_some(None),
        };
        let edit = match (outcome, source) {
            (CopyOutcome::Copied, Some(item)) if overwrite || !is_alike => self.copy_of(&item, target)?,
            (CopyOutcome::Removed, _) => Some(Edit { old: target, new: None }),
            _ => None,
        };
        Ok(Decision {
            outcome,
            edit,
            baseline: next.filter(|next| *next != baseline && self.has_baselines()),
            bytes,
        })
    }

    /// Live's definition. A copy compares no drafts, and leaves their values in the sandbox alone.
    fn shared(&self) -> &Collection {
        &(if self.target.database == Database::Live { &self.target } else { &self.source }).collection
    }

    /// The write that copies an item. None if the target has exactly that item, so that subscribers hear of no change.
    fn copy_of(&self, item: &Item, old: Option<Item>) -> Result<Option<Edit>> {
        let (target, collection) = (&self.target, &self.target.collection);
        let mut draft = Draft { revision: 1, inserted: clock::date(), ..Draft::of(item, self.shared())? };
        for field in collection.fields.iter().filter(|field| field.draft) {
            let value = match &old {
                Some(old) => old.row().at(&Place::Field(field.key)).map(Bson::try_from).transpose()?.into(),
                None => field.default_value(&target.store.limits)?,
            };
            draft.set(field.key, value);
        }
        if let Some(old) = &old {
            Draft { revision: draft.revision, inserted: draft.inserted, .. } = Draft::of(old, collection)?;
            if draft.clone().stamped(target.prefix(), collection, old.stamp())?.stored() == old.stored() {
                return Ok(None);
            }
            draft.bump_revision(draft.revision);
        }
        Ok(Some(Edit { old, new: Some(target.item(draft, Role::Admin)?) }))
    }

    /// Reads some ids in the transaction.
    pub async fn versions_of(
        &self,
        ids: &[String],
        transaction: &Transaction,
    ) -> Result<BTreeMap<String, Versions>> {
        let mut all = BTreeMap::<_, Versions>::new();
        for (id, item) in self.source.by_id(ids.iter().map(String::as_str).collect(), None).await? {
            all.entry(id).or_default().source = Some(item);
        }
        for (id, item) in self.target.by_id(ids.iter().map(String::as_str).collect(), None).await? {
            all.entry(id).or_default().target = Some(item);
        }
        if self.has_baselines() {
            let (site, mut session) = (&self.target.site, transaction.session().await?);
            let keys = ids.iter().map(|id| self.section().id(&site.key, id)).collect_vec();
            let find = site.storage[DataKind::Ledger]
                .find(doc! {"_id": {"$in": keys}})
                .batch_size(ids.len() as u32 + 1);
            let mut found = find.session(&mut *session).await?;
            while found.advance(&mut session).await? {
                let id = self.section().name(&site.key, found.current().get_str("_id")?);
                all.entry(id.to_owned()).or_default().baseline = Some(Baseline::read(found.current())?);
            }
        }
        Ok(all)
    }

    pub async fn write_baselines(
        &self,
        changed: Vec<(String, Option<Baseline>)>,
        transaction: &Transaction,
    ) -> Result<()> {
        let (site, mut session) = (&self.target.site, transaction.session().await?);
        let keys = changed.iter().map(|(id, _)| self.section().id(&site.key, id)).collect_vec();
        if !keys.is_empty() {
            site.storage[DataKind::Ledger]
                .delete_many(doc! {"_id": {"$in": &keys}})
                .session(&mut *session)
                .await?;
        }
        let stored = changed
            .iter()
            .zip(keys)
            .filter_map(|((_, new), key)| Some(new.as_ref()?.stored(key)))
            .collect_vec();
        if !stored.is_empty() {
            site.storage[DataKind::Ledger].insert_many(stored).session(&mut *session).await?;
        }
        Ok(())
    }

    async fn scan_baselines(&self, after: Option<&str>) -> Result<Vec<(String, Baseline)>> {
        let site = &self.target.site;
        let find = || {
            site.storage[DataKind::Ledger].find(self.section().after(&site.key, after)).sort(doc! {"_id": 1})
        };
        let found = site
            .storage
            .cluster
            .read(|| find().limit(BATCH_ITEMS as i64).batch_size(BATCH_ITEMS as u32))
            .await?;
        let found: Vec<_> = found.try_collect().await?;
        let entry = |stored: &bson::RawDocumentBuf| {
            Ok((self.section().name(&site.key, stored.get_str("_id")?).to_owned(), Baseline::read(stored)?))
        };
        found.iter().map(entry).collect()
    }

    fn has_baselines(&self) -> bool {
        self.target.site.format > 1
    }

    fn section(&self) -> Section<'_> {
        Section::Baselines(&self.target.collection.key)
    }
}

/// Goes through every id of a collection, in order.
#[derive(Default)]
pub(super) struct Scan {
    source: Ahead<Item>,
    target: Ahead<Item>,
    baselines: Ahead<Baseline>,
}

/// What has been read of one sorted list, and not yet handed out.
struct Ahead<T> {
    entries: VecDeque<(String, T)>,
    last: Option<String>,
    has_ended: bool,
}

impl<T> Default for Ahead<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), last: None, has_ended: false }
    }
}

impl<T> Ahead<T> {
    fn needs_more(&self) -> bool {
        self.entries.is_empty() && !self.has_ended
    }

    fn fill(&mut self, batch: impl IntoIterator<Item = (String, T)>) {
        self.entries.extend(batch);
        self.last = self.entries.back().map(|(id, _)| id.clone());
        self.has_ended = self.last.is_none();
    }

    fn take_up_to(&mut self, bound: &str) -> impl Iterator<Item = (String, T)> {
        self.entries.drain(..self.entries.partition_point(|(id, _)| id.as_str() <= bound))
    }
}

impl Scan {
    /// The next ids. It is empty at the end.
    pub async fn next(&mut self, databases: &Databases) -> Result<BTreeMap<String, Versions>> {
        for (ahead, partition) in
            [(&mut self.source, &databases.source), (&mut self.target, &databases.target)]
        {
            if ahead.needs_more() {
                let batch = partition.scan(ahead.last.as_deref()).await?;
                ahead.fill(batch.into_iter().map(|item| (item.id().to_owned(), item)));
            }
        }
        if self.baselines.needs_more() {
            let batch = databases.scan_baselines(self.baselines.last.as_deref()).await?;
            self.baselines.fill(batch);
        }
        let mut all = BTreeMap::<_, Versions>::new();
        // Only ids up to the earliest end of the three batches have been read from all three.
        let bound = [&self.source.last, &self.target.last, &self.baselines.last].into_iter().flatten().min();
        let Some(bound) = bound.cloned() else { return Ok(all) };
        self.source.take_up_to(&bound).for_each(|(id, item)| all.entry(id).or_default().source = Some(item));
        self.target.take_up_to(&bound).for_each(|(id, item)| all.entry(id).or_default().target = Some(item));
        self.baselines
            .take_up_to(&bound)
            .for_each(|(id, was)| all.entry(id).or_default().baseline = Some(was));
        Ok(all)
    }
}
