use serde_json::{Value, json};

use super::import;
use crate::files::export::{Format, Writer};

fn export(format: Format, item: &Value) -> String {
    let item = item.as_object().unwrap();
    let writer = Writer::new(format, item.keys().filter(|name| !name.starts_with('_')).cloned());
    let mut file = writer.header();
    writer.write(item, &mut file);
    String::from_utf8(file).unwrap()
}

#[test]
fn csv_tells_types_apart_and_holds_no_formula() {
    let item = json!({"_id": "1", "a": "=1+1", "b": "007", "c": "", "d": null, "e": "-1.5", "f": -2, "g": ["é"], "h": "[1]"});
    let expected = "\u{feff}_id,a,b,c,d,e,f,g,h,_owner,_createdDate,_updatedDate\r\n\
                    \"1\",\"'=1+1\",\"007\",\"\",,\"-1.5\",-2,\"[\"\"é\"\"]\",\"'[1]\",,,\r\n";
    assert_eq!(export(Format::Csv, &item), expected);
}

#[test]
fn an_export_needs_no_definition_to_come_back_the_same() {
    let item = json!({
        "_id": " 1.0", "_owner": "@ann", "_createdDate": "2026-01-01T00:00:00.000Z",
        "text": " a\r\n\"b\" ", "guarded": "'=1", "quote": "'tis", "empty": "", "word": "true", "day": "03/04/2026",
        "int": 7, "float": 7.0, "big": "7", "price": "1.234", "padded": "1.50", "list": [""],
        "json": {"$serde_json::private::RawValue": "1"},
    });
    for format in [Format::Csv, Format::Jsonl] {
        let imported = import(export(format, &item), "");
        assert_eq!(imported.items, json!([item]));
        assert!(imported.fields.contains("int:int float:float big:bigint price:decimal padded:string"));
    }
}

#[test]
fn an_export_that_a_spreadsheet_saved_again_is_still_read() {
    let file = "_id;price;sold;note;_createdDate\n1;1,5;TRUE;'=1+1;\n";
    assert_eq!(import(file, "").items, json!([{"_id": "1", "price": "1.5", "sold": true, "note": "=1+1"}]));
    let unquoted = import("_id,price,_createdDate\na,16,\nb,6.9,\n", "");
    assert_eq!(unquoted.items, json!([{"_id": "a", "price": "16"}, {"_id": "b", "price": "6.9"}]));
}
