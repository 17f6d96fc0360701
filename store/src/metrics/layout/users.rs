//! A split's users, and the days on which each was seen.

use std::{collections::BTreeMap, sync::Arc};

use allot_model::Days;
use itertools::{EitherOrBoth, Itertools};

use super::split::{UserHash, ValueHash};

/// The days of a month on which a user had an event with a value.
#[derive(Clone, Copy, Debug)]
pub struct Presence {
    pub value: ValueHash,
    pub user: UserHash,
    pub days: Days,
}

impl Presence {
    const BYTES: usize = 24;

    pub fn key(&self) -> (ValueHash, UserHash) {
        (self.value, self.user)
    }

    fn pack(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.value.0.to_be_bytes());
        bytes[8..20].copy_from_slice(&self.user.0);
        bytes[20..].copy_from_slice(&self.days.0.to_be_bytes());
        bytes
    }

    fn unpack(bytes: &[u8; Self::BYTES]) -> Self {
        Self {
            value: ValueHash(u64::from_be_bytes(std::array::from_fn(|index| bytes[index]))),
            user: UserHash(std::array::from_fn(|index| bytes[8 + index])),
            days: Days(u32::from_be_bytes(std::array::from_fn(|index| bytes[20 + index]))),
        }
    }
}

/// Sixteen parts, each sorted by value and then user. A fold rewrites only the parts that it changes.
#[derive(Clone, Debug, Default)]
pub struct Users {
    parts: BTreeMap<u8, Arc<Vec<Presence>>>,
}

impl Users {
    pub const PARTS: u8 = 16;
    /// Keeps a split under 8 MB, and a month at 21 million entries.
    const PART_CAPACITY: usize = 500_000 / Presence::BYTES;

    /// A user is in the same part of the same split in every month.
    pub fn part(&self, part: u8) -> &[Presence] {
        self.parts.get(&part).map_or(&[], |presences| presences)
    }

    pub fn of_value(&self, part: u8, value: ValueHash) -> &[Presence] {
        let presences = self.part(part);
        let rest = &presences[presences.partition_point(|presence| presence.value < value)..];
        &rest[..rest.partition_point(|presence| presence.value == value)]
    }

    /// Returns the parts that changed, and adds to `full` the days of the users that found no room.
    pub(super) fn add(&mut self, mut new: Vec<Presence>, full: &mut Days) -> Vec<u8> {
        new.sort_unstable_by_key(|presence| (presence.user.part(), presence.key()));
        new.dedup_by(|later, kept| {
            let same = later.key() == kept.key();
            if same {
                kept.days |= later.days;
            }
            same
        });
        let mut changed = Vec::new();
        for new in new.chunk_by(|a, b| a.user.part() == b.user.part()) {
            let part = new[0].user.part();
            if let Some(merged) = merge(self.part(part), new, full) {
                self.parts.insert(part, merged.into());
                changed.push(part);
            }
        }
        changed
    }

    /// The days on which anyone was seen.
    pub(super) fn days(&self) -> Days {
        Days(
            self.parts.values().flat_map(|part| part.iter()).fold(0, |days, presence| days | presence.days.0),
        )
    }

    /// Forgets some days, and the users whom no other day has. Returns the parts that stay.
    pub(super) fn clear(&mut self, days: Days) -> Vec<u8> {
        self.parts.retain(|_, part| {
            let part = Arc::make_mut(part);
            part.iter_mut().for_each(|presence| presence.days = presence.days.without(days));
            part.retain(|presence| !presence.days.is_empty());
            part.shrink_to_fit();
            !part.is_empty()
        });
        self.parts.keys().copied().collect()
    }

    pub(super) fn pack(&self, part: u8) -> Vec<u8> {
        self.part(part).iter().map(Presence::pack).collect_vec().into_flattened()
    }

    /// A packed part without one user. None if it does not have them.
    pub fn packed_without(bytes: &[u8], user: UserHash) -> Option<Vec<u8>> {
        let others = bytes.as_chunks().0.iter().filter(|packed| Presence::unpack(packed).user != user);
        Some(others.copied().collect_vec().into_flattened()).filter(|rest| rest.len() < bytes.len())
    }

    pub(super) fn unpack(&mut self, part: u8, bytes: &[u8]) {
        self.parts.insert(part, Arc::new(bytes.as_chunks().0.iter().map(Presence::unpack).collect()));
    }

    pub(super) fn memory(&self) -> usize {
        self.parts.values().map(|part| 64 + size_of_val(part.as_slice())).sum()
    }
}

/// `None` if every user was already known on those days, as returning users usually are.
fn merge(old: &[Presence], new: &[Presence], full: &mut Days) -> Option<Vec<Presence>> {
    let mut room = Users::PART_CAPACITY.saturating_sub(old.len());
    let mut merged = Vec::with_capacity(old.len() + new.len());
    let mut changed = false;
    for pair in old.iter().merge_join_by(new, |old, new| old.key().cmp(&new.key())) {
        match pair {
            EitherOrBoth::Left(old) => merged.push(*old),
            EitherOrBoth::Both(old, new) => {
                changed |= new.days.within(old.days) != new.days;
                merged.push(Presence { days: Days(old.days.0 | new.days.0), ..*old });
            }
            EitherOrBoth::Right(new) if room == 0 => *full |= new.days,
            EitherOrBoth::Right(new) => {
                (room, changed) = (room - 1, true);
                merged.push(*new);
            }
        }
    }
    changed.then_some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_part_notes_the_days_of_new_users_and_still_follows_known_ones() {
        let seen =
            |value, day| Presence { value: ValueHash(value), user: UserHash([0; 12]), days: Days::only(day) };
        let (mut users, mut full) = (Users::default(), Days::default());
        users.add((0..Users::PART_CAPACITY as u64).map(|value| seen(value, 1)).collect(), &mut full);

        users.add(vec![seen(0, 2), seen(u64::MAX, 3)], &mut full);

        assert_eq!(full, Days::only(3));
        assert_eq!(users.part(0)[0].days, Days::between(1, 2));
        assert!(users.pack(0).len() * usize::from(Users::PARTS) <= 8_000_000);
    }
}
