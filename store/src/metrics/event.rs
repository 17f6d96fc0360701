//! Checks an event as a caller sent it, and resolves it against a metric's definition.

use allot_model::{Code, Decimal, Limits, MetricDefinition, Moment, Role, quoted, refuse};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};

use super::input::NewEvent;
use super::layout::{Event, UserHash, UserHasher};
use super::tally::Amount;
use crate::{Error, Result, error, mongo::clock, site::SiteHandle};

/// What all of one call's events are checked against.
pub struct Rules<'a> {
    role: Role,
    now: Timestamp,
    today: Date,
    zone: &'a TimeZone,
    limits: &'a Limits,
    users: UserHasher,
}

impl<'a> Rules<'a> {
    pub fn of(handle: &'a SiteHandle) -> Self {
        let (site, role) = (handle.site(), handle.caller().role);
        let users = UserHasher::new(&site.user_key.bytes);
        Self {
            role,
            now: clock::now(),
            today: site.today(),
            zone: &site.zone,
            limits: handle.limits(),
            users,
        }
    }

    pub fn resolve(&self, event: NewEvent<'_>, metric: &MetricDefinition) -> Result<Event> {
        let (moment, value) = self.check(&event, metric)?;
        let mut segments = vec![None; metric.segments.len()];
        for (name, value) in event.segments {
            segments[metric.position(name).ok_or_else(|| metric.lacks(name))?] = Some(value.into_owned());
        }
        let user = event.user.map(|user| self.user(user));
        Ok(Event { moment, count: event.count.unsigned_abs(), value, user, segments })
    }

    pub fn user(&self, name: &str) -> UserHash {
        self.users.hash(name)
    }

    /// Everything but whether the metric has the event's segments.
    pub fn check(&self, event: &NewEvent<'_>, metric: &MetricDefinition) -> Result<(Moment, Option<Amount>)> {
        if metric.traffic.is_some() {
            refuse!(Forbidden, "Only /collect writes {}. Send page views there.", quoted(&metric.name));
        }
        if !metric.record.admits(self.role) {
            refuse!(
                Forbidden,
                "This token's role may not record {}. An admin can change the metric's `record`.",
                quoted(&metric.name)
            );
        }
        match event.count {
            count @ ..=0 => refuse!(BadInput, "`count` is {count}. Give 1 or more."),
            2.. if self.role != Role::Admin => {
                refuse!(Forbidden, "Only an admin may send a `count` above 1. Send each event itself.");
            }
            _ => {}
        }
        event.segments.iter().try_for_each(|(name, value)| self.require_short(name, value))?;
        let value = event.value.as_ref().map(|value| self.amount(value, metric)).transpose()?;
        Ok((self.kept_moment(event.at.unwrap_or(self.now), metric)?, value))
    }

    pub fn require_short(&self, segment: &str, value: &str) -> Result<()> {
        let (bytes, most) = (segment.len().max(value.len()), self.limits.max_name_bytes);
        if bytes > most {
            refuse!(
                LimitExceeded,
                "The segment {} has a name or a value of {bytes} bytes, and the limit is {most}. Shorten it.",
                quoted(segment)
            );
        }
        Ok(())
    }

    pub fn kept_moment(&self, at: Timestamp, metric: &MetricDefinition) -> Result<Moment> {
        let moment = self.moment(at)?;
        if Some(moment.month) < metric.oldest_kept(self.today) {
            refuse!(
                LimitExceeded,
                "`at` is {at}, before the months that {} keeps. An admin can raise its `keepMonths`.",
                quoted(&metric.name)
            );
        }
        Ok(moment)
    }

    fn amount(&self, value: &Decimal, metric: &MetricDefinition) -> Result<Amount> {
        let amount = Amount::of(value).ok_or_else(|| {
            error!(LimitExceeded, "The value {value} is not below 10^15 in size. Use a larger unit.")
        })?;
        let (code, fault) = match (&metric.min_value, &metric.max_value) {
            (None, _) | (_, None) if self.role != Role::Admin => (
                Code::Forbidden,
                "needs both a `minValue` and a `maxValue` before others than admins send values".into(),
            ),
            (Some(min), _) if value < min => {
                (Code::BadInput, format!("has the `minValue` {min}, and {value} is below it"))
            }
            (_, Some(max)) if value > max => {
                (Code::BadInput, format!("has the `maxValue` {max}, and {value} is above it"))
            }
            _ => return Ok(amount),
        };
        Err(Error::new(code, format!("The metric {} {fault}.", quoted(&metric.name))))
    }

    pub fn moment(&self, at: Timestamp) -> Result<Moment> {
        let Limits { max_event_days_ahead: ahead, max_event_days_back: back, .. } = *self.limits;
        let days = |days: u32| SignedDuration::from_hours(24 * i64::from(days));
        if at.duration_since(self.now) > days(ahead) {
            refuse!(
                LimitExceeded,
                "`at` is {at}, past the limit of {ahead} day(s) ahead. Check the clock, or leave `at` out."
            );
        }
        if self.role != Role::Admin && self.now.duration_since(at) > days(back) {
            refuse!(
                LimitExceeded,
                "`at` is {at}, past the limit of {back} day(s) back. Only an admin may record so late."
            );
        }
        if self.zone.to_datetime(at).year() < 1 {
            refuse!(BadInput, "`at` is {at}, before the year 1. Give a later time.");
        }
        Ok(Moment::of(at, self.zone)?)
    }
}
