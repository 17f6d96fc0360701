//! A split document: one shape for totals, segments, combinations and users.

use std::{collections::BTreeMap, sync::Arc};

use allot_model::{Day, Days};
use bson::raw::{CString, cstr};
use bson::spec::BinarySubtype;
use bson::{Document, RawArrayBuf, RawBinaryRef, RawBsonRef, RawDocument, RawDocumentBuf, doc, rawdoc};

use super::addition::Addition;
use super::counters::{Capacity, Counters, ValueIndex};
use super::names::Names;
use super::notes::DayNotes;
use super::split::ValueHash;
use super::stamp::Stamp;
use super::users::Users;
use crate::{Error, Result};

/// Up to this, fetching all of a split's names costs less than another command.
const SHORT_NAMES_BYTES: i64 = 16 << 10;

#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub counters: Counters,
    pub names: Names,
    pub users: Users,
    pub notes: BTreeMap<Day, Arc<DayNotes>>,
    /// The days on which a value or a user found no room.
    pub full: Days,
}

/// What an [`Addition`] changed.
struct Change {
    names: Vec<String>,
    days: Days,
    parts: Vec<u8>,
    full: bool,
}

impl Contents {
    pub fn read(document: &RawDocument) -> Result<Self> {
        let mut contents = Self::default();
        for element in document {
            let (key, value) = element?;
            match (key.as_str(), value) {
                ("full", RawBsonRef::Int64(days)) => contents.full = Days(days as u32),
                ("nameBytes", RawBsonRef::Int64(bytes)) => contents.counters.name_bytes = bytes as usize,
                ("sure", RawBsonRef::Int64(indexes)) => contents.counters.sure = Some(indexes as usize),
                ("names", RawBsonRef::Array(names)) => {
                    contents.names.reserve(names.as_bytes().len());
                    for name in names {
                        contents.names.push(name?.as_str().unwrap_or_default());
                    }
                }
                (key, RawBsonRef::Binary(binary)) => contents.unpack(key, binary.bytes)?,
                _ => {}
            }
        }
        Ok(contents)
    }

    fn unpack(&mut self, key: &str, bytes: &[u8]) -> Result<()> {
        match key.split_at_checked(1).and_then(|(kind, number)| Some((kind, number.parse().ok()?))) {
            Some(("d", day)) => drop(self.counters.days.insert(day, Arc::new(postcard::from_bytes(bytes)?))),
            Some(("n", day)) => drop(self.notes.insert(day, Arc::new(postcard::from_bytes(bytes)?))),
            Some(("u", part)) => self.users.unpack(part, bytes),
            None if key == "hashes" => {
                let hashes = bytes.as_chunks().0.iter();
                self.counters.hashes = hashes.map(|hash| ValueHash(u64::from_be_bytes(*hash))).collect();
            }
            _ => return Err(Error::internal(format!("a split has the unknown field {key}"))),
        }
        Ok(())
    }

    /// The projection for a read of some days. It leaves out a split's names if they are long.
    pub fn projection(days: Days) -> Document {
        let of_days = days.iter().flat_map(|day| [format!("d{day}"), format!("n{day}")]);
        let always = ["born", "version", "full", "nameBytes", "sure", "hashes"].map(String::from);
        let fields = of_days.chain(always).chain((0..Users::PARTS).map(|part| format!("u{part}")));
        let names = doc! {"$cond": [{"$gt": ["$nameBytes", SHORT_NAMES_BYTES]}, "$$REMOVE", "$names"]};
        fields.map(|field| (field, true.into())).chain([("names".into(), names.into())]).collect()
    }

    /// Drops the tallies and users of all other days. Every value keeps its position.
    pub fn narrow(&mut self, days: Days) {
        self.counters.narrow(days);
        self.notes.retain(|day, _| days.contains(*day));
        self.users.clear(Days::ALL.without(days));
    }

    /// Whether [`Self::projection`] left the names out.
    pub fn lacks_names(&self) -> bool {
        self.names.is_empty() && !self.counters.hashes.is_empty()
    }

    /// Takes the names of the values at some positions, which are in order.
    pub fn set_names<'a>(&mut self, names: impl Iterator<Item = (ValueIndex, &'a str)>) {
        let mut names = names.peekable();
        let name = |at| names.next_if(|(next, _)| usize::from(*next) == at).map_or("", |(_, name)| name);
        self.names = Names::partial((0..self.counters.hashes.len()).map(name));
    }

    /// Does in memory what [`Contents::fold`] does in MongoDB.
    pub(super) fn overlay(&mut self, addition: Addition, capacity: Capacity) {
        if self.names.is_partial {
            // A value that only other days had may come with these events.
            let names = self.names.iter().zip(&self.counters.hashes);
            let names =
                names.map(|((_, name), hash)| addition.tallies.get(hash).map_or(name, |new| &new.name));
            self.names = Names::partial(names);
        }
        for name in self.add(addition, capacity).names {
            self.names.push(&name);
        }
    }

    /// The projection for [`Contents::fold`]: it needs no names, and no days but those that change.
    pub fn needed_for(days: Days) -> Document {
        let others = (1..=31).filter(|day| !days.contains(*day));
        let unneeded = others.flat_map(|day| [format!("d{day}"), format!("n{day}")]);
        unneeded.chain(["names".into()]).map(|field| (field, false.into())).collect()
    }

    /// Roughly the whole size of a split that was read with that projection.
    pub fn stored_bytes(projected: &RawDocument) -> usize {
        let names = projected.get_i64("nameBytes").map_or(0, |bytes| bytes as usize);
        // Each value has 8 bytes of hash, and about as many bytes of tally on each day.
        let days = projected.get_binary("hashes").map_or(0, |hashes| 31 * hashes.bytes.len());
        projected.as_bytes().len() + names + days
    }

    /// The update that adds to a stored split, or the document that replaces a missing one.
    /// `None` if the split stays as it is.
    pub fn fold(
        id: &str,
        stored: Option<&RawDocument>,
        addition: Addition,
        stamp: Stamp,
        capacity: Capacity,
    ) -> Result<Option<RawDocumentBuf>> {
        let mut contents = stored.map(Self::read).transpose()?.unwrap_or_default();
        let change = contents.add(addition, capacity);
        if change.days.is_empty() && change.parts.is_empty() && !change.full {
            return Ok(None);
        }
        let mut fields = if stored.is_some() {
            RawDocumentBuf::new()
        } else {
            rawdoc! { "_id": id }
        };
        contents.write_changes(&change, stamp, &mut fields)?;
        let names: RawArrayBuf = change.names.iter().map(String::as_str).collect();
        Ok(Some(match (stored, names.is_empty()) {
            (Some(_), true) => rawdoc! { "$set": fields },
            (Some(_), false) => rawdoc! { "$set": fields, "$push": { "names": { "$each": names } } },
            (None, true) => fields,
            (None, false) => {
                fields.append(cstr!("names"), names);
                fields
            }
        }))
    }

    /// The days that the split has anything of.
    pub fn days(&self) -> Days {
        let mut days: Days = self.counters.days.keys().copied().collect();
        days |= self.users.days();
        days |= self.full;
        days
    }

    /// The document that replaces this split, with nothing of some days.
    pub fn without(mut self, days: Days, stamp: Stamp) -> Result<RawDocumentBuf> {
        self.full = self.full.without(days);
        self.notes.retain(|day, _| !days.contains(*day));
        let names = self.counters.clear(days, &self.names, self.full);
        let names = Vec::from_iter(names.iter().map(|(_, name)| name.to_owned()));
        let (parts, mut fields) = (self.users.clear(days), RawDocumentBuf::new());
        let whole = Change { names, days: Days::between(1, 31), parts, full: !self.full.is_empty() };
        self.write_changes(&whole, stamp, &mut fields)?;
        fields.append(cstr!("names"), RawArrayBuf::from_iter(whole.names.iter().map(String::as_str)));
        if let Some(sure) = self.counters.sure {
            fields.append(cstr!("sure"), sure as i64);
        }
        Ok(fields)
    }

    fn add(&mut self, addition: Addition, capacity: Capacity) -> Change {
        let (days, was_full) = (addition.days(), self.full);
        for (day, notes) in addition.notes {
            Arc::make_mut(self.notes.entry(day).or_default()).add(notes);
        }
        let names = self.counters.add(addition.tallies, capacity, &mut self.full);
        let parts = self.users.add(addition.users, &mut self.full);
        Change { names, days, parts, full: self.full != was_full }
    }

    fn write_changes(&self, change: &Change, stamp: Stamp, fields: &mut RawDocumentBuf) -> Result<()> {
        fields.append(cstr!("born"), stamp.born);
        fields.append(cstr!("version"), stamp.version);
        if change.full {
            fields.append(cstr!("full"), i64::from(self.full.0));
        }
        let mut packed = Vec::new();
        if !change.names.is_empty() {
            fields.append(cstr!("nameBytes"), self.counters.name_bytes as i64);
            let hashes = self.counters.hashes.iter().flat_map(|hash| hash.0.to_be_bytes());
            packed.push(("hashes".to_owned(), hashes.collect()));
        }
        for (day, tallies) in self.counters.days(change.days) {
            packed.push((format!("d{day}"), postcard::to_stdvec(tallies)?));
        }
        for (day, notes) in self.notes.iter().filter(|(day, _)| change.days.contains(**day)) {
            packed.push((format!("n{day}"), postcard::to_stdvec(notes)?));
        }
        packed.extend(change.parts.iter().map(|part| (format!("u{part}"), self.users.pack(*part))));
        for (key, bytes) in packed {
            fields.append(
                CString::try_from(key)?,
                RawBinaryRef { subtype: BinarySubtype::Generic, bytes: &bytes },
            );
        }
        Ok(())
    }

    /// Roughly how many bytes this takes in a cache.
    pub fn memory(&self) -> usize {
        let notes: usize = self.notes.values().map(|notes| notes.memory()).sum();
        size_of::<Self>() + self.counters.memory() + self.names.memory() + self.users.memory() + notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::tally::{Amount, Tally, Values};

    #[test]
    fn the_longest_values_with_the_largest_tallies_on_every_day_fit_a_document() {
        let (least, most) = (Amount(i128::MIN), Amount(i128::MAX));
        let values = Values { observations: u64::MAX, sum: most, min: least, max: most };
        let mut addition = Addition::default();
        for (number, day) in (0..2_500).flat_map(|number| (1..=31).map(move |day| (number, day))) {
            addition.count(
                format!("{number:2000}").into(),
                day,
                Tally { count: u64::MAX, values: Some(values) },
            );
        }

        let stored = Contents::fold("id", None, addition, Stamp::after(None), Capacity::for_month(100_000));

        let stored = stored.unwrap().unwrap();
        let contents = Contents::read(&stored).unwrap();
        assert!(stored.as_bytes().len() < 10_000_000);
        assert!(contents.names.iter().count() * 64 > 120_000);
        assert_eq!(contents.full, Days::between(1, 31));
    }
}
