//! Days and instants as the API spells them.

use std::fmt;

use jiff::{Timestamp, civil::Date};

use crate::{Result, error, quoted};

/// 0000-01-01T00:00:00Z. Earlier instants have no RFC 3339 spelling.
const EARLIEST_MS: i64 = -62_167_219_200_000;

/// Takes `2026-03-15` and no other spelling, so that days sort as their text does.
pub fn parse_date(text: &str) -> Result<Date> {
    let date = text.parse().ok().filter(|_| text.len() == 10 && text.as_bytes()[4] == b'-');
    date.ok_or_else(|| error!(BadInput, "{} is not a day such as 2026-03-15.", quoted(text)))
}

/// Takes RFC 3339 with an offset.
pub fn parse_instant(text: &str) -> Result<Timestamp> {
    let instant = text.parse::<Timestamp>().ok().filter(|instant| instant.as_millisecond() >= EARLIEST_MS);
    instant.ok_or_else(|| {
        error!(
            BadInput,
            "{} is not a time with an offset, such as 2026-03-15T14:10:00Z, from the year 0 to 9999-12-30.",
            quoted(text)
        )
    })
}

/// Milliseconds since the epoch, in UTC: `2026-03-15T14:10:00.000Z`.
pub fn display(milliseconds: i64) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        write!(f, "{:.3}", Timestamp::from_millisecond(milliseconds).unwrap_or(Timestamp::MAX))
    })
}
