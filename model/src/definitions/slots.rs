//! Which slot holds each indexed field and each key, and how many a collection may have.

use derive_more::Display;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Definitions;
use super::collection::Collection;
use super::field::{Field, FieldType, IndexKind};
use super::rules::DefinitionLimits;
use crate::{Result, item::Column, limits::Limits, refuse};

/// MongoDB allows a collection 64 indexes, and every collection has three.
const MAX_INDEXES_DURING_CHANGE: usize = 61;
/// The rest are for slots that are being replaced.
const MAX_DEDICATED_INDEXES: usize = 48;

/// A top-level member of a stored item, such as `s0` or `u1`, that has an index which all sites of a pool share. An
/// indexed field's value is copied into one, and so are a key's.
#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexSlot {
    #[display("s{_0}")]
    Sorted(u16),
    #[display("u{_0}")]
    Unique(u16),
}

impl IndexSlot {
    /// How many slots a pool has. It is one more of each kind than a collection may use, so that a new index can be
    /// built while the one that it replaces is still in use.
    pub const SORTED_IN_POOL: u16 = 5;
    pub const UNIQUE_IN_POOL: u16 = 3;

    pub fn is_unique(self) -> bool {
        matches!(self, Self::Unique(_))
    }

    fn is_in_pools(self) -> bool {
        matches!(self, Self::Sorted(..Self::SORTED_IN_POOL) | Self::Unique(..Self::UNIQUE_IN_POOL))
    }
}

impl Field {
    /// A reference is in the index of pairs in any case, and is never sorted by.
    fn needs_slot(&self) -> bool {
        let is_sorted = self.index == IndexKind::Sorted && self.kind != FieldType::Reference;
        !self.list && (is_sorted || self.index == IndexKind::Unique)
    }
}

impl Collection {
    pub fn slots(&self) -> impl Iterator<Item = IndexSlot> {
        self.slot_needs().filter_map(|(_, slot)| slot)
    }

    /// For each field and key that needs a slot: whether it is unique, and the slot if it has one.
    fn slot_needs(&self) -> impl Iterator<Item = (bool, Option<IndexSlot>)> {
        let fields = self.fields.iter().filter(|field| field.needs_slot());
        let fields = fields.map(|field| (field.index == IndexKind::Unique, field.slot));
        fields.chain(self.keys().map(|key| (key.unique, key.slot)))
    }

    /// Gives whatever is new or holds something else a slot that `current` does not use, since queries use `current` until
    /// the change ends. A sorted one that finds no room in a pool waits for [`Self::with_slots_filled`].
    pub(super) fn assign_slots(&mut self, current: &Self, allowed: DefinitionLimits<'_>) {
        let mut taken: HashSet<_> = current.slots().collect();
        let mut free = |unique: bool| {
            let kind = if unique { IndexSlot::Unique } else { IndexSlot::Sorted };
            let may_wait = !unique && allowed.is_shared && allowed.is_upgraded;
            (0..u16::MAX)
                .map(kind)
                .find(|slot| taken.insert(*slot))
                .filter(|it| it.is_in_pools() || !may_wait)
        };
        for field in &mut self.fields {
            let contents = |field: &Field| (field.index, Column::of(field).form_in_slot().clone());
            field.slot =
                field.slot.filter(|_| current.field_by_key(field.key).map(contents) == Some(contents(field)));
            if field.needs_slot() {
                field.slot = field.slot.or_else(|| free(field.index == IndexKind::Unique));
            }
        }
        let mut indexes = self.indexes.clone();
        for key in indexes.iter_mut().filter(|index| index.is_key) {
            let forms = |of: &Self| Vec::from_iter(of.parts(key).into_iter().map(|part| part.form));
            let same = current.keys().find(|old| (&old.keys, old.unique) == (&key.keys, key.unique));
            let kept = same.and_then(|old| old.slot).filter(|_| forms(current) == forms(self));
            key.slot = kept.or_else(|| free(key.unique));
        }
        self.indexes = indexes;
    }

    /// The same definition with a slot for each index that waits for one. None if none waits.
    pub fn with_slots_filled(&self, allowed: DefinitionLimits<'_>) -> Option<Self> {
        let mut filled = self.clone();
        filled.assign_slots(self, allowed);
        (filled != *self).then_some(filled)
    }

    /// Whether it has a unique slot that `old` does not use.
    pub fn takes_unique_slot_beside(&self, old: &Self) -> bool {
        self.slots().any(|new| new.is_unique() && old.slots().all(|old| old != new))
    }

    /// Refuses more indexes than the storage can hold.
    pub(super) fn check_indexes(&self, allowed: DefinitionLimits<'_>) -> Result<()> {
        let (all, unique) =
            (self.slot_needs().count(), self.slot_needs().filter(|(unique, _)| *unique).count());
        let max_sorted = allowed.limits.max_sorted_fields.min(usize::from(IndexSlot::SORTED_IN_POOL) - 1);
        let max_unique = allowed.limits.max_unique_fields.min(usize::from(IndexSlot::UNIQUE_IN_POOL) - 1);
        let name = &self.name;
        if !allowed.is_shared {
            self.check_dedicated_indexes()?;
        } else if all - unique > max_sorted || unique > max_unique {
            refuse!(
                LimitExceeded,
                "On shared storage, {name} may have {max_sorted} SORTED and {max_unique} UNIQUE fields and keys. Index \
                 fewer, or move the site to dedicated storage."
            );
        } else if !self.slots().all(IndexSlot::is_in_pools) {
            refuse!(
                LimitExceeded,
                "{name} has no room to build these indexes beside those that they replace. Change one at a time."
            );
        }
        Ok(())
    }

    pub(super) fn check_dedicated_indexes(&self) -> Result<()> {
        if self.slot_needs().count() + self.custom_index_count() > MAX_DEDICATED_INDEXES {
            refuse!(
                LimitExceeded,
                "MongoDB leaves room for {MAX_DEDICATED_INDEXES} indexed fields, keys and custom indexes in {}.",
                self.name
            );
        }
        Ok(())
    }

    /// Refuses a change for which MongoDB could not hold the new indexes beside those that serve meanwhile.
    pub(super) fn check_index_count_beside(&self, current: &Self) -> Result<()> {
        let slots = HashSet::from_iter(self.slots().chain(current.slots())).len();
        let rebuilt = self.custom_indexes().filter(|index| self.parts(index) != current.parts(index));
        if slots + current.custom_index_count() + 2 * rebuilt.count() > MAX_INDEXES_DURING_CHANGE {
            refuse!(
                LimitExceeded,
                "MongoDB has no room to build these indexes of {} beside those that they replace. Change fewer \
                 fields at a time, or drop the old indexes first.",
                self.name
            );
        }
        Ok(())
    }

    /// Each needs one of MongoDB's for queries, and a second if it is unique.
    fn custom_index_count(&self) -> usize {
        self.custom_indexes().map(|index| 1 + usize::from(index.unique)).sum()
    }
}

impl Definitions {
    /// Refuses indexes that a pool does not have.
    pub fn require_fit_for_pool(&self, limits: &Limits) -> Result<()> {
        for collection in self.collections.iter().flat_map(|collection| collection.enforced()) {
            let name = &collection.name;
            if let Some(index) = collection.custom_indexes().next() {
                refuse!(
                    LimitExceeded,
                    "{name} has the custom index {}, which shared storage cannot hold.",
                    index.name
                );
            }
            let fields = collection.fields.iter().map(|field| (field.name.clone(), field.slot));
            let keys =
                collection.keys().map(|key| (format!("({})", collection.names_in(key).join(", ")), key.slot));
            if let Some((what, _)) =
                fields.chain(keys).find(|(_, slot)| slot.is_some_and(|it| !it.is_in_pools()))
            {
                refuse!(
                    LimitExceeded,
                    "{name}.{what} was indexed beside more fields than shared storage holds. Drop its index, and add \
                     it again once the collection has few enough."
                );
            }
            collection.check_indexes(DefinitionLimits { limits, is_shared: true, is_upgraded: true })?;
        }
        Ok(())
    }
}
