use serde_json::{Value, json};

use super::{assert_refused, column, import};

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
        assert_eq!((imported.values(), imported.fields), (expected, format!("v:{of} w:string")));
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
        assert_eq!(import(column(&cells), "").values(), json!(cells));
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
fn a_few_cells_that_keep_a_column_as_text_are_always_pointed_out() {
    let errors = column(&["1", "#N/A", "#DIV/0!", "#REF!", "#VALUE!", "2"]);
    let nulls = ["--null '#N/A' --null '#DIV/0!' --null '#REF!' --null '#VALUE!'"];
    import(&errors, "").assert_notes(&nulls);
    assert_eq!(import(&errors, "null=#N/A&null=#DIV/0!&null=#REF!&null=#VALUE!").fields, "v:int w:string");

    let many = vec!["5"; 100];
    for (few, mention) in [
        (vec!["tbd", "ask", "none", "?", "soon"], "5 of its cells"),
        (vec!["007"], "\"007\" in row 2 may be a code"),
        (vec!["n/a"; 200], "--null n/a"),
        (vec!["123456789012345678901234567890"], "too long"),
    ] {
        import(column(&[few, many.clone()].concat()), "").assert_notes(&[mention]);
    }
    import(r#"[{"v": 1}, {"v": "n/a"}]"#, "").assert_notes(&["--null n/a"]);
    import(r#"[{"v": "19.90"}]"#, "").assert_notes(&["--field v=decimal"]);
}

#[test]
fn versions_that_would_be_one_number_are_pointed_out() {
    import(column(&["1.1", "1.9", "1.10"]), "").assert_notes(&["both 1.1 and 1.10", "--field v=string"]);
    assert_eq!(import(column(&["1.10", "2.50", "3.25"]), "").notes, "");
}

#[test]
fn a_currency_or_a_percentage_may_stand_on_either_side() {
    let cases: [(&[&str], &str, Value); 9] = [
        (
            &["$9", "-$1,200.50", "($3)", "$(4.00)", "$-.50", "0"],
            "$",
            json!(["9", "-1200.5", "-3", "-4", "-0.5", "0"]),
        ),
        (&["$1,200", "$15"], "$", json!(["1200", "15"])),
        (&["1.234,50 €", "€ 2,00", "-3\u{a0}€"], "€", json!(["1234.5", "2", "-3"])),
        (&["R$ 1.234,56"], "R$", json!(["1234.56"])),
        (&["CHF 1'234.50", "2 CHF"], "CHF", json!(["1234.5", "2"])),
        (&["1 200 kr"], "kr", json!(["1200"])),
        (&["$9.99 USD"], "$ USD", json!(["9.99"])),
        (&["15%", "+0.5 %", "100%", "0"], "%", json!(["0.15", "0.005", "1", "0"])),
        (&["%12,5"], "%", json!(["0.125"])),
    ];
    for (cells, unit, expected) in cases {
        let imported = import(column(cells), "");
        assert_eq!((imported.values(), &*imported.fields), (expected, "v:decimal w:string"));
        imported.assert_notes(&[&format!("\"v\" is in {unit},")]);
    }
    assert_eq!(import("v,w\n\"12,50 €\",x\n", "").values(), json!(["12.5"]));
    assert_refused("v,w\n$1.200,x\n", "", &["--decimal-mark"]);
}

#[test]
fn mixed_and_other_units_stay_text_and_say_so() {
    let cases: [(&[&str], &str); 5] = [
        (&["$9", "€9"], "its units differ"),
        (&["15%", "0.2"], "its units differ"),
        (&["$9", "12"], "If all are in $, use --field v=decimal"),
        (&["5 kg", "2kg"], "To keep only the numbers, use --field v=decimal"),
        (&["$5k"], "it has a unit"),
    ];
    for (cells, mention) in cases {
        let imported = import(column(cells), "");
        assert_eq!(imported.values(), json!(cells));
        imported.assert_notes(&[mention]);
    }
    assert_eq!(import(column(&["5 kg", "2kg"]), "field=v=int").values(), json!([5, 2]));
    assert_refused(column(&["15%", "0.2"]), "field=v=decimal", &["\"0.2\" in row 3", "in %"]);
    for codes in [["USD5", "USD6"], ["12B", "14B"]] {
        assert_eq!(import(column(&codes), "").notes, "");
    }
}

#[test]
fn a_time_may_name_its_weekday_and_its_zone() {
    for text in [
        "Mon Mar 16 2026 10:00:00 GMT+0100 (Mitteleuropäische Normalzeit)",
        "Mon, 16 Mar 2026 09:00:00 GMT",
        "Monday, March 16, 2026 at 10:00 a.m.",
        "3/16/2026, 10:00:00\u{202f}AM",
        "2026/03/16 2:30:00 PM GMT+5:30",
        "2026/03/16 2:00:00 AM PDT",
        "2026-03-16 11:00 CEST",
    ] {
        assert_eq!(import(column(&[text]), "").values(), json!(["2026-03-16T09:00:00.000Z"]), "{text}");
    }
    let ambiguous = column(&["2026/01/15 11:00:00 AM CST"]);
    assert_refused(&ambiguous, "", &["row 2 is in CST", "--time-zone"]);
    assert_eq!(import(&ambiguous, "time-zone=America/Chicago").values(), json!(["2026-01-15T17:00:00.000Z"]));
    assert_eq!(import(&ambiguous, "time-zone=Asia/Shanghai").values(), json!(["2026-01-15T03:00:00.000Z"]));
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
        column(&["$1", "12,50 €"]),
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
