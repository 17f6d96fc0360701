use reqwest::Method;
use serde_json::{Value, json};

use super::{count, import, items};
use crate::app::{Answer, TestApp};

const PRODUCTS: &str = r#"mutation { createCollection(input: {name: "products", fields: [
    {name: "sku", type: STRING, index: UNIQUE}
    {name: "unitPrice", type: DECIMAL, required: true, min: "0"}
    {name: "stock", type: INT, label: "On the shelf", default: 1}
], permissions: {read: ANYONE, insert: ANYONE}}) { name } }"#;

/// More rows than one batch holds, all of them good.
fn catalogue() -> String {
    (0..2500).fold("id,sku,unitPrice\n".to_owned(), |file, n| format!("{file}{n},sku-{n},1.5\n"))
}

#[tokio::test]
async fn a_spreadsheet_becomes_a_typed_collection() {
    let site = TestApp::shared().await.site_from(json!({"timeZone": "Asia/Tehran"})).await;
    let file = "\u{feff}Id;Name;Prix (€);Added;Zip\r\n1;Café;1.234,50;31.01.2026 10:00;007\r\n";

    let answer = import(&site.admin(), "menu", "", file).await;

    let fields = json!([
        {"name": "Name", "label": null, "type": "string"},
        {"name": "Prix", "label": "Prix (€)", "type": "decimal"},
        {"name": "Added", "label": null, "type": "datetime"},
        {"name": "Zip", "label": null, "type": "string"},
    ]);
    let report = json!({"collection": "menu", "created": true, "imported": 1, "fields": fields, "notes": []});
    for (member, expected) in report.as_object().unwrap() {
        assert_eq!(answer.body[member], *expected);
    }
    assert_eq!(
        items(&site.admin(), "menu", "_id Name Prix Added Zip").await,
        json!([{"_id": "1", "Name": "Café", "Prix": "1234.5", "Added": "2026-01-31T06:30:00.000Z", "Zip": "007"}])
    );
    assert_eq!(count(&site.sandbox().admin(), "menu").await, 0);
}

#[tokio::test]
async fn rows_replace_their_whole_items_on_request() {
    let admin = TestApp::shared().await.site_with(PRODUCTS).await.admin();
    import(&admin, "products", "", "id,sku,unitPrice,stock\n1,007,2,5\n2,008,3,5\n").await;

    let answer =
        import(&admin, "products", "replace=true", "ID,UNIT PRICE,On the shelf\n2,4.5,\n3,6,0\n").await;

    assert_eq!((&answer.body["created"], &answer.body["imported"]), (&json!(false), &json!(2)));
    assert!(answer.body["notes"][0].as_str().unwrap().contains("no column for \"sku\""), "{}", answer.text);
    let expected = json!([
        {"sku": "007", "unitPrice": "2", "stock": 5},
        {"sku": null, "unitPrice": "4.5", "stock": 1},
        {"sku": null, "unitPrice": "6", "stock": 0},
    ]);
    assert_eq!(items(&admin, "products", "sku unitPrice stock").await, expected);
}

#[tokio::test]
async fn a_row_of_totals_is_left_out_with_a_note_even_when_its_label_stands_for_no_value() {
    let admin = TestApp::shared().await.site().await.admin();
    let file = "day,sold\n2026-01-01,3\n2026-01-02,4\nTotal,7\n";

    for (collection, options) in [("plain", ""), ("nulled", "null=Total")] {
        let answer = import(&admin, collection, options, file).await;

        assert!(answer.text.contains("Row 4 looks like a row of totals"), "{}", answer.text);
        assert_eq!(count(&admin, collection).await, 2);
    }
}

#[tokio::test]
async fn a_fault_in_the_last_row_stores_nothing() {
    let admin = TestApp::shared().await.site_with(PRODUCTS).await.admin();
    admin.insert("products", json!({"_id": "old", "sku": "taken", "unitPrice": "1"})).await;
    let faults = [
        ("x,new,cheap", "BAD_INPUT", "unitPrice"),
        ("x,new,-1", "BAD_INPUT", "unitPrice"),
        ("x,new,", "BAD_INPUT", "unitPrice"),
        ("7,new,1", "BAD_INPUT", "row 9"),
        ("x,sku-7,1", "BAD_INPUT", "UNIQUE"),
        ("x,taken,1", "ALREADY_EXISTS", "taken"),
        ("x,\"new,1", "BAD_INPUT", "never closed"),
    ];
    for (row, code, mention) in faults {
        let answer = import(&admin, "products", "", catalogue() + row).await;

        assert_eq!(answer.code(), code, "{}", answer.text);
        assert!((400..500).contains(&answer.status));
        assert!(answer.message().contains(mention) && answer.message().contains("2502"), "{}", answer.text);
        assert_eq!(count(&admin, "products").await, 1);
    }
}

#[tokio::test]
async fn a_refusal_or_a_dry_run_creates_no_collection() {
    let admin = TestApp::shared().await.site().await.admin();
    let oversized = format!("{}x,{},1\n", catalogue(), "x".repeat(600_000));

    assert_eq!(import(&admin, "a", "", oversized).await.code(), "LIMIT_EXCEEDED");
    assert_eq!(import(&admin, "no-good", "dry-run=true", catalogue()).await.code(), "BAD_INPUT");
    assert_eq!(import(&admin, "c", "dry-run=true", catalogue()).await.body["imported"], 2500);
    assert_eq!(admin.query("{ collections { name } }").await.data(), json!({"collections": []}));
}

#[tokio::test]
async fn a_collection_gains_a_field_only_on_request() {
    let admin = TestApp::shared().await.site_with(PRODUCTS).await.admin();
    let file = "id,unitPrice,weight\n1,2,300\n";

    assert!(import(&admin, "products", "", file).await.message().contains("--field weight=int"));
    assert!(
        import(&admin, "products", "field=unitPrice=int", file).await.message().contains("of type decimal")
    );
    assert_eq!(import(&admin, "products", "field=weight=int", file).await.status, 200);
    assert_eq!(items(&admin, "products", "weight").await, json!([{"weight": 300}]));
}

#[tokio::test]
async fn only_admins_import_and_export() {
    let site = TestApp::shared().await.site_with(PRODUCTS).await;
    let others = [
        (site.visitor(), "FORBIDDEN"),
        (site.member("ann"), "FORBIDDEN"),
        (site.app.nobody(), "UNAUTHENTICATED"),
    ];
    for (caller, code) in others {
        assert_eq!(import(&caller, "products", "", "unitPrice\n1\n").await.code(), code);
        assert_eq!(caller.get("/collections/products/export").await.code(), code);
    }
    assert_eq!(site.admin().get("/collections/orders/export").await.code(), "NOT_FOUND");
    assert_eq!(site.admin().get("/collections/products/export?format=xlsx").await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn a_file_past_a_limit_or_a_quota_stores_nothing() {
    let app = TestApp::start_with(&["--max-import-bytes", "100000", "--max-bulk-items", "300"]).await;
    let admin = app.site_from(json!({"limits": {"items": 2000}})).await.admin();

    assert_eq!(import(&admin, "a", "", catalogue().repeat(3)).await.code(), "LIMIT_EXCEEDED");
    assert_eq!(import(&admin, "a", "", catalogue()).await.code(), "QUOTA_EXCEEDED");
    assert_eq!(admin.query("{ collections { name } }").await.data(), json!({"collections": []}));
    assert_eq!(import(&admin, "a", "", format!("n\n{}", "1\n".repeat(1000))).await.body["imported"], 1000);
}

#[tokio::test]
async fn a_caller_can_follow_the_progress() {
    let admin = TestApp::shared().await.site().await.admin();
    let request =
        admin.request(Method::POST, "/collections/a/import").header("accept", "application/x-ndjson");

    let answer = Answer::to(request.body(catalogue())).await;

    let lines: Vec<Value> = answer.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["progress"]["total"], catalogue().len());
    assert_eq!(lines.last().unwrap()["imported"], 2500);
}

#[tokio::test]
async fn a_form_is_not_taken_for_the_file_in_it() {
    let admin = TestApp::shared().await.site().await.admin();
    let request = admin.request(Method::POST, "/collections/a/import");
    let form = "--x\r\nContent-Disposition: form-data; name=file\r\n\r\na,b\r\n1,2\r\n--x--\r\n";

    let answer =
        Answer::to(request.header("content-type", "multipart/form-data; boundary=x").body(form)).await;

    assert_eq!(answer.code(), "BAD_INPUT");
    assert!(answer.message().contains("--data-binary"), "{}", answer.text);
}

#[tokio::test]
async fn a_full_site_can_still_have_its_items_replaced() {
    let admin = TestApp::shared().await.site_from(json!({"limits": {"items": 2}})).await.admin();
    import(&admin, "a", "", "id,n\n1,1\n2,2\n").await;

    assert_eq!(import(&admin, "a", "", "id,n\n1,3\n2,4\n").await.body["imported"], 2);
    assert_eq!(import(&admin, "a", "", "id,n\n1,5\n3,6\n").await.code(), "QUOTA_EXCEEDED");
    assert_eq!(items(&admin, "a", "n").await, json!([{"n": 3}, {"n": 4}]));
}

#[tokio::test]
async fn a_code_that_a_number_field_would_shorten_is_pointed_out() {
    let admin = TestApp::shared().await.site().await.admin();
    import(&admin, "towns", "", "id,zip\n1,10115\n").await;

    let noted = import(&admin, "towns", "", "id,zip\n2,01067\n").await;
    let declared = import(&admin, "towns", "field=zip=int", "id,zip\n2,01067\n").await;

    assert!(noted.body["notes"][0].as_str().unwrap().contains("\"01067\" in row 2"), "{}", noted.text);
    assert_eq!(declared.body["notes"], json!([]));
}
