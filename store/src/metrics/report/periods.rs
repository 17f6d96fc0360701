//! The spans of time that a series is cut into.

use allot_model::{DayRange, Interval, Moment, start_of};
use jiff::civil::{Date, Weekday};
use jiff::{Timestamp, ToSpan, tz::TimeZone};

use crate::Result;

#[derive(Clone, Copy)]
pub struct Spacing {
    pub interval: Interval,
    pub week_start: Weekday,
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
    pub fn covering(range: DayRange, spacing: Spacing, zone: &TimeZone, most: usize) -> Result<Self> {
        let (from, Spacing { interval, week_start }) = (range.from, spacing);
        // Only weeks from Monday have ISO numbers.
        let labels = if interval == Interval::Week && week_start != Weekday::Monday {
            Interval::Day
        } else {
            interval
        };
        let (first, step) = match interval {
            Interval::Hour | Interval::Day => (from, 1.day()),
            Interval::Week => (from.saturating_sub(from.weekday().since(week_start).days()), 1.week()),
            Interval::Month => (from.first_of_month(), 1.month()),
            Interval::Year => (from.first_of_year(), 1.year()),
        };
        let mut periods = Vec::new();
        for date in first.series(step).take_while(|date| *date <= range.to) {
            let start = start_of(date, zone)?;
            match interval {
                Interval::Hour => periods.extend(hours(date, start, zone)?),
                _ => periods.push(Period { label: labels.label(date), start, position: (date, 0) }),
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

fn hours(date: Date, first: Timestamp, zone: &TimeZone) -> Result<impl Iterator<Item = Period>> {
    let end = start_of(date.saturating_add(1.day()), zone)?;
    let starts = first.series(1.hour()).take_while(move |start| *start < end);
    Ok(starts.zip(0..).map(move |(start, hour)| Period {
        label: Interval::hour_label(start, zone),
        start,
        position: (date, hour),
    }))
}
