//! The rows of a JSON array or of JSON Lines: one object each.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufRead, Read};

use allot_model::Json;
use allot_store::{Error, Result};
use indexmap::IndexSet;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Heading, Pass, unreadable};
use crate::{files::cells::Cell, files::refusal};

/// Objects that each have keys of their own would otherwise make a table of any width.
const MAX_KEYS: usize = 2000;

pub fn read(text: impl BufRead, is_array: bool, pass: &mut Pass) -> Result<Vec<Heading>> {
    let tape = RefCell::default();
    let mut rows =
        Rows { pass, tape: &tape, keys: IndexSet::new(), headings: Vec::new(), number: 1, refused: None };
    let mut json = serde_json::Deserializer::from_reader(Taped { text, tape: &tape });
    let parsed = if is_array {
        json.deserialize_seq(Array(&mut rows)).and_then(|()| json.end())
    } else {
        loop {
            match json.end() {
                Err(more) if !more.is_io() => {}
                ended => break ended,
            }
            if let Err(error) = json.deserialize_map(&mut rows) {
                break Err(error);
            }
        }
    };
    parsed.map(|()| rows.headings).map_err(|error| match rows.refused {
        Some(refused) => refused,
        None if error.is_io() => unreadable(rows.number, error.into()),
        None if error.to_string().starts_with("invalid unicode") => refusal(format!(
            "Row {} is not UTF-8 text: {error}. Name the file's encoding, as in --encoding windows-1252.",
            rows.number
        )),
        None => refusal(format!("Row {} is not a valid JSON object: {error}.", rows.number)),
    })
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

struct Rows<'a, 'p> {
    pass: &'a mut Pass<'p>,
    tape: &'a RefCell<Vec<u8>>,
    keys: IndexSet<String>,
    headings: Vec<Heading>,
    number: u64,
    /// Why the reading stopped, which serde's own error cannot carry.
    refused: Option<Error>,
}

impl Rows<'_, '_> {
    fn emit(&mut self, members: &[(String, String)]) -> Result<()> {
        let number = self.number;
        let mut cells = vec![None; self.keys.len()];
        for (key, value) in members {
            let column = self.keys.get_index_of(key).unwrap_or_else(|| {
                self.headings.push(Heading::plain(key));
                cells.push(None);
                self.keys.insert_full(key.clone()).0
            });
            cells[column] = Cell::of_json(value).map_err(Error::internal)?;
        }
        if self.keys.len() > MAX_KEYS {
            return Err(refusal(format!(
                "By row {number} the objects have more than {MAX_KEYS} different keys."
            )));
        }
        self.pass.emit(number, cells, &self.headings)
    }
}

impl<'de> Visitor<'de> for &mut Rows<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut members = Vec::new();
        while let Some(key) = object.next_key()? {
            self.tape.borrow_mut().clear();
            let Json(value) = object.next_value()?;
            let tape = self.tape.borrow();
            // The colon comes first, and the end of a number is only known from the byte after it.
            let written = String::from_utf8_lossy(&tape[..tape.len() - usize::from(value.is_number())]);
            members.push((key, written.trim_start().trim_start_matches(':').trim_start().to_owned()));
        }
        self.pass.row_bytes.take();
        if self.number > self.pass.options.skip_rows.unwrap_or(0) {
            self.emit(&members).map_err(|refused| serde::de::Error::custom(self.refused.insert(refused)))?;
        }
        self.number += 1;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Rows<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

struct Array<'r, 'a, 'p>(&'r mut Rows<'a, 'p>);

impl<'de> Visitor<'de> for Array<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut objects: A) -> Result<(), A::Error> {
        while objects.next_element_seed(&mut *self.0)?.is_some() {}
        Ok(())
    }
}
