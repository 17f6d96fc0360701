//! Checks that each reference with an `onRemove` names a stored item, or a row of the file.

use allot_model::Item;
use foldhash::HashMap;

use super::in_row;
use crate::Result;
use crate::items::{Link, Partition};

/// About what an id takes in a table, beside its own bytes.
const ID_BYTES: usize = 96;

#[derive(Default)]
pub(super) struct Links {
    /// Each with the number of its row.
    unchecked: Vec<(Link, u64)>,
    /// If the collection refers to itself, the row of each new item.
    inserted: HashMap<String, u64>,
    /// Those to items that a later row must bring, each with the first row that has it.
    forward: HashMap<Link, u64>,
}

impl Links {
    pub fn note(&mut self, row: u64, old: Option<&Item>, new: &Item, partition: &Partition) -> Result<()> {
        let links = partition.new_links(old, new);
        self.unchecked.extend(links.into_iter().map(|link| (link, row)));
        let collection = &partition.collection;
        if old.is_none() && collection.tied_fields().any(|(_, target)| target == collection.name) {
            partition.account.iter().try_for_each(|account| account.hold(ID_BYTES + new.id().len()))?;
            self.inserted.insert(new.id().to_owned(), row);
        }
        Ok(())
    }

    /// Looks up what was noted since the last call. Returns, by row, the ids that later rows must bring.
    pub async fn check(&mut self, partition: &Partition) -> Result<HashMap<u64, Vec<String>>> {
        let broken = partition.broken(&self.unchecked.iter().map(|(link, _)| link.clone()).collect()).await?;
        self.unchecked.sort_by_key(|(_, row)| *row);
        let mut awaited = HashMap::<_, Vec<_>>::default();
        for (link, row) in self.unchecked.drain(..).filter(|(link, _)| broken.contains(link)) {
            if link.target != partition.collection.key {
                return Err(in_row(row, partition.no_target(&link)));
            }
            if self.inserted.get(&link.id).is_none_or(|target| *target > row) {
                partition.account.iter().try_for_each(|account| account.hold(ID_BYTES + link.id.len()))?;
                awaited.entry(row).or_default().push(link.id.clone());
                self.forward.entry(link).or_insert(row);
            }
        }
        Ok(awaited)
    }

    pub fn finish(&self, partition: &Partition) -> Result<()> {
        let broken = self.forward.iter().filter(|(link, _)| !self.inserted.contains_key(&link.id));
        broken
            .min_by_key(|(_, row)| **row)
            .map_or(Ok(()), |(link, row)| Err(in_row(*row, partition.no_target(link))))
    }
}
