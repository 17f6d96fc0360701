use serde_json::json;

use super::{assert_refused, import};

#[test]
fn records_are_found_inside_their_wrapper() {
    let records = r#"[{"n": 1}, {"n": 2}]"#;
    for (wrapper, path) in [
        (r#"{"items": @, "total": 2}"#, "items"),
        (r#"{"meta": {"page": 1}, "data": {"posts": @, "next": null}, "errors": []}"#, "data.posts"),
        (r#"{"a.b": @, "tags": ["x"]}"#, "a.b"),
    ] {
        let imported = import(wrapper.replace('@', records), "");
        assert_eq!(imported.items, json!([{"n": 1}, {"n": 2}]));
        imported.assert_notes(&[&format!("under \"{path}\""), "--records none"]);
    }
    for empty in [r#"{"items": [], "total": 0}"#, r#"{"products": []}"#] {
        assert_eq!(import(empty, "").items, json!([]));
    }
}

#[test]
fn a_record_under_a_key_has_that_as_its_id() {
    let records =
        r#"{"-Na": {"text": "one", "id": "-Na"}, "-Nb": {"text": "two", "likes": [{"by": 1}]}, "-Nc": null}"#;
    let expected =
        json!([{"_id": "-Na", "text": "one"}, {"_id": "-Nb", "text": "two", "likes": [{"by": 1}]}]);
    for file in [records.to_owned(), format!(r#"{{"notes": {records}}}"#)] {
        assert_eq!(import(file, "").items, expected);
    }
    assert_eq!(
        import(r#"{"ann": {"age": 1}, "bo": {"age": 2}}"#, "").items[1],
        json!({"_id": "bo", "age": 2})
    );
}

#[test]
fn records_under_keys_are_not_lost_to_an_odd_one() {
    let users = r#"{"users": {"u1": {"profile": {"name": "A"}, "settings": {"name": "d"}},
        "u2": {"profile": {"name": "B"}, "settings": {"x": 1}}}}"#;
    assert_eq!(
        import(users, "").items[1],
        json!({"_id": "u2", "profile": {"name": "B"}, "settings": {"x": 1}})
    );
    assert_refused(r#"{"-Ka": {"n": 1}, "-Kb": {"n": 2}, "count": 2}"#, "", &["Row 3", "expected an object"]);
    import(r#"{"users": {"alice": {"n": 1}}}"#, "").assert_notes(&["read as one record", "--records"]);
    import(r#"{"product": {"id": 1, "variants": [{"n": 1}]}}"#, "")
        .assert_notes(&["one record", "--records product.variants"]);
}

#[test]
fn a_whole_number_of_extended_json_keeps_its_type() {
    let file = r#"{"_id": 1, "x": {"$numberDouble": "1.0"}, "d": {"$numberDecimal": "0E-6176"}, "t": {"$numberDecimal": "24.50"}}
        {"_id": 2, "t": "ask"}"#;
    let imported = import(file, "");
    assert_eq!(imported.fields, "_id:reference x:float d:decimal t:string");
    assert_eq!(imported.items[0], json!({"_id": "1", "x": 1.0, "d": "0", "t": "24.50"}));
}

#[test]
fn one_record_stays_one() {
    for file in [
        json!({"name": "Lamp", "tags": [], "size": {"box": {"w": 1}}}),
        json!({"_id": "7", "lines": [{"n": 1}, {"n": 2}]}),
    ] {
        assert_eq!(import(file.to_string(), "").items, json!([file]));
    }
    import(r#"{"id": 7, "lines": [{"n": 1}]}"#, "").assert_notes(&["--records lines"]);
    assert_eq!(import("{\"lines\": [{\"n\": 1}]}\n{\"lines\": []}", "").items.as_array().unwrap().len(), 2);
}

#[test]
fn several_places_need_a_choice() {
    let file = r#"{"users": {"u1": {"name": "Ann"}}, "shop": {"orders": [{"n": 1}], "open": true}}"#;
    assert_refused(file, "", &["--records users or --records shop.orders"]);
    assert_eq!(import(file, "records=users").items, json!([{"_id": "u1", "name": "Ann"}]));
    assert_eq!(import(file, "records=shop.orders").items, json!([{"n": 1}]));
    assert_eq!(import(file, "records=none").fields, "users:json shop:json");
    assert_refused(file, "records=order", &["--records", "\"order\""]);
    assert_refused("a,b\n1,2\n", "records=a", &["--records is for JSON"]);

    let pages = "{\"items\": [{\"n\": 1}]}\n{\"items\": [{\"n\": 2}]}\n";
    assert_eq!(import(pages, "records=items").items, json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn a_wrapper_may_be_larger_than_a_row() {
    let many = vec![format!("{{\"t\": \"{}\"}}", "x".repeat(100_000)); 90].join(",");
    assert_eq!(import(format!("{{\"items\": [{many}]}}"), "").items.as_array().unwrap().len(), 90);
    assert_eq!(
        import(format!("{{\"old\": [{many}], \"new\": [{{\"n\": 1}}]}}"), "records=new").items,
        json!([{"n": 1}])
    );
}

#[test]
fn fields_are_taken_out_of_their_envelope() {
    let point = json!({"type": "Point", "coordinates": [5, 6]});
    let cases = [
        (
            json!({"type": "FeatureCollection", "id": "all", "features": [
                {"type": "Feature", "id": 3, "geometry": point, "properties": {"type": "pier", "id": "p"}},
            ]}),
            json!({"_id": "3", "geometry": point, "type": "pier", "properties_id": "p"}),
        ),
        (
            json!({"records": [{"id": "rec1", "createdTime": "2026-01-01T00:00:00.000Z", "fields": {"Qty": 2}}]}),
            json!({"_id": "rec1", "createdTime": "2026-01-01T00:00:00.000Z", "Qty": 2}),
        ),
        (
            json!({"items": [{"id": "a", "isDraft": false, "fieldData": {"slug": "lamp"}}], "pagination": {"total": 1}}),
            json!({"_id": "a", "isDraft": false, "slug": "lamp"}),
        ),
        (
            json!({"dataItems": [{"id": "w", "dataCollectionId": "c", "data": {
                "_id": "w", "_createdDate": {"$date": "2026-01-01T00:00:00.000Z"}, "n": 1,
            }}]}),
            json!({"_id": "w", "_createdDate": "2026-01-01T00:00:00.000Z", "n": 1}),
        ),
    ];
    for (file, item) in cases {
        assert_eq!(import(file.to_string(), "").items, json!([item]));
    }
}

#[test]
fn both_forms_of_extended_json_give_the_same_item() {
    let shared = r#""_id": {"$oid": "64b000000000000000000009"}, "price": {"$numberDecimal": "7"},
        "tags": [{"$oid": "64b000000000000000000001"}], "old": {"$date": {"$numberLong": "-1000"}},
        "uuid": {"$binary": {"base64": "ABEiM0RVZneImaq7zN3u/w==", "subType": "04"}}"#;
    let relaxed = r#""at": {"$date": "2026-01-01T00:00:00.5Z"}, "n": 1, "big": 9007199254740993, "x": 1.5,
        "more": {"on": {"$date": "2026-01-01T00:00:00.000Z"}, "n": 2}"#;
    let canonical = r#""at": {"$date": {"$numberLong": "1767225600500"}}, "n": {"$numberInt": "1"},
        "big": {"$numberLong": "9007199254740993"}, "x": {"$numberDouble": "1.5"},
        "more": {"on": {"$date": {"$numberLong": "1767225600000"}}, "n": {"$numberInt": "2"}}"#;
    let expected = json!([{
        "_id": "64b000000000000000000009", "price": "7", "tags": ["64b000000000000000000001"],
        "old": "1969-12-31T23:59:59.000Z", "uuid": "00112233-4455-6677-8899-aabbccddeeff",
        "at": "2026-01-01T00:00:00.500Z", "n": 1, "big": "9007199254740993", "x": 1.5,
        "more": {"on": "2026-01-01T00:00:00.000Z", "n": 2},
    }]);
    for form in [relaxed, canonical] {
        let imported = import(format!("{{{shared}, {form}}}"), "");
        assert_eq!(imported.items, expected);
        assert!(
            imported.fields.contains("price:decimal tags:list:string old:datetime"),
            "{}",
            imported.fields
        );
    }
    let own = json!({"_id": "1", "_createdDate": "2026-01-01T00:00:00.000Z", "kept": {"$oid": "x"}});
    assert_eq!(import(own.to_string(), "").items, json!([own]));
}
