//! Numbers as people write them.

use std::{fmt, net::Ipv4Addr};

use crate::FieldType;
use clap::ValueEnum;

use super::Types;

/// What a DECIMAL holds.
const MAX_DIGITS: usize = 28;
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\u{2009}'];

#[derive(Clone, Copy, Debug, Eq, PartialEq, ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// `digits` × 10 to the power of `exponent`, exactly.
#[derive(Debug)]
pub struct Number {
    negative: bool,
    /// With no zero at either end, so none for zero.
    digits: String,
    exponent: i32,
    /// Written as a measure is, and not a count: 12.00, but neither 12 nor the 12.0 of a data frame.
    measured: bool,
    scientific: bool,
    /// It has a zero in front.
    padded: bool,
    /// False if it may as well be a code, whose spelling matters: 007, +4930123, 12E3, (1), 10.100.200.150.
    pub plain: bool,
}

impl Number {
    pub fn parse(text: &str, mark: DecimalMark) -> Option<Self> {
        let text = text.trim();
        let in_accounts =
            text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or(text.strip_suffix('-'));
        let negated = in_accounts.or(text.strip_prefix(['-', '\u{2212}']));
        let unsigned = negated.or(text.strip_prefix('+')).unwrap_or(text);

        let (point, separator) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
        let (mantissa, power) =
            unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(m, p)| (m, Some(p)));
        let (grouped, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
        let mut digits = ungroup(grouped, separator)?;
        let padded = digits.len() > 1 && digits.starts_with('0');
        digits.push_str(fraction);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }

        let scale: i16 =
            power.map_or(Some(0), |power| power.parse().ok().filter(|power| (-400..=400).contains(power)))?;
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        let exponent = i32::from(scale) + i32::try_from(zeros).ok()? - i32::try_from(fraction.len()).ok()?;
        let digits = digits.trim_matches('0').to_owned();
        let like_a_code = in_accounts.is_some()
            || text.starts_with('+')
            || grouped.contains(' ')
            || grouped.parse::<Ipv4Addr>().is_ok()
            || mantissa.ends_with(point)
            || power.is_some_and(|power| !power.starts_with(['+', '-']));
        Some(Self {
            negative: negated.is_some() && !digits.is_empty(),
            exponent: if digits.is_empty() { 0 } else { exponent },
            digits,
            measured: power.is_none() && !matches!(fraction, "" | "0"),
            scientific: power.is_some(),
            padded,
            plain: !padded && (!like_a_code || !fraction.is_empty()),
        })
    }

    /// The number times a power of ten, as one that came with a unit, and so is no count and no code.
    pub fn into_measure(self, power: i32) -> Self {
        let exponent = if self.is_zero() { 0 } else { self.exponent + power };
        Self { exponent, measured: true, plain: !self.padded, ..self }
    }

    pub fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// The number types that keep every digit. A whole number too long for a BIGINT is an id, and has none.
    pub fn types(&self) -> Types {
        let counted = self.whole().filter(|_| !self.measured);
        if self.whole().is_none() && self.exponent >= 0 && !self.measured && !self.scientific {
            return Types::NONE;
        }
        let width = self.digits.len() + self.exponent.max(0) as usize;
        Types::NONE
            .with(FieldType::Int, counted.is_some_and(|whole| i32::try_from(whole).is_ok()))
            .with(FieldType::BigInt, counted.is_some())
            .with(FieldType::Decimal, width <= MAX_DIGITS && self.exponent >= -(MAX_DIGITS as i32))
            .with(FieldType::Float, self.is_float())
    }

    pub fn whole(&self) -> Option<i64> {
        let size = if self.digits.is_empty() { 0 } else { self.digits.parse::<i128>().ok()? };
        let size = size.checked_mul(10_i128.checked_pow(self.exponent.try_into().ok()?)?)?;
        (if self.negative { -size } else { size }).try_into().ok()
    }

    /// The nearest FLOAT.
    pub fn float(&self) -> Option<f64> {
        let sign = if self.negative { "-" } else { "" };
        format!("{sign}0{}e{}", self.digits, self.exponent)
            .parse()
            .ok()
            .filter(|float: &f64| float.is_finite())
    }

    /// Whether a FLOAT gives it back as it is.
    pub(crate) fn is_float(&self) -> bool {
        let short = self.digits.len() <= f64::DIGITS as usize && self.exponent.abs() < 290;
        let returned = || Self::parse(&format!("{:e}", self.float()?), DecimalMark::Point);
        short || returned().is_some_and(|returned| returned == *self)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        (self.negative, &self.digits, self.exponent) == (other.negative, &other.digits, other.exponent)
    }
}

/// As the API writes a decimal.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (sign, places) = (if self.negative { "-" } else { "" }, self.exponent.unsigned_abs() as usize);
        if self.exponent >= 0 {
            return write!(f, "{sign}{:0>1}{:0>places$}", self.digits, "");
        }
        let (whole, fraction) = self.digits.split_at(self.digits.len().saturating_sub(places));
        write!(f, "{sign}{whole:0>1}.{fraction:0>places$}")
    }
}

/// `1,234,567` or India's `12,34,567` without its separators.
fn ungroup(grouped: &str, separator: char) -> Option<String> {
    let Some(used) = grouped.chars().find(|c| !c.is_ascii_digit()) else { return Some(grouped.to_owned()) };
    if used != separator && !SPACES.contains(&used) && !matches!(used, '\'' | '’') {
        return None;
    }
    let groups: Vec<&str> = grouped.split(used).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    let regular = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && used == ','))
        && last.len() == 3;
    regular.then(|| groups.concat())
}
