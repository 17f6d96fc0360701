//! Opens a workbook, chooses a sheet, and writes its rows out.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write, read_to_string};
use std::ops::ControlFlow::{self, Break, Continue};

use allot_model::{Code, quoted};
use allot_store::{Error, Result};
use calamine::{DataRef, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsb, Xlsx, XlsxError};
use indicatif::HumanBytes;
use itertools::Itertools;

use super::{Unpacked, values};
use crate::files::cells::{Cell, Form};
use crate::files::read::{records::MAX_CELLS, source::ROW_BYTES};
use crate::files::{argument, refusal};

struct Workbook<'a> {
    sheets: Sheets<BufReader<&'a File>>,
    /// A program wrote it, and left its formulas for a spreadsheet to calculate.
    is_uncalculated: bool,
}

/// Is called with the row and the column of each cell, from 0, and the cell.
type Each<'a> = &'a mut dyn FnMut((u32, u32), Cell<'static>) -> Result<ControlFlow<()>>;

pub fn unpack(file: &File, sheet: Option<&str>, max_bytes: u64, output: impl Write) -> Result<()> {
    let is_uncalculated = is_uncalculated(file);
    let mut workbook = Workbook { sheets: open(file, max_bytes)?, is_uncalculated };
    let name = choose(&mut workbook, sheet)?;
    let (mut output, mut written) = (BufWriter::with_capacity(1 << 16, output), 0);
    let mut write = |row: &Unpacked| {
        let line = serde_json::to_string(row).map_err(Error::internal)?;
        written += line.len() as u64 + 1;
        if written > max_bytes {
            return Err(too_large(max_bytes));
        }
        writeln!(output, "{line}").map_err(Error::internal)
    };
    let (mut row, mut row_bytes): (Unpacked, _) = ((1, Vec::new()), 0);
    each_cell(&mut workbook, &name, &mut |(index, column), cell| {
        let (number, column) = (u64::from(index) + 1, column as usize);
        if number < row.0 || column >= MAX_CELLS {
            return Err(damaged("its cells are out of order"));
        } else if number > row.0 {
            write(&std::mem::replace(&mut row, (number, Vec::new())))?;
            row_bytes = 0;
        }
        row_bytes += cell.text.len() as u64;
        if row_bytes > ROW_BYTES {
            let excess = format!("Row {number} is longer than the limit of {}.", HumanBytes(ROW_BYTES));
            return Err(Error::new(Code::LimitExceeded, excess));
        }
        row.1.resize(row.1.len().max(column + 1), None);
        row.1[column] = Some(cell);
        Ok(Continue(()))
    })?;
    write(&row)?;
    output.flush().map_err(Error::internal)
}

fn is_uncalculated(file: &File) -> bool {
    let Ok(mut archive) = zip::ZipArchive::new(file) else { return false };
    let settings =
        archive.by_name("xl/workbook.xml").ok().and_then(|part| read_to_string(part.take(1 << 20)).ok());
    settings.is_some_and(|settings| settings.contains(r#"fullCalcOnLoad="1""#))
}

fn open(mut file: &File, max_bytes: u64) -> Result<Sheets<BufReader<&File>>> {
    let mut first = [0];
    file.rewind()
        .and_then(|()| file.read_exact(&mut first))
        .and_then(|()| file.rewind())
        .map_err(Error::internal)?;
    let reader = BufReader::new(file);
    match &first {
        b"P" => {}
        b"\x1f" => return Err(refusal("The file is a gzipped workbook or archive. Unzip it first.")),
        _ => {
            // A password puts any workbook into the container of the old format.
            return Xls::new(reader).map(Sheets::Xls).map_err(|error| {
                match Xlsx::new(BufReader::new(file)) {
                    Err(locked @ XlsxError::Password) => damaged(locked),
                    _ => damaged(error),
                }
            });
        }
    }
    let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
    if archive.decompressed_size().is_some_and(|bytes| bytes > max_bytes.into()) {
        return Err(too_large(max_bytes));
    }
    let [is_xlsb, is_ods, is_xlsx] =
        ["xl/workbook.bin", "content.xml", "[Content_Types].xml"].map(|part| archive.by_name(part).is_ok());
    file.rewind().map_err(Error::internal)?;
    match () {
        () if is_xlsb => Xlsb::new(reader).map(Sheets::Xlsb).map_err(damaged),
        () if is_ods => Ods::new(reader).map(Sheets::Ods).map_err(damaged),
        () if is_xlsx => Xlsx::new(reader).map(Sheets::Xlsx).map_err(damaged),
        () => Err(refusal(
            "The file is a ZIP archive, and no workbook. Unzip it, or export its table as .xlsx or CSV.",
        )),
    }
}

/// The sheet that is named, or else the only one that is shown and holds something.
fn choose(workbook: &mut Workbook, wanted: Option<&str>) -> Result<String> {
    let sheets = workbook
        .sheets
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .cloned()
        .collect_vec();
    let options = |names: &[String]| {
        names.iter().take(30).map(|name| format!("--sheet {}", argument(name))).join(" or ")
    };
    if let Some(wanted) = wanted {
        let names = sheets.into_iter().map(|sheet| sheet.name).collect_vec();
        let named = names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        let lacking =
            || refusal(format!("The workbook has no sheet {}. Use {}.", quoted(wanted), options(&names)));
        return named.cloned().ok_or_else(lacking);
    }
    let mut filled = Vec::new();
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        each_cell(workbook, &sheet.name, &mut |_, _| {
            filled.push(sheet.name.clone());
            Ok(Break(()))
        })?;
    }
    match &filled[..] {
        [] => Err(refusal("The file has no sheet that holds anything.")),
        [only] => Ok(only.clone()),
        several => {
            Err(refusal(format!("The workbook has several sheets. Choose one with {}.", options(several))))
        }
    }
}

/// Only an .xlsx file can be read a cell at a time. The others are in memory whole.
fn each_cell(workbook: &mut Workbook, sheet: &str, each: Each) -> Result<()> {
    let Sheets::Xlsx(xlsx) = &mut workbook.sheets else {
        let range = workbook.sheets.worksheet_range(sheet).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            let Some(cell) = values::cell(value.clone(), None) else { continue };
            if each((top + row as u32, left + column as u32), cell)?.is_break() {
                break;
            }
        }
        return Ok(());
    };
    let is_placeholder = |value: &DataRef| {
        *value == DataRef::Empty || workbook.is_uncalculated && *value == DataRef::Float(0.0)
    };
    let mut cells = xlsx.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut has_placeholders, mut currencies) = (false, HashMap::new());
    while let Some((found, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let format = cells
            .styles()
            .get(style)
            .and_then(|style| Some(style.number_format.as_ref()?.format_code.as_str()));
        has_placeholders |= is_placeholder(found.get_value());
        let Some(mut cell) = values::cell(found.get_value().clone().into(), format) else { continue };
        // A second currency is written out, so that its column is not taken for plain numbers.
        if let Some(currency) = format.and_then(values::currency).filter(|_| cell.form == Form::Decimal)
            && currencies.entry(found.get_position().1).or_insert_with(|| currency.to_owned()) != currency
        {
            cell = Cell::new(format!("{} {currency}", cell.text), Form::Loose);
        }
        if each(found.get_position(), cell)?.is_break() {
            return Ok(());
        }
    }
    drop(cells);
    if has_placeholders { require_results(xlsx, sheet, is_placeholder) } else { Ok(()) }
}

/// A program that writes formulas leaves their results empty or 0, unless it has calculated some.
fn require_results(
    xlsx: &mut Xlsx<BufReader<&File>>,
    sheet: &str,
    is_placeholder: impl Fn(&DataRef) -> bool,
) -> Result<()> {
    let (mut cells, mut first) = (xlsx.worksheet_cells_reader(sheet).map_err(damaged)?, None);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        match cell.formula {
            Some(_) if is_placeholder(&cell.value) => _ = first.get_or_insert(cell.pos),
            Some(_) => return Ok(()),
            None => {}
        }
    }
    let Some((row, column)) = first else { return Ok(()) };
    Err(refusal(format!(
        "Row {}, column {}, has a formula that was never calculated. Open the workbook in a spreadsheet program, and \
         save it.",
        u64::from(row) + 1,
        u64::from(column) + 1,
    )))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    let cause = quoted(&cause.to_string());
    refusal(format!(
        "The file cannot be opened as a workbook: {cause}. Save the sheet as CSV, or again as .xlsx."
    ))
}

fn too_large(max_bytes: u64) -> Error {
    let most = HumanBytes(max_bytes);
    Error::new(
        Code::LimitExceeded,
        format!("Unpacked, the workbook takes more than the limit of {most}. Split it."),
    )
}
