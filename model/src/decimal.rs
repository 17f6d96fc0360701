//! Exact decimal numbers.

use std::{fmt, str::FromStr};

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, num_bigint::BigInt};
use bson::Decimal128;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result, error, quoted, refuse};

/// A decimal with no trailing zeros, so that equal numbers print and store alike.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Decimal(BigDecimal);

/// Decimals print with no exponent, so this bounds their length. Every `f64` of normal size fits.
const MAX_MAGNITUDE: i64 = 308;
const MAX_TEXT_BYTES: usize = 400;
const DECIMAL128_DIGITS: u64 = 34;
const DECIMAL128_BIAS: i64 = 6176;
const DECIMAL128_COEFFICIENT_BITS: u32 = 113;

impl Decimal {
    /// `coefficient` × 10^-`places`.
    pub fn new(coefficient: impl Into<BigInt>, places: i64) -> Self {
        BigDecimal::new(coefficient.into(), places).into()
    }

    /// Reads a JSON string or number.
    pub fn from_json(value: &Value) -> Result<Self> {
        match value {
            Value::String(text) => text.parse(),
            Value::Number(number) => number.to_string().parse(),
            _ => refuse!(BadInput, "A decimal is a string or a number, such as \"12.50\"."),
        }
    }

    /// Refuses more significant digits than `limit`.
    pub fn within(self, limit: u64) -> Result<Self> {
        let limit = limit.min(DECIMAL128_DIGITS);
        if self.0.digits() > limit {
            refuse!(
                LimitExceeded,
                "{self} has more than the {limit} significant digits that a decimal may have."
            );
        }
        Ok(self)
    }

    /// Refuses a sum that could not be given as input.
    pub fn checked_add(&self, other: &Self) -> Result<Self> {
        Self::in_range(&self.0 + &other.0, || "The sum".into())
    }

    fn in_range(value: BigDecimal, name: impl FnOnce() -> String) -> Result<Self> {
        let magnitude = (value.digits() as i64 - 1).saturating_sub(value.fractional_digit_count());
        if magnitude.saturating_abs() > MAX_MAGNITUDE {
            refuse!(LimitExceeded, "{} is outside a decimal's range, 10 to the ±{MAX_MAGNITUDE}.", name());
        }
        Ok(value.into())
    }

    /// The value times 10^`places`, rounded to a whole number, half to even.
    pub fn scaled(&self, places: i64) -> Option<i128> {
        self.0.with_scale_round(places, RoundingMode::HalfEven).into_bigint_and_scale().0.to_i128()
    }

    /// The shortest decimal that reads back as the float.
    pub fn from_f64(float: f64) -> Option<Self> {
        BigDecimal::from_str(&format!("{float:e}")).ok().map(Self::from)
    }

    pub fn to_f64(&self) -> f64 {
        self.0.to_f64().unwrap_or(f64::NAN)
    }

    /// Rounds to the 34 digits that the format holds.
    pub fn to_bson(&self) -> Decimal128 {
        let rounded = self.0.with_prec(self.0.digits().min(DECIMAL128_DIGITS)).normalized();
        let (coefficient, places) = rounded.into_bigint_and_scale();
        let coefficient = coefficient.to_i128().unwrap_or_default();
        let sign = u128::from(coefficient < 0) << 127;
        let exponent = ((DECIMAL128_BIAS - places) as u128) << DECIMAL128_COEFFICIENT_BITS;
        Decimal128::from_bytes((sign | exponent | coefficient.unsigned_abs()).to_le_bytes())
    }

    /// Reads a finite number in the IEEE 754 layout.
    pub fn from_bson(value: Decimal128) -> Self {
        let bits = u128::from_le_bytes(value.bytes());
        let size = (bits & ((1 << DECIMAL128_COEFFICIENT_BITS) - 1)) as i128;
        Self::new(if bits >> 127 == 1 { -size } else { size }, Self::places_of(value))
    }

    pub fn zero_with_places(places: i64) -> Decimal128 {
        Decimal128::from_bytes(
            (((DECIMAL128_BIAS - places) as u128) << DECIMAL128_COEFFICIENT_BITS).to_le_bytes(),
        )
    }

    /// The number of decimal places, including trailing zeros, which the format keeps.
    pub fn places_of(value: Decimal128) -> i64 {
        let bits = u128::from_le_bytes(value.bytes());
        DECIMAL128_BIAS - ((bits >> DECIMAL128_COEFFICIENT_BITS) as i64 & 0x3fff)
    }
}

impl From<BigDecimal> for Decimal {
    fn from(value: BigDecimal) -> Self {
        Self(value.normalized())
    }
}

impl From<i64> for Decimal {
    fn from(value: i64) -> Self {
        Self::new(value, 0)
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || error!(BadInput, "{} is not a decimal, such as 12.50.", quoted(text));
        let plain = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
        if !plain || text.contains(".-") || text.contains(".+") {
            return Err(malformed());
        }
        if text.len() > MAX_TEXT_BYTES {
            refuse!(LimitExceeded, "{} has more significant digits than a decimal may have.", quoted(text));
        }
        let value = BigDecimal::from_str(text).map_err(|_| malformed())?;
        Self::in_range(value, || quoted(text))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write_plain_string(f)
    }
}

impl From<Decimal> for String {
    fn from(value: Decimal) -> Self {
        value.to_string()
    }
}

impl TryFrom<String> for Decimal {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_with_no_exponent_and_no_trailing_zeros() {
        for (given, printed) in [("1.50", "1.5"), ("1e3", "1000"), ("-0.0", "0"), ("12E-5", "0.00012")] {
            assert_eq!(given.parse::<Decimal>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn stores_as_the_driver_does() {
        for text in ["0", "-12.5", "0.001", "9999999999999999999999999999", "1E+30", "-1E-300"] {
            let (ours, theirs) = (text.parse::<Decimal>().unwrap(), text.parse::<Decimal128>().unwrap());
            assert_eq!(ours.to_bson(), theirs, "{text}");
            assert_eq!(Decimal::from_bson(theirs), ours, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_number_or_would_print_without_end() {
        for text in ["", "1_000", "12,50", "NaN", ".-5", "1e999999999", "1e-9223372036854775807"] {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
    }
}
