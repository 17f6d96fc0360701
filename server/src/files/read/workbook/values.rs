//! A workbook's values as cells that keep their types.

use calamine::{Data, ExcelDateTime};
use jiff::SignedDuration;

use crate::files::cells::{Cell, Form, unit::is_currency_sign};

const DAY_SECONDS: f64 = 86_400.0;

/// `format` is how the workbook shows the value, where that is known. A date becomes text in ISO's form.
pub fn cell(value: Data, format: Option<&str>) -> Option<Cell<'static>> {
    let text = match value {
        Data::Empty => return None,
        Data::Bool(truth) => return Some(Cell::new(truth.to_string(), Form::Json)),
        Data::Int(whole) => return Some(number(whole as f64, format)),
        Data::Float(float) => return Some(number(float, format)),
        Data::String(text) => text,
        Data::Error(error) => error.to_string(),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            clock(time.as_f64() * DAY_SECONDS)
        }
        Data::DateTime(time) => iso(time),
        Data::DateTimeIso(text) => text.trim_end_matches("T00:00:00").to_owned(),
        Data::DurationIso(text) => {
            text.parse().map_or(text, |span: SignedDuration| clock(span.as_secs_f64()))
        }
    };
    (!text.is_empty()).then(|| Cell::new(text, Form::String))
}

fn number(value: f64, format: Option<&str>) -> Cell<'static> {
    // A format such as 00000 is how a spreadsheet keeps the zeros of a postal code.
    let places =
        format.filter(|format| format.len() > 1 && format.bytes().all(|byte| byte == b'0')).map(str::len);
    if let Some(places) = places.filter(|_| value >= 0.0 && value.fract() == 0.0) {
        return Cell::new(format!("{value:0places$}"), Form::String);
    }
    // A spreadsheet shows 15 digits, so its 0.1 + 0.2 is 0.3.
    let shown = if value.fract() == 0.0 { value } else { format!("{value:.14e}").parse().unwrap_or(value) };
    let text = match shown.abs() {
        1e18.. => format!("{shown:e}").replace('e', "e+"),
        _ => shown.to_string(),
    };
    // Whole prices are prices all the same.
    let has_places = format
        .is_some_and(|format| format.contains("0.0") || format.contains('%') || currency(format).is_some());
    Cell::new(text, if has_places { Form::Decimal } else { Form::Number })
}

/// The one that a format such as `$#,##0` or `0.00 [$€-407]` shows.
pub fn currency(format: &str) -> Option<&str> {
    match format.split_once("[$") {
        Some((_, named)) => named.split(['-', ']']).next().filter(|name| !name.is_empty()),
        None => format.matches(is_currency_sign).next(),
    }
}

fn iso(time: ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}

/// A time of day or a duration, for which there is no type of field.
fn clock(seconds: f64) -> String {
    let (sign, seconds) = (if seconds < 0.0 { "-" } else { "" }, seconds.abs().round() as u64);
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
