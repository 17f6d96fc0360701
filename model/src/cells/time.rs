//! Dates and times as people write them.

use crate::FieldType;
use clap::ValueEnum;
use jiff::civil::{Date, Time, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::{Types, zone};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, Eq, PartialEq, ValueEnum)]
pub enum DateOrder {
    /// 03/04/2026 is in April
    Dmy,
    /// 03/04/2026 is in March
    Mdy,
}

#[derive(Debug, PartialEq)]
enum Zone {
    Offset(Offset),
    Named(String),
}

#[derive(Debug, PartialEq)]
pub struct Moment {
    date: Date,
    time: Option<Time>,
    zone: Option<Zone>,
    /// False if reading it takes a guess or drops something: a year of two digits, or microseconds.
    pub plain: bool,
}

impl Moment {
    pub fn parse(text: &str, order: DateOrder) -> Option<Self> {
        let mut text = Scanner(text.trim());
        let (date, has_century) = text.date(order)?;
        if text.0.is_empty() {
            return Some(Self { date, time: None, zone: None, plain: has_century });
        }
        text.0 = text.0.strip_prefix(['T', 't', ' ', ','])?.trim_start();
        text.skip("at ");
        let time = text.time()?;
        let zone = if text.0.is_empty() { None } else { Some(text.zone()?) };
        let plain = has_century && time.subsec_nanosecond() % 1_000_000 == 0;
        text.0.is_empty().then_some(Self { date, time: Some(time), zone, plain })
    }

    /// A spreadsheet's count of days, such as 46096.59, between the years 1950 and 2050.
    pub fn of_serial(text: &str) -> Option<Self> {
        let days: f64 = text.trim().replace(',', ".").parse().ok()?;
        let seconds = (18_264.0..54_789.0).contains(&days).then(|| (days * 86_400.0).round() as i64)?;
        let civil = date(1899, 12, 30).at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok()?;
        Some(Self { date: civil.date(), time: Some(civil.time()), zone: None, plain: false })
    }

    pub fn types(&self) -> Types {
        Types::of(FieldType::DateTime).with(FieldType::Date, self.time.is_none())
    }

    /// The day, unless there is a time of day to lose.
    pub fn day(&self) -> Option<Date> {
        self.time.is_none_or(|time| time == Time::midnight()).then_some(self.date)
    }

    pub fn has_zone(&self) -> bool {
        self.zone.is_some()
    }

    pub fn zone_name(&self) -> Option<&str> {
        if let Some(Zone::Named(name)) = &self.zone { Some(name) } else { None }
    }

    /// A time that names no zone is in `usual`. Of one that the clocks show twice, the first is taken.
    pub fn instant(&self, usual: &TimeZone) -> Option<Timestamp> {
        let civil = self.date.to_datetime(self.time.unwrap_or(Time::midnight()));
        match &self.zone {
            None => usual.to_timestamp(civil).ok(),
            Some(Zone::Offset(offset)) => offset.to_timestamp(civil).ok(),
            Some(Zone::Named(name)) => zone::offset_of(name, civil, usual)?.to_timestamp(civil).ok(),
        }
    }
}

/// Seconds or milliseconds since 1970, between the years 2001 and 2286.
pub fn unix_time(text: &str) -> Option<Timestamp> {
    let number = text.parse::<i64>().ok().filter(|number| *number > 0)?;
    match text.len() {
        10 => Timestamp::from_second(number).ok(),
        13 => Timestamp::from_millisecond(number).ok(),
        _ => None,
    }
}

/// What is left to read.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(|c| c.is_ascii_digit())
    }

    fn skip(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// A number, or a month's name.
    fn part(&mut self) -> &'a str {
        match self.digits() {
            "" => self.take(|c| c.is_ascii_alphabetic()),
            digits => digits,
        }
    }

    fn separator(&mut self) -> &'a str {
        self.take(|c| matches!(c, '-' | '/' | '.' | ',' | ' '))
    }

    /// The date, and whether its year was written in full.
    fn date(&mut self, order: DateOrder) -> Option<(Date, bool)> {
        let mut a = self.part();
        if WEEKDAYS.iter().any(|weekday| abbreviates(a, weekday)) {
            self.separator();
            a = self.part();
        }
        let (first, b, second, c) = (self.separator(), self.part(), self.separator(), self.digits());
        let (year, month, day) = match (month_named(a), month_named(b)) {
            (Some(month), _) => (c, month, b),
            (_, Some(month)) if a.len() == 4 => (a, month, c),
            (_, Some(month)) => (c, month, a),
            _ if first != second || !matches!(first, "-" | "/" | "." | ". ") => return None,
            _ if a.len() == 4 => (a, small(b)?, c),
            // Wherever dates have dots, the day comes first.
            _ if order == DateOrder::Dmy || first.starts_with('.') => (c, small(b)?, a),
            _ => (c, small(a)?, b),
        };
        let full_year = match (year.len(), year.parse::<i16>().ok()?) {
            (4, year) => year,
            (2, year) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        Some((Date::new(full_year, month, small(day)?).ok()?, year.len() == 4))
    }

    fn time(&mut self) -> Option<Time> {
        let mut hour = small(self.digits())?;
        let minute = small(self.skip(":").then(|| self.digits())?)?;
        let second = if self.skip(":") { small(self.digits())? } else { 0 };
        let nanosecond = if self.skip(".") { format!("{:0<9.9}", self.digits()).parse().ok()? } else { 0 };
        self.take(char::is_whitespace);
        let halves = [("am", 0), ("a.m.", 0), ("a. m.", 0), ("pm", 12), ("p.m.", 12), ("p. m.", 12)];
        if let Some(half) = halves.into_iter().find_map(|(word, half)| self.skip(word).then_some(half)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + half)?;
            self.take(char::is_whitespace);
        }
        Time::new(hour, minute, second, nanosecond).ok()
    }

    fn zone(&mut self) -> Option<Zone> {
        // JavaScript ends with the zone's full name, in the language of the browser.
        self.0 =
            self.0.split_once(" (").filter(|_| self.0.ends_with(')')).map_or(self.0, |(offset, _)| offset);
        if self.0 != "GMT" && self.0.bytes().all(|byte| byte.is_ascii_uppercase()) && zone::is_name(self.0) {
            return Some(Zone::Named(std::mem::take(&mut self.0).to_owned()));
        }
        self.offset().map(Zone::Offset)
    }

    fn offset(&mut self) -> Option<Offset> {
        if (self.skip("z") || self.skip("utc") || self.skip("gmt")) && self.0.is_empty() {
            return Some(Offset::UTC);
        }
        let sign = if self.skip("-") { -1 } else { self.skip("+").then_some(1)? };
        let digits = self.digits();
        let (hours, minutes) = match digits.len() {
            4 => digits.split_at(2),
            _ => (digits, if self.skip(":") { self.digits() } else { "0" }),
        };
        let minutes = small(minutes).filter(|minutes| *minutes < 60)?;
        Offset::from_seconds(sign * (i32::from(small(hours)?) * 3600 + i32::from(minutes) * 60)).ok()
    }
}

fn small(digits: &str) -> Option<i8> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

fn month_named(word: &str) -> Option<i8> {
    MONTHS.into_iter().zip(1..).find(|(month, _)| abbreviates(word, month)).map(|(_, number)| number)
}

fn abbreviates(word: &str, name: &str) -> bool {
    word.len() >= 3 && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}
