//! Saves a file's rows as one bulk write, together with the collection or the fields that they need.

use std::sync::Arc;

use bson::RawArrayBuf;
use itertools::Itertools;
use serde_json::Value;

use super::{
    Edit,
    rehearsal::STEP_BYTES,
    staged::{Action, Head, Staging, Step, write_unstaged},
    unique::UniqueValues,
};
use crate::{
    Code, Error, Result, Role, SiteRecord, Visit,
    definitions::{Collection, CollectionChanges, NewCollection, NewField},
    items::{Draft, Item, Items, Partition, write::Input},
    quoted, refuse,
    sites::Growth,
};

/// Its caller passes every row to [`Self::check`], and then calls [`Self::finish_checking`]. If the rows
/// [are staged](Self::stage), [`Self::commit`] stores them; otherwise [`Self::define`] and [`Self::store`] do.
///
/// Each batch has a visit of its own, so that a long import holds up no change to the site.
pub struct Import {
    /// It has ended.
    visit: Visit,
    /// What the rows are checked against, and what that was made from.
    planned: Arc<Collection>,
    existing: Option<Arc<Collection>>,
    new_fields: Vec<NewField>,
    unique: UniqueValues,
    growth: Growth,
    staging: Option<Staging>,
    stored: u64,
}

impl Visit {
    /// Ends the visit. `existing` is the collection of that name as the file's columns were matched to it.
    pub fn import(
        &self,
        name: &str,
        existing: Option<Arc<Collection>>,
        new_fields: Vec<NewField>,
    ) -> Result<Import> {
        self.require_admin("import")?;
        self.leave();
        let planned = match &existing {
            None => self.plan_collection(&new_collection(name, &new_fields))?,
            Some(existing) if new_fields.is_empty() => existing.clone(),
            Some(existing) => self.with_fields(self.site(), existing, &new_fields)?.into(),
        };
        let (unique, growth) = (UniqueValues::of(&planned), Growth::default());
        Ok(Import {
            visit: self.clone(),
            planned,
            existing,
            new_fields,
            unique,
            growth,
            staging: None,
            stored: 0,
        })
    }

    fn with_fields(
        &self,
        site: &SiteRecord,
        existing: &Collection,
        fields: &[NewField],
    ) -> Result<Collection> {
        if existing.next.is_some() {
            refuse!(Conflict, "{} is being changed. Import again when that has ended.", existing.name);
        }
        let changes = CollectionChanges { add_fields: fields.to_vec(), ..Default::default() };
        site.definitions.changed_collection(existing, &changes, self.room(site))
    }
}

impl Import {
    /// Keeps the rows that are checked from now on. False while an older server runs, which could not finish them.
    pub async fn stage(&mut self) -> Result<bool> {
        if self.visit.store().catalog.is_upgraded().await? {
            self.staging = Some(Staging::begin(&self.items().await?.visit).await?);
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
                return Err(in_row(row, Code::BadInput.because(fault).at(self.place_of(&repeat.index))));
            }
        }
        if let Some(clash) =
            self.unique.clashes(&partition).await?.into_iter().min_by_key(|clash| clash.taker)
        {
            let fault =
                format!("The value must be unique, and is taken by the item {}.", quoted(clash.holder.id()));
            return Err(in_row(
                clash.taker.into(),
                Code::AlreadyExists.because(fault).at(self.place_of(&clash.index)),
            ));
        }
        items.visit.leave();
        if let Some(staging) = &mut self.staging {
            for step in steps(inputs, sizes)? {
                staging.add(step).await?;
            }
        }
        Ok(())
    }

    /// Refuses rows that together would take the site past a quota.
    pub async fn finish_checking(&self) -> Result<()> {
        let visit = self.items().await?.visit;
        visit.store().require_room_for(visit.site(), self.growth).await
    }

    /// Defines what the staged rows need and saves them, even if this server dies. `progress` is told the share done.
    pub async fn commit(mut self, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        let staging = self.staging.take().ok_or_else(|| Error::internal("an import was not staged"))?;
        let visit = self.prepared_visit().await?;
        visit.leave();
        staging.commit(&self.head(), |record| self.redefine(&visit, record), progress).await.map(drop)
    }

    /// Defines what the rows need, for [`Self::store`].
    pub async fn define(self) -> Result<Self> {
        let (visit, import) = (self.prepared_visit().await?, Arc::new(self));
        let (definer, defining) = (visit.clone(), import.clone());
        visit.redefine(move |record| defining.redefine(&definer, record)).await?;
        Arc::into_inner(import).ok_or_else(|| Error::internal("a finished change still holds its import"))
    }

    /// Saves some checked rows at once.
    pub async fn store(&mut self, inputs: &[Value], rows: &[u64]) -> Result<()> {
        let (items, head) = (self.items_through(self.visit.clone()), self.head());
        for step in steps(parse(&items, inputs, rows)?, Vec::new())? {
            write_unstaged(self.visit.store(), &self.visit.site().key, &head, step, &mut self.stored).await?;
        }
        Ok(())
    }

    /// The collection as it would be, unless someone has changed it since the import began.
    async fn items(&self) -> Result<Items> {
        let visit = self.visit.renew().await?;
        self.require_unchanged(visit.site())?;
        Ok(self.items_through(visit))
    }

    fn items_through(&self, visit: Visit) -> Items {
        Items { visit, collection: self.planned.clone(), transaction: None, is_timed: false }
    }

    async fn prepared_visit(&self) -> Result<Visit> {
        let visit = self.items().await?.visit;
        if self.existing.is_none() {
            visit.site().home.prepare_collection(&self.planned).await?;
        }
        Ok(visit)
    }

    fn require_unchanged(&self, site: &SiteRecord) -> Result<()> {
        if site.key != self.visit.site().key
            || site.definitions.collection(&self.planned.name).ok() != self.existing.as_ref()
        {
            return Err(self.overtaken());
        }
        Ok(())
    }

    /// Whether the definitions change.
    fn redefine(&self, visit: &Visit, record: &mut SiteRecord) -> Result<bool> {
        self.require_unchanged(record)?;
        let defined = match &self.existing {
            None => visit.add_collection(
                record,
                &new_collection(&self.planned.name, &self.new_fields),
                &self.planned,
            )?,
            Some(_) if self.new_fields.is_empty() => return Ok(false),
            Some(existing) => {
                let changed = visit.with_fields(record, existing, &self.new_fields)?;
                record.definitions.put(changed)
            }
        };
        if defined == self.planned { Ok(true) } else { Err(self.overtaken()) }
    }

    /// A stored item with only the values that are in a unique index.
    fn outline(&self, item: &Item, partition: &Partition) -> Result<Item> {
        let mut draft = Draft::of(item, &self.planned)?;
        draft.values.retain(|key, _| self.planned.is_in_unique_index(*key));
        draft.stamped(partition.prefix(), &self.planned, 0)
    }

    fn overtaken(&self) -> Error {
        let name = &self.planned.name;
        Code::Conflict.because(format!(
            "The definition of {name} changed meanwhile, and nothing was stored. Import again."
        ))
    }

    fn head(&self) -> Head {
        let action = Action::Save { last_field: self.planned.last_field };
        Head { database: self.visit.caller().database, collection: self.planned.key.clone(), action }
    }

    fn place_of(&self, index: &str) -> String {
        format!(
            "{}.{}",
            self.planned.name,
            self.planned.fields_of_index(index).map(|(name, _)| name).join(", ")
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

/// `sizes` are those of each input's item before and after, as far as they are known.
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
