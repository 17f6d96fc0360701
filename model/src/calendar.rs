//! Months, days and hours as a site's time zone counts them.

use derive_more::{BitOrAssign, Display};
use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{Result, error, refuse};

#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[display("{year}:{month}")]
pub struct Month {
    year: i16,
    month: i8,
}

impl Month {
    pub fn of(date: Date) -> Self {
        Self { year: date.year(), month: date.month() }
    }

    /// The reverse of `Display`.
    pub fn parse(text: &str) -> Option<Self> {
        let (year, month) = text.split_once(':')?;
        Date::new(year.parse().ok()?, month.parse().ok()?, 1).ok().map(Self::of)
    }

    pub fn date(self, day: Day) -> Date {
        jiff::civil::date(self.year, self.month, day as i8)
    }

    /// Stops at the ends of the calendar.
    pub fn plus(self, months: i32) -> Self {
        Self::of(self.date(1).saturating_add(months.months()))
    }
}

/// A day of a month, from 1.
pub type Day = u8;

/// Some of a month's days: bit 1 is the first.
#[derive(BitOrAssign, Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Days(pub u32);

impl Days {
    pub const ALL: Self = Self(!1);

    pub fn only(day: Day) -> Self {
        Self(1 << day)
    }

    pub fn between(first: Day, last: Day) -> Self {
        Self((u32::MAX << first) & (u32::MAX >> (31 - last)))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, day: Day) -> bool {
        !self.within(Self::only(day)).is_empty()
    }

    pub fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn iter(mut self) -> impl Iterator<Item = Day> {
        std::iter::from_fn(move || {
            let day = (!self.is_empty()).then(|| self.0.trailing_zeros() as Day)?;
            self.0 &= self.0 - 1;
            Some(day)
        })
    }
}

impl FromIterator<Day> for Days {
    fn from_iter<I: IntoIterator<Item = Day>>(days: I) -> Self {
        Self(days.into_iter().fold(0, |mask, day| mask | Self::only(day).0))
    }
}

/// When an event happened, as precisely as it is counted.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Moment {
    pub month: Month,
    pub day: Day,
    /// Whole hours since the day began, so that an hour which the clocks repeat is two.
    pub hour: u8,
}

/// A date as a number that sorts as dates do: 20260315.
pub fn ordinal(date: Date) -> i32 {
    i32::from(date.year()) * 10_000 + i32::from(date.month()) * 100 + i32::from(date.day())
}

impl Moment {
    pub fn ordinal(self) -> i32 {
        ordinal(self.month.date(self.day))
    }

    pub fn of(time: Timestamp, zone: &TimeZone) -> Result<Self> {
        let mut date = zone.to_datetime(time).date();
        // Clocks set back just after midnight show yesterday again, but a day that has begun goes on.
        if let Ok(tomorrow) = date.tomorrow()
            && start_of(tomorrow, zone)? <= time
        {
            date = tomorrow;
        }
        let hour = time.duration_since(start_of(date, zone)?).as_hours();
        Ok(Self { month: Month::of(date), day: date.day() as Day, hour: hour as u8 })
    }
}

/// Midnight, or the day's first instant where the clocks skip midnight.
pub fn start_of(date: Date, zone: &TimeZone) -> Result<Timestamp> {
    zone.to_timestamp(date.into())
        .map_err(|_| error!(BadInput, "{date} is at the end of the calendar. Use a nearer date."))
}

/// One or more whole days, both ends included.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct DayRange {
    pub from: Date,
    pub to: Date,
}

/// How far back a range is moved, to compare it with.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Shift {
    Days,
    Month,
    Year,
}

impl DayRange {
    const DEFAULT_DAYS: i32 = 30;

    /// An end that is left out is today, or the default length before the other end.
    pub fn new(from: Option<Date>, to: Option<Date>, last_days: Option<i32>, today: Date) -> Result<Self> {
        if last_days.is_some() && (from.is_some() || to.is_some()) {
            refuse!(BadInput, "Give either `lastDays`, or `from` and `to`, but not both.");
        }
        let to = to.unwrap_or(today);
        match (from, last_days.unwrap_or(Self::DEFAULT_DAYS)) {
            (Some(from), _) if from > to => Err(error!(
                BadInput,
                "The range ends on {to}, before it begins on {from}. Give a `to` that is not before `from`."
            )),
            (Some(from), _) => Ok(Self { from, to }),
            (None, days @ ..1) => Err(error!(BadInput, "`lastDays` is {days}. Give 1 or more.")),
            (None, days) => Ok(Self { from: days_before(to, days - 1)?, to }),
        }
    }

    pub fn days(self) -> i32 {
        self.days_until(self.to) + 1
    }

    /// Its ends, as [`ordinal`] numbers them.
    pub fn ordinals(self) -> [i32; 2] {
        [self.from, self.to].map(ordinal)
    }

    /// A date that the earlier month lacks becomes its last day, and whole months stay whole.
    pub fn previous(self, by: Shift) -> Result<Self> {
        let span = match by {
            Shift::Days => {
                return Ok(Self {
                    from: days_before(self.from, self.days())?,
                    to: days_before(self.from, 1)?,
                });
            }
            Shift::Month => 1.month(),
            Shift::Year => 1.year(),
        };
        let [from, to] = [self.from, self.to].map(|date| date.saturating_sub(span));
        if from.year() < 0 {
            refuse!(BadInput, "The range before {} is before the year 0. Use a later one.", self.from);
        }
        let is_whole = self.from.day() == 1 && self.to == self.to.last_of_month();
        Ok(Self { from, to: if is_whole { to.last_of_month() } else { to } })
    }

    /// How many of its days come before a day.
    pub fn days_until(self, date: Date) -> i32 {
        (date.duration_since(self.from).as_hours() / 24) as i32
    }

    pub fn days_of(self, month: Month) -> Days {
        let (first, last) = (Month::of(self.from), Month::of(self.to));
        if month < first || month > last {
            return Days::default();
        }
        let from = if month == first { self.from.day() } else { 1 };
        let to = if month == last { self.to.day() } else { month.date(1).days_in_month() };
        Days::between(from as Day, to as Day)
    }
}

fn days_before(date: Date, days: i32) -> Result<Date> {
    let earlier = jiff::Span::new().try_days(days).and_then(|span| date.checked_sub(span));
    earlier.ok().filter(|earlier| earlier.year() >= 0).ok_or_else(|| {
        error!(BadInput, "{days} days before {date} is before the year 0. Use a shorter range.")
    })
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    fn moment(time: &str, zone: &str) -> (Date, u8) {
        let moment = Moment::of(time.parse().unwrap(), &TimeZone::get(zone).unwrap()).unwrap();
        (moment.month.date(moment.day), moment.hour)
    }

    #[test]
    fn a_day_without_a_midnight_begins_at_its_first_instant() {
        assert_eq!(moment("2018-11-04T01:00-02:00", "America/Sao_Paulo"), (date(2018, 11, 4), 0));
    }

    #[test]
    fn a_day_goes_on_when_the_clocks_return_to_yesterday() {
        assert_eq!(moment("2006-10-28T23:30-03:30", "America/St_Johns"), (date(2006, 10, 29), 0));
    }

    #[test]
    fn a_range_covers_part_of_its_first_and_last_month() {
        let range = DayRange::new(None, None, Some(33), date(2024, 3, 2)).unwrap();
        let days = |month| range.days_of(Month::of(date(2024, month, 1))).iter().collect::<Vec<_>>();

        assert_eq!((days(1), days(2).len(), days(3), days(4)), (vec![30, 31], 29, vec![1, 2], vec![]));
    }
}
