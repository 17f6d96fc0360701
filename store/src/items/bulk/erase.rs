//! Removes one member's items from a collection, or takes their owner away.

use allot_model::{Column, Condition, Draft, Item, OnRemove, Tie, quoted, refuse};
use bson::doc;
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::{Edit, Preflight};
use crate::items::{Awaited, BATCH_ITEMS, Partition, query::IndexPlan};
use crate::mongo::{DataKind, Section, clock};
use crate::{Error, Result};

impl Partition {
    pub async fn plan_erasure(&self, member: &str, keeps: bool) -> Result<Preflight> {
        let (plan, mut preflight) = (
            IndexPlan::choose(self, Condition::equals(Column::OWNER, member), None),
            Preflight::new(self.clone()),
        );
        let mut add = |item| preflight.add(&self.erasure_of(item, keeps)?).and(Ok(true));
        self.find(
            plan.filter(),
            plan.hint(),
            FindOptions::builder().batch_size(BATCH_ITEMS as u32).build(),
            &mut add,
        )
        .await?;
        Ok(preflight)
    }

    /// Refuses to remove items if a cascade would take along one of the member's in a collection that is kept.
    pub async fn require_kept_stay(&self, ids: &[String], member: &str, keep: &[String]) -> Result<()> {
        let mut visit = |_, tie: &Tie, item: &Item| {
            let (is_owned, is_kept) =
                (item.stored().get_str("_owner").ok() == Some(member), keep.contains(&tie.from.key));
            if is_owned && is_kept && tie.on_remove == OnRemove::Cascade {
                let (id, from, removed) = (quoted(item.id()), &tie.from.name, &self.collection.name);
                refuse!(
                    Conflict,
                    "{id} of {from} is to be kept, but a CASCADE from {removed} would remove it. Keep {removed} too, or clear the reference."
                );
            }
            Ok(!is_owned || is_kept)
        };
        self.visit_dependents(&ids.iter().map(String::as_str).collect_vec(), &mut visit).await.map(drop)
    }

    /// One step, in the partition's transaction. The items' history and baselines go too.
    pub async fn erase(self, member: &str, keeps: bool, ids: &[String], awaited: &Awaited) -> Result<()> {
        let within = Self { forgets: Some(member.to_owned()), ..self };
        let stored = within.by_id(ids.iter().map(String::as_str).collect(), None).await?;
        let owned = stored.into_values().filter(|item| within.is_forgotten(Some(item)));
        let edits: Vec<_> = owned.map(|item| within.erasure_of(item, keeps)).try_collect()?;
        within.write_edits(&edits, false, awaited).await?;

        let (site, ids) = (&within.site, edits.iter().map(|edit| edit.item().id()).collect_vec());
        let mut versions = within.version_section().after(&site.key, None);
        versions.insert("item", doc! {"$in": &ids});
        let baselines =
            ids.iter().map(|id| Section::Baselines(&within.collection.key).id(&site.key, id)).collect_vec();
        let transaction =
            within.transaction.as_ref().ok_or_else(|| Error::internal("an erasure needs a transaction"))?;
        for (kind, filter) in
            [(DataKind::History, versions), (DataKind::Ledger, doc! {"_id": {"$in": baselines}})]
        {
            site.storage[kind].delete_many(filter).session(&mut *transaction.session().await?).await?;
        }
        Ok(())
    }

    /// No rule is checked, since none can stop an erasure.
    fn erasure_of(&self, old: Item, keeps: bool) -> Result<Edit> {
        let disowned = || {
            let mut draft =
                Draft { owner: None, updated: clock::date(), ..Draft::of(&old, &self.collection)? };
            draft.bump_revision(draft.revision);
            draft.stamped(self.prefix(), &self.collection, rand::random())
        };
        Ok(Edit { new: keeps.then(disowned).transpose()?, old: Some(old) })
    }
}
