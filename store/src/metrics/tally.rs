//! What is added up for a group of events.

use std::{iter::Sum, ops::AddAssign};

use allot_model::Decimal;
use derive_more::Sub;
use serde::{Deserialize, Serialize};

/// An event's value, or a sum of them, in billionths: 10^14 of the largest values add up exactly.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize, Sub)]
pub struct Amount(pub(super) i128);

impl Amount {
    const PLACES: i64 = 9;

    pub fn thousandths(thousandths: i64) -> Self {
        Self(i128::from(thousandths) * 1_000_000)
    }

    /// Rounds half to even. `None` if the value is 10^15 or more in size.
    pub fn of(value: &Decimal) -> Option<Self> {
        let billionths = value.scaled(Self::PLACES)?;
        (billionths.unsigned_abs() < 10u128.pow(24)).then_some(Self(billionths))
    }
}

impl From<Amount> for Decimal {
    fn from(amount: Amount) -> Self {
        Self::new(amount.0, Amount::PLACES)
    }
}

/// The values of one or more events.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Values {
    pub observations: u64,
    pub sum: Amount,
    pub min: Amount,
    pub max: Amount,
}

impl From<Amount> for Values {
    fn from(value: Amount) -> Self {
        Self { observations: 1, sum: value, min: value, max: value }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Tally {
    pub count: u64,
    pub values: Option<Values>,
}

impl Tally {
    pub fn sum(&self) -> Amount {
        self.values.map_or_else(Amount::default, |values| values.sum)
    }

    /// What is left when some of its events are taken away. Its `min` and `max` then mean nothing.
    pub fn without(self, part: Self) -> Self {
        let values = self.values.map(|values| Values {
            observations: values.observations.saturating_sub(part.values.map_or(0, |it| it.observations)),
            sum: values.sum - part.sum(),
            ..values
        });
        Self { count: self.count.saturating_sub(part.count), values: values.filter(|it| it.observations > 0) }
    }

    pub fn average(&self) -> Option<f64> {
        self.values.map(|values| values.sum.0 as f64 / (values.observations as f64 * 1e9))
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.values = match (self.values, other.values) {
            (Some(a), Some(b)) => Some(Values {
                observations: a.observations + b.observations,
                sum: Amount(a.sum.0 + b.sum.0),
                min: a.min.min(b.min),
                max: a.max.max(b.max),
            }),
            (a, b) => a.or(b),
        };
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |mut total, tally| {
            total += tally;
            total
        })
    }
}
