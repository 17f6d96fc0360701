//! Splits delimited text into records.
//!
//! It drives `csv_core` a cell at a time, because `csv` hides which cells were quoted, drops empty lines from
//! the row count, and takes an unclosed quote for a cell that runs to the end of the file.

use std::io::{self, BufRead};

use csv_core::{ReadFieldResult, ReaderBuilder};

/// The width of a spreadsheet.
pub const MAX_CELLS: usize = 16_384;

/// One row of a spreadsheet, which may span lines of the file.
#[derive(Default)]
pub struct Record {
    /// As a spreadsheet numbers it.
    pub number: u64,
    bytes: Vec<u8>,
    /// Where each cell ends in `bytes`, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

impl Record {
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    pub fn cells(&self) -> impl Iterator<Item = (&[u8], bool)> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&(end, quoted)| (&self.bytes[std::mem::replace(&mut start, end)..end], quoted))
    }
}

pub struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    delimiter: u8,
    after_return: bool,
    /// The quoted cell being read, as the file has it, with the byte that ends it.
    raw: Vec<u8>,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, delimiter: u8) -> Self {
        Self {
            input,
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
            delimiter,
            after_return: false,
            raw: Vec::new(),
        }
    }

    /// Replaces `record` with the one after it. False at the end of the file.
    pub fn advance(&mut self, record: &mut Record) -> io::Result<bool> {
        record.number += 1;
        record.ends.clear();
        if std::mem::take(&mut self.after_return) && self.peek()? == Some(b'\n') {
            self.input.consume(1);
        }
        match self.peek_past_padding()? {
            None => return Ok(false),
            Some(end @ (b'\r' | b'\n')) => {
                self.after_return = end == b'\r';
                self.input.consume(1);
            }
            Some(_) => while !self.read_cell(record)? {},
        }
        Ok(true)
    }

    /// True if the cell is the last of its record.
    fn read_cell(&mut self, record: &mut Record) -> io::Result<bool> {
        if record.width() == MAX_CELLS {
            let excess = format!("the row has more than the limit of {MAX_CELLS} cells");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, excess));
        }
        let quoted = self.peek_past_padding()? == Some(b'"');
        let start = record.ends.last().map_or(0, |&(end, _)| end);
        let mut end = start;
        self.raw.clear();
        loop {
            if end == record.bytes.len() {
                record.bytes.resize(end * 2 + 256, 0);
            }
            let buffered = self.input.fill_buf()?;
            let at_end = buffered.is_empty();
            let input = if at_end { b"\n" } else { buffered };
            let (result, read, written) = self.parser.read_field(input, &mut record.bytes[end..]);
            self.after_return = input[..read].ends_with(b"\r");
            if quoted {
                self.raw.extend_from_slice(&input[..read]);
            }
            self.input.consume(if at_end { 0 } else { read });
            end += written;
            if let ReadFieldResult::Field { record_end } = result {
                let cell = if quoted { self.close_quoted(record, start, end)? } else { (end, false) };
                record.ends.push(cell);
                return Ok(record_end);
            }
            if at_end {
                let column = record.ends.len() + 1;
                return Err(io::Error::other(format!(
                    "the quote that opens column {column} is never closed. A quote inside a cell is written twice"
                )));
            }
        }
    }

    /// Deals with what follows a closing quote, which the parser has joined to the cell at `start..end`.
    /// Padding is dropped. Text, as in `"Big" Joe`, shows that the quotes are part of an unquoted cell.
    fn close_quoted(&self, record: &mut Record, start: usize, end: usize) -> io::Result<(usize, bool)> {
        let (raw, mut open) = (&self.raw[..self.raw.len() - 1], false);
        let closed = raw.iter().position(|&byte| {
            open ^= byte == b'"';
            !open && byte != b'"'
        });
        let (inside, after) = raw.split_at(closed.unwrap_or(raw.len()));
        if after.trim_ascii().is_empty() {
            return Ok((end - after.len(), true));
        }
        if inside.iter().any(|byte| [self.delimiter, b'\r', b'\n'].contains(byte)) {
            let column = record.ends.len() + 1;
            return Err(io::Error::other(format!(
                "text follows the quote that closes column {column}. A quote inside a cell is written twice"
            )));
        }
        record.bytes.truncate(start);
        record.bytes.extend_from_slice(raw);
        Ok((record.bytes.len(), false))
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    fn peek_past_padding(&mut self) -> io::Result<Option<u8>> {
        while self.delimiter != b' ' && self.peek()? == Some(b' ') {
            self.input.consume(1);
        }
        self.peek()
    }
}
