//! Turns objects into rows, whose columns are the keys in the order in which they first came.

use std::{cell::RefCell, fmt};

use allot_model::Json;
use allot_store::{Error, Result};
use indexmap::IndexSet;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::{extended, wrappers, wrappers::Members};
use crate::files::read::{self, Heading, Pass};
use crate::files::{cells::Cell, refusal};

/// Objects that each have keys of their own would otherwise make a table of any width.
pub const MAX_KEYS: usize = 2000;

pub struct Rows<'a, 'p> {
    pass: &'a mut Pass<'p>,
    tape: &'a RefCell<Vec<u8>>,
    keys: IndexSet<String>,
    pub headings: Vec<Heading>,
    pub number: u64,
    /// Whether the file has the place where the rows should be.
    pub is_found: bool,
    /// Why the reading stopped, which serde's own error cannot carry.
    pub refused: Option<Error>,
}

impl<'a, 'p> Rows<'a, 'p> {
    pub(super) fn new(pass: &'a mut Pass<'p>, tape: &'a RefCell<Vec<u8>>) -> Self {
        Self {
            pass,
            tape,
            keys: IndexSet::new(),
            headings: Vec::new(),
            number: 1,
            is_found: false,
            refused: None,
        }
    }

    /// What has been read so far belongs to no row that is to come.
    pub fn forget_bytes(&self) {
        self.tape.borrow_mut().clear();
        self.pass.row_bytes.take();
    }

    fn emit(&mut self, key: Option<String>, mut members: Members) -> Result<()> {
        let number = self.number;
        let is_text = |name| wrappers::member(&members, name).is_some_and(|value| value.starts_with('"'));
        let is_export = is_text("_id") && is_text("_createdDate");
        let omits_empty_values = !is_export && wrappers::unwrap(&mut members);
        if let Some(key) = key {
            wrappers::add_key(&mut members, &key);
        }
        let (mut cells, mut given) = (vec![None; self.keys.len()], vec![false; self.keys.len()]);
        for (key, value) in &members {
            let column = self.keys.get_index_of(key).unwrap_or_else(|| {
                self.headings.push(Heading::plain(key));
                cells.push(None);
                given.push(false);
                self.keys.insert_full(key.clone()).0
            });
            let cell = if is_export { Cell::of_json(value) } else { extended::cell(value) };
            (cells[column], given[column]) = (cell.map_err(Error::internal)?, true);
        }
        if self.keys.len() > MAX_KEYS {
            return Err(refusal(format!(
                "By row {number} the objects have more than {MAX_KEYS} different keys."
            )));
        }
        let (given, nulls) = (Some(given).filter(|_| !omits_empty_values), &self.pass.options.null);
        self.pass.emit(&read::Row { number, is_export, cells, given, nulls }, &self.headings)
    }
}

/// Reads one object, which may stand under a key.
pub struct Row<'r, 'a, 'p> {
    pub key: Option<String>,
    pub rows: &'r mut Rows<'a, 'p>,
}

impl<'de> DeserializeSeed<'de> for Row<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Row<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    /// Firebase leaves a null where a record was removed.
    fn visit_unit<E>(self) -> Result<(), E> {
        self.rows.forget_bytes();
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let (Self { key, rows }, mut members) = (self, Vec::new());
        while let Some(name) = object.next_key()? {
            rows.tape.borrow_mut().clear();
            let Json(value) = object.next_value()?;
            let tape = rows.tape.borrow();
            // The colon comes first, and the end of a number is only known from the byte after it.
            let written = String::from_utf8_lossy(&tape[..tape.len() - usize::from(value.is_number())]);
            members.push((name, written.trim_start().trim_start_matches(':').trim_start().to_owned()));
        }
        rows.forget_bytes();
        if rows.number > rows.pass.options.skip_rows.unwrap_or(0) {
            rows.emit(key, members)
                .map_err(|refused| serde::de::Error::custom(rows.refused.insert(refused)))?;
        }
        rows.number += 1;
        Ok(())
    }
}
