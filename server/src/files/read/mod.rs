//! A file as rows of cells, whatever its format.

mod delimited;
mod json;
mod layout;
mod options;
mod records;
mod source;

use std::io::{self, Read};

use allot_model::{Code, quoted};
use allot_store::{Error, Result};
use indicatif::ProgressBar;
use itertools::Itertools;

use self::layout::Layout;
use self::source::{RowSize, parsed_bytes};
use super::{cells::Cell, refusal};

pub use self::options::ReadOptions;
pub use self::source::Source;

/// How much of a file is looked at to find its format and its header.
const START_BYTES: u64 = 1 << 20;

/// What the file calls a column.
#[derive(Clone, Debug)]
pub struct Heading {
    pub text: String,
    /// More than the text when the header has two rows.
    pub label: String,
}

impl Heading {
    fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), label: text.to_owned() }
    }
}

pub struct Row<'a> {
    pub number: u64,
    cells: Vec<Option<Cell<'a>>>,
    nulls: &'a [String],
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> Option<&Cell<'a>> {
        let cell = self.cells.get(column)?.as_ref()?;
        self.nulls.iter().all(|null| null.trim() != cell.text.trim()).then_some(cell)
    }

    /// The cells that hold a value, with their columns.
    pub fn cells(&self) -> impl Iterator<Item = (usize, &Cell<'a>)> {
        (0..self.cells.len()).filter_map(|column| Some((column, self.cell(column)?)))
    }

    /// Each column's text up to the last that has one, whatever `--null` makes of it.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.as_ref().map_or("", |cell| &cell.text))
    }

    pub fn bytes(&self) -> usize {
        self.texts().map(str::len).sum()
    }

    /// The most memory that its cells take as values.
    pub fn parsed_bytes(&self) -> usize {
        self.texts().map(|text| parsed_bytes(text.as_bytes())).sum()
    }
}

enum Format {
    Delimited(Layout),
    JsonArray,
    JsonLines,
}

pub struct Table {
    source: Source,
    options: ReadOptions,
    format: Format,
}

impl Table {
    pub fn open(source: Source, options: ReadOptions) -> Result<Self> {
        let mut start = Vec::new();
        source
            .text(options.encoding, &ProgressBar::hidden(), &Default::default())
            .and_then(|text| text.take(START_BYTES).read_to_end(&mut start))
            .map_err(|error| Error::new(code_of(&error), format!("The file cannot be read: {error}.")))?;
        if start.iter().take(2).any(|&byte| byte == 0) {
            return Err(refusal("Row 1 is not UTF-8 text. If the file is UTF-16, use --encoding utf-16le."));
        }
        if start.starts_with(b"```") {
            return Err(refusal("Row 1 is a Markdown code fence. Remove it, and the one at the end."));
        }
        let extension = source.extension();
        let named_json = matches!(extension.as_str(), "json" | "jsonl" | "ndjson");
        let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
        let format = match (marks.next(), marks.next()) {
            (None, _) if extension == "jsonl" => Format::JsonLines,
            (None, _) => return Err(refusal("The file is empty.")),
            (Some(b'['), Some(b'{' | b']')) => Format::JsonArray,
            (Some(b'{'), Some(b'"' | b'}')) => Format::JsonLines,
            (Some(b'['), _) if named_json => Format::JsonArray,
            _ if named_json => Format::JsonLines,
            _ => Format::Delimited(Layout::find(&start, &extension, &options)?),
        };
        Ok(Self { source, options, format })
    }

    /// Reads the file from its start, and returns its headings. A JSON row may add to those of the rows before it.
    pub fn read(&self, mut take: impl FnMut(&Row, &[Heading]) -> Result<()>) -> Result<Vec<Heading>> {
        let row_bytes = Default::default();
        let text = self.source.text(self.options.encoding, &self.source.progress, &row_bytes);
        let text = text.map_err(|error| unreadable(1, error))?;
        let mut pass = Pass { options: &self.options, row_bytes: &row_bytes, take: &mut take };
        match &self.format {
            Format::Delimited(layout) => {
                delimited::read(text, layout, &mut pass).map(|()| layout.headings.clone())
            }
            Format::JsonArray => json::read(text, true, &mut pass),
            Format::JsonLines => json::read(text, false, &mut pass),
        }
    }

    pub fn options(&self) -> &ReadOptions {
        &self.options
    }

    pub fn delimiter(&self) -> Option<u8> {
        self.layout().map(|layout| layout.delimiter)
    }

    /// What was assumed about the header.
    pub fn note(&self) -> Option<String> {
        self.layout()?.note.clone()
    }

    fn layout(&self) -> Option<&Layout> {
        if let Format::Delimited(layout) = &self.format { Some(layout) } else { None }
    }
}

/// One reading of a file.
struct Pass<'a> {
    options: &'a ReadOptions,
    row_bytes: &'a std::cell::Cell<RowSize>,
    take: &'a mut dyn FnMut(&Row, &[Heading]) -> Result<()>,
}

impl Pass<'_> {
    fn emit(&mut self, number: u64, cells: Vec<Option<Cell>>, headings: &[Heading]) -> Result<()> {
        (self.take)(&Row { number, cells, nulls: &self.options.null }, headings)
    }
}

/// The column that an option names: by its heading, by that in another case or spacing, or by its number.
pub fn find_column(headings: &[Heading], wanted: &str, option: &str) -> Result<usize> {
    let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-'], "");
    let exact = headings.iter().position(|heading| heading.text == wanted.trim());
    let similar = || headings.iter().position(|heading| letters(&heading.text) == letters(wanted));
    let numbered = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < headings.len());
    exact.or_else(similar).or_else(numbered).ok_or_else(|| {
        let known = headings.iter().take(30).map(|heading| quoted(&heading.text)).join(", ");
        refusal(format!(
            "--{option} names the column {}, which the file lacks. It has {known}.",
            quoted(wanted)
        ))
    })
}

fn code_of(error: &io::Error) -> Code {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<Error>()) {
        Some(refusal) => refusal.code,
        None if error.kind() == io::ErrorKind::FileTooLarge => Code::LimitExceeded,
        None => Code::BadInput,
    }
}

fn unreadable(row: u64, error: io::Error) -> Error {
    Error::new(code_of(&error), format!("The file cannot be read at row {row}: {error}."))
}

fn not_text(row: u64, column: usize, heading: Option<&Heading>, options: &ReadOptions) -> Error {
    let heading = heading.map(|heading| format!(" ({})", quoted(&heading.text))).unwrap_or_default();
    refusal(format!(
        "Row {row}, column {}{heading} is not {} text. Name the file's encoding: Excel in the Americas and \
         western Europe needs --encoding windows-1252.",
        column + 1,
        options.encoding.map_or("UTF-8", |encoding| encoding.name()),
    ))
}

/// Whether a file with these columns is an export.
pub(super) fn is_export(headings: &[Heading]) -> bool {
    ["_id", "_createdDate"].iter().all(|system| headings.iter().any(|heading| heading.text == *system))
}
