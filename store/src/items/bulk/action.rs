//! What a bulk write does, and how a step of it is applied.

use std::sync::Arc;

use allot_model::{Caller, Collection, Database, FieldKey, Item, Role, quoted, refuse};
use bson::{RawArrayBuf, RawBsonRef, RawDocumentBuf};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Edit, step::Stepper};
use crate::items::write::{ImportedRow, Patch};
use crate::items::{partition::Partition, ties::Awaited};
use crate::site::{Store, Transaction};
use crate::{Error, Result};

/// What a bulk write does.
#[derive(Deserialize, Serialize)]
pub(crate) struct Head {
    pub(super) database: Database,
    /// The key of the collection.
    pub(super) collection: String,
    /// The caller's `sub`.
    by: Option<String>,
    /// The collection's last field, when the write was checked.
    last_field: FieldKey,
    action: Action,
}

/// Each `filter` is a MongoDB query. An item that no longer matches it is left alone.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Action {
    /// `_updateMany`, by a caller of this role.
    Update { filter: RawDocumentBuf, patch: Patch, role: Role },
    /// `_removeMany`.
    Remove { filter: RawDocumentBuf },
    /// An import. Fields that were added after `last_field` get their defaults.
    Save { last_field: FieldKey },
    /// `restoreItems`.
    Restore { as_of: Timestamp },
}

/// The ids of a step's items or, for a save, the items themselves.
pub(crate) struct Step {
    pub entries: RawArrayBuf,
    pub trade: bool,
}

impl Step {
    pub(super) fn take(&self, most: usize) -> Result<(Vec<RawBsonRef<'_>>, RawArrayBuf)> {
        let mut taken: Vec<_> = (&self.entries).into_iter().try_collect()?;
        let rest = taken.split_off(if self.trade { taken.len() } else { most.min(taken.len()) });
        Ok((taken, rest.into_iter().collect()))
    }
}

impl Head {
    pub fn new(caller: &Caller, collection: &Collection, action: Action) -> Self {
        Self {
            database: caller.database,
            collection: collection.key.clone(),
            by: caller.subject.clone(),
            last_field: collection.last_settled_field(),
            action,
        }
    }

    /// Applies a whole step, and returns how many items it changed.
    pub async fn apply_whole(&self, partition: &Partition, step: &Step) -> Result<u64> {
        self.apply(partition, &step.take(usize::MAX)?.0, step.trade).await
    }

    /// The collection that the write is for, as a transaction sees it.
    pub fn partition(&self, store: &Arc<Store>, transaction: Transaction) -> Result<Partition> {
        Partition::within(store, transaction, self.database, &self.collection, self.by.clone())
    }

    pub(super) async fn apply(
        &self,
        partition: &Partition,
        entries: &[RawBsonRef<'_>],
        trade: bool,
    ) -> Result<u64> {
        if partition.collection.was_converted_since(self.last_field) {
            refuse!(Conflict, "A field of {} has changed its type meanwhile.", partition.collection.name);
        }
        let at = |id: &str, error: Error| error.at(format_args!("Item {}", quoted(id)));
        let ids = || entries.iter().filter_map(|id| id.as_str());
        let mut awaited = Awaited::default();
        let edits: Vec<_> = match &self.action {
            Action::Update { filter, patch, role } => {
                let edit = |old: Item| match patch.apply(&old, partition, *role) {
                    Ok(new) => Ok(Edit { old: Some(old), new: Some(new) }),
                    Err(error) => Err(at(old.id(), error)),
                };
                partition.matching_among(ids(), filter).await?.into_iter().map(edit).try_collect()?
            }
            Action::Remove { filter } => {
                let items = partition.matching_among(ids(), filter).await?;
                items.into_iter().map(|old| Edit { old: Some(old), new: None }).collect()
            }
            Action::Restore { as_of } => return partition.restore(&ids().collect_vec(), *as_of, trade).await,
            Action::Save { last_field } => {
                let unpack = |entry: &RawBsonRef<'_>| ImportedRow::unpack(*entry, *last_field, partition);
                let rows: Vec<_> = entries.iter().map(unpack).try_collect()?;
                rows.iter().flat_map(|row| &row.awaits).for_each(|id| awaited.add(&self.collection, id));
                let mut stored =
                    partition.by_id(rows.iter().filter_map(ImportedRow::given_id).collect(), None).await?;
                let edit = |row: &ImportedRow| {
                    let old = stored.remove(row.id());
                    let Some(draft) = row.over(old.as_ref(), &partition.collection)? else { return Ok(None) };
                    let new = partition.item(draft, Role::Admin).map_err(|error| at(row.id(), error))?;
                    Result::<_>::Ok(Some(Edit { old, new: Some(new) }))
                };
                rows.iter().map(edit).flatten_ok().try_collect()?
            }
        };
        partition.write_edits(&edits, trade, &awaited).await.map(|()| edits.len() as u64)
    }
}

/// Applies a step without staging it, so the write stops if this server dies. It is for while servers of format 1 still
/// run.
pub(crate) async fn write_unstaged(
    store: &Arc<Store>,
    site_key: &str,
    head: &Head,
    mut step: Step,
    applied: &mut u64,
) -> Result<()> {
    let mut stepper = Stepper::new(store, site_key);
    while !step.entries.is_empty() {
        let work = |transaction, most| {
            let step = &step;
            async move {
                let (entries, rest) = step.take(most)?;
                Ok((head.apply(&head.partition(store, transaction)?, &entries, step.trade).await?, rest))
            }
        };
        let (changed, rest) = stepper.commit(work).await.map_err(|error| error.after_changing(*applied))?;
        (*applied, step.entries) = (*applied + changed, rest);
    }
    Ok(())
}
