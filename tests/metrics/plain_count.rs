//! Answers worked out from a list of events, in the plainest way, to compare Allot's with.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::civil::{Date, Weekday};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::{Value, json};

pub const MEASURES: &str = "count sum min max users";

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Timestamp,
    pub user: Option<String>,
    pub count: u64,
    pub cents: Option<i64>,
    pub segments: BTreeMap<&'static str, String>,
}

impl Event {
    pub fn input(&self) -> Value {
        let Self { at, user, count, cents, segments } = self;
        json!({"metric": "m", "at": at, "user": user, "count": count, "value": cents.map(decimal), "segments": segments})
    }
}

/// Some of the events of a range of days.
#[derive(Clone)]
pub struct Group<'a> {
    pub events: Vec<&'a Event>,
    pub zone: &'a TimeZone,
    pub from: Date,
    pub to: Date,
    pub keeps_users: bool,
    pub week_start: Weekday,
}

impl<'a> Group<'a> {
    pub fn only(&self, keep: impl Fn(&Event) -> bool) -> Self {
        Self { events: self.events.iter().copied().filter(|event| keep(event)).collect(), ..*self }
    }

    pub fn day_of(&self, event: &Event) -> Date {
        self.zone.to_datetime(event.at).date()
    }

    pub fn measures(&self) -> Value {
        let (min, max) = (self.cents().min().map(decimal), self.cents().max().map(decimal));
        let users = self.keeps_users.then(|| self.users());
        json!({"count": self.count(), "sum": decimal(self.cents().sum()), "min": min, "max": max, "users": users})
    }

    pub fn series(&self, interval: &str) -> Value {
        let days = self.from.series(1.day()).take_while(|day| *day <= self.to);
        if interval == "HOUR" {
            return days.flat_map(|day| self.hours(day)).collect();
        }
        let label = |day| self.label(interval, day);
        let mut buckets = self.events.iter().copied().into_group_map_by(|event| label(self.day_of(event)));
        let bucket = |name: String| {
            Self { events: buckets.remove(&name).unwrap_or_default(), ..*self }.labelled("label", name)
        };
        days.map(label).dedup().map(bucket).collect()
    }

    fn label(&self, interval: &str, day: Date) -> String {
        match (interval, self.week_start) {
            ("DAY", _) => day.to_string(),
            ("WEEK", Weekday::Monday) => {
                format!("{}-W{:02}", day.iso_week_date().year(), day.iso_week_date().week())
            }
            ("WEEK", first) => day.series(-1.day()).find(|day| day.weekday() == first).unwrap().to_string(),
            ("MONTH", _) => day.to_string()[..7].into(),
            _ => day.year().to_string(),
        }
    }

    fn days_by_user(&self) -> BTreeMap<&'a String, BTreeSet<Date>> {
        let mut days = BTreeMap::<_, BTreeSet<_>>::new();
        for event in &self.events {
            event.user.iter().for_each(|user| _ = days.entry(user).or_default().insert(self.day_of(event)));
        }
        days
    }

    /// Tries every day of the first step, and from there takes each step as early as possible.
    pub fn funnel(steps: &[Self], within_days: i64) -> Value {
        let days = steps.iter().map(Self::days_by_user).collect_vec();
        let reaches = |user: &String, first: Date, last_step: usize| {
            let next =
                |day: Date, step: &BTreeMap<_, BTreeSet<_>>| step.get(&user)?.range(day..).next().copied();
            days[1..=last_step]
                .iter()
                .try_fold(first, next)
                .is_some_and(|end| end <= first + within_days.days())
        };
        let users = |step| {
            days[0].iter().filter(|(user, days)| days.iter().any(|day| reaches(user, *day, step))).count()
        };
        (0..steps.len())
            .map(|at| json!({"users": steps[..=at].iter().all(|it| it.keeps_users).then(|| users(at))}))
            .collect()
    }

    pub fn retention(&self, returning: &Self, interval: &str) -> Value {
        let days = self.from.series(1.day()).take_while(|day| *day <= self.to);
        let labels = days.map(|day| self.label(interval, day)).dedup().collect_vec();
        let (starts, returns) = (self.days_by_user(), returning.days_by_user());
        let cohort = |(at, label): (usize, &String)| {
            let users =
                starts.iter().filter(|(_, days)| self.label(interval, *days.first().unwrap()) == *label);
            let users = users.map(|(user, _)| *user).collect_vec();
            let returned = labels[at + 1..].iter().map(|later| {
                let days = users.iter().filter_map(|user| returns.get(user));
                let back = days.filter(|days| days.iter().any(|day| self.label(interval, *day) == *later));
                (self.keeps_users && returning.keeps_users).then(|| back.count())
            });
            json!({"label": label, "users": self.keeps_users.then_some(users.len()), "returned": returned.collect_vec()})
        };
        labels.iter().enumerate().map(cohort).collect()
    }

    /// With a WEEK series in each row.
    pub fn breakdown(
        &self,
        segment: &str,
        rows_keep_users: bool,
        order: &str,
        offset: usize,
        first: usize,
    ) -> Value {
        let values: BTreeSet<_> =
            self.events.iter().filter_map(|event| event.segments.get(segment)).collect();
        let row = |value| Self {
            keeps_users: rows_keep_users,
            ..self.only(|event| event.segments.get(segment) == Some(value))
        };
        let rows = values.iter().map(|value| (*value, row(*value))).sorted_by_key(|(_, row)| match order {
            "COUNT" => -(row.count() as i64),
            "SUM" => -row.cents().sum::<i64>(),
            _ => -(row.users() as i64),
        });
        let rows = rows.skip(offset).take(first).collect_vec();
        let other =
            self.only(|event| rows.iter().all(|(value, _)| event.segments.get(segment) != Some(value)));
        let rows = rows.iter().map(|(value, row)| {
            let mut fields = row.labelled("value", value.to_string());
            fields["series"] = row.series("WEEK");
            fields
        });
        let other = json!({"count": other.count(), "sum": decimal(other.cents().sum())});
        json!({"complete": true, "distinct": values.len(), "rows": rows.collect_vec(), "other": other})
    }

    fn hours(&self, day: Date) -> Vec<Value> {
        let [begin, end] =
            [day, day + 1.day()].map(|day| day.to_zoned_datetime(self.zone.clone()).unwrap().timestamp());
        let of_day = Self { keeps_users: false, ..self.only(|event| (begin..end).contains(&event.at)) };
        let hour = |start: Timestamp| {
            let label = start.to_zoned_datetime(self.zone.clone()).strftime("%FT%R%:z").to_string();
            of_day.only(|event| (start..start + 1.hour()).contains(&event.at)).labelled("label", label)
        };
        begin.series(1.hour()).take_while(|start| *start < end).map(hour).collect()
    }

    fn labelled(&self, field: &str, label: String) -> Value {
        let mut fields = self.measures();
        fields[field] = label.into();
        fields
    }

    fn count(&self) -> u64 {
        self.events.iter().map(|event| event.count).sum()
    }

    fn cents(&self) -> impl Iterator<Item = i64> {
        self.events.iter().filter_map(|event| event.cents)
    }

    fn users(&self) -> usize {
        self.events.iter().filter_map(|event| event.user.as_ref()).unique().count()
    }
}

fn decimal(cents: i64) -> String {
    let text = format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100);
    text.trim_end_matches('0').trim_end_matches('.').into()
}
