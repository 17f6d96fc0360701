use serde_json::{Value, json};

use super::{assert_refused, import};

/// A table whose column `v` has these cells.
fn column(cells: &[&str]) -> String {
    cells.iter().fold("v;w\n".to_owned(), |file, cell| format!("{file}{cell};x\n"))
}

fn values(items: &Value) -> Value {
    items.as_array().unwrap().iter().map(|item| item["v"].clone()).collect()
}

#[test]
fn a_column_gets_the_narrowest_type_that_loses_nothing() {
    let cases: [(&[&str], &str, Value); 16] = [
        (&["1", "", "-2", "3.0"], "int", json!([1, null, -2, 3])),
        (&["1", "9007199254740993"], "bigint", json!(["1", "9007199254740993"])),
        (&["12.00", "5.00"], "decimal", json!(["12", "5"])),
        (
            &["0.1", "1e-05", "−2", "(3.50)", "4.5-"],
            "decimal",
            json!(["0.1", "0.00001", "-2", "-3.5", "-4.5"]),
        ),
        (&["1.234", "5,5"], "decimal", json!(["1234", "5.5"])),
        (&["1.200.000.000"], "int", json!([1_200_000_000])),
        (&["1,234", "12,34,567"], "int", json!([1234, 1234567])),
        (&["1.5", "6.02e+230"], "float", json!([1.5, 6.02e230])),
        (&["TRUE", "false"], "boolean", json!([true, false])),
        (
            &["2026-03-04", "2026/3/5", "6 Mar 2026", "March 7, 2026"],
            "date",
            json!(["2026-03-04", "2026-03-05", "2026-03-06", "2026-03-07"]),
        ),
        (&["03/04/2026", "13/04/2026"], "date", json!(["2026-04-03", "2026-04-13"])),
        (&["03/04/2026", "4/13/2026"], "date", json!(["2026-03-04", "2026-04-13"])),
        (&["03.04.2026"], "date", json!(["2026-04-03"])),
        (
            &["2026-01-01", "2026-07-01 12:30"],
            "datetime",
            json!(["2025-12-31T23:00:00.000Z", "2026-07-01T10:30:00.000Z"]),
        ),
        (&["1/31/2026 12:05 AM"], "datetime", json!(["2026-01-30T23:05:00.000Z"])),
        (
            &["2026-01-01T12:00:00.5+0530", "2026-01-01 12:00 UTC"],
            "datetime",
            json!(["2026-01-01T06:30:00.500Z", "2026-01-01T12:00:00.000Z"]),
        ),
    ];
    for (cells, of, expected) in cases {
        let imported = import(column(cells), "");
        assert_eq!((imported.fields, values(&imported.items)), (format!("v:{of} w:string"), expected));
    }
}

#[test]
fn what_only_looks_like_a_number_or_a_date_stays_text() {
    let codes = [
        "007",
        "12345678901234567890",
        "+4930123",
        "12E3",
        "555 123 456",
        "(1)",
        "1.",
        "NaN",
        "1.2.10",
        "192.168.100.101",
        "$5",
    ];
    let dates = ["2026-02-30", "03/04/26", "2026-01-01 00:00:00.123456"];
    for cells in codes.map(|code| ["1", code]).into_iter().chain(dates.map(|date| ["2026-01-01", date])) {
        assert_eq!(values(&import(column(&cells), "").items), json!(cells));
    }
    assert_eq!(import("v,w\n\"1,2\",x\n", "").items[0]["v"], "1,2");
    assert_eq!(import("v,w\n\"1,2\",x\n", "decimal-mark=comma").items[0]["v"], "1.2");
}

#[test]
fn a_late_text_keeps_a_column_as_text_and_is_pointed_out() {
    let file = column(&[vec!["5"; 5000], vec!["#N/A"]].concat());
    let imported = import(&file, "");
    assert_eq!(imported.fields, "v:string w:string");
    assert!(
        imported.notes.contains("row 5002") && imported.notes.contains("--null '#N/A'"),
        "{}",
        imported.notes
    );
    assert_eq!(import(&file, "null=#N/A").fields, "v:int w:string");
}

#[test]
fn a_column_that_may_mean_more_than_it_shows_is_pointed_out() {
    let file = "Date;Time sent;Stock;Zip\n46096;46096,5902777778;(4);007\n45658;45658;12;46096\n";
    let notes = import(file, "").notes;
    for option in ["--field Date=date", "--field 'Time sent=datetime'", "--field Stock=int"] {
        assert!(notes.contains(option), "{notes}");
    }
    assert!(!notes.contains("Zip"), "{notes}");
    assert_eq!(
        import(file, "field=Date=date&field=Time sent=datetime&field=Stock=int").items[0],
        json!({"Date": "2026-03-15", "Time_sent": "2026-03-15T13:10:00.000Z", "Stock": -4, "Zip": "007"})
    );
    assert_refused(column(&["2026-01-01", "46096"]), "field=v=date", &["row 3 is not a date"]);
}

#[test]
fn what_is_ambiguous_is_refused_until_an_option_or_another_column_settles_it() {
    let dates = column(&["01/01/2026", "03/04/2026"]);
    assert_refused(&dates, "", &["\"03/04/2026\" in row 3", "column \"v\"", "--date-order"]);
    assert_eq!(import(&dates, "date-order=mdy").items[1]["v"], "2026-03-04");
    assert_eq!(import(&dates, "field=v=string").items[1]["v"], "03/04/2026");
    assert_eq!(import("v,w\n03/04/2026,25/04/2026\n", "").items[0]["v"], "2026-04-03");

    assert_refused(column(&["1.234"]), "", &["\"1.234\" in row 2", "--decimal-mark"]);
    assert_refused("v,w\n\"1,234\",x\n", "", &["\"1,234\" in row 2", "--decimal-mark"]);
    assert_eq!(import(column(&["1.234"]), "decimal-mark=comma").items[0]["v"], 1234);
    assert_eq!(import("v;w\n1.234;0,5\n", "").items[0]["v"], 1234);
    assert_eq!(import("v,w\n1.234,x\n", "").items[0]["v"], "1.234");

    let beside_lists = "sizes,sold\n\"8,9\",\"1,234\"\n\"10,11\",\"12,500\"\n";
    assert_refused(beside_lists, "", &["\"1,234\" in row 2", "--decimal-mark"]);
    assert_eq!(import(beside_lists, "decimal-mark=point").items[0], json!({"sizes": "8,9", "sold": 1234}));
}

#[test]
fn a_declared_type_reads_more_spellings_and_refuses_the_rest() {
    let cases = [
        ("007", "int", json!(7)),
        ("Yes", "boolean", json!(true)),
        ("31/12/99", "date", json!("1999-12-31")),
        ("1767225600", "datetime", json!("2026-01-01T00:00:00.000Z")),
        ("17.0", "reference:albums", json!("17")),
        ("red, green", "list:string", json!(["red", "green"])),
        ("[1, 2]", "list:decimal", json!(["1", "2"])),
        ("{\"a\": [null]}", "json", json!({"a": [null]})),
        ("x", "skip", Value::Null),
    ];
    for (cell, of, expected) in cases {
        assert_eq!(import(column(&[cell]), &format!("field=v={of}&delimiter=;")).items[0]["v"], expected);
    }
    assert_refused(
        column(&["1", "12,50 €"]),
        "field=v=decimal",
        &["things.v: \"12,50 €\" in row 3", "--field v=string"],
    );
    assert_refused(column(&["1.5"]), "field=v=int", &["row 2 is not a whole number"]);
    assert_refused(column(&["2026-01-01 10:00"]), "field=v=date", &["row 2 is not a date"]);
}

#[test]
fn json_keeps_its_types_and_its_digits() {
    let rows = [
        r#"{"ID": 1, "n": 1, "x": 1.5, "zip": "123", "big": 12345678901234567890, "tags": [], "any": true}"#,
        r#"{"x": 2, "ID": "b", "n": null, "tags": ["a"], "on": "2026-01-31", "any": {"$a.b": "1"}}"#,
    ];
    let expected = json!([
        {"_id": "1", "n": 1, "x": 1.5, "zip": "123", "big": "12345678901234567890", "tags": [], "any": true},
        {"_id": "b", "x": 2.0, "tags": ["a"], "on": "2026-01-31", "any": {"$a.b": "1"}},
    ]);
    for file in [rows.join("\r\n\n"), format!("\u{feff}[\n{}]", rows.join(","))] {
        let imported = import(file, "");
        assert_eq!(
            imported.fields,
            "_id:reference n:int x:float zip:string big:string tags:list:string any:json on:date"
        );
        assert_eq!(imported.items, expected);
    }
}
