use std::io::{Cursor, Write, read_to_string};

use allot_model::Code;
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use serde_json::{Value, json};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{assert_refused, import, try_import};

const FIELDS: &str = "name:string code:string price:decimal stock:int sold:boolean added:date seen:datetime";

fn stock() -> Value {
    json!([
        {"name": "Café", "code": "007", "price": "0.3", "stock": 3, "sold": true, "added": "2026-03-15", "seen": "2026-03-15T13:10:00.000Z"},
        {"name": "Tea", "code": "12", "price": "1234.567", "sold": false, "added": "2026-04-03", "seen": "2026-04-02T22:00:00.000Z"},
    ])
}

/// Writes the stock with its header at this cell.
fn write_stock(sheet: &mut Worksheet, top: u32, left: u16) {
    let time = |text: &str| ExcelDateTime::parse_from_str(text).unwrap();
    let (date, instant) =
        (Format::new().set_num_format("mm/dd/yy"), Format::new().set_num_format("d.m.yyyy hh:mm"));
    sheet.write_row(top, left, ["name", "code", "price", "stock", "sold", "added", "seen"]).unwrap();
    let rows = [
        ("Café ", "007", 0.1 + 0.2, Some(3), true, "2026-03-15", "2026-03-15T14:10:00"),
        ("Tea", "12", 1234.567, None, false, "2026-04-03", "2026-04-03T00:00:00"),
    ];
    for (row, (name, code, price, stock, sold, added, seen)) in (top + 1..).zip(rows) {
        sheet.write_row(row, left, [name, code]).unwrap();
        sheet.write_with_format(row, left + 2, price, &Format::new().set_num_format("$#,##0.00")).unwrap();
        sheet.write(row, left + 3, stock).unwrap().write(row, left + 4, sold).unwrap();
        sheet.write_with_format(row, left + 5, time(added), &date).unwrap();
        sheet.write_with_format(row, left + 6, time(seen), &instant).unwrap();
    }
}

fn xlsx(fill: impl FnOnce(&mut Workbook)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(&mut workbook);
    workbook.save_to_buffer().unwrap()
}

fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive
            .start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Deflated))
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_workbook_as_people_save_it_keeps_the_type_of_each_cell() {
    let plain = xlsx(|workbook| write_stock(workbook.add_worksheet(), 0, 0));
    let dressed = xlsx(|workbook| {
        workbook.add_worksheet();
        workbook.add_worksheet().set_hidden(true).write(0, 0, "lookup").unwrap();
        let sheet = workbook.add_worksheet();
        sheet.merge_range(1, 1, 1, 7, "Stock in March", &Format::new()).unwrap();
        write_stock(sheet, 3, 1);
        sheet.write(7, 1, "Total").unwrap().write(7, 4, Formula::new("=SUM(E5:E6)").set_result("3")).unwrap();
        sheet.write_blank(1_000_000, 16_000, &Format::new().set_bold()).unwrap();
    });
    // LibreOffice saved these two from a workbook like the first.
    let (xls, ods) = (include_bytes!("stock.xls"), include_bytes!("stock.ods"));
    for file in [&plain[..], &dressed, xls, ods] {
        let imported = import(file, "");
        assert_eq!((imported.items, &*imported.fields), (stock(), FIELDS));
    }
}

#[test]
fn what_a_cell_shows_is_not_lost() {
    let file = xlsx(|workbook| {
        let sheet =
            workbook.add_worksheet().write_row(0, 0, ["zip", "opens", "took", "share", "ratio"]).unwrap();
        for (column, (value, format)) in
            (0..).zip([(1067.0, "00000"), (0.375, "h:mm"), (1.5, "[h]:mm"), (0.15, "0%")])
        {
            sheet.write_with_format(1, column, value, &Format::new().set_num_format(format)).unwrap();
        }
        sheet.write(1, 4, Formula::new("=1/0").set_result("#DIV/0!")).unwrap().write(2, 4, 2.5).unwrap();
    });
    let imported = import(&file, "");
    assert_eq!(
        imported.items[0],
        json!({"zip": "01067", "opens": "09:00:00", "took": "36:00:00", "share": "0.15", "ratio": "#DIV/0!"})
    );
    imported.assert_notes(&["--null '#DIV/0!'"]);
    assert_eq!(import(&file, "null=#DIV/0!").items[1], json!({"ratio": "2.5"}));
}

#[test]
fn a_format_tells_a_price_from_a_count_and_one_currency_from_another() {
    let file = xlsx(|workbook| {
        let sheet = workbook.add_worksheet().write_row(0, 0, ["price", "mixed"]).unwrap();
        for (row, column, format) in [(1, 0, "$#,##0"), (1, 1, "$#,##0.00"), (2, 1, "0.00 [$€-407]")] {
            sheet.write_with_format(row, column, 5, &Format::new().set_num_format(format)).unwrap();
        }
    });
    let imported = import(&file, "");
    assert_eq!(imported.fields, "price:decimal mixed:string");
    imported.assert_notes(&["its units differ", "5 €"]);
    import(include_bytes!("stock.ods"), "").assert_notes(&["read only from .xlsx"]);
}

#[test]
fn several_sheets_need_a_choice() {
    let file = xlsx(|workbook| {
        workbook.add_worksheet().set_name("Read me").unwrap().write(0, 0, "Hello").unwrap();
        write_stock(workbook.add_worksheet().set_name("Stock").unwrap(), 0, 0);
    });
    assert_refused(&file, "", &["--sheet 'Read me' or --sheet Stock"]);
    assert_refused(&file, "sheet=Prices", &["no sheet \"Prices\"", "--sheet Stock"]);
    assert_eq!(import(&file, "sheet=stock").items, stock());
    assert_refused("a\n1\n", "sheet=Stock", &["--sheet is for a workbook"]);
}

#[test]
fn what_cannot_be_read_as_a_workbook_says_why() {
    let whole = xlsx(|workbook| write_stock(workbook.add_worksheet(), 0, 0));
    let formula = xlsx(|workbook| _ = workbook.add_worksheet().write(1, 0, Formula::new("=1+1")).unwrap());
    assert_refused(&formula, "", &["Row 2, column 1", "never calculated"]);
    let mut parts = ZipArchive::new(Cursor::new(formula)).unwrap();
    let parts = Vec::from_iter((0..parts.len()).map(|at| {
        let part = parts.by_index(at).unwrap();
        (part.name().unwrap().into_owned(), read_to_string(part).unwrap().replace("<v>0</v>", "<v/>"))
    }));
    let uncalculated = zip(&Vec::from_iter(parts.iter().map(|(name, text)| (name.as_str(), text.as_str()))));
    assert_refused(&whole[..whole.len() / 2], "", &["cannot be opened as a workbook"]);
    assert_refused(xlsx(|workbook| _ = workbook.add_worksheet()), "", &["no sheet that holds anything"]);
    assert_refused(zip(&[("prices.csv", "a\n1\n")]), "", &["ZIP archive"]);
    assert_refused(uncalculated, "", &["Row 2, column 1", "never calculated"]);

    let padded = zip(&[("content.xml", &" ".repeat(17 << 20))]);
    let repeating = xlsx(|workbook| {
        _ = workbook.add_worksheet().write_column(0, 0, vec!["x".repeat(30_000); 600]).unwrap()
    });
    for file in [padded, repeating] {
        let error = try_import(file, "").unwrap_err();
        assert!(error.code == Code::LimitExceeded && error.message.contains("16.00 MiB"), "{error}");
    }
}
