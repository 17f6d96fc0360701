//! The rows of a CSV or TSV file.

use std::io::BufRead;

use allot_store::{Error, Result};
use itertools::Itertools;

use super::layout::{Layout, Line, SAMPLE_ROWS};
use super::records::{Record, Records};
use super::{Pass, ReadOptions, not_text, unreadable};
use crate::files::cells::{Cell, Form, exported};

/// The last wins a tie: a comma in every row may be a decimal mark.
const DELIMITERS: [u8; 4] = *b"|,;\t";

/// Finds the delimiter and the header in the beginning of a file.
pub fn layout(start: &[u8], extension: &str, options: &ReadOptions) -> Result<(u8, Layout)> {
    let declared = match start {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    };
    let skipped = options.skip_rows.unwrap_or(0).max(declared.is_some().into());
    let delimiter = options.delimiter.or(declared).unwrap_or_else(|| {
        let usual = if matches!(extension, "tsv" | "tab") { b'\t' } else { b',' };
        let scored = DELIMITERS.map(|it| (it, regularity(&sample(start, it, skipped).0)));
        let best = scored.into_iter().filter(|&(_, rows)| rows > 0).max_by_key(|&(_, rows)| rows);
        best.map_or(usual, |(delimiter, _)| delimiter)
    });
    match sample(start, delimiter, skipped) {
        (lines, Some(fault)) if lines.is_empty() => Err(fault),
        (lines, _) => Ok((delimiter, Layout::find(&lines, skipped, options)?)),
    }
}

/// The first rows, and the fault that ended them, if one did.
fn sample(start: &[u8], delimiter: u8, skipped: u64) -> (Vec<Line>, Option<Error>) {
    let (mut records, mut record, mut lines) =
        (Records::new(start, delimiter), Record::default(), Vec::new());
    while lines.len() < SAMPLE_ROWS {
        match records.advance(&mut record) {
            Ok(true) => {}
            ended => return (lines, ended.err().map(|error| unreadable(record.number, error))),
        }
        let cells = record.cells().map(|(cell, _)| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        let line = Line { number: record.number, cells };
        if line.number > skipped && line.filled() > 0 {
            lines.push(line);
        }
    }
    (lines, None)
}

/// How many rows agree on a number of columns. A delimiter must split the first row or most rows to count.
fn regularity(lines: &[Line]) -> usize {
    let widths = lines.iter().map(|line| line.cells.len()).filter(|&width| width > 1).counts();
    let agreeing = widths.into_values().max().unwrap_or(0);
    let splits_first = lines.first().is_some_and(|line| line.cells.len() > 1);
    if splits_first || (agreeing > 1 && agreeing * 2 >= lines.len()) { agreeing } else { 0 }
}

pub fn read(text: impl BufRead, delimiter: u8, layout: &Layout, pass: &mut Pass) -> Result<()> {
    let (mut records, mut record) = (Records::new(text, delimiter), Record::default());
    while records.advance(&mut record).map_err(|error| unreadable(record.number, error))? {
        pass.row_bytes.take();
        let number = record.number;
        if number < layout.header_start {
            continue;
        }
        // It ends with its last value, so that a short row costs little under a wide header.
        let mut cells = Vec::with_capacity(record.width());
        for (column, (bytes, was_quoted)) in record.cells().enumerate() {
            let text = str::from_utf8(bytes).ok().filter(|text| !pass.options.garbles(text));
            let text =
                text.ok_or_else(|| not_text(number, column, layout.headings.get(column), pass.options))?;
            let cell = match (layout.is_export, was_quoted) {
                (true, _) => exported::read(text, was_quoted, delimiter),
                (false, true) => loose(text),
                (false, false) => loose(text.trim()),
            };
            if cell.is_some() {
                cells.resize(column, None);
                cells.push(cell);
            }
        }
        layout.emit(number, cells, "Put quotes around a value that holds the delimiter", pass)?;
    }
    Ok(())
}

fn loose(text: &str) -> Option<Cell<'_>> {
    (!text.is_empty()).then(|| Cell::new(text, Form::Loose))
}
