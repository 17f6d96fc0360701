//! Saves a file's rows as one bulk write, together with the collection or the fields that they need.

use std::sync::Arc;

use allot_model::{
    Code, Collection, CollectionChanges, Draft, Item, NewCollection, NewField, Role, quoted, refuse,
};
use bson::RawArrayBuf;
use itertools::Itertools;
use serde_json::Value;

use super::define::{add_collection, definition_limits, plan_collection};
use crate::catalog::SiteRecord;
use crate::items::{
    Action, Edit, Head, Input, Items, Partition, STEP_BYTES, Staging, Step, UniqueValues, write_unstaged,
};
use crate::mongo::{Growth, indexes};
use crate::site::SiteHandle;
use crate::{Error, Result, error};

/// An import under way. Pass every row to [`Self::check`], and then call [`Self::finish_checking`]. If the rows [are
/// staged](Self::stage), [`Self::commit`] stores them; otherwise [`Self::define`] and [`Self::store`] do.
///
/// Each batch takes a new handle, so that a long import delays no change to the site.
pub struct Import {
    /// Already released, and kept only to be renewed.
    handle: SiteHandle,
    /// The collection as it will be, which the rows are checked against, and as it was, if it existed.
    planned: Arc<Collection>,
    existing: Option<Arc<Collection>>,
    new_fields: Vec<NewField>,
    unique: UniqueValues,
    growth: Growth,
    staging: Option<Staging>,
    stored: u64,
}

fn with_fields(
    handle: &SiteHandle,
    site: &SiteRecord,
    existing: &Collection,
    fields: &[NewField],
) -> Result<Collection> {
    if existing.next.is_some() {
        refuse!(Conflict, "{} is being changed. Import again when that has ended.", existing.name);
    }
    let changes = CollectionChanges { add_fields: fields.to_vec(), ..Default::default() };
    Ok(site.definitions.changed_collection(existing, &changes, definition_limits(handle, site))?)
}

impl Import {
    /// Releases the handle. `existing` is the collection that the file's columns were matched to, if there is one.
    pub fn new(
        handle: &SiteHandle,
        name: &str,
        existing: Option<Arc<Collection>>,
        new_fields: Vec<NewField>,
    ) -> Result<Self> {
        handle.require_admin("import")?;
        handle.release();
        let planned = match &existing {
            None => plan_collection(handle, &new_collection(name, &new_fields))?,
            Some(existing) if new_fields.is_empty() => existing.clone(),
            Some(existing) => with_fields(handle, handle.site(), existing, &new_fields)?.into(),
        };
        let (unique, growth) = (UniqueValues::of(&planned), Growth::default());
        Ok(Self {
            handle: handle.clone(),
            planned,
            existing,
            new_fields,
            unique,
            growth,
            staging: None,
            stored: 0,
        })
    }

    /// Has [`Self::check`] store the rows in the ledger. Returns false while an older server runs, which could not
    /// finish them.
    pub async fn stage(&mut self) -> Result<bool> {
        if self.handle.store().catalog.is_upgraded().await? {
            self.staging = Some(Staging::begin(&self.items().await?.handle).await?);
        }
        Ok(self.staging.is_some())
    }

    /// Refuses a row that could not be saved beside the stored items and the rows before it. `rows` has their numbers.
    pub async fn check(&mut self, inputs: &[Value], rows: &[u64]) -> Result<()> {
        let items = self.items().await?;
        let (partition, inputs) = (items.partition(), parse(&items, inputs, rows)?);
        let mut stored = foldhash::HashMap::default();
        // The stored items may be far larger than their rows, so each is cut down to what the checks need.
        let mut keep = |old: Item| {
            stored.insert(old.id().to_owned(), (old.size(), self.outline(&old, &partition)?));
            Ok(true)
        };
        let given = inputs.iter().filter(|input| input.gives_id && self.existing.is_some());
        partition.find_by_ids(given.map(|input| input.draft.id.as_str()).collect_vec(), &mut keep).await?;
        let mut sizes = Vec::new();
        for (input, &row) in inputs.iter().zip(rows) {
            let (old_size, old) = stored.get(&input.draft.id).cloned().unzip();
            let draft = input.clone().over(old.as_ref(), &self.planned)?;
            let new = partition.item(draft, Role::Admin).map_err(|error| in_row(row, error))?;
            self.growth.count(old_size, Some(new.size()));
            sizes.push(old_size.unwrap_or(0) + new.size());
            if let Err(repeat) = self.unique.note(row as u32, &Edit { old, new: Some(new) }) {
                let fault = format!("It has the same value as row {}, and is UNIQUE.", repeat.earlier);
                return Err(in_row(row, Error::new(Code::BadInput, fault).at(self.place_of(&repeat.index))));
            }
        }
        if let Some(clash) =
            self.unique.clashes(&partition).await?.into_iter().min_by_key(|clash| clash.taker)
        {
            let fault =
                format!("The value must be unique, and is taken by the item {}.", quoted(clash.holder.id()));
            return Err(in_row(
                clash.taker.into(),
                Error::new(Code::AlreadyExists, fault).at(self.place_of(&clash.index)),
            ));
        }
        items.handle.release();
        if let Some(staging) = &mut self.staging {
            for step in steps(inputs, sizes)? {
                staging.add(step).await?;
            }
        }
        Ok(())
    }

    /// Refuses rows that together would take the site past a quota.
    pub async fn finish_checking(&self) -> Result<()> {
        self.items().await?.handle.site().check_quota_for(self.growth, Role::Admin).await
    }

    /// Defines what the staged rows need and saves them, even if this server dies. `progress` is told the share done.
    pub async fn commit(mut self, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        let staging = self.staging.take().ok_or_else(|| Error::internal("an import was not staged"))?;
        let handle = self.prepared_handle().await?;
        handle.release();
        staging.commit(&self.head(), |record| self.redefine(&handle, record), progress).await.map(drop)
    }

    /// Defines what the rows need, for [`Self::store`].
    pub async fn define(self) -> Result<Self> {
        let (handle, import) = (self.prepared_handle().await?, Arc::new(self));
        let (definer, defining) = (handle.clone(), import.clone());
        handle.redefine(move |record| defining.redefine(&definer, record)).await?;
        Arc::into_inner(import).ok_or_else(|| Error::internal("a finished change still holds its import"))
    }

    /// Saves some checked rows at once.
    pub async fn store(&mut self, inputs: &[Value], rows: &[u64]) -> Result<()> {
        let (items, head) = (self.items_through(self.handle.clone()), self.head());
        for step in steps(parse(&items, inputs, rows)?, Vec::new())? {
            write_unstaged(self.handle.store(), &self.handle.site().key, &head, step, &mut self.stored)
                .await?;
        }
        Ok(())
    }

    /// The collection as it would be, unless someone has changed it since the import began.
    async fn items(&self) -> Result<Items> {
        let handle = self.handle.renew().await?;
        self.require_unchanged(handle.site())?;
        Ok(self.items_through(handle))
    }

    fn items_through(&self, handle: SiteHandle) -> Items {
        Items { handle, collection: self.planned.clone(), transaction: None, is_timed: false }
    }

    async fn prepared_handle(&self) -> Result<SiteHandle> {
        let handle = self.items().await?.handle;
        if self.existing.is_none() {
            handle.site().storage.prepare_collection(&self.planned).await?;
        }
        Ok(handle)
    }

    fn require_unchanged(&self, site: &SiteRecord) -> Result<()> {
        if site.key != self.handle.site().key
            || site.definitions.collection(&self.planned.name).ok() != self.existing.as_ref()
        {
            return Err(self.overtaken());
        }
        Ok(())
    }

    /// Adds the collection or its new fields to the record. Returns whether there was anything to add.
    fn redefine(&self, handle: &SiteHandle, record: &mut SiteRecord) -> Result<bool> {
        self.require_unchanged(record)?;
        let defined = match &self.existing {
            None => add_collection(
                handle,
                record,
                &new_collection(&self.planned.name, &self.new_fields),
                &self.planned,
            )?,
            Some(_) if self.new_fields.is_empty() => return Ok(false),
            Some(existing) => {
                let changed = with_fields(handle, record, existing, &self.new_fields)?;
                record.definitions.put(changed)
            }
        };
        if defined == self.planned { Ok(true) } else { Err(self.overtaken()) }
    }

    /// A stored item with only the values that are in a unique index.
    fn outline(&self, item: &Item, partition: &Partition) -> Result<Item> {
        let mut draft = Draft::of(item, &self.planned)?;
        draft.values.retain(|key, _| self.planned.is_in_unique_index(*key));
        Ok(draft.stamped(partition.prefix(), &self.planned, 0)?)
    }

    fn overtaken(&self) -> Error {
        let name = &self.planned.name;
        error!(Conflict, "The definition of {name} changed meanwhile, and nothing was stored. Import again.")
    }

    fn head(&self) -> Head {
        let action = Action::Save { last_field: self.planned.last_field };
        Head { database: self.handle.caller().database, collection: self.planned.key.clone(), action }
    }

    fn place_of(&self, index: &str) -> String {
        format!(
            "{}.{}",
            self.planned.name,
            indexes::fields_of(&self.planned, index).map(|(name, _)| name).join(", ")
        )
    }
}

fn new_collection(name: &str, fields: &[NewField]) -> NewCollection {
    NewCollection { name: name.to_owned(), fields: fields.to_vec(), ..Default::default() }
}

fn parse(items: &Items, inputs: &[Value], rows: &[u64]) -> Result<Vec<Input>> {
    inputs
        .iter()
        .zip(rows)
        .map(|(json, row)| items.input(json).map_err(|error| in_row(*row, error)))
        .collect()
}

/// Cuts the inputs into steps. `sizes` has each item's bytes before and after the write, where they are known.
fn steps(inputs: Vec<Input>, sizes: Vec<usize>) -> Result<Vec<Step>> {
    let (mut steps, mut room) = (Vec::new(), 0_usize);
    for (at, input) in inputs.into_iter().enumerate() {
        let packed = input.pack()?;
        let bytes = packed.as_bytes().len().max(sizes.get(at).copied().unwrap_or(0));
        if bytes > room {
            steps.push(Step { entries: RawArrayBuf::new(), trade: false });
            room = STEP_BYTES;
        }
        room = room.saturating_sub(bytes);
        steps.last_mut().into_iter().for_each(|step| step.entries.push(&packed));
    }
    Ok(steps)
}

fn in_row(row: u64, error: Error) -> Error {
    error.at(format_args!("Row {row}"))
}
