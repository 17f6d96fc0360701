//! A server opens a workbook in a process of its own.

use std::io::{Cursor, Write};

use rust_xlsxwriter::Workbook;
use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{import, items};
use crate::app::TestApp;

/// A small file with one sheet, in which one cell is repeated down and across.
fn ods(rows: u32, columns: u32) -> Vec<u8> {
    let cell = format!(
        r#"<table:table-cell table:number-columns-repeated="{columns}" office:value-type="float" office:value="1"/>"#
    );
    let content = format!(
        r#"<office:document-content><office:body><office:spreadsheet><table:table table:name="A">
        <table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>
        </table:table></office:spreadsheet></office:body></office:document-content>"#
    );
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let kind = "application/vnd.oasis.opendocument.spreadsheet";
    for (name, part) in
        [("mimetype", kind), ("META-INF/manifest.xml", "<manifest/>"), ("content.xml", &content)]
    {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(part.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_sheet_of_a_workbook_becomes_a_collection() {
    let admin = TestApp::shared().await.site().await.admin();
    let mut workbook = Workbook::new();
    for (name, price) in [("Winter", 9.5), ("-Spring", 12.25)] {
        let sheet = workbook.add_worksheet().set_name(name).unwrap();
        sheet.write_row(0, 0, ["id", "price"]).unwrap().write_row(1, 0, [7.0, price]).unwrap();
    }
    let file = workbook.save_to_buffer().unwrap();

    let undecided = import(&admin, "prices", "", file.clone()).await;
    import(&admin, "prices", "sheet=-Spring", file).await;

    assert!(
        undecided.code() == "BAD_INPUT" && undecided.message().contains("--sheet Winter"),
        "{}",
        undecided.text
    );
    assert_eq!(items(&admin, "prices", "_id price").await, json!([{"_id": "7", "price": "12.25"}]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_small_workbook_that_unfolds_to_gigabytes_is_refused() {
    let admin = TestApp::start().await.site().await.admin();

    let (vast, modest) =
        (import(&admin, "a", "", ods(90_000, 1000)).await, import(&admin, "a", "", ods(3, 1)).await);

    assert!(
        vast.code() == "LIMIT_EXCEEDED" && vast.message().contains("512.00 MiB of memory"),
        "{}",
        vast.text
    );
    assert_eq!(modest.body["imported"], 2, "{}", modest.text);
}
