//! How to read a file, where the file itself does not say.

use clap::Args;
use encoding_rs::{Encoding, UTF_8};
use jiff::tz::TimeZone;

use crate::{files::cells::number::DecimalMark, files::cells::time::DateOrder};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reading the file")]
pub struct ReadOptions {
    /// The sheet of a workbook [default: the only one that holds anything]
    #[arg(long, env = "ALLOT_SHEET", value_name = "NAME", allow_hyphen_values = true)]
    pub sheet: Option<String>,
    /// Where a JSON file has its rows, as dotted keys; "." for the top, "none" if each object at the top is one row
    #[arg(long, env = "ALLOT_RECORDS", value_name = "PATH", allow_hyphen_values = true)]
    pub records: Option<String>,
    /// A text that stands for no value, such as N/A; repeat it for more
    #[arg(long, env = "ALLOT_NULL", value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Vec<String>,
    /// The file's encoding, such as windows-1252 or shift_jis [default: UTF-8, or what a byte-order mark says]
    #[arg(long, env = "ALLOT_ENCODING", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// How many rows to leave out above the header [default: a title, if there is one]
    #[arg(long, env = "ALLOT_SKIP_ROWS", value_name = "N")]
    pub skip_rows: Option<u64>,
    /// How many rows the header has: 0, 1 or 2
    #[arg(long, env = "ALLOT_HEADER_ROWS", value_name = "N", value_parser = clap::value_parser!(u8).range(0..=2))]
    pub header_rows: Option<u8>,
    /// The character between cells, or "tab" [default: found from the first rows]
    #[arg(long, env = "ALLOT_DELIMITER", value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// Whether 03/04/2026 has the day or the month first [default: found from the file]
    #[arg(long, env = "ALLOT_DATE_ORDER", value_name = "ORDER", ignore_case = true)]
    pub date_order: Option<DateOrder>,
    /// Whether one and a half is 1.5 or 1,5 [default: found from the file]
    #[arg(long, env = "ALLOT_DECIMAL_MARK", value_name = "MARK", ignore_case = true)]
    pub decimal_mark: Option<DecimalMark>,
    /// The zone of the file's times, such as America/Chicago [default: the site's]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    pub time_zone: Option<TimeZone>,
}

impl ReadOptions {
    /// Whether decoding met bytes in this text that the named encoding does not have.
    pub(super) fn garbles(&self, text: &str) -> bool {
        self.encoding.is_some_and(|encoding| encoding != UTF_8) && text.contains(char::REPLACEMENT_CHARACTER)
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(
        "name an encoding as browsers do, such as windows-1252, latin1, macintosh, shift_jis or utf-16le",
    )
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("give one ASCII character, or \"tab\""),
    }
}
