//! The periods that a metric's series and a collection's groups are cut into.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil::Date};

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Interval {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Interval {
    /// The label of the period that holds a day. For an hour, use [`Self::hour_label`].
    pub fn label(self, date: Date) -> String {
        match self {
            Self::Hour | Self::Day => date.to_string(),
            Self::Week => date.strftime("%G-W%V").to_string(),
            Self::Month => date.strftime("%Y-%m").to_string(),
            Self::Year => date.strftime("%Y").to_string(),
        }
    }

    pub fn hour_label(start: Timestamp, zone: &TimeZone) -> String {
        // RFC 3339 has no seconds in an offset, and zones had them until the 1970s.
        let offset = zone.to_offset(start);
        let offset =
            Offset::try_from(SignedDuration::from_mins((offset.seconds() / 60).into())).unwrap_or(offset);
        start.to_zoned_datetime(offset.to_time_zone()).strftime("%Y-%m-%dT%H:%M%:z").to_string()
    }
}
