//! Tries a write on all of its items in memory, and cuts it into steps.

use std::collections::BTreeMap;

use allot_model::{quoted, refuse};
use foldhash::HashMap;

use super::ties::{Dependents, Unedited, check_ties, in_order};
use super::{Edit, unique::UniqueValues};
use crate::Result;
use crate::items::ties::{Awaited, Link};
use crate::items::{partition::Partition, read::BATCH_ITEMS};
use crate::mongo::Growth;

/// The most bytes of items in one step, each item counted before and after the write.
pub(crate) const STEP_BYTES: usize = 8 << 20;
/// Enough for about 7 million generated ids.
const MAX_ID_BYTES: usize = 256 << 20;

/// Checks each edit as it is added, and keeps little more than the ids.
pub(crate) struct Preflight {
    pub growth: Growth,
    pub(super) partition: Partition,
    pub(super) plan: Plan,
    /// The references that the edits add, each with the first entry that does.
    pub(super) links: HashMap<Link, u32>,
    /// The ids that removed items refer to in their own collection, each with the entry that does.
    pub(super) given_up: Vec<(String, u32)>,
    unique: UniqueValues,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// The ids of all entries, joined with nothing between them.
    ids: String,
    entries: Vec<Entry>,
    /// The entries' positions, in the order in which they are applied.
    order: Vec<u32>,
    /// Groups of entries in which one item takes a unique value that another gives up.
    trades: Vec<Vec<u32>>,
}

struct Entry {
    /// Where its id ends in [`Plan::ids`].
    end: u32,
    bytes: u32,
    phase: Phase,
    /// False if only its baseline is written.
    is_edit: bool,
}

/// The order in which steps are applied.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Phase {
    /// Items that take each other's unique values. They must be written together, so such a step is never split.
    Trade,
    Put,
    Remove,
}

impl Preflight {
    pub fn new(partition: Partition) -> Self {
        let unique = UniqueValues::of(&partition.collection);
        Self {
            growth: Growth::default(),
            partition,
            unique,
            plan: Plan::default(),
            links: HashMap::default(),
            given_up: Vec::new(),
        }
    }

    pub fn items(&self) -> usize {
        self.plan.entries.len()
    }

    pub fn add(&mut self, edit: &Edit) -> Result<()> {
        let (old, new, item) = (edit.old.as_ref(), edit.new.as_ref(), edit.item());
        if let Err(repeat) = self.unique.note(self.items() as u32, edit) {
            let both =
                format!("The items {} and {}", quoted(self.plan.id(repeat.earlier)), quoted(item.id()));
            return Err(self.partition.duplicate(&repeat.index, item).at(both));
        }
        self.growth += self.partition.growth(old, new);
        let (at, own) = (self.items() as u32, &self.partition.collection.key);
        if new.is_none() {
            let links = self.partition.new_links(None, item).into_iter().filter(|link| link.target == *own);
            self.given_up.extend(links.map(|link| (link.id, at)));
        }
        for link in edit.new.iter().flat_map(|new| self.partition.new_links(edit.old.as_ref(), new)) {
            self.links.entry(link).or_insert(at);
        }
        let phase = if new.is_some() { Phase::Put } else { Phase::Remove };
        self.plan.push(item.id(), self.partition.weight(old, new), phase, true)
    }

    /// Adds an id whose item stays as it is, but whose baseline a step must write.
    pub fn add_unchanged(&mut self, id: &str, bytes: usize) -> Result<()> {
        self.plan.push(id, bytes, Phase::Put, false)
    }

    /// Ends the preflights of one write, which has one for each of its collections.
    pub async fn finish_together(preflights: Vec<Self>, unedited: Unedited) -> Result<(Vec<Plan>, Awaited)> {
        let ((dependents, awaited), mut plans) = (check_ties(&preflights, unedited).await?, Vec::new());
        for (preflight, dependents) in preflights.into_iter().zip(dependents) {
            plans.push(preflight.finish(dependents).await?);
        }
        Ok((plans, awaited))
    }

    /// Refuses a value that would still be another item's after all of the edits.
    async fn finish(self, dependents: Dependents) -> Result<Plan> {
        let Self { partition, mut unique, mut plan, .. } = self;
        dependents.bytes.into_iter().for_each(|(at, bytes)| plan.entries[at as usize].bytes += bytes as u32);
        plan.order = in_order(plan.entries.len(), dependents.removed_first);
        let mut groups = Groups::default();
        for clash in unique.clashes(&partition).await? {
            let Some(holder) = clash.given_up_by else {
                let taker = format!("Item {}", quoted(plan.id(clash.taker)));
                return Err(partition.duplicate(&clash.index, &clash.holder).at(taker));
            };
            groups.join(clash.taker, holder);
        }
        plan.trades = groups.into_members();
        let limit = partition.store.limits.max_transaction_bytes;
        if let Some(group) = plan.trades.iter().find(|group| plan.bytes(group) > limit) {
            refuse!(
                LimitExceeded,
                "{} items of {} hand unique values to one another, and so must change in one transaction, which \
                 may change {limit} bytes. Give them values that no item has first.",
                group.len(),
                partition.collection.name
            );
        }
        for at in plan.trades.iter().flatten() {
            plan.entries[*at as usize].phase = Phase::Trade;
        }
        Ok(plan)
    }
}

impl Plan {
    /// The ids of each step of a phase.
    pub fn steps(&self, phase: Phase) -> impl Iterator<Item = Vec<String>> + Send {
        let trades = self.trades.iter().filter(move |_| phase == Phase::Trade).cloned();
        let others = self
            .order
            .iter()
            .filter(move |at| self.entries[**at as usize].phase == phase && phase != Phase::Trade);
        let mut groups = trades.chain(others.map(|at| vec![*at])).peekable();
        std::iter::from_fn(move || {
            let mut step = groups.next()?;
            let mut bytes = self.bytes(&step);
            while let Some(group) = groups.next_if(|group| {
                step.len() + group.len() <= BATCH_ITEMS && bytes + self.bytes(group) <= STEP_BYTES
            }) {
                bytes += self.bytes(&group);
                step.extend(group);
            }
            Some(step.into_iter().map(|at| self.id(at).to_owned()).collect())
        })
    }

    /// The id, the position and the phase of each entry that changes its item.
    pub(super) fn edits(&self) -> impl Iterator<Item = (&str, (u32, Phase))> {
        (0..)
            .zip(&self.entries)
            .filter(|(_, entry)| entry.is_edit)
            .map(|(at, entry)| (self.id(at), (at, entry.phase)))
    }

    fn push(&mut self, id: &str, bytes: usize, phase: Phase, is_edit: bool) -> Result<()> {
        if self.ids.len() + id.len() > MAX_ID_BYTES {
            refuse!(
                LimitExceeded,
                "One write may change items with {} MiB of ids. Change fewer at a time.",
                MAX_ID_BYTES >> 20
            );
        }
        self.ids.push_str(id);
        self.entries.push(Entry { end: self.ids.len() as u32, bytes: bytes as u32, phase, is_edit });
        Ok(())
    }

    pub(super) fn id(&self, at: u32) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.entries[before as usize].end);
        &self.ids[start as usize..self.entries[at as usize].end as usize]
    }

    fn bytes(&self, group: &[u32]) -> usize {
        group.iter().map(|at| self.entries[*at as usize].bytes as usize).sum()
    }
}

/// Union-find: each entry points towards the one that stands for its group.
#[derive(Default)]
struct Groups(HashMap<u32, u32>);

impl Groups {
    fn join(&mut self, one: u32, other: u32) {
        let (one, other) = (self.root(one), self.root(other));
        self.0.insert(one, other);
    }

    fn root(&mut self, mut at: u32) -> u32 {
        loop {
            let parent = *self.0.entry(at).or_insert(at);
            if parent == at {
                return at;
            }
            // Halves the path, or a long chain would take quadratic time.
            let grandparent = self.0[&parent];
            self.0.insert(at, grandparent);
            at = grandparent;
        }
    }

    fn into_members(mut self) -> Vec<Vec<u32>> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for at in Vec::from_iter(self.0.keys().copied()) {
            members.entry(self.root(at)).or_default().push(at);
        }
        members.into_values().collect()
    }
}
