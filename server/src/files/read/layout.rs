//! Finds a table's header in its first rows, and tells the rows of data from the others.

use std::iter::repeat;

use allot_model::quoted;
use allot_store::Result;
use itertools::Itertools;

use super::{Heading, Pass, ReadOptions, Row};
use crate::files::cells::Cell;
use crate::files::cells::number::{DecimalMark, Number};
use crate::files::cells::time::{DateOrder, Moment};
use crate::files::refusal;

pub const SAMPLE_ROWS: usize = 100;

pub struct Layout {
    pub headings: Vec<Heading>,
    /// Whether it has the columns of a file that Allot wrote.
    pub is_export: bool,
    pub header_start: u64,
    /// The number of the last row that is not data.
    pub header_end: u64,
    pub note: Option<String>,
}

/// A row that is not blank.
pub struct Line {
    pub number: u64,
    pub cells: Vec<String>,
}

impl Line {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
    }

    /// As in `Staff list,,Printed 2026-03-01`.
    fn is_dated_title(&self) -> bool {
        let is_dated = |cell: &String| {
            cell.split_whitespace().any(|word| {
                Moment::parse(word, DateOrder::Dmy).or(Moment::parse(word, DateOrder::Mdy)).is_some()
            })
        };
        self.filled() == 2
            && !self.is_complete()
            && !self.cells[0].is_empty()
            && self.cells.iter().any(is_dated)
    }

    /// Whether each cell could name its column.
    fn is_complete(&self) -> bool {
        let mut named = self.cells.iter().rev().skip_while(|cell| cell.is_empty());
        named.clone().all_unique() && named.all(|cell| !cell.is_empty())
    }
}

impl Layout {
    /// `lines` are the first after the `skipped` rows.
    pub fn find(lines: &[Line], skipped: u64, options: &ReadOptions) -> Result<Self> {
        let first = lines.first().ok_or_else(|| refusal("The file has no header row. Check --skip-rows."))?;
        let (header, note) = match (options.header_rows, options.skip_rows) {
            (None, None) => guess_header(lines),
            (rows, _) => (&lines[..usize::from(rows.unwrap_or(1)).min(lines.len())], None),
        };
        let headings: Vec<_> = match header {
            [] => first.cells.iter().map(|_| Heading::plain("")).collect(),
            [only] => only.cells.iter().map(|cell| Heading::plain(cell)).collect(),
            [upper, lower, ..] => join(&upper.cells, &lower.cells),
        };
        let header_start = header.first().unwrap_or(first).number;
        let header_end = header.last().map_or(skipped, |line| line.number);
        let is_export = ["_id", "_createdDate"].iter().all(|name| headings.iter().any(|it| it.text == *name));
        Ok(Self { headings, is_export, header_start, header_end, note })
    }

    /// Passes a row on if it holds data. `remedy` is for a cell that lies beyond the header.
    pub(super) fn emit(
        &self,
        number: u64,
        cells: Vec<Option<Cell>>,
        remedy: &str,
        pass: &mut Pass,
    ) -> Result<()> {
        let headings = &self.headings;
        if number <= self.header_end || cells.iter().flatten().all(|cell| cell.text.trim().is_empty()) {
            return Ok(());
        }
        if let Some(extra) = cells.iter().skip(headings.len()).flatten().next() {
            return Err(refusal(format!(
                "Row {number} has {} cells, but the header has {}: {} has no column. {remedy}, or use --skip-rows N \
                 if row {} is not the header.",
                cells.len(),
                headings.len(),
                quoted(&extra.text),
                self.header_end,
            )));
        }
        // Files that were joined end to end repeat their header.
        let texts = cells
            .iter()
            .map(|cell| cell.as_ref().map_or("", |cell| cell.text.trim_start_matches('\u{feff}')));
        if headings.len() > 1
            && texts.chain(repeat("")).zip(headings).all(|(text, heading)| text == heading.text)
        {
            return Ok(());
        }
        let (is_export, nulls) = (self.is_export, &pass.options.null);
        pass.emit(&Row { number, is_export, cells, given: None, nulls }, headings)
    }
}

/// The header is the first row, unless that one is mostly empty and a fuller one below it reads like a header.
fn guess_header(lines: &[Line]) -> (&[Line], Option<String>) {
    let width = lines.iter().map(Line::filled).max().unwrap_or(0);
    let at = lines.iter().position(|line| line.filled() * 2 > width && !line.is_dated_title()).unwrap_or(0);
    let (above, header, below) = (&lines[..at], &lines[at], &lines[at + 1..]);
    let Some(previous) = above.last() else { return (&lines[..1], None) };

    let under_one_cell = above.iter().all(|line| line.filled() == 1 && !line.cells[0].is_empty());
    // A title may also stand in the middle, or have a date beside it.
    let under_titles = under_one_cell || width > 2 && !header.has_number();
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
