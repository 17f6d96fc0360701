//! Checks an event as a caller sent it, and resolves it against a metric's definition.

use jiff::{Timestamp, tz::TimeZone};

use super::{
    calendar::Moment,
    layout::{Event, UserHasher},
    tally::Amount,
};
use crate::{Code, Decimal, Error, Limits, MetricDefinition, Result, Role};

#[derive(Clone, Debug)]
pub struct NewEvent {
    pub metric: String,
    pub id: Option<String>,
    pub at: Option<Timestamp>,
    pub user: Option<String>,
    pub count: i32,
    pub value: Option<Decimal>,
    /// Names, each once, with their values.
    pub segments: Vec<(String, String)>,
}

/// What all of one call's events are checked against.
pub struct Rules<'a> {
    pub role: Role,
    pub now: Timestamp,
    pub zone: &'a TimeZone,
    pub limits: &'a Limits,
    pub users: UserHasher,
}

impl Rules<'_> {
    pub fn resolve(&self, event: NewEvent, metric: &MetricDefinition) -> Result<Event> {
        let (moment, value) = self.check(&event, metric)?;
        let mut segments = vec![None; metric.segments.len()];
        for (name, value) in event.segments {
            segments[metric.position(&name).ok_or_else(|| metric.lacks(&name))?] = Some(value);
        }
        let user = event.user.map(|user| self.users.hash(&user));
        Ok(Event { moment, count: event.count.unsigned_abs(), value, user, segments })
    }

    /// Everything but whether the metric has the event's segments.
    pub fn check(&self, event: &NewEvent, metric: &MetricDefinition) -> Result<(Moment, Option<Amount>)> {
        if !metric.record.admits(self.role) {
            return Err(Error::forbidden(format!(
                "A {} may not record {:?}. An admin can change the metric's `record` access.",
                self.role, metric.name
            )));
        }
        match event.count {
            count @ ..1 => return Err(Error::bad_input(format!("`count` is {count}. Give 1 or more."))),
            2.. if self.role != Role::Admin => {
                return Err(Error::forbidden("Only an admin may send a `count` above 1. Send each event itself."));
            }
            _ => {}
        }
        let most = self.limits.name_bytes;
        if let Some((name, value)) = event.segments.iter().find(|(name, value)| name.len().max(value.len()) > most) {
            return Err(Error::limit_exceeded(format!(
                "The segment {:?} has a name or a value of {} bytes, and the limit is {most}. Shorten it.",
                &name[..name.floor_char_boundary(64)],
                name.len().max(value.len())
            )));
        }
        let value = event.value.as_ref().map(|value| self.amount(value, metric)).transpose()?;
        Ok((self.moment(event.at.unwrap_or(self.now))?, value))
    }

    fn amount(&self, value: &Decimal, metric: &MetricDefinition) -> Result<Amount> {
        let amount = Amount::of(value).ok_or_else(|| {
            Error::limit_exceeded(format!("The value {value} is not below 10^15 in size. Use a larger unit."))
        })?;
        let (code, fault) = match (&metric.min_value, &metric.max_value) {
            (None, _) | (_, None) if self.role != Role::Admin => {
                (Code::Forbidden, "needs both a `minValue` and a `maxValue` before others than admins send values".into())
            }
            (Some(min), _) if value < min => (Code::BadInput, format!("has the `minValue` {min}, and {value} is below it")),
            (_, Some(max)) if value > max => (Code::BadInput, format!("has the `maxValue` {max}, and {value} is above it")),
            _ => return Ok(amount),
        };
        Err(Error::new(code, format!("The metric {:?} {fault}.", metric.name)))
    }

    fn moment(&self, at: Timestamp) -> Result<Moment> {
        let Limits { event_lead, event_age, .. } = *self.limits;
        let ahead = at.duration_since(self.now);
        if ahead.is_positive() && ahead.unsigned_abs() > event_lead {
            return Err(Error::limit_exceeded(format!(
                "`at` is {at}, more than {} hours ahead. Check the sender's clock, or leave `at` out.",
                hours(event_lead)
            )));
        }
        if self.role != Role::Admin && ahead.is_negative() && ahead.unsigned_abs() > event_age {
            return Err(Error::limit_exceeded(format!(
                "`at` is {at}, more than {} hours ago. Only an admin may record so late.",
                hours(event_age)
            )));
        }
        if self.zone.to_datetime(at).year() < 1 {
            return Err(Error::bad_input(format!("`at` is {at}, before the year 1. Give a later time.")));
        }
        Moment::of(at, self.zone)
    }
}

fn hours(duration: std::time::Duration) -> u64 {
    duration.as_secs() / 3600
}
