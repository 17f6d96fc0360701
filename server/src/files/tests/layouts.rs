use std::io::Write;

use allot_model::Code;
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::{assert_refused, import, try_import};

const CLEAN: &str = "name,price,sold\n\"Café, large\",1234.5,true\nTea,2,false\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
    zipped.write_all(bytes).unwrap();
    zipped.finish().unwrap()
}

#[test]
fn a_file_as_people_save_it_gives_the_items_of_a_clean_one() {
    let expected = json!([
        {"name": "Café, large", "price": "1234.5", "sold": true},
        {"name": "Tea", "price": "2", "sold": false},
    ]);
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace('\n', ",\n"),
        format!("Price list,,\n,,\n{CLEAN}"),
        format!("# Exported: today\n# By: the till\n{CLEAN}"),
        CLEAN.replace("Tea", "name,price,sold\nTea"),
        " name , price,sold \n \"Café, large\", 1234.5, TRUE\n Tea , 2, False\n".to_owned(),
        "\"name\",\"price\",\"sold\"\n\"Café, large\",\"1,234.50\",\"true\"\n\"Tea\",\"2\",\"false\""
            .to_owned(),
        "name;price;sold\nCafé, large;1.234,5;true\nTea;2;false\n".to_owned(),
        "sep=;\nname;price;sold\nCafé, large;1\u{a0}234,50;true\nTea;2,00;false\n".to_owned(),
        "name\tprice\tsold\nCafé, large\t1.2345E+03\ttrue\nTea\t2\tfalse\n".to_owned(),
        "name|price|sold\nCafé, large|1234.5|true\nTea|2|false\n".to_owned(),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in texts.map(String::into_bytes).into_iter().chain([utf16, gzip(CLEAN.as_bytes())]) {
        assert_eq!(import(&file, "").items, expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn quotes_that_do_not_enclose_a_cell_are_part_of_it() {
    for (file, a, b) in [
        ("a\tb\n\"Weird Al\" Yankovic\tEat It\n", "\"Weird Al\" Yankovic", "Eat It"),
        ("a,b\r\n\"x\" \"y\",\"Big\" Joe\r\n", "\"x\" \"y\"", "\"Big\" Joe"),
        ("a,b\n\"x \" ,\"\"\"y\"\"\" ", "x ", "\"y\""),
    ] {
        assert_eq!(import(file, "").items, json!([{"a": a, "b": b}]));
    }
}

#[test]
fn a_comma_in_every_row_does_not_outweigh_a_semicolon() {
    assert_eq!(import("Artikel;Preis, netto\nTee;1,50\n", "").fields, "Artikel:string Preis_netto:decimal");
}

#[test]
fn a_title_that_passes_for_the_header_is_pointed_out() {
    let notes = import("Statement,March 2026,\nDate,Payee,Amount\n2026-03-01,Tesco,12.50\n", "").notes;
    assert!(notes.contains("--skip-rows 1"), "{notes}");
}

#[test]
fn a_title_may_have_a_date_beside_it_or_stand_in_the_middle() {
    let table = "name,team,city,desk\nAda,Sales,Leeds,A\nBo,Support,York,B\n";
    for title in ["Staff list,,,Printed 2026-03-01\n", ",Staff list,,\n"] {
        let imported = import(format!("{title}{table}"), "");
        assert_eq!(imported.items, import(table, "").items);
        imported.assert_notes(&["Row 2 is the header"]);
    }
    assert_eq!(
        import("Staff,,Printed 2026-03-01\na,b,c\nx,y,z\n", "").items,
        json!([{"a": "x", "b": "y", "c": "z"}])
    );
}

#[test]
fn a_last_row_that_adds_up_the_others_is_no_item() {
    let table = "day,amount,price\n2026-01-01,10.50,3\n2026-01-02,20.00,4\n2026-01-03,4.50,5\n";
    for totals in ["Total,35.00,4", "Grand Total (3 days),35,\n\nPrinted by Ann,,", "SUMME:,35,", ",35.00,12"]
    {
        let imported = import(format!("{table}{totals}\n"), "");
        assert_eq!(imported.items, import(table, "").items, "{totals}");
        imported.assert_notes(&["Row 5 looks like a row of totals", "--keep-totals"]);
    }
    assert_eq!(import(format!("{table}Total,35,\n"), "keep-totals=true").items[3]["day"], "Total");
    let no_sum = import(format!("{table}Total,36,\n"), "");
    assert_eq!(no_sum.items[3]["amount"], "36");
    no_sum.assert_notes(&["Row 5 looks like a row of totals"]);
    assert_eq!(import(format!("{table},35,7\n"), "").items[3]["price"], 7);
}

#[test]
fn what_is_no_table_is_refused_by_its_name() {
    let letter = "Dear Sam,\n\nThanks for your order. We will send it on Monday, as we agreed.\n\nBest regards,\nAnn\n";
    let files: [(&[u8], &str); 11] = [
        (
            b"Hi Bob\n\tThe parcel went out this morning.\n\"Two days\" is what they told me.\nAnn\n",
            "like a letter",
        ),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "this is a picture"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "this is a picture"),
        (b"RIFF\x24\0\0\0WEBPVP8 ", "this is a picture"),
        (b"<?xml version=\"1.0\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\"></svg>", "this is a picture"),
        (b"%PDF-1.7\n", "this is a PDF"),
        (b"\xef\xbb\xbf<html><table><tr><td>a,b</td></tr></table></html>", "this is a web page"),
        (b"<table>\n<tr><td>1</td></tr>\n</table>", "this is a web page"),
        (b"<?xml version=\"1.0\"?><rss></rss>", "this is XML"),
        (letter.as_bytes(), "like a letter"),
        (b"Please find the price list attached to this message.", "like a letter"),
    ];
    for (file, kind) in files {
        assert_refused(file, "", &[kind]);
        assert_refused(file, "encoding=windows-1252", &[kind]);
    }
    for table in [
        "comment\nIt came on time and it was well packed.\nI would order from them again any day.\n",
        "name, comment\n\nAnn, It came on time and it was well packed.\nBo, I would order from them again.\n",
        "What did you think of our service today?\nIt was really very good.\nToo slow for my taste.\n",
        "quote\nIt came on time and it was well packed.\n\nI would order from them again any day.\n",
        "BMI,<10\n1,2\n3,4\n",
    ] {
        assert_eq!(import(table, "").items.as_array().unwrap().len(), 2);
    }
}

#[test]
fn headers_become_different_legal_names() {
    let long = "x".repeat(70);
    let file = format!("a b,a_b,Größe (cm),2024,,价格,a b,id,{long},{long}\n1,2,3,4,5,6,7,8,9,10\n");
    let names =
        ["a_b_2", "a_b", "Grosse_cm", "column_2024", "column_5", "column_6", "a_b_3", "id_2", &long[..64]];
    let expected = format!("{}:int {}_2:int", names.join(":int "), &long[..62]);
    assert_eq!(import(file, "id=none").fields, expected);
}

#[test]
fn a_second_header_row_names_the_columns_of_a_group() {
    let file = "Who,Seen,,,,,Age\n,I,II,III,IV,Response,Response\n7,y,n,y,y,n,30\n";
    let imported = import(file, "");
    assert_eq!(
        imported.items,
        json!([{"Who": 7, "I": "y", "II": "n", "III": "y", "IV": "y", "Response": "n", "Age": 30}])
    );
    assert!(imported.notes.contains("Rows 1 and 2 are read as one header"), "{}", imported.notes);
    assert_eq!(import(file, "skip-rows=0").items.as_array().unwrap().len(), 2);
}

#[test]
fn the_header_is_where_the_options_say() {
    assert_eq!(import("a,b\n\nc,d\n1,2\n", "skip-rows=2").items, json!([{"c": 1, "d": 2}]));
    assert_eq!(import("1,2\n", "header-rows=0").items, json!([{"column_1": 1, "column_2": 2}]));
    assert_eq!(import("mass,cost\nkg,EUR\n1,2\n", "header-rows=2").items, json!([{"mass": 1, "cost": 2}]));
    assert_eq!(import(",n\n0,5\n", "").items, json!([{"column_1": 0, "n": 5}]));
}

#[test]
fn bytes_that_are_not_utf8_need_their_encoding_named() {
    let file = b"n,name\n1,tea\n\n2,caf\xe9\n";
    assert_refused(file, "", &["Row 4", "column 2", "\"name\"", "--encoding windows-1252"]);
    assert_refused(file, "encoding=shift_jis", &["Row 4", "Shift_JIS"]);
    assert_refused(b"[{\"name\": \"caf\xe9\"}]", "", &["Row 1", "--encoding"]);
    assert_eq!(import(file, "encoding=latin1").items[1], json!({"n": 2, "name": "café"}));
}

#[test]
fn a_broken_file_is_refused_at_its_fault() {
    assert_refused("", "", &["empty"]);
    assert_refused("a,b\n1,2\n3,\"four\n5,6\n", "", &["row 3", "column 2", "never closed"]);
    assert_refused("a,b\n1,\"two\n3,\"four\"\n", "", &["row 2", "column 2", "text follows"]);
    assert_refused("a,b\n1,2\n3,4,5\n6,7\n", "", &["Row 3 has 3 cells", "\"5\""]);
    assert_refused(b"PK\x03\x04", "", &["Save the sheet as CSV"]);
    assert_refused(&gzip(CLEAN.as_bytes())[..30], "", &["cannot be read"]);
    assert_refused("{\"a\": 1}\n{\"a\": 2,}\n", "", &["Row 2", "line 2"]);
    assert_refused("[{\"a\": 1}, 5]", "", &["Row 2", "expected an object"]);
    assert_refused("id,a\n1,x\n2,y\n1,z\n", "", &["\"1\" is in both row 2 and row 4", "--id none"]);
    assert_refused(CLEAN, "id=code", &["--id", "\"code\"", "\"price\""]);
    assert_refused(CLEAN, "field=price=money", &["\"money\" is not a type"]);
    assert_refused(CLEAN, "encodng=latin1", &["--encodng"]);
}

#[test]
fn a_small_archive_cannot_unfold_without_bound() {
    let endless_row = format!("a\n\"{}", "x".repeat(9 << 20));
    let endless_file = "{\"a\":1}".to_owned() + &(" ".repeat(1 << 20) + "{}").repeat(17);
    for (file, limit) in [(endless_row, "8.00 MiB"), (endless_file, "16.00 MiB")] {
        let error = try_import(gzip(file.as_bytes()), "").unwrap_err();
        assert_eq!(error.code, Code::LimitExceeded);
        assert!(error.message.contains(limit), "{error}");
    }
}

#[test]
fn a_row_may_be_as_wide_as_a_spreadsheet() {
    let widest = format!("a,b{}\n1,2\n", ",".repeat(16_382));
    assert_eq!(import(&widest, "").fields, "a:int b:int");
    assert_refused(format!("c,{widest}"), "delimiter=,", &["row 1", "16384 cells"]);
    assert_refused(format!("a,b\n1,2\n{}", ",".repeat(20_000)), "", &["row 3", "16384 cells"]);
}
