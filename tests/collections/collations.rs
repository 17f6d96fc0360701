use futures::future::join;
use itertools::Itertools;
use serde_json::json;

use super::{alter, ask, count, fill, found, listed, save, things};
use crate::sites::shop::{move_to, operate};

#[tokio::test]
async fn text_is_found_in_any_case_accent_normal_form_and_quote_by_mongodb_and_in_memory() {
    let admin = things(r#"{name: "text", type: STRING} {name: "n", type: INT}"#, "").await.admin();
    let texts = [
        "München",
        "Mu\u{308}nchen",
        "Straße",
        "Łódź",
        "It’s “so”",
        "Oﬃce Ａ",
        "がっこう",
        "か\u{3099}",
        "한국어",
        "काम",
        "ΟΔΌΣ",
    ];
    save(
        &admin,
        "things",
        Vec::from_iter(texts.iter().zip('a'..).map(|(text, id)| json!({"_id": id, "text": text}))),
    )
    .await;
    let cases = [
        ("contains", "munchen", "a b"),
        ("startsWith", "MÜ", "a b"),
        ("endsWith", "u\u{308}nchen", "a b"),
        ("contains", "STRASSE", "c"),
        ("startsWith", "stras", "c"),
        ("endsWith", "se", "c"),
        ("contains", "ase", ""),
        ("contains", "assse", ""),
        ("endsWith", "lodz", "d"),
        ("contains", "it's \"so\"", "e"),
        ("contains", "office a", "f"),
        ("contains", "ofice", ""),
        ("startsWith", "が", "g h"),
        ("endsWith", "\u{110b}\u{1165}", "i"),
        ("contains", "कम", ""),
        ("endsWith", "οδος", "k"),
    ];
    for (operator, text, expected) in cases {
        let filter = format!("{{text: {{{operator}: {}}}}}", json!(text));
        assert_eq!(found(&admin, &format!("filter: {filter}")).await, expected, "{filter}");
        let each = ('a'..='k').map(|id| {
            format!(r#"mutation {{ things_update(id: "{id}", set: {{n: 1}}, if: {filter}) {{ _id }} }}"#)
        });
        let answers =
            futures::future::join_all(each.collect_vec().iter().map(|write| admin.query(write))).await;
        let met = answers.iter().zip('a'..).filter(|(answer, _)| answer.is_ok()).map(|(_, id)| id).join(" ");
        assert_eq!(met, expected, "in memory: {filter}");
    }
    let long = "The first of these assessments is the last. ".repeat(30);
    admin.insert("things", json!({"_id": "z", "text": long.replace("ss", "ß")})).await;
    assert_eq!(found(&admin, &format!("filter: {{text: {{contains: {long:?}}}}}")).await, "z");
}

#[tokio::test]
async fn an_email_registers_once_in_any_letter_case() {
    let admin = things(r#"{name: "email", type: STRING, format: EMAIL, index: UNIQUE}"#, "").await.admin();
    admin.insert("things", json!({"_id": "ann", "email": "Änn@Example.com"})).await;

    let again =
        admin.query(r#"mutation { things_insert(item: {email: "a\u0308nn@example.COM"}) { _id } }"#).await;
    let upsert = r#"mutation { things_upsert(by: "email", item: {email: "ÄNN@example.com"}) { _id } }"#;

    assert_eq!(again.code(), "ALREADY_EXISTS");
    assert_eq!(ask(&admin, upsert).await["_id"], "ann");
    assert_eq!(found(&admin, r#"filter: {email: {in: ["änn@example.com"]}}"#).await, "ann");
}

#[tokio::test]
async fn a_field_cannot_become_caseless_while_two_unique_values_differ_only_in_case() {
    let admin = things(r#"{name: "code", type: STRING, index: UNIQUE}"#, "").await.admin();
    save(&admin, "things", [json!({"_id": "1", "code": "ab"}), json!({"_id": "2", "code": "AB"})]).await;
    let caseless = r#"changeFields: {name: "code", collation: CASELESS}"#;

    assert_eq!(alter(&admin, caseless).await.code(), "ALREADY_EXISTS");
    assert_eq!(found(&admin, r#"filter: {code: {eq: "ab"}}"#).await, "1");
    ask(&admin, r#"mutation { things_remove(id: "1") { _id } }"#).await;
    alter(&admin, caseless).await.data();
    assert_eq!(found(&admin, r#"filter: {code: {eq: "ab"}}"#).await, "2");
}

#[tokio::test]
async fn a_language_changes_under_writes_even_when_every_sorted_slot_is_in_use() {
    let fields =
        ["a", "b", "c", "d"].map(|name| format!(r#"{{name: "{name}", type: STRING, index: SORTED}}"#));
    let site = things(&fields.join(" "), "").await;
    let (admin, item) = (site.admin(), |word: &str| json!({"a": word, "b": word, "c": word, "d": word}));
    fill(&admin, "things", 1500, |n| item(["Zebra", "apfel", "Äpfel"][n % 3])).await;
    let write = async {
        for _ in 0..30 {
            admin.insert("things", item("Äpfel")).await;
            assert_eq!(count(&admin, r#"d: {eq: "Zebra"}"#).await, 500);
        }
    };

    join(alter(&admin, r#"language: "sv""#), write).await.0.data();

    for field in ["a", "b", "c", "d"] {
        assert_eq!(count(&admin, &format!(r#"{field}: {{gt: "Zebra"}}"#)).await, 530);
    }
    site.app.at_rest().await;
    let stored = &site.app.stored(bson::doc! {"_id.site": &site.id, "_id._id": "00000"}).await[0].1;
    assert_eq!(stored.keys().filter(|name| name.starts_with('s')).count(), 4, "{stored}");
    assert_eq!(stored.get_document("c").unwrap().len(), 4, "{stored}");
}

#[tokio::test]
async fn a_custom_index_follows_the_language_and_the_collation() {
    let site = things(r#"{name: "shop", type: INT} {name: "name", type: STRING}"#, "").await;
    let admin = site.admin();
    save(
        &admin,
        "things",
        ["Zebra", "apfel", "Öl"].map(|name| json!({"_id": name, "shop": 1, "name": name})),
    )
    .await;
    move_to(&site, "storage: DEDICATED").await;
    let index = r#"collection: "things", keys: [{field: "shop"}, {field: "name"}], unique: true"#;
    operate(&site, &format!("createIndex(site: {:?}, {index}) {{ name }}", site.id)).await.data();
    let steps = [
        (r#"language: "sv""#, "apfel Zebra Öl"),
        (r#"changeFields: {name: "name", collation: BINARY}"#, "Zebra apfel Öl"),
        (r#"language: null, changeFields: {name: "name", collation: CASELESS}"#, "apfel Öl Zebra"),
    ];
    for (change, order) in steps {
        alter(&admin, change).await.data();
        assert_eq!(listed(&admin, "filter: {shop: {eq: 1}}, orderBy: {name: ASC}").await, order);
    }
    let twin = admin.query(r#"mutation { things_insert(item: {shop: 1, name: "öL"}) { _id } }"#).await;
    assert!(twin.code() == "ALREADY_EXISTS" && twin.message().contains("shop, name"), "{}", twin.text);
}

#[tokio::test]
async fn a_bad_setting_is_named_and_changes_nothing() {
    let admin =
        things(r#"{name: "a", type: STRING} {name: "n", type: INT} {name: "l", type: INT, list: true}"#, "")
            .await
            .admin();
    let faults = [
        (r#"language: "German please""#, "language"),
        (r#"changeFields: {name: "n", collation: BINARY}"#, "things.n"),
        (r#"changeFields: {name: "n", searchWeight: 1}"#, "things.n"),
        (r#"changeFields: {name: "a", searchWeight: 11}"#, "things.a"),
        (r#"changeFields: {name: "a", searchWeight: 1, private: true}"#, "things.a"),
        (r#"changeFields: {name: "a", onRemove: CASCADE}"#, "things.a"),
        (
            r#"addFields: {name: "r", type: REFERENCE, references: "things", required: true, onRemove: CLEAR}"#,
            "things.r",
        ),
        (r#"keys: {fields: ["a"]}"#, "keys"),
        (r#"keys: {fields: ["a", "a"]}"#, "twice"),
        (r#"keys: {fields: ["a", "l"]}"#, "things.l"),
        (r#"keys: {fields: ["a", "z"]}"#, "\"z\""),
        (r#"keys: [{fields: ["a", "n"]}, {fields: ["a", "n"]}]"#, "twice"),
    ];
    for (change, named) in faults {
        let answer = alter(&admin, change).await;
        assert!(
            answer.code() == "BAD_INPUT" && answer.message().contains(named),
            "{change}: {}",
            answer.text
        );
    }
    assert_eq!(ask(&admin, r#"{ collection(name: "things") { revision } }"#).await["revision"], 1);
}
