//! Runs the examples of a page of the docs.
//!
//! Each `graphql` block is sent in turn, by the site's admin unless its first line is a comment such as
//! `# As a visitor`, `# As the member ann`, `# As the operator` or `# As an admin, in the sandbox`. If the next
//! block is `json`, it is the answer, in which `"…"` stands for any value; otherwise there must be no error.
//! A subscription is only started. A block that starts with no operation, as a type's does, is not sent.

use std::path::Path;

use serde_json::Value;

use super::{Caller, Site};

/// The text of a file of the repository: `docs/tokens.md`.
pub fn read(page: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(page)).unwrap()
}

/// Each fenced block, as (language, text).
pub fn blocks(markdown: &str) -> Vec<(&str, &str)> {
    let fenced = markdown.split("\n```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap_or((block, ""))).collect()
}

pub async fn run_examples(page: &str, site: &Site) {
    run_examples_in(page, &read(page), site).await;
}

/// For a page whose text a test has changed.
pub async fn run_examples_in(page: &str, markdown: &str, site: &Site) {
    let (blocks, mut sent) = (blocks(markdown), 0);
    for (index, (_, query)) in blocks.iter().enumerate().filter(|(_, (language, _))| *language == "graphql") {
        let operation = query.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
        if operation.starts_with("subscription") {
            let mut socket = sender(site, query).socket().await;
            socket.subscribe(query).await;
            // Had the subscription been refused, that would come before this answer.
            socket.subscribe("{ site { id } }").await;
            socket.data().await;
        } else if ["{", "query", "mutation"].iter().any(|start| operation.starts_with(start)) {
            let answer = sender(site, query).query(query).await;
            let as_shown = match blocks.get(index + 1) {
                Some(("json", shown)) => matches(&serde_json::from_str(shown).unwrap(), &answer.body),
                _ => answer.is_ok(),
            };
            assert!(as_shown, "in {page}, the example\n{query}\nwas answered with\n{:#}", answer.body);
            sent += 1;
        }
    }
    assert!(sent > 0, "{page} has no examples");
}

fn sender(site: &Site, query: &str) -> Caller {
    let who = query.lines().next().and_then(|line| line.strip_prefix("# As ")).unwrap_or("an admin");
    let site = if who.contains("sandbox") { site.sandbox() } else { site.clone() };
    match who.split(|letter: char| !letter.is_alphanumeric()).collect::<Vec<_>>()[..] {
        [_, "admin", ..] => site.admin(),
        [_, "visitor", ..] => site.visitor(),
        [_, "member", id, ..] => {
            let roles = ["member"].into_iter().chain(who.split_once("with the role ").map(|(_, role)| role));
            site.claiming(serde_json::json!({"sub": id, "role": Vec::from_iter(roles)}))
        }
        [_, "operator", ..] => site.app.operator(),
        _ => panic!("who is {who}?"),
    }
}

/// A page may leave out an answer's `data` wrapper, and an error's `locations` and `path`.
fn matches(shown: &Value, answer: &Value) -> bool {
    match shown.get("data").or(shown.get("errors")) {
        Some(_) => same(shown, answer),
        None => answer.get("errors").is_none() && same(shown, &answer["data"]),
    }
}

fn same(shown: &Value, actual: &Value) -> bool {
    match (shown, actual) {
        (Value::String(any), _) if any == "…" => true,
        (Value::Array(shown), Value::Array(actual)) => {
            shown.len() == actual.len() && shown.iter().zip(actual).all(|(shown, actual)| same(shown, actual))
        }
        (Value::Object(shown), Value::Object(actual)) => {
            let optional =
                |key: &str| actual.contains_key("extensions") && matches!(key, "locations" | "path");
            shown.iter().all(|(key, shown)| actual.get(key).is_some_and(|actual| same(shown, actual)))
                && actual.keys().all(|key| shown.contains_key(key) || optional(key))
        }
        (Value::Number(shown), Value::Number(actual)) => shown.as_f64() == actual.as_f64(),
        _ => shown == actual,
    }
}
