//! The rows of a JSON array or of JSON Lines: one object each.

use std::fmt;
use std::io::BufRead;

use allot_store::{Error, Result};
use indexmap::IndexSet;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Heading, Pass, unreadable};
use crate::files::cells::Cell;
use crate::files::refusal;

/// Objects that each have keys of their own would otherwise make a table of any width.
const MAX_KEYS: usize = 2000;

pub fn read(text: impl BufRead, is_array: bool, pass: &mut Pass) -> Result<Vec<Heading>> {
    let mut rows = Rows { pass, keys: IndexSet::new(), headings: Vec::new(), number: 1, refused: None };
    let mut json = serde_json::Deserializer::from_reader(text);
    let parsed = if is_array {
        json.deserialize_seq(&mut rows).and_then(|()| json.end())
    } else {
        json.into_iter().try_for_each(|object| rows.take(object?))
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

struct Rows<'a, 'p> {
    pass: &'a mut Pass<'p>,
    keys: IndexSet<String>,
    headings: Vec<Heading>,
    number: u64,
    /// Why the reading stopped, which serde's own error cannot carry.
    refused: Option<Error>,
}

impl Rows<'_, '_> {
    fn take<E: de::Error>(&mut self, object: Object) -> Result<(), E> {
        self.pass.row_bytes.set(0);
        if self.number > self.pass.options.skip_rows.unwrap_or(0)
            && let Err(refused) = self.emit(&object)
        {
            self.refused = Some(refused);
            return Err(E::custom("refused"));
        }
        self.number += 1;
        Ok(())
    }

    fn emit(&mut self, object: &Object) -> Result<()> {
        let number = self.number;
        let mut cells = vec![None; self.keys.len()];
        for (key, value) in &object.0 {
            let column = self.keys.get_index_of(key).unwrap_or_else(|| {
                self.headings.push(Heading::plain(key));
                cells.push(None);
                self.keys.insert_full(key.clone()).0
            });
            cells[column] = Cell::of_json(value.get())
                .map_err(|error| refusal(format!("{key:?} in row {number} is not valid JSON: {error}.")))?;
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
        f.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut objects: A) -> Result<(), A::Error> {
        while let Some(object) = objects.next_element()? {
            self.take(object)?;
        }
        Ok(())
    }
}

/// Values stay as they were written, so that a long number keeps its digits.
struct Object(Vec<(String, Box<RawValue>)>);

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
