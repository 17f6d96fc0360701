//! Tells what a file is, if it is no table of text.

use allot_store::Result;
use itertools::Itertools;

use crate::files::refusal;

const PICTURE: &str = "a picture";
const WEB_PAGE: &str =
    "a web page, whatever its name says. Open it in a spreadsheet program, and save it as .xlsx";
const LONG_LINE_WORDS: usize = 6;

/// Whether a file that starts with these bytes is in the container of a workbook.
pub fn is_workbook(start: &[u8]) -> bool {
    matches!(start, [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..])
}

pub fn refuse_binary(start: &[u8]) -> Result<()> {
    let has = |at: usize, mark: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(mark));
    let pictures: [&[u8]; 7] =
        [b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*", b"\0\0\x01\0"];
    refuse(match () {
        () if pictures.iter().any(|mark| has(0, mark)) => PICTURE,
        () if has(0, b"RIFF") && has(8, b"WEBP") || has(0, b"BM") && has(6, b"\0\0\0\0") => PICTURE,
        () if has(0, b"\0") && has(4, b"ftyp") => "a picture or a video",
        () if has(0, b"%PDF-") => "a PDF document",
        () if has(0, br"{\rtf") => "a document of text",
        () if has(0, b"SQLite format 3\0") => "an SQLite database. Export a table as CSV",
        () => return Ok(()),
    })
}

/// `start` is the beginning of the file's text.
pub fn refuse_markup(start: &[u8]) -> Result<()> {
    let start = start.trim_ascii_start();
    let head = String::from_utf8_lossy(&start[..start.len().min(4096)]).to_lowercase();
    let has_any = |tags: &[&str]| tags.iter().any(|tag| head.contains(tag));
    let first_tag =
        head.strip_prefix("<?xml").and_then(|rest| rest.split_once("?>")).map_or(&*head, |(_, rest)| rest);
    refuse(match () {
        () if head.starts_with("mime-version:") => WEB_PAGE,
        () if !head.starts_with('<') => return Ok(()),
        () if ["<svg", "<!doctype svg"].iter().any(|tag| first_tag.trim_start().starts_with(tag)) => PICTURE,
        () if has_any(&["office:spreadsheet"]) => "a workbook in XML. Save it as .xlsx",
        () if has_any(&["<html", "<!doctype html", "<table", "<body", "<meta "]) => WEB_PAGE,
        () if has_any(&["<svg"]) => PICTURE,
        () if has_any(&["<?xml", "</"]) => "XML",
        () => return Ok(()),
    })
}

/// Refuses sentences, such as a letter's. A column of them has a header right above it.
pub fn refuse_prose(start: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(&start[..start.len().min(1 << 16)]);
    let lines = text.trim().lines().map(str::trim).collect_vec();
    let (first, words) =
        (lines.first().copied().unwrap_or_default(), |line: &str| line.split_whitespace().count());
    let is_greeting = ["Dear ", "Hi ", "Hello "].iter().any(|word| first.starts_with(word));
    let is_a_name =
        first.ends_with('?') || words(first) < LONG_LINE_WORDS && !first.ends_with([',', ':', '.', '!']);
    let has_header = is_a_name
        && !is_greeting
        && lines.get(1) != Some(&"")
        && !lines.iter().any(|line| line.starts_with("Dear "));
    let is_sentence =
        |line: &&&str| words(line) >= LONG_LINE_WORDS || words(line) > 2 && line.ends_with(['.', '!', '?']);
    let is_wordy =
        2 * lines.iter().filter(is_sentence).map(|line| words(line)).sum::<usize>() >= words(&text);
    if has_header || !is_wordy || has_cells(&lines) {
        return Ok(());
    }
    refuse(
        "running text, like a letter. If each line is a row all the same, use --header-rows 1 or --header-rows 0",
    )
}

/// Whether the lines have delimiters that are no punctuation, or commas in the same number throughout.
fn has_cells(lines: &[&str]) -> bool {
    let is_delimiter = |(before, mark, next): (char, char, char)| {
        let is_in_a_number = before.is_ascii_digit() && next.is_ascii_digit();
        matches!(mark, '\t' | '|') || matches!(mark, ',' | ';') && !next.is_whitespace() && !is_in_a_number
    };
    let is_quoted = |line: &str| line.ends_with('"') && (line.starts_with('"') || line.contains(", \""));
    let cells = |line: &&str| line.split([',', ';']).filter(|cell| !cell.trim().is_empty()).count();
    let widths = lines.iter().map(cells).filter(|&width| width > 0).collect_vec();
    let agreeing = widths.iter().filter(|&&width| width > 1).counts().into_values().max().unwrap_or(0);
    agreeing > 1 && 4 * agreeing > 3 * widths.len()
        || lines.iter().any(|line| is_quoted(line) || line.chars().tuple_windows().any(is_delimiter))
}

fn refuse(what: &str) -> Result<()> {
    Err(refusal(format!("The file is not a table: this is {what}.")))
}
