//! A file as rows of cells, whatever its format.

mod delimited;
mod foreign;
mod json;
mod layout;
mod options;
mod records;
mod source;
pub mod workbook;

use std::io::{self, Read};

use allot_model::{Code, quoted};
use allot_store::{Error, Result};
use indicatif::ProgressBar;
use itertools::Itertools;

use self::json::Place;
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

    /// Whether it is this text, in any case or spacing.
    pub fn is_like(&self, text: &str) -> bool {
        let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-'], "");
        letters(&self.text) == letters(text)
    }
}

pub struct Row<'a> {
    pub number: u64,
    /// Whether Allot wrote it.
    pub is_export: bool,
    cells: Vec<Option<Cell<'a>>>,
    /// Which keys an object has. None where a row has every column.
    given: Option<Vec<bool>>,
    nulls: &'a [String],
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> Option<&Cell<'a>> {
        let cell = self.cells.get(column)?.as_ref()?;
        self.nulls.iter().all(|null| null.trim() != cell.text.trim()).then_some(cell)
    }

    /// Whether the row says anything of a column, if only that it is empty.
    pub fn has(&self, column: usize) -> bool {
        self.given.as_ref().is_none_or(|given| given.get(column) == Some(&true))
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
    Delimited(u8, Layout),
    Json(Place),
    Sheet(Layout),
}

pub struct Table {
    source: Source,
    options: ReadOptions,
    format: Format,
    /// The number of the first row after the data, where that is not the file's end.
    left_out: Option<u64>,
}

impl Table {
    pub fn open(mut source: Source, options: ReadOptions) -> Result<Self> {
        let hidden = ProgressBar::hidden();
        let signature = start_of(source.bytes(&hidden), 64)?;
        let format = if foreign::is_workbook(&signature) {
            source.file = workbook::unpack(&source, options.sheet.as_deref())?;
            Format::Sheet(workbook::layout(&source, &signature, &options)?)
        } else {
            foreign::refuse_binary(&signature)?;
            let start = start_of(source.text(options.encoding, &hidden, &Default::default()), START_BYTES)?;
            Self::format_of_text(&start, &source, &options)?
        };
        let misplaced = match format {
            Format::Delimited(..) | Format::Sheet(_) if options.records.is_some() => "--records is for JSON",
            Format::Delimited(..) | Format::Json(_) if options.sheet.is_some() => "--sheet is for a workbook",
            _ => return Ok(Self { source, options, format, left_out: None }),
        };
        Err(refusal(format!("{misplaced}, and the file is none. Leave the option out.")))
    }

    fn format_of_text(start: &[u8], source: &Source, options: &ReadOptions) -> Result<Format> {
        if start.iter().take(2).any(|&byte| byte == 0) {
            return Err(refusal("Row 1 is not UTF-8 text. If the file is UTF-16, use --encoding utf-16le."));
        }
        if start.starts_with(b"```") {
            return Err(refusal("Row 1 is a Markdown code fence. Remove it, and the one at the end."));
        }
        foreign::refuse_markup(start)?;
        let extension = source.extension();
        let is_lines = matches!(extension.as_str(), "jsonl" | "ndjson");
        let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
        let is_json = match (marks.next(), marks.next()) {
            (None, _) if extension != "jsonl" => return Err(refusal("The file is empty.")),
            (Some(b'['), Some(b'{' | b']')) | (Some(b'{'), Some(b'"' | b'}')) => true,
            _ => is_lines || matches!(extension.as_str(), "json" | "geojson"),
        };
        if is_json {
            let may_wrap = !is_lines && start.trim_ascii_start().starts_with(b"{");
            return Place::find(source, options, may_wrap).map(Format::Json);
        }
        if options.delimiter.is_none() && options.header_rows.is_none() && options.skip_rows.is_none() {
            foreign::refuse_prose(start)?;
        }
        let (delimiter, layout) = delimited::layout(start, &extension, options)?;
        Ok(Format::Delimited(delimiter, layout))
    }

    /// Reads the file from its start, and returns its headings. A JSON row may add to those of the rows before it.
    pub fn read(&self, mut take: impl FnMut(&Row, &[Heading]) -> Result<()>) -> Result<Vec<Heading>> {
        let (row_bytes, is_sheet) = (Default::default(), matches!(self.format, Format::Sheet(_)));
        let text =
            self.source.text(self.options.encoding.filter(|_| !is_sheet), &self.source.progress, &row_bytes);
        let text = text.map_err(|error| unreadable(1, error))?;
        let pass = &mut Pass {
            options: &self.options,
            row_bytes: &row_bytes,
            left_out: self.left_out,
            take: &mut take,
        };
        match &self.format {
            Format::Delimited(delimiter, layout) => {
                delimited::read(text, *delimiter, layout, pass).map(|()| layout.headings.clone())
            }
            Format::Sheet(layout) => workbook::read(text, layout, pass).map(|()| layout.headings.clone()),
            Format::Json(place) => json::read(text, place, pass),
        }
    }

    /// Also leaves out the rows after it.
    pub fn leave_out(&mut self, row: u64) {
        self.left_out = Some(row);
    }

    /// How far one reading advances the source's progress.
    pub fn bytes(&self) -> Result<u64> {
        Ok(self.source.file.metadata().map_err(Error::internal)?.len())
    }

    pub fn options(&self) -> &ReadOptions {
        &self.options
    }

    pub fn delimiter(&self) -> Option<u8> {
        if let Format::Delimited(delimiter, _) = self.format { Some(delimiter) } else { None }
    }

    /// Whether it is rows under a header, as in a spreadsheet.
    pub fn has_header(&self) -> bool {
        !matches!(self.format, Format::Json(_))
    }

    /// What was assumed about where the rows are.
    pub fn note(&self) -> Option<String> {
        match &self.format {
            Format::Delimited(_, layout) | Format::Sheet(layout) => layout.note.clone(),
            Format::Json(place) => place.note.clone(),
        }
    }
}

fn start_of(file: io::Result<impl Read>, bytes: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    match file.and_then(|file| file.take(bytes).read_to_end(&mut start)) {
        Ok(_) => Ok(start),
        Err(error) => Err(Error::new(code_of(&error), format!("The file cannot be read: {error}."))),
    }
}

/// One reading of a file.
struct Pass<'a> {
    options: &'a ReadOptions,
    row_bytes: &'a std::cell::Cell<RowSize>,
    left_out: Option<u64>,
    take: &'a mut dyn FnMut(&Row, &[Heading]) -> Result<()>,
}

impl Pass<'_> {
    fn emit(&mut self, row: &Row, headings: &[Heading]) -> Result<()> {
        if self.left_out.is_some_and(|first| row.number >= first) {
            Ok(())
        } else {
            (self.take)(row, headings)
        }
    }
}

/// The column that an option names: by its heading, by that in another case or spacing, or by its number.
pub fn find_column(headings: &[Heading], wanted: &str, option: &str) -> Result<usize> {
    let exact = headings.iter().position(|heading| heading.text == wanted.trim());
    let similar = || headings.iter().position(|heading| heading.is_like(wanted));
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
