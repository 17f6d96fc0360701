use itertools::Itertools;
use serde_json::{Value, json};

use super::{alter, ask, define, fill, found, ids, listed, save, things};
use crate::app::{Caller, Site, TestApp};

const FIELDS: &str = r#"{name: "title", type: STRING, searchWeight: 5} {name: "body", type: STRING, format: HTML, searchWeight: 1}
    {name: "note", type: STRING} {name: "n", type: INT}
    {name: "parent", type: REFERENCE, references: "things", reverse: "children"}"#;

/// The ids are a, b, c and so on.
async fn with_bodies(language: &str, bodies: &[&str]) -> Site {
    let site = things(FIELDS, "read: ANYONE, visible: {n: {ne: -1}}").await;
    alter(&site.admin(), &format!("language: {language:?}")).await.data();
    let items =
        bodies.iter().zip('a'..).map(|(body, id)| json!({"_id": id, "body": body, "note": "unsearched"}));
    save(&site.admin(), "things", Vec::from_iter(items)).await;
    site
}

async fn check(caller: &Caller, cases: &[(&str, &str)]) {
    for (search, expected) in cases {
        assert_eq!(found(caller, &format!("search: {}", json!(search))).await, *expected, "{search}");
    }
}

#[tokio::test]
async fn it_finds_words_stems_and_the_last_word_as_a_prefix() {
    let bodies = [
        "Die Häuser in München",
        "Ein Haus an der Straße",
        "l’amour, e-mail",
        "東京都に住んでいます",
        "ภาษาไทยง่าย",
        "서울에서",
    ];
    let cases = [
        ("munchen", "a"),
        ("HAUS", "a b"),
        ("hausern strasse", "b"),
        ("haus mün", "a"),
        ("mün haus", ""),
        ("unchen", ""),
        ("amour mail", "c"),
        ("東京", "d"),
        ("住", "d"),
        ("大阪", ""),
        ("ไทย", "e"),
        ("서울", "f"),
        ("unsearched", ""),
        ("?!", ""),
        (" ", "a b c d e f"),
    ];
    check(&with_bodies("de", &bodies).await.visitor(), &cases).await;
}

#[tokio::test]
async fn signs_apostrophes_and_joiners_spoil_no_word() {
    let bodies = ["Acme™ shoes, 10½ inch", "Don’t cry, Hawaiʻi", "葛\u{e0100}城", "arabaları"];
    let cases =
        [("acme 10 shoes", "a"), ("dont hawaii cry", "b"), ("don't", "b"), ("葛城", "c"), ("ARABANIN", "d")];
    check(&with_bodies("tur", &bodies).await.visitor(), &cases).await;
}

#[tokio::test]
async fn a_title_and_the_word_as_typed_come_first() {
    let admin = with_bodies("en", &["run far", "running far", "a note on sourdough bread"]).await.admin();
    admin
        .insert("things", json!({"_id": "t", "title": "Sourdough", "body": "flour water ".repeat(100)}))
        .await;

    assert_eq!(listed(&admin, r#"search: "running""#).await, "b a");
    assert_eq!(listed(&admin, r#"search: "sourdough""#).await, "t c");
}

#[tokio::test]
async fn of_html_it_sees_the_text_with_or_without_an_index() {
    let html = r#"<div class="hero">Gr&uuml;<b>ne</b></div><p>Tees</p><script>track()</script><!-- draft -->
        <noscript><img class="hero"></noscript><template><p>draft</p></template>"#;
    let admin = with_bodies("de", &[html]).await.admin();
    let cases =
        [("grune tees", "a"), ("div", ""), ("hero", ""), ("track", ""), ("draft", ""), ("grunetees", "")];

    check(&admin, &cases).await;
    alter(
        &admin,
        r#"changeFields: [{name: "title", searchWeight: null}, {name: "body", searchWeight: null}]"#,
    )
    .await
    .data();
    check(&admin, &cases).await;
    assert_eq!(found(&admin, r#"search: "rüne absent", searchMode: ANY"#).await, "a");
}

#[tokio::test]
async fn the_best_match_comes_first() {
    let bodies = [
        "tea cup pot lid",
        "tea tea pot lid",
        "tea cup pot lid jar box",
        "teapot cup pot lid",
        "mate cup pot lid",
    ];
    let admin = with_bodies("en", &bodies).await.admin();
    admin.insert("things", json!({"_id": "t", "title": "Teas", "body": "cup pot lid"})).await;

    assert_eq!(listed(&admin, r#"search: "tea""#).await, "t b a c d");
    assert!(listed(&admin, r#"search: "cup mate", searchMode: ANY"#).await.starts_with("e "));
    assert!(listed(&admin, r#"search: "jar tea lid", searchMode: ANY"#).await.starts_with("c t "));
}

#[tokio::test]
async fn it_sees_each_write_and_each_change_of_the_index() {
    let admin = with_bodies("en", &["running shoes"]).await.admin();
    check(&admin, &[("runs", "a")]).await;

    ask(&admin, r#"mutation { things_update(id: "a", set: {body: "walking boots"}) { _id } }"#).await;
    check(&admin, &[("runs", ""), ("walks", "a")]).await;
    alter(&admin, r#"language: null, changeFields: {name: "note", searchWeight: 2}"#).await.data();
    check(&admin, &[("walks", ""), ("unsearched walking", "a")]).await;
    alter(&admin, r#"removeFields: "note""#).await.data();
    check(&admin, &[("unsearched", ""), ("boots", "a")]).await;
}

#[tokio::test]
async fn a_prefix_stands_for_fifty_terms_of_the_items_that_the_caller_can_read() {
    let site = with_bodies("en", &[]).await;
    fill(
        &site.admin(),
        "things",
        120,
        |n| json!({"body": format!("w{n:03}"), "n": if n < 60 { -1 } else { n as i32 }}),
    )
    .await;

    let page = ask(&site.visitor(), r#"{ things_list(search: "w") { totalCount min(field: "n") } }"#).await;

    assert_eq!(page, json!({"totalCount": 50, "min": 60}));
    site.admin().insert("things", json!({"_id": "last", "body": "whole wz", "parent": "00000"})).await;
    for narrowed in [r#"search: "whole w""#, r#"search: "w", filter: {parent: {_id: {eq: "00000"}}}"#] {
        assert_eq!(listed(&site.admin(), narrowed).await, "last");
    }
    assert_eq!(
        ask(&site.admin(), r#"{ things_aggregate(search: "whole") { count } }"#).await,
        json!([{"count": 1}])
    );
}

/// Every id, by pages of some size.
async fn paged(caller: &Caller, arguments: &str, size: usize, backward: bool) -> Vec<String> {
    let [count, from, more, end] = if backward {
        ["last", "before", "hasPreviousPage", "startCursor"]
    } else {
        ["first", "after", "hasNextPage", "endCursor"]
    };
    let (mut all, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let list = format!("things_list({arguments}, {count}: {size}, {from}: {cursor})");
        let mut page =
            ask(caller, &format!("{{ {list} {{ nodes {{ _id }} pageInfo {{ {more} {end} }} }} }}")).await;
        all = if backward { [ids(&page), all] } else { [all, ids(&page)] }.concat();
        if page["pageInfo"][more] == false {
            return all;
        }
        cursor = page["pageInfo"][end].take();
    }
}

#[tokio::test]
async fn it_combines_with_filters_orders_paging_and_reverse_lists() {
    let admin = with_bodies("en", &[]).await.admin();
    let body = |n: usize| format!("{} green {}", ["tea", "teapot", "team tea"][n % 3], "leaf ".repeat(n % 7));
    fill(&admin, "things", 1200, |n| json!({"body": body(n), "n": n, "parent": format!("{:05}", n / 10)}))
        .await;

    for search in [r#""tea""#, r#""green tea""#, r#""leaf team", searchMode: ANY"#] {
        let arguments = format!("search: {search}, filter: {{n: {{lt: 60}}}}");
        let whole = paged(&admin, &arguments, 100, false).await;
        assert_eq!(whole.iter().sorted().join(" "), found(&admin, &format!("{arguments}, first: 100")).await);
        assert_eq!(
            [paged(&admin, &arguments, 7, false).await, paged(&admin, &arguments, 7, true).await],
            [&whole[..]; 2]
        );
        assert_eq!(
            listed(&admin, &format!("{arguments}, first: 2, offset: 9")).await,
            whole[9..11].join(" ")
        );
    }
    assert_eq!(paged(&admin, r#"search: "green""#, 400, false).await.iter().unique().count(), 1000);
    assert_eq!(paged(&admin, r#"search: "green", orderBy: {n: DESC}"#, 700, false).await.len(), 1200);
    let under = r#"{ things_list(first: 2, orderBy: {n: ASC}) { nodes {
        children(search: "team", first: 2) { totalCount sum(field: "n") nodes { n } } } } }"#;
    let children = |sum: &str, best: [u32; 2]| json!({"children": {"totalCount": 3, "sum": sum, "nodes": best.map(|n| json!({"n": n}))}});
    assert_eq!(ask(&admin, under).await["nodes"], json!([children("15", [8, 2]), children("42", [14, 17])]));
}

#[tokio::test]
async fn the_first_page_for_a_common_word_reads_little_more_than_itself_and_only_of_its_site() {
    let app = TestApp::start().await;
    let [ours, theirs] = [(); 2].map(|()| define("things", FIELDS, ""));
    let (ours, theirs) = (app.site_with(&ours).await, app.site_with(&theirs).await);
    fill(
        &ours.admin(),
        "things",
        2000,
        |n| json!({"body": format!("common w{n} z"), "parent": n.min(5) / 5}),
    )
    .await;
    theirs.admin().insert("things", json!({"_id": "theirs", "body": "common"})).await;

    let cases = [
        (r#"search: "common", first: 10"#, 30),
        (r#"search: "common w1999 z", orderBy: {n: ASC}"#, 30),
        (r#"search: "common w", filter: {parent: {_id: {eq: "0"}}}"#, 30),
        // A wide filter is counted up to 1,000, and then left aside.
        (r#"search: "w1999", filter: {parent: {_id: {eq: "1"}}}, orderBy: {n: ASC}"#, 1030),
    ];
    for (arguments, most) in cases {
        let commands = app.commands_during(listed(&ours.admin(), arguments)).await;
        let fetched: i32 = commands.iter().filter_map(|command| command.get_i32("docsExamined").ok()).sum();
        assert!((1..=most).contains(&fetched), "{fetched} items for {arguments}");
    }
    assert_eq!(listed(&theirs.admin(), r#"search: "common""#).await, "theirs");
    assert_eq!(listed(&theirs.sandbox().admin(), r#"search: "common""#).await, "");
}
