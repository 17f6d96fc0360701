//! Tells from a sample of one file's events whether another file has the same.
//!
//! A sample has the oldest and the newest events, and those whose hash is small. So it can be said of any event whether
//! the sample would hold it, had its file had it. Hashes are of events, however a file spells or orders them.

use allot_store::metrics::EventSample;
use jiff::Timestamp;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// About how many events are sampled by their hash, and how many at each end.
const SAMPLED: i64 = 256;
const AT_EACH_END: usize = 16;
const HASH_BITS: u32 = 24;
const HASH_MASK: i64 = (1 << HASH_BITS) - 1;

/// An event's second, and then a hash of it.
pub fn fingerprint(event: &Value) -> i64 {
    let second = event["at"].as_str().and_then(|at| at.parse().ok()).map_or(0, Timestamp::as_second);
    let digest = Sha256::digest(event.to_string());
    second << HASH_BITS | i64::from_be_bytes(std::array::from_fn(|at| digest[at])) & HASH_MASK
}

pub fn time_of(fingerprint: i64) -> Option<Timestamp> {
    Timestamp::from_second(fingerprint >> HASH_BITS).ok()
}

/// The fingerprints of the events that a run sends, sorted and without repeats.
pub struct Fingerprints(Vec<i64>);

#[derive(Debug, PartialEq)]
pub enum Overlap {
    None,
    /// Some events are from the sample's time, but it would hold none of them.
    Unknown,
    Found,
}

impl FromIterator<i64> for Fingerprints {
    fn from_iter<I: IntoIterator<Item = i64>>(events: I) -> Self {
        let mut events = Vec::from_iter(events);
        events.sort_unstable();
        events.dedup();
        Self(events)
    }
}

impl Fingerprints {
    /// None if there are no events.
    pub fn sample(&self, source: &str) -> Option<EventSample> {
        let (from, to) = self.span()?;
        let threshold = (SAMPLED << HASH_BITS) / self.0.len() as i64;
        let events = self.0.iter().copied().filter(is_sampled(&self.0, threshold)).collect();
        Some(EventSample { source: source.to_owned(), from, to, threshold, events })
    }

    /// Chance makes a few events of two files alike, so they overlap if half are, of the file that has fewer in the time
    /// that they share. Only events that `counts` are compared.
    pub fn overlap(&self, sample: &EventSample, counts: impl Fn(i64) -> bool) -> Overlap {
        let Some((from, to)) = self.span() else { return Overlap::None };
        let start = self.0.partition_point(|event| *event < sample.from);
        let meanwhile = self.0[start..].iter().copied().take_while(|event| *event <= sample.to);
        let mut meanwhile = meanwhile.filter(|event| counts(*event)).peekable();
        if meanwhile.peek().is_none() {
            return Overlap::None;
        }
        let ours = Vec::from_iter(meanwhile.filter(is_sampled(&sample.events, sample.threshold)));
        let theirs = sample.events.iter().filter(|event| (from..=to).contains(*event) && counts(**event));
        match ours.iter().filter(|event| sample.events.binary_search(event).is_ok()).count() {
            _ if ours.is_empty() => Overlap::Unknown,
            shared if shared > 0 && 2 * shared >= theirs.count().min(ours.len()) => Overlap::Found,
            _ => Overlap::None,
        }
    }

    /// From the start of the first event's second to the end of the last one's.
    fn span(&self) -> Option<(i64, i64)> {
        Some((self.0.first()? & !HASH_MASK, self.0.last()? | HASH_MASK))
    }
}

/// `events` are all of a run's, or its sample, which has the same ends.
fn is_sampled(events: &[i64], threshold: i64) -> impl Fn(&i64) -> bool {
    let (old, new) = (events.get(AT_EACH_END - 1), events.iter().nth_back(AT_EACH_END - 1));
    let between_ends = old.zip(new).map_or(0..0, |(old, new)| old + 1..*new);
    move |event| !between_ends.contains(event) || event & HASH_MASK < threshold
}
