//! Importing into a collection that has items.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{count, import, items};
use crate::app::{Answer, Caller, TestApp, real_data};

const STOCK: &str = "id,name,price,stock\np1,Lamp,24.50,3\np2,Desk,120.00,1\n";

/// How many items were added, changed and left as they were.
#[track_caller]
fn counts(answer: &Answer) -> [u64; 3] {
    ["added", "changed", "unchanged"].map(|count| answer.body[count].as_u64().expect(&answer.text))
}

#[track_caller]
fn assert_refused(answer: &Answer, code: &str, mentions: &[&str]) {
    assert_eq!(answer.code(), code, "{}", answer.text);
    assert!(mentions.iter().all(|mention| answer.message().contains(mention)), "{}", answer.text);
}

async fn stocked() -> Caller {
    let admin = TestApp::shared().await.site().await.admin();
    assert_eq!(counts(&import(&admin, "products", "", STOCK).await), [2, 0, 0]);
    admin
}

async fn products(admin: &Caller) -> Value {
    items(admin, "products", "name price stock _revision").await
}

#[tokio::test]
async fn a_row_changes_only_the_fields_that_its_file_has() {
    let admin = stocked().await;

    let prices = import(&admin, "products", "", "id,price\np1,19.90\np2,120\np3,5\n").await;
    let skipping = import(&admin, "products", "field=name=skip", "id,name,stock\np1,Wrong,\n").await;
    let objects =
        import(&admin, "products", "", r#"[{"id": "p2", "stock": null}, {"id": "p3", "name": "Mug"}]"#).await;

    assert_eq!([&prices, &skipping, &objects].map(counts), [[1, 1, 1], [0, 1, 0], [0, 2, 0]]);
    let expected = json!([
        {"name": "Lamp", "price": "19.9", "stock": null, "_revision": 3},
        {"name": "Desk", "price": "120", "stock": null, "_revision": 2},
        {"name": "Mug", "price": "5", "stock": null, "_revision": 2},
    ]);
    assert_eq!(products(&admin).await, expected);
}

#[tokio::test]
async fn an_unchanged_row_is_not_written() {
    let admin = stocked().await;
    let before = items(&admin, "products", "_revision _updatedDate").await;
    let export = admin.get("/collections/products/export").await.text;

    for (options, file) in [("", STOCK), ("replace=true", STOCK), ("", &export)] {
        assert_eq!(counts(&import(&admin, "products", options, file).await), [0, 0, 2]);
    }

    assert_eq!(items(&admin, "products", "_revision _updatedDate").await, before);
}

#[tokio::test]
async fn a_required_field_is_asked_only_of_new_items() {
    let define = r#"mutation { createCollection(input: {name: "products", fields: [
        {name: "name", type: STRING, required: true}, {name: "stock", type: INT}]}) { name } }"#;
    let admin = TestApp::shared().await.site_with(define).await.admin();
    import(&admin, "products", "", "id,name\np1,Lamp\n").await;

    assert_eq!(counts(&import(&admin, "products", "", "id,stock\np1,4\n").await), [0, 1, 0]);
    assert_refused(
        &import(&admin, "products", "", "id,stock\np1,5\np2,4\n").await,
        "BAD_INPUT",
        &["Row 3", "required"],
    );
    assert_eq!(items(&admin, "products", "stock").await, json!([{"stock": 4}]));
}

#[tokio::test]
async fn rows_without_ids_are_refused_until_they_are_matched_or_appended() {
    let admin = TestApp::shared().await.site().await.admin();
    let file = "TrackId,Album,Price\n1,1,0.99\n2,1,0.99\n";
    import(&admin, "tracks", "", file).await;
    let changed = "TrackId,Album,Price\n1,1,1.49\n2,1,0.99\n3,2,0.99\n";

    for options in ["", "id=TrackId", "dry-run=true"] {
        assert_refused(
            &import(&admin, "tracks", options, changed).await,
            "BAD_INPUT",
            &["--match TrackId", "--append"],
        );
    }
    assert_eq!(counts(&import(&admin, "tracks", "match=TrackId", changed).await), [1, 1, 1]);
    let remembering = import(&admin, "tracks", "", changed).await;
    assert_eq!((counts(&remembering), &remembering.body["match"]), ([0, 0, 3], &json!("TrackId")));
    assert_eq!(counts(&import(&admin, "tracks", "append=true", format!("{changed},3,1\n")).await), [1, 0, 3]);
    assert_eq!(counts(&import(&admin, "tracks", "append=true&id=none", file).await), [2, 0, 0]);
    assert_refused(
        &import(&admin, "tracks", "", file).await,
        "CONFLICT",
        &["Row 2", "Several items have the TrackId 1"],
    );
    assert_eq!(count(&admin, "tracks").await, 6);
}

#[tokio::test]
async fn a_collection_remembers_its_id_column() {
    let site = TestApp::shared().await.site().await;
    import(&site.admin(), "products", "id=SKU", "SKU,name\na,Lamp\n").await;
    import(&site.sandbox().admin(), "products", "id=code", "code,name\nz,Lamp\n").await;

    let again = import(&site.admin(), "products", "", "name,sku\nLantern,a\n").await;

    assert_eq!(counts(&again), [0, 1, 0]);
    assert_eq!(items(&site.admin(), "products", "_id name").await, json!([{"_id": "a", "name": "Lantern"}]));
}

#[tokio::test]
async fn a_match_that_could_go_wrong_stores_nothing() {
    let admin = stocked().await;
    let before = products(&admin).await;
    let faults = [
        ("match=name", "name,stock\nMug,1\nMug,2\n", "BAD_INPUT", "Row 2 has the name \"Mug\" too"),
        ("match=name", "name,stock\nLamp,9\n,2\n", "BAD_INPUT", "is empty in 1 of the rows"),
        ("match=name", "id,name\np1,Lantern\n", "ALREADY_EXISTS", "its id \"p1\" is taken"),
        ("match=sku&field=sku=string", "sku,stock\na,1\n", "BAD_INPUT", "would find none"),
        ("match=name&field=name=skip", "name,stock\nLamp,1\n", "BAD_INPUT", "--match needs a field"),
        ("", "id,name\np1,Lantern\n,Mug\n", "BAD_INPUT", "--append"),
    ];
    for (options, file, code, mention) in faults {
        assert_refused(&import(&admin, "products", options, file).await, code, &[mention]);
    }
    assert_eq!(products(&admin).await, before);
}

#[tokio::test]
async fn lines_of_orders_are_not_doubled() {
    let admin = TestApp::shared().await.site().await.admin();
    let file = "Name,Id,Lineitem sku\n#7,900,lamp\n#7,,desk\n";

    let answers = [import(&admin, "orders", "", file).await, import(&admin, "orders", "", file).await];

    assert_refused(&answers[1], "BAD_INPUT", &["--append", "several"]);
    let next = format!("{file}#8,901,lamp\n#8,,\n");
    assert_eq!(
        counts(&import(&admin, "orders", "match=Name&match=Lineitem sku", next.clone()).await),
        [2, 0, 2]
    );
    assert_eq!(counts(&import(&admin, "orders", "", next).await), [0, 0, 4]);
    assert_eq!(
        items(&admin, "orders", "Id").await,
        json!([{"Id": 900}, {"Id": null}, {"Id": 901}, {"Id": null}])
    );
}

#[tokio::test]
async fn the_same_items_under_other_keys_are_refused() {
    let site = TestApp::shared().await.site().await;
    let cases = [
        ("", "id,name\n007,Lamp\n008,Desk\n", "id,name\n7,Lamp\n8,Desk\n"),
        ("", "name\nLamp\nDesk\n", "id,name\n1,Lamp\n2,Desk\n"),
        ("match=sku", "sku,name\n'0012,Lamp\n'0013,Desk\n", "sku,name\n'0012,Lamp\n'0013,Desk\n14,Mug\n"),
    ];
    for ((options, first, second), collection) in cases.into_iter().zip(["a", "b", "c"]) {
        import(&site.admin(), collection, options, first).await;

        assert_refused(
            &import(&site.admin(), collection, "", second).await,
            "BAD_INPUT",
            &["--match name", "--append"],
        );
        assert_eq!(count(&site.admin(), collection).await, 2);
    }
    assert_eq!(counts(&import(&site.admin(), "a", "", "id,name\n009,Lamp\n010,Mug\n").await), [2, 0, 0]);

    // Customers come back, and two items may be alike if the file has both.
    import(&site.admin(), "orders", "", "id,customer,total\n1,ann,5\n2,bo,6\n").await;
    let later = ["3,ann,7\n4,bo,8\n", "1,ann,5\n2,bo,6\n5,ann,5\n6,bo,6\n"];
    for rows in later {
        assert_eq!(
            counts(&import(&site.admin(), "orders", "", format!("id,customer,total\n{rows}")).await)[0],
            2
        );
    }

    let file = "sku,stock\nA,1\n";
    import(&site.admin(), "d", "", file).await;
    import(&site.sandbox().admin(), "d", "id=sku", file).await;
    assert_refused(&import(&site.admin(), "d", "", file).await, "BAD_INPUT", &["--match sku"]);
}

#[tokio::test]
async fn the_same_file_sent_to_two_servers_at_once_is_stored_once() {
    let site = TestApp::shared().await.site().await;
    let admins = [site.admin(), site.on(&site.app.another().await).admin()];
    let file = (0..1500).fold("sku\n".to_owned(), |file, n| format!("{file}s{n}\n"));

    for (collection, options, statuses) in [("a", "", [200, 400]), ("b", "match=sku", [200, 200])] {
        let answers =
            join_all(admins.iter().map(|admin| import(admin, collection, options, file.clone()))).await;

        assert_eq!(Vec::from_iter(itertools::sorted(answers.iter().map(|answer| answer.status))), statuses);
        assert_eq!(count(&admins[0], collection).await, 1500);
    }
}

#[tokio::test]
async fn a_dry_run_shows_what_would_happen() {
    let admin = stocked().await;
    let before = products(&admin).await;

    let report =
        import(&admin, "products", "dry-run=true&field=note=skip", "id,note,Price\np1,x,$5\np9,y,\n").await;

    assert_eq!(counts(&report), [1, 1, 0]);
    assert_eq!(report.body["sample"], json!([{"_id": "p1", "price": "5"}, {"_id": "p9", "price": null}]));
    let columns = json!([
        {"header": "id", "field": "_id", "type": "reference"},
        {"header": "note", "field": null, "type": "skip"},
        {"header": "Price", "field": "price", "type": "decimal"},
    ]);
    assert_eq!(report.body["columns"], columns);
    assert_eq!(products(&admin).await, before);
}

#[tokio::test]
async fn a_column_can_be_the_owner_or_a_date_of_the_item() {
    let admin = stocked().await;
    let file = "id,by,made\np1,kim,2023-05-01 08:00Z\n";

    import(&admin, "products", "field=by=_owner&field=made=_createdDate", file).await;

    let expected = json!({"name": "Lamp", "_owner": "kim", "_createdDate": "2023-05-01T08:00:00.000Z"});
    assert_eq!(items(&admin, "products", "name _owner _createdDate").await[0], expected);
}

#[tokio::test]
async fn an_ambiguous_zone_is_settled_by_the_sites() {
    let admin = TestApp::shared().await.site_from(json!({"timeZone": "Asia/Kolkata"})).await.admin();

    import(&admin, "answers", "", "at\n2026/01/15 11:30:00 AM IST\n").await;

    assert_eq!(items(&admin, "answers", "at").await, json!([{"at": "2026-01-15T06:00:00.000Z"}]));
}

#[tokio::test]
async fn chinook_with_one_new_price_keeps_its_tracks() {
    let Some(path) = real_data("chinook/Track.csv") else { return };
    let (admin, file) =
        (TestApp::shared().await.site().await.admin(), std::fs::read_to_string(path).unwrap());
    import(&admin, "tracks", "", file.clone()).await;
    let changed = file.replacen(",0.99", ",1.49", 1);

    assert_refused(&import(&admin, "tracks", "", changed.clone()).await, "BAD_INPUT", &["--match TrackId"]);
    assert_eq!(counts(&import(&admin, "tracks", "match=TrackId", changed).await), [0, 1, 3502]);
    assert_eq!(count(&admin, "tracks").await, 3503);
}
