//! Hashes of how a stretch of rows begins and ends, by which it is known again in another file.
//!
//! They are taken of events, so that it makes no difference how a file spells or orders its columns. Each is of two
//! different events: one alone, such as "a sale on 1 March", is in many files.

use allot_store::Result;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{EventFile, RowHash};

impl EventFile {
    /// The marks of the rows after the first `after`, up to the count of `up_to`.
    pub fn marks(&self, after: u64, up_to: u64) -> Result<Vec<String>> {
        if (after, up_to) == (0, self.all.rows) {
            Ok(self.marks.clone())
        } else {
            self.read_marks(after, up_to)
        }
    }

    pub(super) fn read_marks(&self, after: u64, up_to: u64) -> Result<Vec<String>> {
        let (mut count, mut last_row, mut first_two) = (0, None, None);
        let mut last_two = [Value::Null, Value::Null];
        self.table.read(|row, _| {
            count += 1;
            if count <= after || count > up_to {
                return Ok(());
            }
            let event = self.event(row)?;
            if event != last_two[1] {
                last_two = [last_two[1].take(), event];
                first_two = first_two.take().or_else(|| mark(&last_two));
            }
            if count == up_to {
                last_row.insert(RowHash::default()).add(row);
            }
            Ok(())
        })?;
        let mut marks = Vec::from_iter(first_two.into_iter().chain(mark(&last_two)));
        marks.dedup();
        // The last row's cells are for a stretch whose events are all alike.
        marks.extend(last_row.map(|row| row.finish("end")));
        Ok(marks)
    }
}

fn mark([one, other]: &[Value; 2]) -> Option<String> {
    (!one.is_null()).then(|| hex::encode(&Sha256::digest(format!("{one}{other}"))[..16]))
}
