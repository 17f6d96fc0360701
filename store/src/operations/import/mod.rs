//! Saves a file's rows as one bulk write, together with the collection or the fields that they need.

mod links;
mod lock;
mod matcher;
mod target;

use std::sync::Arc;

use allot_model::{Code, Collection, Item, Role, quoted};
use bson::RawArrayBuf;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::links::Links;
pub use self::lock::ImportLock;
use self::matcher::Matcher;
pub use self::target::{ImportTarget, RowKey};
use super::define::{redefine_as, shown};
use super::redefine::Prepared;
use crate::catalog::SiteRecord;
use crate::items::{
    Action, Edit, Head, ImportedRow, Items, Partition, STEP_BYTES, Staging, Step, UniqueValues,
    write_unstaged,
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
    target: Arc<ImportTarget>,
    /// The collection as it will be, which the rows are checked against.
    planned: Arc<Collection>,
    matcher: Option<Matcher>,
    unique: UniqueValues,
    links: Links,
    growth: Growth,
    counts: ImportCounts,
    staging: Option<Staging>,
    stored: u64,
}

/// What the rows do to the items as they were when the rows were checked.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct ImportCounts {
    pub added: u64,
    pub changed: u64,
    pub unchanged: u64,
}

/// A row, and where in the file it is.
struct Numbered {
    row: ImportedRow,
    number: u64,
    /// Whether a stored item of the row's id is meant. With a matcher, that id is only for a new item.
    may_have_item: bool,
}

impl Import {
    /// Releases the handle.
    pub async fn begin(handle: &SiteHandle, target: ImportTarget) -> Result<Self> {
        handle.require_admin("import")?;
        handle.release();
        let planned = target.plan(handle)?;
        let mut import = Self {
            handle: handle.clone(),
            target: target.into(),
            matcher: None,
            unique: UniqueValues::of(&planned),
            links: Links::default(),
            planned,
            growth: Growth::default(),
            counts: ImportCounts::default(),
            staging: None,
            stored: 0,
        };
        if let Some(RowKey::Fields(names)) = &import.target.key {
            import.matcher = Some(import.matcher_by(names).await?);
        }
        Ok(import)
    }

    async fn matcher_by(&self, fields: &[String]) -> Result<Matcher> {
        let (mut matcher, mut after) = (Matcher::new(&self.planned, fields)?, None);
        while self.target.existing.is_some() {
            let batch = self.items().await?.partition().scan(after.as_deref()).await?;
            let Some(last) = batch.last() else { break };
            after = Some(last.id().to_owned());
            self.handle.account().take(matcher.learn(&batch)?).await?;
        }
        Ok(matcher)
    }

    /// Has [`Self::check`] store the rows in the ledger. Returns false while an older server runs, which could not
    /// finish them.
    pub async fn stage(&mut self) -> Result<bool> {
        if self.handle.store().catalog.is_upgraded().await? {
            self.staging = Some(Staging::begin(&self.items().await?.handle).await?);
        }
        Ok(self.staging.is_some())
    }

    /// Refuses a row that could not be saved beside the stored items and the rows before it.
    pub async fn check(&mut self, inputs: &[Value], numbers: &[u64]) -> Result<()> {
        let items = self.items().await?;
        let (partition, rows) = (items.partition(), self.parse(&items, inputs, numbers)?);
        let ids = rows.iter().enumerate().filter_map(|(at, numbered)| Some((numbered.row.given_id()?, at)));
        let rows_by_id = ids.filter(|_| self.target.existing.is_some()).into_group_map();
        let (mut had_item, mut sizes) = (vec![false; rows.len()], vec![None; rows.len()]);
        // The stored items may be far larger than their rows, so each is dealt with as it comes.
        let mut check_stored = |old: Item| {
            for &at in rows_by_id.get(old.id()).into_iter().flatten() {
                (had_item[at], sizes[at]) = (true, self.check_row(&rows[at], Some(old.clone()), &partition)?);
            }
            Ok(true)
        };
        partition.find_by_ids(rows_by_id.keys().copied().collect_vec(), &mut check_stored).await?;
        for at in had_item.iter().positions(|had_item| !had_item) {
            sizes[at] = self.check_row(&rows[at], None, &partition)?;
        }
        self.refuse_clashes(&partition).await?;
        let mut awaited = self.links.check(&partition).await?;
        items.handle.release();
        if let Some(staging) = &mut self.staging {
            let changing = itertools::izip!(rows, had_item, sizes).filter_map(
                |(Numbered { mut row, number, .. }, had_item, size)| {
                    (row.had_item, row.awaits) = (had_item, awaited.remove(&number).unwrap_or_default());
                    Some((row, size?))
                },
            );
            for step in steps(changing)? {
                staging.add(step).await?;
            }
        }
        Ok(())
    }

    /// Returns the item's bytes before and after the write together, or None if the row changes nothing.
    fn check_row(
        &mut self,
        numbered: &Numbered,
        old: Option<Item>,
        partition: &Partition,
    ) -> Result<Option<usize>> {
        let Numbered { row, number, may_have_item } = numbered;
        if old.is_some() && !may_have_item {
            let id = quoted(row.id());
            let error = error!(
                AlreadyExists,
                "It matches no item, but its id {id} is taken. Correct it, or use --id none."
            );
            return Err(in_row(*number, error));
        }
        let Some(draft) = row.over(old.as_ref(), &self.planned)? else {
            self.counts.unchanged += 1;
            return Ok(None);
        };
        let new = partition.item(draft, Role::Admin).map_err(|error| in_row(*number, error))?;
        let weight = partition.weight(old.as_ref(), Some(&new));
        *(if old.is_some() { &mut self.counts.changed } else { &mut self.counts.added }) += 1;
        self.growth += partition.growth(old.as_ref(), Some(&new));
        self.links.note(*number, old.as_ref(), &new, partition)?;
        if let Err(repeat) = self.unique.note(*number as u32, &Edit { old, new: Some(new) }) {
            let fault = format!("It has the same value as row {}, and is UNIQUE.", repeat.earlier);
            return Err(in_row(*number, Error::new(Code::BadInput, fault).at(self.place_of(&repeat.index))));
        }
        Ok(Some(weight))
    }

    async fn refuse_clashes(&mut self, partition: &Partition) -> Result<()> {
        let first = self.unique.clashes(partition).await?.into_iter().min_by_key(|clash| clash.taker);
        let Some(clash) = first else { return Ok(()) };
        let holder = quoted(clash.holder.id());
        let error = error!(AlreadyExists, "The value must be unique, and is taken by the item {holder}.");
        Err(in_row(clash.taker.into(), error.at(self.place_of(&clash.index))))
    }

    /// Refuses rows that together would take the site past a quota, or that refer to a row which never came.
    pub async fn finish_checking(&self) -> Result<ImportCounts> {
        let items = self.items().await?;
        self.links.finish(&items.partition())?;
        items.handle.site().check_quota_for(self.growth, Role::Admin).await.and(Ok(self.counts))
    }

    /// Defines what the staged rows need and saves them, even if this server dies. `progress` is told the share done.
    pub async fn commit(mut self, lock: &ImportLock, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        let staging = self.staging.take().ok_or_else(|| Error::internal("an import was not staged"))?;
        let handle = self.items().await?.handle;
        let prepared = self.prepared(&handle).await?;
        handle.release();
        lock.0.check()?;
        let define = |record: &mut SiteRecord| {
            let is_defined = self.target.define(&self.planned, &handle, &prepared, record)?;
            Ok(self.target.remember_key(handle.caller().database, record)? || is_defined)
        };
        staging.commit(&self.head(), define, progress).await.map(drop)
    }

    /// Defines what the rows need, for [`Self::store`].
    pub async fn define(&self) -> Result<()> {
        let handle = self.items().await?.handle;
        handle.release();
        let (target, planned, definer) = (self.target.clone(), self.planned.clone(), handle.clone());
        let plan = move |_: &SiteHandle, site: &SiteRecord| {
            target.require_unchanged(&definer, site).and_then(|()| target.redefinition(&definer, site))
        };
        let defined = shown(&handle, &redefine_as(&handle, plan).await?, &planned.name)?;
        if defined == planned { Ok(()) } else { Err(self.target.overtaken()) }
    }

    /// Saves some checked rows at once.
    pub async fn store(&mut self, inputs: &[Value], numbers: &[u64]) -> Result<()> {
        let (items, head) = (self.items_through(self.handle.clone()), self.head());
        for step in steps(self.parse(&items, inputs, numbers)?.into_iter().map(|numbered| (numbered.row, 0)))?
        {
            write_unstaged(self.handle.store(), &self.handle.site().key, &head, step, &mut self.stored)
                .await?;
        }
        Ok(())
    }

    fn parse(&mut self, items: &Items, inputs: &[Value], numbers: &[u64]) -> Result<Vec<Numbered>> {
        let mut parse = |json, number| {
            let mut row = items.imported_row(json, self.target.replaces)?;
            let may_have_item = match &mut self.matcher {
                Some(matcher) => matcher.assign(&mut row, number as u32, json, items)?,
                None => true,
            };
            Ok(Numbered { row, number, may_have_item })
        };
        let numbered = inputs.iter().zip(numbers);
        numbered.map(|(json, &number)| parse(json, number).map_err(|error| in_row(number, error))).collect()
    }

    /// The collection as it would be, unless someone has changed it since the import began.
    async fn items(&self) -> Result<Items> {
        let handle = self.handle.renew().await?;
        self.target.require_unchanged(&self.handle, handle.site())?;
        Ok(self.items_through(handle))
    }

    fn items_through(&self, handle: SiteHandle) -> Items {
        Items {
            handle,
            collection: self.planned.clone(),
            transaction: None,
            is_timed: false,
            sees_all: false,
        }
    }

    async fn prepared<'a>(&self, handle: &'a SiteHandle) -> Result<Prepared<'a>> {
        Prepared::new(handle.store(), handle.site(), self.target.redefinition(handle, handle.site())?).await
    }

    fn head(&self) -> Head {
        Head::new(self.handle.caller(), &self.planned, Action::Save { last_field: self.planned.last_field })
    }

    fn place_of(&self, index: &str) -> String {
        let fields = indexes::fields_of(&self.planned, index).0.join(", ");
        format!("{}.{fields}", self.planned.name)
    }
}

/// Cuts the rows into steps. Each comes with its item's bytes before and after the write, where they are known.
fn steps(rows: impl Iterator<Item = (ImportedRow, usize)>) -> Result<Vec<Step>> {
    let (mut steps, mut room) = (Vec::new(), 0_usize);
    for (row, size) in rows {
        let packed = row.pack()?;
        let bytes = packed.as_bytes().len().max(size);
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
