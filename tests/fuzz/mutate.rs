//! Small, random changes to bytes, to JSON and to GraphQL.

use std::sync::LazyLock;

use rand::prelude::*;
use serde_json::{Value, json};

/// Values at the edges of each type.
static AWKWARD: LazyLock<Value> = LazyLock::new(|| {
    json!([
        null, true, 0, -1, 1, 1001, i32::MAX, i32::MIN, i64::MAX, i64::MIN, u64::MAX, 0.1, -0.0, 1e308, 5e-324,
        "", "0", "1", "\0", "$title", "a.b", "(", "\\", "İ", "𝄞", "x".repeat(2001), "NaN", "1e6144", "1e-999999999",
        "9".repeat(28), "9223372036854775807", "0000-01-01", "9999-12-31", "2024-02-30", "9999-12-31T23:59:59-23:59",
        "-009999-01-02T00:00:00Z", "2016-12-31T23:59:60Z", "title", "price", "tags", "notes", "sequel", "code", "_id",
        "_owner", "by", [], [null], [[]], ["", ""], {}, {"": {}}, {"$ne": null}, {"isNull": true}, {"in": []}
    ])
});

fn awkward(random: &mut StdRng) -> Value {
    AWKWARD.as_array().unwrap().choose(random).unwrap().clone()
}

pub fn bytes(bytes: &mut Vec<u8>, random: &mut StdRng) {
    let start = random.random_range(0..=bytes.len());
    let end = bytes.len().min(start + random.random_range(1..=4));
    match random.random_range(0..6) {
        0 => bytes.truncate(start),
        1 => _ = bytes.drain(start..end),
        2 => _ = bytes.splice(start..start, bytes[start..end].to_vec()),
        3 => bytes[start..end].fill(*[0, 0x7f, 0xff].choose(random).unwrap()),
        _ => bytes.iter_mut().skip(start).take(1).for_each(|byte| *byte ^= 1 << random.random_range(0..8)),
    }
}

pub fn json(value: &mut Value, random: &mut StdRng) {
    match (random.random_range(0..12), &mut *value) {
        (0, Value::Object(object)) => object.retain(|_, _| random.random()),
        (0, Value::Array(list)) => list.extend_from_within(..),
        (1, _) => *value = json!([value.take()]),
        (3.., Value::Object(object)) if !object.is_empty() => {
            json(object.values_mut().choose(random).unwrap(), random)
        }
        (3.., Value::Array(list)) if !list.is_empty() => json(list.choose_mut(random).unwrap(), random),
        _ => *value = awkward(random),
    }
}

/// A document's tokens, given that its strings have no spaces or punctuation but `-`, `.` and `_`.
pub fn tokens(document: &str) -> Vec<String> {
    let spaced =
        "{}()[]:!=".chars().fold(document.to_owned(), |text, mark| text.replace(mark, &format!(" {mark} ")));
    spaced.replace(',', " ").split_whitespace().map(str::to_owned).collect()
}

/// Mostly puts like in place of like, so that the document still parses and the later stages are reached.
pub fn document(tokens: &mut Vec<String>, vocabulary: &[String], random: &mut StdRng) {
    let at = random.random_range(0..tokens.len());
    let span = at..tokens.len().min(at + random.random_range(1..8));
    let is_literal = |token: &str| token.starts_with(|first: char| first == '"' || first.is_ascii_digit());
    let kind = |token: &str| match token.as_bytes() {
        [b'a'..=b'z' | b'_', ..] => b'a',
        [b'A'..=b'Z', b'A'..=b'Z', ..] => b'E',
        [b'A'..=b'Z', ..] => b'T',
        other => other[0],
    };
    match random.random_range(0..12) {
        0 if span.len() < tokens.len() => _ = tokens.drain(span),
        1 => _ = tokens.splice(at..at, tokens[span].to_vec()),
        2 => tokens.insert(at, vocabulary.choose(random).unwrap().clone()),
        3 => {
            tokens[at] =
                tokens[at].repeat(*[2, 40, 3000].choose(random).unwrap()).chars().take(9000).collect()
        }
        4..8 => {
            if let Some(literal) = tokens.iter_mut().filter(|token| is_literal(token)).choose(random) {
                *literal = async_graphql::Value::from_json(awkward(random)).unwrap().to_string();
            }
        }
        _ => {
            let alike = vocabulary.iter().filter(|other| kind(other) == kind(&tokens[at])).choose(random);
            tokens[at] = alike.unwrap_or(&tokens[at]).clone();
        }
    }
}
