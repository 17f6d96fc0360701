//! `format`, `oneOf`, `pattern` and `immutable`.

use bson::{Document, doc};
use reqwest::Method;
use serde_json::json;

use super::{ask, count, define, save, things};
use crate::app::{Answer, TestApp};

const FIELDS: &str = r#"
    {name: "email", type: STRING, format: EMAIL}
    {name: "links", type: STRING, list: true, format: URL}
    {name: "zip", type: STRING, pattern: "\\d{5}"}
    {name: "size", type: STRING, oneOf: ["S", "M"], default: "S"}
    {name: "rate", type: DECIMAL, oneOf: ["0.070", 0.19]}
    {name: "plan", type: STRING, immutable: true}
    {name: "slug", type: STRING, index: UNIQUE, format: SLUG}"#;
const OPEN: &str = "read: ANYONE, insert: ANYONE, update: ANYONE";

#[tokio::test]
async fn a_value_that_breaks_a_rule_is_refused_on_every_path() {
    let site = things(FIELDS, OPEN).await;
    let good = json!({"_id": "a", "email": "ann@example.com", "links": ["https://example.com"], "zip": "01067", "rate": "0.07", "slug": "a"});
    save(&site.admin(), "things", [good]).await;
    let faults = [
        ("email", r#""ann@example""#, "not an email address"),
        ("links", r#"["https://example.com", "javascript:alert(1)"]"#, "not a web address"),
        ("zip", r#""010678""#, "does not match the pattern"),
        ("size", r#""s""#, r#"is not one of "S", "M""#),
        ("rate", r#""0.7""#, r#"is not one of "0.07", "0.19""#),
    ];
    for (field, value, fault) in faults {
        let writes = [
            format!("things_insert(item: {{{field}: {value}}}) {{ _id }}"),
            format!(r#"things_save(item: {{_id: "a", {field}: {value}}}) {{ _id }}"#),
            format!(r#"things_update(id: "a", set: {{{field}: {value}}}) {{ _id }}"#),
            format!(r#"things_upsert(by: ["slug"], item: {{slug: "a", {field}: {value}}}) {{ _id }}"#),
            format!("things_updateMany(all: true, set: {{{field}: {value}}})"),
        ];
        let import = site.admin().request(Method::POST, "/collections/things/import");
        let mut answers =
            vec![Answer::to(import.body(format!(r#"[{{"id": "a", "{field}": {value}}}]"#))).await];
        for write in writes {
            answers.push(site.admin().query(&format!("mutation {{ {write} }}")).await);
        }
        for answer in answers {
            assert_eq!(answer.code(), "BAD_INPUT", "{}", answer.text);
            assert!(
                answer.message().contains(&format!("things.{field}: ")) && answer.message().contains(fault),
                "{}",
                answer.text
            );
        }
    }
    assert_eq!(
        ask(&site.admin(), "{ things_list { nodes { _revision } } }").await["nodes"],
        json!([{"_revision": 1}])
    );
}

#[tokio::test]
async fn a_bad_rule_is_refused_by_its_name() {
    let admin = TestApp::shared().await.site().await.admin();
    let faults = [
        ("type: INT, format: EMAIL", "BAD_INPUT", "Only a STRING"),
        (r#"type: STRING, pattern: "(a""#, "BAD_INPUT", "pattern: \"(a\" is not a regular expression"),
        (r#"type: STRING, pattern: "((a{99}){99}){99}""#, "LIMIT_EXCEEDED", "pattern"),
        ("type: STRING, oneOf: []", "BAD_INPUT", "oneOf"),
        (r#"type: INT, oneOf: [1, "two"]"#, "BAD_INPUT", "oneOf: \"two\""),
        (r#"type: INT, oneOf: [1, 9], max: "5""#, "BAD_INPUT", "oneOf"),
        (r#"type: STRING, oneOf: ["a"], default: "b""#, "BAD_INPUT", "default"),
        (r#"type: STRING, format: SLUG, default: "A B""#, "BAD_INPUT", "default"),
    ];
    for (field, code, mention) in faults {
        let answer = admin.query(&define("things", &format!(r#"{{name: "v", {field}}}"#), "")).await;

        assert_eq!(answer.code(), code, "{}", answer.text);
        assert!(
            answer.message().contains("things.v: ") && answer.message().contains(mention),
            "{}",
            answer.text
        );
    }
    assert_eq!(ask(&admin, "{ collections { name } }").await, json!([]));
}

#[tokio::test]
async fn a_new_rule_must_fit_the_stored_items_and_null_takes_it_away() {
    let admin = things(r#"{name: "v", type: STRING, oneOf: ["a", "B b"]}"#, OPEN).await.admin();
    save(&admin, "things", [json!({"_id": "1", "v": "B b"})]).await;
    let change = async |rule: &str| {
        let changes = format!(r#"{{changeFields: [{{name: "v", {rule}}}]}}"#);
        let fields = "fields { format oneOf pattern immutable }";
        admin
            .query(&format!(
                r#"mutation {{ c: updateCollection(name: "things", changes: {changes}) {{ {fields} }} }}"#
            ))
            .await
    };

    for rule in [r#"oneOf: ["a"]"#, "oneOf: null, format: SLUG", r#"oneOf: null, pattern: "[a-z]+""#] {
        assert!(change(rule).await.message().contains("item \"1\" would not fit"), "{rule}");
    }
    let changed = change(r#"oneOf: null, pattern: "\\w \\w", immutable: true"#).await.data();
    assert_eq!(
        changed["c"]["fields"],
        json!([{"format": null, "oneOf": null, "pattern": r"\w \w", "immutable": true}])
    );
    change("pattern: null").await.data();
    admin.insert("things", json!({"v": "anything at all"})).await;
}

#[tokio::test]
async fn only_admins_change_an_immutable_field() {
    let site = things(FIELDS, OPEN).await;
    let id = site.visitor().insert("things", json!({"slug": "a", "plan": "free"})).await;
    let update = format!(r#"mutation {{ things_update(id: "{id}", set: {{plan: "gold"}}) {{ plan }} }}"#);
    let upsert = |plan| {
        format!(
            r#"mutation {{ things_upsert(by: ["slug"], item: {{slug: "a", plan: {plan}, size: "M"}}) {{ size }} }}"#
        )
    };

    assert_eq!(site.member("ann").query(&update).await.code(), "GRAPHQL_VALIDATION_FAILED");
    for plan in [r#""gold""#, "null"] {
        assert_eq!(site.visitor().query(&upsert(plan)).await.code(), "FORBIDDEN");
    }
    assert_eq!(count(&site.admin(), r#"plan: {eq: "free"}, size: {eq: "S"}"#).await, 1);
    assert_eq!(ask(&site.visitor(), &upsert(r#""free""#)).await["size"], "M");
    assert_eq!(ask(&site.admin(), &update).await["plan"], "gold");
}

#[tokio::test]
async fn a_site_from_a_template_keeps_its_rules_and_hides_them_from_an_older_server() {
    let template = things(FIELDS, OPEN).await;

    let site = template.app.site_from(json!({"template": template.id})).await;

    let refused = site.visitor().query(r#"mutation { things_insert(item: {zip: "x"}) { _id } }"#).await;
    assert_eq!(refused.code(), "BAD_INPUT");
    let sites = site
        .app
        .mongo()
        .await
        .database(&format!("{}_catalog", site.app.database))
        .collection::<Document>("sites");
    let unreadable = doc! {"_id": {"$in": [&template.id, &site.id]}, "timeZone": {"$exists": false}};
    assert_eq!(sites.count_documents(unreadable).await.unwrap(), 2);
}
