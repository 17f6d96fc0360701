//! Reads the splits that a fold changes and writes them back, a few megabytes at a time.

use std::collections::HashMap;

use allot_model::{Days, Month};
use bson::{RawArrayBuf, RawDocument, RawDocumentBuf, doc, rawdoc};
use itertools::Itertools;
use mongodb::{ClientSession, Collection};

use super::transaction::Additions;
use crate::metrics::layout::{Addition, Capacity, Contents, MetricPrefix, MonthKey, Sheet, Split, Stamp};
use crate::{Error, Result};

/// With one more split of the greatest size, a command is still under MongoDB's 16 MB.
const COMMAND_BYTES: usize = 4 << 20;

pub struct SplitWriter<'a> {
    splits: &'a Collection<RawDocumentBuf>,
    capacities: &'a HashMap<MetricPrefix, Capacity>,
    session: &'a mut ClientSession,
    stamps: HashMap<(MetricPrefix, Month), Stamp>,
    inserts: RawArrayBuf,
    updates: RawArrayBuf,
}

impl<'a> SplitWriter<'a> {
    pub fn new(
        splits: &'a Collection<RawDocumentBuf>,
        session: &'a mut ClientSession,
        capacities: &'a HashMap<MetricPrefix, Capacity>,
    ) -> Self {
        Self {
            splits,
            capacities,
            session,
            stamps: HashMap::new(),
            inserts: RawArrayBuf::new(),
            updates: RawArrayBuf::new(),
        }
    }

    /// Adds to splits until it has rewritten `max_bytes` bytes of them, and returns those that it did not reach.
    ///
    /// A month's head must be added in an earlier call than its other splits: it decides their stamp.
    pub async fn add(
        &mut self,
        additions: Additions,
        mut max_bytes: usize,
    ) -> Result<Vec<(MonthKey, Split)>> {
        if additions.is_empty() {
            return Ok(Vec::new());
        }
        let days: Days = additions.iter().flat_map(|(.., addition)| addition.days().iter()).collect();
        let mut waiting: HashMap<_, _> = additions
            .into_iter()
            .map(|(key, split, addition)| (key.id(split), (key, split, addition)))
            .collect();
        let ids = waiting.keys().collect_vec();
        let query = self.splits.find(doc! { "_id": { "$in": ids } }).projection(Contents::needed_for(days));
        let mut cursor = query.batch_size(i32::MAX as u32).session(&mut *self.session).await?;
        while cursor.advance(self.session).await? {
            if max_bytes == 0 {
                return Ok(waiting.into_values().map(|(key, split, _)| (key, split)).collect());
            }
            let stored = cursor.current();
            if let Some((id, (key, _, addition))) = waiting.remove_entry(stored.get_str("_id")?)
                && self.write(id, key, Some(stored), addition).await?
            {
                max_bytes = max_bytes.saturating_sub(Contents::stored_bytes(stored));
            }
        }
        for (id, (key, _, addition)) in waiting {
            self.write(id, key, None, addition).await?;
        }
        Ok(Vec::new())
    }

    /// Whether the split changes.
    async fn write(
        &mut self,
        id: String,
        key: MonthKey,
        stored: Option<&RawDocument>,
        addition: Addition,
    ) -> Result<bool> {
        let last = stored.map(Stamp::read).transpose()?;
        let (month, is_head) = ((key.metric, key.month), key.sheet == Sheet::TOTALS);
        if is_head && (last.is_some() || !addition.days().is_empty()) {
            self.stamps.insert(month.clone(), Stamp::after(last));
        }
        // Events left from an earlier fold never create a month. If its head is missing, the month has been erased.
        let Some(&stamp) = self.stamps.get(&month) else { return Ok(false) };
        let current = stored.filter(|_| last.is_some_and(|last| last.born == stamp.born));
        let change = match Contents::fold(&id, current, addition, stamp, self.capacities[&month.0])? {
            Some(change) => change,
            None if is_head => rawdoc! { "$set": { "version": stamp.version } },
            None => return Ok(false),
        };
        match stored {
            Some(_) => self.updates.push(rawdoc! { "q": { "_id": id }, "u": change }),
            None => self.inserts.push(change),
        }
        if self.inserts.as_bytes().len() + self.updates.as_bytes().len() > COMMAND_BYTES {
            self.flush().await?;
        }
        Ok(true)
    }

    /// The driver has no call for many different updates that leaves them as bytes.
    pub async fn flush(&mut self) -> Result<()> {
        let database = self.splits.client().database(&self.splits.namespace().db);
        let (name, updates, inserts) =
            (self.splits.name(), std::mem::take(&mut self.updates), std::mem::take(&mut self.inserts));
        let update = (!updates.is_empty()).then(|| rawdoc! { "update": name, "updates": updates });
        let insert = (!inserts.is_empty()).then(|| rawdoc! { "insert": name, "documents": inserts });
        for command in update.into_iter().chain(insert) {
            let reply = database.run_raw_command(command).session(&mut *self.session).await?;
            if let Some(errors) = reply.get("writeErrors") {
                return Err(Error::internal(format!("MongoDB refused a split: {errors}")));
            }
        }
        Ok(())
    }
}
