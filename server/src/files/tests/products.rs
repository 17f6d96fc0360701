//! Tables as other products export them.

use serde_json::json;

use super::{column, import};

#[test]
fn wix_names_its_system_fields_in_words() {
    let file = "\"Title\",\"ID\",\"Created Date\",\"Updated Date\",\"Owner\"\n\
                \"Lamp\",\"w7\",2023-05-01T08:00:01Z,2023-05-02T09:00:00Z,\"kim\"\n";
    let expected = json!([{
        "_id": "w7", "_createdDate": "2023-05-01T08:00:01.000Z", "_updatedDate": "2023-05-02T09:00:00.000Z",
        "_owner": "kim", "Title": "Lamp",
    }]);
    assert_eq!(import(file, "").items, expected);
    assert_eq!(import(file.replace(" Date", " date"), "").items, expected);
    assert_eq!(import(file, "field=Owner=string").items[0]["Owner"], "kim");
    assert_eq!(import("Pet,Owner\nRex,kim\n", "").items, json!([{"Pet": "Rex", "Owner": "kim"}]));
    assert_eq!(
        import("Pet,Owner\nRex,kim\n", "field=Owner=_owner").items,
        json!([{"Pet": "Rex", "_owner": "kim"}])
    );
}

#[test]
fn airtable_writes_currencies_checkboxes_and_percentages() {
    let imported = import("Name,Cost,Paid,Off\nLamp,$7.00,checked,25%\nDesk,\"$1,450.00\",,5%\n", "");
    let expected = json!([
        {"Name": "Lamp", "Cost": "7", "Paid": true, "Off": "0.25"},
        {"Name": "Desk", "Cost": "1450", "Off": "0.05"},
    ]);
    assert_eq!(imported.items, expected);
    imported.assert_notes(&["\"Cost\" is in $", "\"Off\" is in %"]);
}

#[test]
fn webflow_and_google_forms_write_instants() {
    let webflow = column(&["Tue Apr 07 2026 18:30:00 GMT+0000 (Coordinated Universal Time)"]);
    let forms = column(&["2026/02/03 9:15:00 AM EST", "2026/04/03 1:15:00 PM EDT"]);
    for options in ["", "field=v=datetime"] {
        assert_eq!(import(&webflow, options).values(), json!(["2026-04-07T18:30:00.000Z"]));
        assert_eq!(
            import(&forms, options).values(),
            json!(["2026-02-03T14:15:00.000Z", "2026-04-03T17:15:00.000Z"])
        );
    }
}

#[test]
fn shopify_guards_its_codes_with_apostrophes() {
    let cases: [(&[&str], _); 5] = [
        (&["'0042", "'5012345678900", "'A7"], json!(["0042", "5012345678900", "A7"])),
        (&["'0042", "LAMP-1", "'tis"], json!(["0042", "LAMP-1", "'tis"])),
        (&["'0042", "43"], json!(["'0042", "43"])),
        (&["'tis", "'90s"], json!(["'tis", "'90s"])),
        (&["'1'", "'2'"], json!(["'1'", "'2'"])),
    ];
    for (cells, expected) in cases {
        assert_eq!(import(column(cells), "").values(), expected);
    }
}

#[test]
fn shopify_gives_an_order_its_id_on_the_first_line_only() {
    let imported = import("Name,Id,Lineitem name\n#7,900,Lamp\n#7,,Desk\n", "");
    assert_eq!(imported.fields, "Name:string Id:int Lineitem_name:string");
    imported.assert_notes(&["\"Id\" is empty in 1 of the rows", "--id Id"]);
}
