//! The rows of a CSV or TSV file.

use std::{io::BufRead, iter::repeat};

use allot_model::quoted;
use allot_store::Result;

use super::layout::Layout;
use super::records::{Record, Records};
use super::{Pass, is_export, not_text, unreadable};
use crate::files::cells::{Cell, Form, exported};
use crate::files::refusal;

pub fn read(text: impl BufRead, layout: &Layout, pass: &mut Pass) -> Result<()> {
    let (mut records, mut record) = (Records::new(text, layout.delimiter), Record::default());
    let headings = &layout.headings;
    let exported = is_export(headings);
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
            let text = text.ok_or_else(|| not_text(number, column, headings.get(column), pass.options))?;
            let cell = match (exported, was_quoted) {
                (true, _) => exported::read(text, was_quoted, layout.delimiter),
                (false, true) => loose(text),
                (false, false) => loose(text.trim()),
            };
            if cell.is_some() {
                cells.resize(column, None);
                cells.push(cell);
            }
        }
        if number <= layout.header_end || cells.iter().flatten().all(|cell| cell.text.trim().is_empty()) {
            continue;
        }
        if let Some(extra) = cells.iter().skip(headings.len()).flatten().next() {
            return Err(refusal(format!(
                "Row {number} has {} cells, but the header has {}: {} has no column. Put quotes around a value \
                 that holds the delimiter, or use --skip-rows N if row {} is not the header.",
                record.width(),
                headings.len(),
                quoted(&extra.text),
                layout.header_end,
            )));
        }
        // Files that were joined end to end repeat their header.
        let texts = cells
            .iter()
            .map(|cell| cell.as_ref().map_or("", |cell| cell.text.trim_start_matches('\u{feff}')));
        if headings.len() > 1
            && texts.chain(repeat("")).zip(headings).all(|(text, heading)| text == heading.text)
        {
            continue;
        }
        pass.emit(number, cells, headings)?;
    }
    Ok(())
}

fn loose(text: &str) -> Option<Cell<'_>> {
    (!text.is_empty()).then(|| Cell { text: text.into(), form: Form::Loose })
}
