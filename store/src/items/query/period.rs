//! Groups dates and times by the hour, day, week, month or year that holds them.

use allot_model::{FieldType, Interval};
use bson::{Bson, DateTime, bson, doc};
use jiff::{SignedDuration, Timestamp, civil::date, tz::TimeZone};

use crate::{Error, Result};

/// The years for which a zone's changes of offset are followed. Other times get the offset of the nearer end.
const FIRST_YEAR: i16 = 1900;
const LAST_YEAR: i16 = 2099;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Period {
    pub interval: Interval,
    pub zone: TimeZone,
}

impl Period {
    /// An expression for what a value is grouped under: the instant at which its hour begins, or else midnight UTC of
    /// the day on which its period begins. Either sorts as time goes.
    pub fn start_of(&self, value: &str, kind: FieldType) -> Bson {
        let unit: &str = self.interval.into();
        let truncated =
            |time: Bson| bson!({"$dateTrunc": {"date": time, "unit": unit, "startOfWeek": "monday"}});
        if kind == FieldType::Date {
            return truncated(bson!({"$toDate": value}));
        }
        let start = truncated(bson!({"$add": [value, "$$offset"]}));
        let start =
            if self.interval == Interval::Hour { bson!({"$subtract": [start, "$$offset"]}) } else { start };
        bson!({"$let": {"vars": {"offset": self.offset_at(value)}, "in": start}})
    }

    pub fn label(&self, start: DateTime) -> Result<String> {
        let millis = start.timestamp_millis();
        // The last day of 9999 is a date, but its midnight is past the last instant.
        let day = || date(1970, 1, 1).checked_add(SignedDuration::from_millis(millis));
        match self.interval {
            Interval::Hour => {
                Timestamp::from_millisecond(millis).map(|start| Interval::hour_label(start, &self.zone))
            }
            longer => day().map(|day| longer.label(day)),
        }
        .map_err(Error::internal)
    }

    /// An expression for the zone's offset at a time, in milliseconds. MongoDB's own rules for zones are as old as its
    /// release, so it is given this server's, which metrics go by: for each year, the first offset and its changes.
    fn offset_at(&self, time: &str) -> Bson {
        let new_year =
            |year| TimeZone::UTC.to_timestamp(date(year, 1, 1).at(0, 0, 0, 0)).expect("the year is in range");
        let offset = |time| i64::from(self.zone.to_offset(time).seconds()) * 1000;
        if self.zone.following(new_year(FIRST_YEAR)).next().is_none() {
            return offset(new_year(FIRST_YEAR)).into();
        }
        let years = (FIRST_YEAR..=LAST_YEAR).map(|year| {
            let changes = self.zone.following(new_year(year)).map(|change| change.timestamp());
            let changes = changes.take_while(|at| *at < new_year(year + 1));
            let changes =
                changes.map(|at| doc! {"at": DateTime::from_millis(at.as_millisecond()), "to": offset(at)});
            doc! {"first": offset(new_year(year)), "changes": Vec::from_iter(changes)}
        });
        let (first, last) = (i32::from(FIRST_YEAR), i32::from(LAST_YEAR));
        let index = doc! {"$subtract": [{"$min": [{"$max": [{"$year": time}, first]}, last]}, first]};
        bson!({"$let": {
            "vars": {"year": {"$arrayElemAt": [{"$literal": Vec::from_iter(years)}, index]}},
            "in": {"$reduce": {
                "input": "$$year.changes",
                "initialValue": "$$year.first",
                "in": {"$cond": [{"$gte": [time, "$$this.at"]}, "$$this.to", "$$value"]},
            }},
        }})
    }
}
