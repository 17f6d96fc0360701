//! Reads users' JSON exactly.

use std::fmt;

use foldhash::HashMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use crate::{Result, refuse};

/// Deserialize this in place of a `serde_json::Value`, which rewrites an object whose first key is
/// `$serde_json::private::RawValue` as soon as any crate in the build turns that feature on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json(pub Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Exact).map(Self)
    }
}

struct Exact;

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })+
    };
}

impl<'de> Visitor<'de> for Exact {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(Json(element)) = elements.next_element()? {
            list.push(element);
        }
        Ok(Value::Array(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Json(value))) = members.next_entry()? {
            object.insert(key, value);
        }
        Ok(Value::Object(object))
    }
}

/// The most memory that one byte of a JSON text adds to its parsed form, beside its own. `[0]` takes a hundred times
/// its length.
pub fn parsed_bytes(mark: u8) -> usize {
    match mark {
        b',' => 2 * size_of::<Value>(),
        b'[' => 4 * size_of::<Value>(),
        b'{' => 7 * size_of::<Value>(),
        _ => 0,
    }
}

/// The numbers of a JSON text that lose digits when it is parsed, by the float that each becomes.
#[derive(Clone, Debug, Default)]
pub struct LongNumbers(HashMap<u64, Loss>);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Loss {
    /// It is the float itself, printed in more digits than it needs: 0.10000000000000001.
    Spelling,
    Digits,
}

impl LongNumbers {
    pub fn of(json: &[u8]) -> Self {
        let (mut long, mut rest) = (Self::default(), json);
        while let Some(start) = rest.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9')) {
            rest = &rest[start..];
            let length = if rest[0] == b'"' { string_length(rest) } else { long.note(rest) };
            rest = &rest[length..];
        }
        long
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses a number that was written with other digits. Only to a decimal does a float's spelling matter.
    pub fn check(&self, number: &Number, is_decimal: bool) -> Result<()> {
        let float = number.as_f64().filter(|_| number.is_f64());
        match float.and_then(|float| self.0.get(&float.to_bits())) {
            Some(loss) if is_decimal || *loss == Loss::Digits => refuse!(
                BadInput,
                "A number has more digits than a JSON number keeps, and would become {number}. Send it as a string."
            ),
            _ => Ok(()),
        }
    }

    /// Whether some number would no longer be the one that was meant.
    pub fn loses_digits(&self) -> bool {
        self.0.values().any(|loss| *loss == Loss::Digits)
    }

    /// Looks at the number that a text starts with, and returns its length.
    fn note(&mut self, json: &[u8]) -> usize {
        let length = json.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        let text = String::from_utf8_lossy(&json[..length]);
        let is_short = length <= f64::DIGITS as usize && !text.contains(['e', 'E']);
        if is_short || text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok() {
            return length;
        }
        let Ok(float) = text.parse::<f64>() else { return length };
        let written = significant(&text);
        if written != significant(&format!("{float:e}")) {
            let places = written.len().clamp(1, MAX_FLOAT_DIGITS) - 1;
            let is_the_float = written == significant(&format!("{float:.places$e}"));
            let loss = if is_the_float { Loss::Spelling } else { Loss::Digits };
            self.0.entry(float.to_bits()).and_modify(|known| *known = loss.max(*known)).or_insert(loss);
        }
        length
    }
}

/// This many digits are enough to tell any two floats apart.
const MAX_FLOAT_DIGITS: usize = 17;

fn significant(number: &str) -> String {
    let digits = number.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit);
    String::from_iter(digits).trim_matches('0').to_owned()
}

/// The length of the JSON string at the start of the text, with its quotes.
fn string_length(json: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = json.get(at).filter(|byte| **byte != b'"') {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    json.len().min(at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn losses(json: &str) -> Vec<Loss> {
        LongNumbers::of(json.as_bytes()).0.into_values().collect()
    }

    #[test]
    fn finds_the_numbers_that_lose_digits() {
        for json in ["12345678901234567.89", "[1, 123456789012345678901]", "1e-400", "9007199254740993.0"] {
            assert_eq!(losses(json), [Loss::Digits], "{json}");
        }
        assert_eq!(losses("0.10000000000000001"), [Loss::Spelling]);
    }

    #[test]
    fn passes_over_strings_and_numbers_that_are_kept() {
        let kept = r#"["\"12345678901234567.89", 18446744073709551615, 0.30000000000000004, 1.50000000000000000,
            -0.0, 5e-324, 1E+22, true, "\\", "unfinished\"#;
        assert_eq!(losses(kept), []);
    }
}
