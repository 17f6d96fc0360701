//! `definitions`, `applyDefinitions`, and their commands.

use serde_json::{Value, json};

use super::{apply, items, pull, try_apply};
use crate::app::{TestApp, docs, eventually};
use crate::collections::fill;
use crate::sites::shop::move_to;

/// Its collections refer to each other, and it has every kind of setting.
fn blog() -> Value {
    json!({"collections": [
        {"name": "posts", "label": "Posts", "language": "de", "historyDays": 9, "keys": [{"fields": ["author", "title"], "unique": true}],
         "permissions": {"read": "ANYONE", "visible": {"stars": {"gt": 1}}, "grants": [
            {"to": "MEMBER", "role": "editor", "can": ["READ", "UPDATE"], "where": {"author": {"name": {"eq": "Ann"}}}, "fields": ["title"]}
         ]},
         "fields": [
            {"name": "title", "type": "STRING", "required": true, "pattern": ".+", "collation": "CASELESS", "searchWeight": 2},
            {"name": "stars", "type": "INT", "default": 3, "min": "1", "max": "5", "oneOf": [1, 3, 5], "index": "SORTED"},
            {"name": "author", "type": "REFERENCE", "references": "authors", "reverse": "posts", "onRemove": "CASCADE"}
         ]},
        {"name": "authors", "fields": [
            {"name": "name", "type": "STRING", "immutable": true},
            {"name": "email", "type": "STRING", "format": "EMAIL", "private": true, "readOnly": true},
            {"name": "best", "type": "REFERENCE", "references": "posts", "list": true}
        ]}
    ], "metrics": [
        {"name": "views", "segments": ["page", "from"], "combinations": [["page", "from"]], "usersBy": ["page"], "record": "ANYONE", "keepMonths": 12}
    ]})
}

#[tokio::test]
async fn a_file_goes_from_site_to_site_as_it_is() {
    let app = TestApp::shared().await;
    let (first, second, directory) = (app.site().await, app.site().await, tempfile::tempdir().unwrap());
    move_to(&second, "storage: DEDICATED").await;
    assert_eq!(apply(&first.admin(), &blog(), "").await["applied"], true);
    let pulled = app.command(&["pull", "--site", &first.id]).await.output().to_owned();
    let file = directory.path().join("blog.json");
    std::fs::write(&file, format!("\u{feff}{}", pulled.replace('\n', "\r\n"))).unwrap();
    let run = async |more: &[&str]| {
        app.command(&[&["apply", file.to_str().unwrap(), "--site", &second.id], more].concat()).await
    };

    let [foreseen, made, again] = [run(&["--dry-run"]).await, run(&[]).await, run(&[]).await];

    assert_eq!(serde_json::from_str::<Value>(&pulled).unwrap(), blog());
    assert!(foreseen.output().starts_with("add    posts\n") && foreseen.output().contains("would make 3"));
    assert!(made.output().contains("Made 3") && again.output().contains("already"), "{made:?} {again:?}");
    assert_eq!(app.command(&["pull", "--site", &second.id]).await.output(), pulled);
    std::fs::write(&file, "{}").unwrap();
    assert!(run(&[]).await.failure().contains("nothing was changed"));
    assert!(run(&["--allow-removals"]).await.output().contains("remove authors"));
}

#[tokio::test]
async fn a_mistake_is_reported_with_its_place_and_stores_nothing() {
    let site = TestApp::shared().await.site().await;
    for (pointer, value, place) in [
        ("/collections/0/fields/1/type", json!("NUMBER"), "collections[0].fields[1].type"),
        (
            "/collections/1/fields/0",
            json!({"name": "name", "type": "STRING", "requird": true}),
            "collections[1].fields[0]",
        ),
        ("/collections/1/name", json!("posts"), "twice"),
        ("/collections/0/fields/2/references", json!("writers"), "posts.author"),
        ("/collections/0/fields/1/default", json!("many"), "posts.stars"),
        ("/metrics/0/usersBy", json!(["nothing"]), "metrics.views"),
    ] {
        let mut wrong = blog();
        *wrong.pointer_mut(pointer).unwrap() = value;
        let answer = try_apply(&site.admin(), &wrong, "").await;
        assert!(
            answer.code() == "BAD_INPUT" && answer.message().contains(place),
            "{pointer}: {}",
            answer.text
        );
    }
    for caller in [site.member("ann"), site.sandbox().admin()] {
        assert_eq!(try_apply(&caller, &blog(), "").await.code(), "FORBIDDEN");
    }
    assert_eq!(site.member("ann").query("{ definitions }").await.code(), "FORBIDDEN");
    assert_eq!(pull(&site.admin()).await, json!({"collections": [], "metrics": []}));
}

#[tokio::test]
async fn keeping_less_is_a_removal() {
    let admin = TestApp::shared().await.site().await.admin();
    apply(&admin, &blog(), "").await;
    for pointer in ["/collections/0/historyDays", "/metrics/0/keepMonths"] {
        let mut less = pull(&admin).await;
        *less.pointer_mut(pointer).unwrap() = 1.into();

        let refused = apply(&admin, &less, "").await;

        assert!(refused["changes"][0]["problem"].as_str().unwrap().contains("erase"), "{refused}");
        assert_eq!(apply(&admin, &less, "allowRemovals: true").await["applied"], true);
        assert_eq!(pull(&admin).await, less);
    }
}

#[tokio::test]
async fn a_change_of_several_collections_is_finished_whole_after_a_crash() {
    let app = TestApp::start().await;
    let admin = app.site().await.admin();
    let with = |kind: &str, names: &[&str]| {
        let collections =
            names.iter().map(|name| json!({"name": name, "fields": [{"name": "n", "type": kind}]}));
        json!({"collections": Vec::from_iter(collections), "metrics": []})
    };
    apply(&admin, &with("INT", &["first", "second", "gone"]), "").await;
    fill(&admin, "first", 1, |_| json!({"n": 7})).await;
    fill(&admin, "second", 3000, |n| json!({"n": n})).await;
    let new = with("STRING", &["first", "second", "added"]);
    let is_begun = async || !app.stored(bson::doc! {"redefinition": {"$exists": true}}).await.is_empty();

    tokio::select! {
        _ = try_apply(&admin, &new, "allowRemovals: true") => {}
        () = eventually("the change has begun", is_begun) => {}
    }
    app.restart().await;
    app.at_rest().await;

    assert_eq!(pull(&admin).await, new);
    assert_eq!(items(&admin, "first", "n").await, json!([{"n": "7"}]));
    assert_eq!(items(&admin, "second", "n").await[999], json!({"n": "999"}));
}

#[tokio::test]
async fn the_manual_s_examples_run() {
    for page in ["docs/definitions.md", "docs/personal-data.md"] {
        docs::run_examples(page, &TestApp::shared().await.site().await).await;
    }
}
