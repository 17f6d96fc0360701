//! Who may see and do what.

use serde_json::json;

use super::{ask, define, found, save, things};

const NOTES: &str = r#"{name: "text", type: STRING} {name: "draft", type: BOOLEAN, default: false}
    {name: "rank", type: INT, readOnly: true, default: 1} {name: "note", type: STRING, private: true}
    {name: "about", type: REFERENCE, references: "things", reverse: "replies"}"#;

#[tokio::test]
async fn an_owner_has_their_own_items_and_no_others() {
    let site = things(NOTES, "read: OWNER, insert: MEMBER, update: OWNER, remove: OWNER").await;
    let (ann, bob) = (site.member("ann"), site.member("bob"));
    let hers = ann.insert("things", json!({"text": "hers"})).await;
    let his = site.admin().insert("things", json!({"_owner": "bob", "about": hers})).await;

    assert_eq!(found(&bob, "").await, his);
    assert_eq!(
        ask(&bob, &format!(r#"{{ things_get(id: "{his}") {{ _owner about {{ text }} }} }}"#)).await,
        json!({"_owner": "bob", "about": null})
    );
    let update = format!(r#"mutation {{ things_update(id: "{hers}", set: {{text: "his"}}) {{ _id }} }}"#);
    assert_eq!(bob.query(&update).await.code(), "NOT_FOUND");
    assert_eq!(
        ask(&bob, &format!(r#"mutation {{ things_remove(id: "{hers}") {{ _id }} }}"#)).await,
        json!(null)
    );
    assert_eq!(ask(&bob, "mutation { things_removeMany(all: true) }").await, 1);
    assert_eq!(found(&site.admin(), r#"filter: {text: {eq: "hers"}}"#).await, hers);
    assert_eq!(
        site.visitor().query("{ things_list { totalCount } }").await.code(),
        "GRAPHQL_VALIDATION_FAILED"
    );
}

#[tokio::test]
async fn others_can_read_an_item_but_neither_change_it_nor_learn_its_owner() {
    let site = things(NOTES, "read: ANYONE, insert: MEMBER, update: OWNER").await;
    let (hers, bob) = (site.member("ann").insert("things", json!({})).await, site.member("bob"));

    let update = format!(r#"mutation {{ things_update(id: "{hers}", set: {{text: "his"}}) {{ _id }} }}"#);
    assert_eq!(bob.query(&update).await.code(), "FORBIDDEN");
    assert_eq!(ask(&bob, r#"mutation { things_updateMany(all: true, set: {text: "his"}) }"#).await, 0);
    for other in [bob, site.claiming(json!({"role": "visitor", "sub": "ann"}))] {
        assert_eq!(found(&other, r#"filter: {_owner: {eq: "ann"}}"#).await, "");
        assert_eq!(found(&other, "filter: {_owner: {isNull: true}}").await, hers);
        let groups = ask(&other, r#"{ things_aggregate(groupBy: "_owner") { key } }"#).await;
        assert_eq!(groups, json!([{"key": {"_owner": null}}]));
    }
    assert_eq!(found(&site.member("ann"), r#"filter: {_owner: {eq: "ann"}}"#).await, hers);
}

#[tokio::test]
async fn a_hidden_item_and_a_private_field_leave_no_trace() {
    let site = things(NOTES, "read: ANYONE, update: ANYONE, visible: {draft: {eq: false}}").await;
    let items = json!([
        {"_id": "shown", "text": "hello", "note": "secret", "about": "hidden"},
        {"_id": "hidden", "text": "secret", "draft": true, "about": "shown"},
    ]);
    save(&site.admin(), "things", items).await;
    let visitor = site.visitor();

    for arguments in [
        r#"search: "secret""#,
        r#"filter: {about: {text: {eq: "secret"}}}"#,
        r#"filter: {about: {_id: {eq: "hidden"}}}"#,
    ] {
        assert_eq!(found(&visitor, arguments).await, "", "{arguments}");
        assert_ne!(found(&site.admin(), arguments).await, "", "{arguments}");
    }
    let everything = r#"{ things_get(id: "hidden") { _id } things_aggregate { count max(field: "text") }
        things_list { totalCount nodes { about { _id } replies { totalCount nodes { _id } } } }
        collection(name: "things") { fields { name } permissions { visible } } }"#;
    let names = ["text", "draft", "rank", "about"].map(|name| json!({"name": name}));
    let expected = json!({
        "things_get": null,
        "things_aggregate": [{"count": 1, "max": "hello"}],
        "things_list": {"totalCount": 1, "nodes": [{"about": null, "replies": {"totalCount": 0, "nodes": []}}]},
        "collection": {"fields": names, "permissions": {"visible": null}},
    });
    assert_eq!(visitor.query(everything).await.data(), expected);

    for probe in [
        "{ things_list { nodes { FIELD } } }",
        "{ things_list(orderBy: {FIELD: ASC}) { totalCount } }",
        "{ things_list(filter: {about: {FIELD: {isNull: true}}}) { totalCount } }",
        r#"{ things_aggregate(groupBy: "FIELD") { key } }"#,
        r#"{ things_aggregate(orderBy: {by: MAX, field: "FIELD"}) { min(field: "FIELD") } }"#,
        r#"mutation { things_update(id: "shown", set: {FIELD: "x"}) { _id } }"#,
    ] {
        let private = visitor.query(&probe.replace("FIELD", "note")).await;
        let unknown = visitor.query(&probe.replace("FIELD", "nope")).await;
        assert_eq!(private.message().replace("note", "nope"), unknown.message());
    }
    let hide = r#"mutation { things_update(id: "shown", set: {draft: true}) { _id } }"#;
    assert_eq!(ask(&visitor, hide).await, json!(null));
    assert_eq!(visitor.query(hide).await.code(), "NOT_FOUND");
}

#[tokio::test]
async fn a_form_returns_what_was_sent_and_takes_nothing_more() {
    let site = things(NOTES, "insert: ANYONE").await;
    let visitor = site.visitor();

    let sent = ask(&visitor, r#"mutation { things_insert(item: {text: "hi"}) { text rank } }"#).await;

    assert_eq!(sent, json!({"text": "hi", "rank": 1}));
    for item in ["{rank: 9}", r#"{note: "x"}"#, r#"{_id: "x"}"#, r#"{_owner: "ann"}"#] {
        let answer = visitor.query(&format!("mutation {{ things_insert(item: {item}) {{ _id }} }}")).await;
        assert_eq!(answer.code(), "GRAPHQL_VALIDATION_FAILED", "{item}");
    }
    assert_eq!(visitor.query("{ things_list { totalCount } }").await.code(), "GRAPHQL_VALIDATION_FAILED");
}

#[tokio::test]
async fn only_a_live_admin_can_touch_live_data_through_a_definition() {
    let site = things(NOTES, "read: ANYONE").await;
    let change = |changes: &str| {
        format!(r#"mutation {{ updateCollection(name: "things", changes: {{{changes}}}) {{ name }} }}"#)
    };
    let harmless = [define("others", "", ""), change(r#"addFields: {name: "more", type: INT, default: 1}"#)];
    let harmful = [
        change(r#"addFields: {name: "x", type: STRING, searchWeight: 1}"#),
        change(r#"changeFields: {name: "text", private: true}"#),
        change(r#"removeFields: "text""#),
        change("permissions: {update: ANYONE}"),
        r#"mutation { removeCollection(name: "things") }"#.to_owned(),
        r#"mutation { copyItems(from: LIVE, to: SANDBOX, collections: "things") { copied } }"#.to_owned(),
    ];

    for mutation in harmless.iter().chain(&harmful) {
        assert_eq!(site.member("ann").query(mutation).await.code(), "FORBIDDEN", "{mutation}");
    }
    for mutation in &harmful {
        assert_eq!(site.sandbox().admin().query(mutation).await.code(), "FORBIDDEN", "{mutation}");
    }
    for mutation in &harmless {
        site.sandbox().admin().query(mutation).await.data();
    }
}
