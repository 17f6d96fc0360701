//! The rows of a workbook's sheet. It is unpacked once, into a temporary file with a line of JSON for each row.

mod child;
mod sheets;
mod values;

use std::fs::File;
use std::io::BufRead;
use std::ops::ControlFlow;

use allot_store::{Error, Result};
use indicatif::ProgressBar;

pub use self::child::Unpack;
use super::layout::{Layout, Line, SAMPLE_ROWS};
use super::{Pass, ReadOptions, START_BYTES, Source, unreadable};
use crate::files::cells::{Cell, Form, exported};

/// A row's number, and its cells up to the last that has a value.
type Unpacked<'a> = (u64, Vec<Option<Cell<'a>>>);

/// A server leaves this to a process of its own: a small workbook can take any amount of memory to open.
pub(super) fn unpack(source: &Source, sheet: Option<&str>) -> Result<File> {
    match &source.account {
        Some(account) => child::unpack(&source.file, sheet, source.max_bytes, account),
        None => {
            let unpacked = tempfile::tempfile().map_err(Error::internal)?;
            sheets::unpack(&source.file, sheet, source.max_bytes, &unpacked).and(Ok(unpacked))
        }
    }
}

/// `source` is already unpacked, and `signature` is how the workbook itself began.
pub(super) fn layout(source: &Source, signature: &[u8], options: &ReadOptions) -> Result<Layout> {
    let (skipped, row_bytes) = (options.skip_rows.unwrap_or(0), Default::default());
    let text = source.text(None, &ProgressBar::hidden(), &row_bytes).map_err(|error| unreadable(1, error))?;
    let (mut lines, mut bytes) = (Vec::new(), 0);
    each_row(text, |(number, cells)| {
        row_bytes.take();
        let cells =
            cells.into_iter().map(|cell| cell.map_or(String::new(), |cell| cell.text.trim().to_owned()));
        let line = Line { number, cells: cells.collect() };
        if number > skipped && line.filled() > 0 {
            bytes += line.cells.iter().map(|cell| cell.len() as u64 + 1).sum::<u64>();
            lines.push(line);
        }
        Ok(if lines.len() < SAMPLE_ROWS && bytes < START_BYTES {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    })?;
    // As in the CSV file that it would be saved as, every row is as wide as the widest.
    let width = lines.iter().map(|line| line.cells.len()).max().unwrap_or(0);
    lines.iter_mut().for_each(|line| line.cells.resize(width, String::new()));
    let layout = Layout::find(&lines, skipped, options)?;
    let is_xls_or_ods = !signature.starts_with(b"PK") || signature.windows(8).any(|name| name == b"mimetype");
    let formats = "The formats of numbers are read only from .xlsx. If some show zeros in front or currencies, save the \
                   workbook as that.";
    let note = layout.note.iter().map(String::as_str).chain(is_xls_or_ods.then_some(formats));
    Ok(Layout { note: Some(itertools::join(note, " ")).filter(|note| !note.is_empty()), ..layout })
}

pub(super) fn read(text: impl BufRead, layout: &Layout, pass: &mut Pass) -> Result<()> {
    each_row(text, |(number, cells)| {
        pass.row_bytes.take();
        let cells = cells.iter().map(|cell| as_in_csv(cell.as_ref()?, layout.is_export)).collect();
        layout.emit(number, cells, "Give it a header", pass).map(ControlFlow::Continue)
    })
}

/// A workbook has no type for a list or an object, so text that looks like one is left open.
fn as_in_csv<'a>(cell: &'a Cell, is_export: bool) -> Option<Cell<'a>> {
    match (cell.form, cell.text.trim()) {
        (Form::String, _) if is_export => exported::read(&cell.text, true, b','),
        (_, "") => None,
        (Form::String, text) if text.starts_with(['[', '{']) => Some(Cell::new(text, Form::Loose)),
        (form, text) => Some(Cell::new(text, form)),
    }
}

fn each_row(mut text: impl BufRead, mut take: impl FnMut(Unpacked) -> Result<ControlFlow<()>>) -> Result<()> {
    let (mut line, mut last) = (String::new(), 0);
    while text.read_line(&mut line).map_err(|error| unreadable(last + 1, error))? > 0 {
        let row: Unpacked = serde_json::from_str(&line).map_err(Error::internal)?;
        last = row.0;
        if take(row)?.is_break() {
            break;
        }
        line.clear();
    }
    Ok(())
}
