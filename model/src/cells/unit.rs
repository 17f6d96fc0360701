//! Numbers with a currency, a percent sign or another unit.

use std::borrow::Cow;

use super::number::{DecimalMark, Number};

/// The usual ISO codes, and what people write for currencies that have no sign.
const CURRENCIES: &str = "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY \
    KES KRW MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN RMB RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR \
    Fr Ft Kč Kr kr lei RM Rp Rs TL zł грн лв руб 円 元 원";
/// What may follow a number with no space. Anything else makes a code of it, as in `12B`.
const MEASURES: &str =
    "°C °F ° cl cm ft g GB h in k K KB kg km kW kWh l lb lbs m M m² MB mg mi min ml mm ms oz px s TB";
const MAX_UNIT_CHARS: usize = 6;
const SIGNS: [char; 4] = ['+', '-', '\u{2212}', '('];

#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub name: String,
    pub kind: UnitKind,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum UnitKind {
    Currency,
    Percent,
    Other,
}

/// A text with its unit taken off, if it has one. What is left need not be a number.
pub struct Amount<'a> {
    bare: Cow<'a, str>,
    pub unit: Option<Unit>,
    /// Its currency stands in front, as in countries where a comma is no decimal mark.
    has_english_sign: bool,
}

impl<'a> Amount<'a> {
    pub fn of(text: &'a str) -> Self {
        let (before, after) = (prefix(text), suffix(text));
        let (mut bare, mut unit) = (Cow::from(text), None::<Unit>);
        // The suffix first, so that the place of the prefix holds.
        for (place, name, kind) in after.into_iter().chain(before) {
            bare.to_mut().replace_range(place, "");
            unit = Some(match unit {
                None => Unit { name: name.to_owned(), kind },
                Some(last) => Unit {
                    name: format!("{name} {}", last.name),
                    kind: if kind == last.kind { kind } else { UnitKind::Other },
                },
            });
        }
        let has_english_sign =
            unit.is_some() && text.trim_start_matches(SIGNS).starts_with(['$', '£', '¥', '￥', '₹']);
        Self { bare, unit, has_english_sign }
    }

    /// A percentage is a share of one.
    pub fn number(&self, mark: DecimalMark) -> Option<Number> {
        let Some(unit) = &self.unit else { return Number::parse(&self.bare, mark) };
        let decimals =
            || self.bare.rsplit_once(',').map(|(_, rest)| rest.bytes().filter(u8::is_ascii_digit).count());
        if self.has_english_sign && mark == DecimalMark::Comma && decimals() == Some(3) {
            return None;
        }
        Some(Number::parse(&self.bare, mark)?.into_measure(if unit.kind == UnitKind::Percent {
            -2
        } else {
            0
        }))
    }
}

/// The bytes that a unit takes with its spaces, its name, and its kind.
type Found<'a> = (std::ops::Range<usize>, &'a str, UnitKind);

fn prefix(text: &str) -> Option<Found<'_>> {
    let rest = text.trim_start_matches(SIGNS);
    let written = &rest[..rest.find(|c: char| c.is_ascii_digit() || SIGNS.contains(&c))?];
    // In `$.50` the point is the number's.
    let written =
        written.strip_suffix('.').filter(|sign| sign.ends_with(is_currency_sign)).unwrap_or(written);
    let (start, name) = (text.len() - rest.len(), written.trim());
    let is_a_code = written.ends_with(|c: char| c.is_ascii_alphabetic());
    Some((start..start + written.len(), name, kind_of(name).filter(|_| !is_a_code)?))
}

fn suffix(text: &str) -> Option<Found<'_>> {
    let body = text.trim_end_matches([')', '-']);
    let written = body[body.rfind(|c: char| c.is_ascii_digit())? + 1..].trim_start_matches(')');
    let name = written.trim();
    let is_a_word = || {
        written.starts_with(char::is_whitespace)
            && name.chars().count() <= MAX_UNIT_CHARS
            && name.contains(char::is_alphabetic)
            && !name.contains(char::is_whitespace)
    };
    let other = || (is_among(MEASURES, name) || is_a_word()).then_some(UnitKind::Other);
    Some((body.len() - written.len()..body.len(), name, kind_of(name).or_else(other)?))
}

fn kind_of(name: &str) -> Option<UnitKind> {
    // A sign may have a country beside it, as in `US$`.
    let mut marks = name.trim_matches(|c: char| c.is_ascii_uppercase()).chars();
    let is_sign = name.len() <= 6 && marks.next().is_some_and(is_currency_sign) && marks.next().is_none();
    match name {
        "%" | "％" => Some(UnitKind::Percent),
        _ => (is_sign || is_among(CURRENCIES, name.trim_end_matches('.'))).then_some(UnitKind::Currency),
    }
}

pub fn is_currency_sign(c: char) -> bool {
    matches!(c, '$' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '￥' | '￦')
}

fn is_among(names: &str, name: &str) -> bool {
    (1..=2 * MAX_UNIT_CHARS).contains(&name.len()) && names.split(' ').any(|known| known == name)
}
