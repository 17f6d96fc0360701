//! The short names of time zones, such as `EST`.

use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};

/// Those that have one usual meaning, with their minutes east of UTC. `CST`, `IST`, `BST` and `AST` have several.
#[rustfmt::skip]
const OFFSETS: [(&str, i32); 34] = [
    ("HST", -600), ("AKST", -540), ("AKDT", -480), ("PST", -480), ("PDT", -420), ("MST", -420), ("MDT", -360),
    ("EST", -300), ("EDT", -240), ("BRT", -180), ("WET", 0), ("WEST", 60), ("CET", 60), ("CEST", 120),
    ("MEZ", 60), ("MESZ", 120), ("WAT", 60), ("EET", 120), ("EEST", 180), ("SAST", 120), ("EAT", 180),
    ("MSK", 180), ("WIB", 420), ("HKT", 480), ("SGT", 480), ("AWST", 480), ("JST", 540), ("KST", 540),
    ("ACST", 570), ("ACDT", 630), ("AEST", 600), ("AEDT", 660), ("NZST", 720), ("NZDT", 780),
];

pub fn is_name(word: &str) -> bool {
    let is_usual = (3..=4).contains(&word.len()) && word.ends_with('T');
    is_usual || OFFSETS.iter().any(|(name, _)| *name == word)
}

/// What the name means in `zone` around that time or, if that zone does not use it, anywhere.
pub fn offset_of(name: &str, time: DateTime, zone: &TimeZone) -> Option<Offset> {
    let seasons = [1, 7].map(|month| date(time.year(), month, 1).at(12, 0, 0, 0));
    let own = [time].into_iter().chain(seasons).find_map(|time| {
        let info = zone.to_offset_info(zone.to_timestamp(time).ok()?);
        (info.abbreviation() == name).then(|| info.offset())
    });
    own.or_else(|| Offset::from_seconds(OFFSETS.iter().find(|(known, _)| *known == name)?.1 * 60).ok())
}
