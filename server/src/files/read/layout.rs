//! Finds a table's delimiter and header in its first rows.

use allot_store::{Error, Result};
use itertools::Itertools;

use super::records::{Record, Records};
use super::{Heading, ReadOptions, unreadable};
use crate::files::cells::number::{DecimalMark, Number};
use crate::files::refusal;

const SAMPLE_ROWS: usize = 100;
/// The last wins a tie: a comma in every row may be a decimal mark.
const DELIMITERS: [u8; 4] = *b"|,;\t";

pub struct Layout {
    pub delimiter: u8,
    pub headings: Vec<Heading>,
    pub header_start: u64,
    /// The number of the last row that is not data.
    pub header_end: u64,
    pub note: Option<String>,
}

/// A row that is not blank.
struct Line {
    number: u64,
    cells: Vec<String>,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    /// Whether each cell could name its column.
    fn is_complete(&self) -> bool {
        let mut named = self.cells.iter().rev().skip_while(|cell| cell.is_empty());
        named.clone().all_unique() && named.all(|cell| !cell.is_empty())
    }
}

impl Layout {
    /// `start` is the beginning of the file.
    pub fn find(start: &[u8], extension: &str, options: &ReadOptions) -> Result<Self> {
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

        let (lines, fault) = sample(start, delimiter, skipped);
        let headless = || refusal("The file has no header row. Check --skip-rows.");
        let first = lines.first().ok_or_else(|| fault.unwrap_or_else(headless))?;
        let (header, note) = match (options.header_rows, options.skip_rows) {
            (None, None) => guess_header(&lines),
            (rows, _) => (&lines[..usize::from(rows.unwrap_or(1)).min(lines.len())], None),
        };
        let headings = match header {
            [] => first.cells.iter().map(|_| Heading::plain("")).collect(),
            [only] => only.cells.iter().map(|cell| Heading::plain(cell)).collect(),
            [upper, lower, ..] => join(&upper.cells, &lower.cells),
        };
        let header_start = header.first().unwrap_or(first).number;
        let header_end = header.last().map_or(skipped, |line| line.number);
        Ok(Self { delimiter, headings, header_start, header_end, note })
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

/// The header is the first row, unless that one is mostly empty and a fuller one below it reads like a header.
fn guess_header(lines: &[Line]) -> (&[Line], Option<String>) {
    let width = lines.iter().map(Line::filled).max().unwrap_or(0);
    let at = lines.iter().position(|line| line.filled() * 2 > width).unwrap_or(0);
    let (above, header, below) = (&lines[..at], &lines[at], &lines[at + 1..]);
    let Some(previous) = above.last() else { return (&lines[..1], None) };

    let under_titles = above.iter().all(|line| line.filled() == 1 && !line.cells[0].is_empty());
    let heads_numbers = !header.has_number() && below.iter().any(Line::has_number);
    let follows_titles = under_titles && header.is_complete() && !is_number(&header.cells[0]);
    if !heads_numbers && !follows_titles {
        return (&lines[..1], None);
    }
    let (number, instead) = (header.number, "If row 1 alone is the header, use --skip-rows 0.");
    if previous.number + 1 == number && previous.filled() > 1 && !header.is_complete() {
        let note = format!("Rows {} and {number} are read as one header. {instead}", previous.number);
        return (&lines[at - 1..=at], Some(note));
    }
    (
        &lines[at..=at],
        Some(format!("Row {number} is the header, and what is above it is left out. {instead}")),
    )
}

/// An upper cell with blanks to its right is a group, whose columns are named by their lower cells.
fn join(upper: &[String], lower: &[String]) -> Vec<Heading> {
    let cell = |row: &[String], index: usize| row.get(index).cloned().unwrap_or_default();
    let mut group = String::new();
    let heading = |index| {
        let (own, detail) = (cell(upper, index), cell(lower, index));
        let grouped =
            own.is_empty() || (cell(upper, index + 1).is_empty() && !cell(lower, index + 1).is_empty());
        if !own.is_empty() {
            group.clone_from(&own);
        }
        if detail.is_empty() {
            return Heading::plain(&own);
        }
        let label = format!("{group} {detail}").trim().to_owned();
        Heading { text: if grouped { detail } else { own }, label }
    };
    (0..upper.len().max(lower.len())).map(heading).collect()
}

fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| Number::parse(cell, mark).is_some())
}
