//! What a fold puts back into the inbox when its splits are too large to rewrite in one transaction.

use allot_model::{Month, SegmentSet};

use super::address::Sheet;
use super::parcel::{Event, Parcel};
use super::split::Split;
use super::unfolded::Unfolded;

impl Unfolded {
    /// Parcels that add to some splits of one sheet what these events would, and nothing to any other.
    pub fn remainder(&self, sheet: Sheet, month: Month, splits: &[Split]) -> Vec<Parcel> {
        let counters = matches!(sheet, Sheet::Counters(_));
        let named = self.named(sheet, month).filter_map(|(name, event)| {
            let split = if counters { Split::of(&name) } else { event.user?.split() };
            splits.contains(&split).then(|| Event { segments: vec![Some(name.into())], ..*event })
        });
        // Each event's one segment is its whole value in the sheet.
        Parcel::divide(
            vec![SegmentSet { key: sheet.set(), segments: vec![0], counters, users: !counters }],
            named,
        )
    }
}
