//! The spans of time that a series is cut into.

use allot_model::{DayRange, Moment, start_of};
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::Result;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Interval {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

/// A whole hour, day, week, month or year. The first and last of a series may reach beyond its range.
#[derive(Clone, Debug)]
pub struct Period {
    pub label: String,
    pub start: Timestamp,
    /// The day on which it begins, and the whole hours of that day before it.
    position: (Date, u8),
}

/// Consecutive periods that cover a range.
pub struct Periods(pub Vec<Period>);

impl Periods {
    /// Stops at the first period past `most`, so that an absurd range costs no more than a long one.
    pub fn covering(range: DayRange, interval: Interval, zone: &TimeZone, most: usize) -> Result<Self> {
        let from = range.from;
        let (first, step) = match interval {
            Interval::Hour | Interval::Day => (from, 1.day()),
            Interval::Week => (from.saturating_sub(from.weekday().to_monday_zero_offset().days()), 1.week()),
            Interval::Month => (from.first_of_month(), 1.month()),
            Interval::Year => (from.first_of_year(), 1.year()),
        };
        let mut periods = Vec::new();
        for date in first.series(step).take_while(|date| *date <= range.to) {
            let start = start_of(date, zone)?;
            match interval {
                Interval::Hour => periods.extend(hours(date, start, zone)?),
                _ => periods.push(Period { label: label(date, interval), start, position: (date, 0) }),
            }
            if periods.len() > most {
                break;
            }
        }
        Ok(Self(periods))
    }

    /// The index of the period that holds a moment of the range.
    pub fn holding(&self, moment: Moment) -> usize {
        let position = (moment.month.date(moment.day), moment.hour);
        self.0.partition_point(|period| period.position <= position) - 1
    }
}

fn label(date: Date, interval: Interval) -> String {
    match interval {
        Interval::Hour | Interval::Day => date.to_string(),
        Interval::Week => date.strftime("%G-W%V").to_string(),
        Interval::Month => date.strftime("%Y-%m").to_string(),
        Interval::Year => date.strftime("%Y").to_string(),
    }
}

fn hours(date: Date, first: Timestamp, zone: &TimeZone) -> Result<impl Iterator<Item = Period>> {
    let end = start_of(date.saturating_add(1.day()), zone)?;
    let starts = first.series(1.hour()).take_while(move |start| *start < end);
    Ok(starts.zip(0..).map(move |(start, hour)| {
        // RFC 3339 has no seconds in an offset, and zones had them until the 1970s.
        let offset = zone.to_offset(start);
        let offset =
            Offset::try_from(SignedDuration::from_mins((offset.seconds() / 60).into())).unwrap_or(offset);
        let label = start.to_zoned_datetime(offset.to_time_zone()).strftime("%Y-%m-%dT%H:%M%:z").to_string();
        Period { label, start, position: (date, hour) }
    }))
}
