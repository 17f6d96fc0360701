//! Random operations by several sites and roles. Every text is marked with who may see it, and no answer to
//! anyone else may hold the mark, or tell by its figures that the text exists.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{define, save};
use crate::app::{Caller, Site, TestApp};

const FIELDS: &str = r#"{name: "text", type: STRING, index: SORTED} {name: "note", type: STRING, private: true, index: SORTED}
    {name: "draft", type: BOOLEAN, readOnly: true} {name: "about", type: REFERENCE, references: "things", reverse: "replies"}"#;
const RULES: &str =
    "read: ANYONE, insert: ANYONE, update: MEMBER, remove: OWNER, visible: {draft: {ne: true}}";
const ITEM: &str = "{ _id _owner text about { text _owner } replies { totalCount nodes { text } } }";
const SEARCHED: &str = r#"changeFields: {name: "text", searchWeight: 1}"#;
const OPERATIONS: [&str; 18] = [
    r#"{ things_list(search: "red WORD blue", searchMode: ANY, first: 4) { edges { cursor node { text } } } }"#,
    r#"{ things_list(search: "red blue", searchMode: ANY) { totalCount nodes { text } } }"#,
    r#"{ things_list(first: 5, orderBy: {text: ASC}) { nodes { replies(search: "WORD") { totalCount nodes { text } } } } }"#,
    r#"{ things_list(filter: {_not: {replies: {text: {contains: "WORD"}}}}) { totalCount } }"#,
    "{ things_get(id: ID) ITEM }",
    "{ things_list(orderBy: {text: DESC}, first: 9) { totalCount edges { node ITEM } } }",
    r#"{ things_list(search: "WORD") { totalCount nodes ITEM } }"#,
    r#"{ things_list(filter: {about: {text: {contains: "WORD"}}}) { totalCount } }"#,
    r#"{ things_list(filter: {_owner: {gte: "WORD"}}) { totalCount } }"#,
    r#"{ things_aggregate(groupBy: ["FIELD"]) { key count max(field: "text") } }"#,
    r#"{ things_aggregate { min(field: "FIELD") } }"#,
    r#"{ things_list { max(field: "FIELD") nodes { replies { max(field: "text") } } } }"#,
    // The items 3 and 6.
    r#"{ a: node(id: "dGhpbmdzOjM") { ... on Things_Item ITEM } b: node(id: "dGhpbmdzOjY") { id __typename } }"#,
    r#"mutation { things_insert(item: {text: "MARK", about: ID}) ITEM }"#,
    r#"mutation { things_update(id: ID, set: {text: "MARK", about: ID}) ITEM }"#,
    r#"mutation { things_update(id: ID, set: {text: "MARK"}, if: {about: {text: {contains: "WORD"}}}) ITEM }"#,
    r#"mutation { things_updateMany(filter: {text: {contains: "WORD"}}, set: {about: ID}) }"#,
    r#"mutation { things_remove(id: ID, if: {text: {ne: "WORD"}}) ITEM }"#,
];

/// Two databases that differ only in what is kept from everyone but admins.
struct Twins {
    mark: String,
    with_secrets: Site,
    without: Site,
}

impl Twins {
    async fn new(with_secrets: Site, without: Site, mark: String) -> Self {
        // Red is rarer than blue, unless the hidden items count.
        let text = |id: u32| format!("{mark} {}", if id < 2 { "red" } else { "blue" });
        let item = |id: u32| json!({"_id": id, "text": text(id), "about": (id + 3) % 8, "_owner": "ann"});
        let shown = Vec::from_iter((0..5).map(item));
        save(&without.admin(), "things", shown).await;
        let secret = |id: u32| {
            let mut item = item(id);
            item["note"] = "secret ".repeat(20 * id as usize + 1).into();
            if id >= 5 {
                (item["text"], item["draft"]) = ("secret red".into(), true.into());
            }
            item
        };
        save(&with_secrets.admin(), "things", Vec::from_iter((0..8).map(secret))).await;
        Self { mark, with_secrets, without }
    }
}

fn caller(site: &Site, who: &str) -> Caller {
    if who == "visitor" { site.visitor() } else { site.member(who) }
}

/// Without the ids that the server makes up, and the cursors, which differ by site.
fn comparable(body: &Value) -> Value {
    match body {
        Value::Object(members) => members
            .iter()
            .filter(|(key, _)| *key != "_id" && *key != "cursor")
            .map(|(key, value)| (key, comparable(value)))
            .collect(),
        Value::Array(elements) => elements.iter().map(comparable).collect(),
        scalar => scalar.clone(),
    }
}

#[tokio::test]
async fn no_answer_holds_a_trace_of_another_site_or_of_a_secret() {
    let (app, definition) = (TestApp::shared().await, define("things", FIELDS, RULES));
    let mut all = Vec::new();
    for at in 0..2 {
        let (one, other) = (app.site_with(&definition).await, app.site_with(&definition).await);
        for site in [&one, &other].into_iter().filter(|_| at == 1) {
            super::alter(&site.admin(), SEARCHED).await.data();
        }
        all.push(Twins::new(one.sandbox(), other.sandbox(), format!("mark-{at}-sandbox")).await);
        all.push(Twins::new(one, other, format!("mark-{at}-live")).await);
    }
    let words = Vec::from_iter(all.iter().map(|twins| twins.mark.as_str()).chain(["secret", "mark", "ann"]));
    let (mut random, mut answered) = (StdRng::seed_from_u64(3), 0);

    for step in 0..400 {
        let (twins, who) =
            (all.choose(&mut random).unwrap(), *["visitor", "ann", "bob"].choose(&mut random).unwrap());
        let query = (OPERATIONS.choose(&mut random).unwrap().replace("ITEM", ITEM))
            .replace("ID", &random.random_range(0..9).to_string())
            .replace("FIELD", ["text", "note", "_owner", "draft"].choose(&mut random).unwrap())
            .replace("WORD", words.choose(&mut random).unwrap())
            .replace("MARK", &format!("{} {step}", twins.mark));
        let answer = caller(&twins.with_secrets, who).query(&query).await;
        let innocent = caller(&twins.without, who).query(&query).await;

        assert_eq!(comparable(&answer.body), comparable(&innocent.body), "{who}: {query}");
        let may_see = |word: &&str| *word == twins.mark || *word == "mark" || *word == who;
        for word in words.iter().filter(|word| !may_see(word)) {
            assert!(
                !answer.body["data"].to_string().contains(word),
                "{who} saw {word}: {query} {}",
                answer.text
            );
        }
        answered += usize::from(answer.text.contains(&twins.mark));
    }
    assert!(answered > 100, "only {answered} answers had any text");
}
