//! The rows of a JSON file: the objects of a list, of JSON Lines, or of an object that has one under each key.

mod extended;
mod outline;
mod rows;
mod wrappers;

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufRead, Read};

use allot_model::quoted;
use allot_store::{Error, Result};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use self::outline::Outline;
pub use self::outline::Place;
use self::rows::{Row, Rows};
use super::{Heading, Pass, unreadable};
use crate::files::refusal;

pub(super) fn read(text: impl BufRead, place: &Place, pass: &mut Pass) -> Result<Vec<Heading>> {
    let tape = RefCell::default();
    let mut rows = Rows::new(pass, &tape);
    let mut json = serde_json::Deserializer::from_reader(Taped { text, tape: &tape });
    let parsed = loop {
        match json.end() {
            Err(more) if !more.is_io() => {}
            ended => break ended,
        }
        if let Err(error) = (Within { path: place.path.as_deref(), rows: &mut rows }).deserialize(&mut json) {
            break Err(error);
        }
    };
    match (parsed, &place.path) {
        (Err(error), _) => Err(rows.refused.unwrap_or_else(|| fault(error, Some(rows.number)))),
        (Ok(()), Some(path)) if !rows.is_found => {
            Err(refusal(format!("--records names {}, where the file has no list or object.", quoted(path))))
        }
        (Ok(()), _) => Ok(rows.headings),
    }
}

fn fault(error: serde_json::Error, row: Option<u64>) -> Error {
    let subject = row.map_or("The file".to_owned(), |row| format!("Row {row}"));
    if error.is_io() {
        unreadable(row.unwrap_or(1), error.into())
    } else if error.to_string().starts_with("invalid unicode") {
        refusal(format!(
            "{subject} is not UTF-8 text: {error}. Name the file's encoding, as in --encoding windows-1252."
        ))
    } else {
        refusal(format!("{subject} is not a valid JSON object: {error}."))
    }
}

/// Keeps the bytes that the parser takes, which it does one at a time. A value is read from here as it was
/// written: parsed, a long number loses digits, and `RawValue` refuses objects that have its private key.
struct Taped<'a, R> {
    text: R,
    tape: &'a RefCell<Vec<u8>>,
}

impl<R: Read> Read for Taped<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.text.read(buffer)?;
        self.tape.borrow_mut().extend_from_slice(&buffer[..read]);
        Ok(read)
    }
}

/// Follows dotted keys into a value, through any lists on the way, and reads the rows that it finds there.
struct Within<'r, 'a, 'p> {
    /// What is left of the path. With none at all, an object is one row.
    path: Option<&'r str>,
    rows: &'r mut Rows<'a, 'p>,
}

impl<'de> DeserializeSeed<'de> for Within<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Within<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object, or a list of them")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self { path, rows } = self;
        if path.is_some_and(|path| !path.is_empty()) {
            while list.next_element_seed(Within { path, rows })?.is_some() {}
        } else {
            rows.is_found = true;
            while list.next_element_seed(Row { key: None, rows })?.is_some() {}
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let Self { path, rows } = self;
        let Some(path) = path else { return Row { key: None, rows }.visit_map(object) };
        rows.is_found |= path.is_empty();
        while let Some(key) = object.next_key::<String>()? {
            // A key may have dots of its own.
            let rest = path
                .strip_prefix(&key)
                .and_then(|rest| rest.strip_prefix('.').or(rest.is_empty().then_some("")));
            match rest {
                _ if path.is_empty() => object.next_value_seed(Row { key: Some(key), rows })?,
                Some(_) => object.next_value_seed(Within { path: rest, rows })?,
                None => drop(object.next_value_seed(Outline::passing_over(&|| rows.forget_bytes()))?),
            }
        }
        Ok(())
    }
}
