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

/// An event's second, and then a hash of all but its id.
pub fn fingerprint(mut event: Value) -> i64 {
    event["id"] = Value::Null;
    event.sort_all_objects();
    let second = event["at"].as_str().and_then(|at| at.parse().ok()).map_or(0, Timestamp::as_second);
    let digest = Sha256::digest(event.to_string());
    second << HASH_BITS | i64::from_be_bytes(std::array::from_fn(|at| digest[at])) & HASH_MASK
}

pub fn time_of(fingerprint: i64) -> Option<Timestamp> {
    Timestamp::from_second(fingerprint >> HASH_BITS).ok()
}

/// The fingerprints of the events that a run sends, sorted and without repeats.
pub struct Fingerprints {
    events: Vec<i64>,
    /// Whether hardly any were repeats, so that hardly any can be in another file by chance.
    are_distinctive: bool,
}

#[derive(Debug, PartialEq)]
pub enum Overlap {
    /// No event is from the sample's time.
    Apart,
    None,
    /// Some events are from the sample's time, but it would hold none of them.
    Unknown,
    Found,
}

impl FromIterator<i64> for Fingerprints {
    fn from_iter<I: IntoIterator<Item = i64>>(events: I) -> Self {
        let mut events = Vec::from_iter(events);
        let rows = events.len();
        events.sort_unstable();
        events.dedup();
        Self { are_distinctive: 100 * (rows - events.len()) < rows, events }
    }
}

impl Fingerprints {
    /// None if there are no events.
    pub fn sample(&self, source: &str, parts: Vec<String>) -> Option<EventSample> {
        let (from, to) = self.span()?;
        let threshold = (SAMPLED << HASH_BITS) / self.events.len() as i64;
        let events = self.events.iter().copied().filter(is_sampled(&self.events, threshold)).collect();
        Some(EventSample { source: source.to_owned(), parts, from, to, threshold, events })
    }

    /// Chance makes some events of two files alike, so it takes a share of those in the time that both cover. Only events
    /// that `counts` are compared.
    pub fn overlap(&self, sample: &EventSample, counts: impl Fn(i64) -> bool) -> Overlap {
        let Some((from, to)) = self.span() else { return Overlap::Apart };
        let start = self.events.partition_point(|event| *event < sample.from);
        let meanwhile = self.events[start..].iter().copied().take_while(|event| *event <= sample.to);
        let mut meanwhile = meanwhile.filter(|event| counts(*event)).peekable();
        if meanwhile.peek().is_none() {
            return Overlap::Apart;
        }
        let ours = Vec::from_iter(meanwhile.filter(is_sampled(&sample.events, sample.threshold)));
        let theirs = sample.events.iter().filter(|event| (from..=to).contains(*event) && counts(**event));
        let (shared, theirs) =
            (ours.iter().filter(|it| sample.events.binary_search(it).is_ok()).count(), theirs.count());
        // A log is rotated within a second, and an export repeats a whole one. A day or a minute with no seconds is neither.
        let (first, last) = (from.max(sample.from) >> HASH_BITS, to.min(sample.to) >> HASH_BITS);
        let needed = match self.are_distinctive {
            true => theirs.min(ours.len()).div_ceil(10),
            false if first == last && first % 60 != 0 => theirs.max(ours.len()),
            false => theirs.min(ours.len()).div_ceil(2),
        };
        match shared {
            _ if ours.is_empty() => Overlap::Unknown,
            1.. if shared >= needed => Overlap::Found,
            _ => Overlap::None,
        }
    }

    /// From the start of the first event's second to the end of the last one's.
    fn span(&self) -> Option<(i64, i64)> {
        Some((self.events.first()? & !HASH_MASK, self.events.last()? | HASH_MASK))
    }
}

/// `events` are all of a run's, or its sample, which has the same ends.
fn is_sampled(events: &[i64], threshold: i64) -> impl Fn(&i64) -> bool {
    let (old, new) = (events.get(AT_EACH_END - 1), events.iter().nth_back(AT_EACH_END - 1));
    let between_ends = old.zip(new).map_or(0..0, |(old, new)| old + 1..*new);
    move |event| !between_ends.contains(event) || event & HASH_MASK < threshold
}
