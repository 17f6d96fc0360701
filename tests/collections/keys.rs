use futures::future::join_all;
use serde_json::json;

use super::{alter, ask, count, fill, save, things};
use crate::app::TestApp;

const FIELDS: &str = r#"{name: "room", type: STRING} {name: "day", type: INT} {name: "votes", type: INT}"#;

#[tokio::test]
async fn a_page_by_a_key_reads_little_more_than_itself_on_shared_storage() {
    let site = TestApp::start().await.site_with(&super::define("things", FIELDS, "")).await;
    let admin = site.admin();
    fill(&admin, "things", 600, |n| json!({"room": (["a", "b", "c"][n % 3]), "day": n})).await;
    for unique in [false, true] {
        alter(&admin, &format!(r#"keys: {{fields: ["room", "day"], unique: {unique}}}"#)).await.data();
        site.app.at_rest().await;
        let page = |rest: &str| {
            format!("{{ things_list(first: 5, {rest}) {{ nodes {{ day }} pageInfo {{ endCursor }} }} }}")
        };
        let by_day = r#"filter: {room: {eq: "b"}, day: {lt: 300}}, orderBy: {day: DESC}"#;
        let after = ask(&admin, &page(by_day)).await["pageInfo"]["endCursor"].take();
        let in_two_rooms = r#"filter: {room: {in: ["a", "c"]}, day: {gt: 10, lte: 16}}"#;
        for arguments in [by_day, &format!("{by_day}, after: {after}"), in_two_rooms] {
            let commands = site.app.commands_during(ask(&admin, &page(arguments))).await;
            let keys =
                commands.iter().filter_map(|command| command.get_i32("keysExamined").ok()).max().unwrap();
            assert!((4..=12).contains(&keys), "{keys} keys for {arguments}");
        }
    }
}

#[tokio::test]
async fn a_unique_key_holds_for_racers_and_for_bulk_writes_and_exempts_nulls() {
    let site = things(FIELDS, "").await;
    let admins = [site.admin(), site.on(&site.app.another().await).admin()];
    alter(&admins[0], r#"keys: {fields: ["room", "day"], unique: true}"#).await.data();
    let book = r#"mutation { things_insert(item: {room: "a", day: 1}) { _id } }"#;

    let answers = join_all((0..20).map(|racer| admins[racer % 2].query(book))).await;

    assert_eq!(answers.iter().filter(|answer| answer.is_ok()).count(), 1);
    assert!(answers.iter().all(|answer| answer.is_ok() || answer.message().contains("room, day")));
    let admin = &admins[0];
    save(admin, "things", [json!({"room": "a", "day": 2}), json!({"day": 7}), json!({"day": 7})]).await;
    assert_eq!(
        admin.query("mutation { things_updateMany(all: true, set: {day: 3}) }").await.code(),
        "ALREADY_EXISTS"
    );
    assert_eq!(ask(admin, "mutation { things_updateMany(all: true, increment: {day: 1}) }").await, 4);
    assert_eq!(count(admin, r#"room: {eq: "a"}, day: {in: [2, 3]}"#).await, 2);
}

#[tokio::test]
async fn each_member_upserts_their_own_item_by_a_key_with_the_owner() {
    let site = things(FIELDS, "read: ANYONE, insert: ANYONE, update: ANYONE").await;
    alter(&site.admin(), r#"keys: {fields: ["_owner", "room"], unique: true}"#).await.data();
    let vote = r#"mutation { things_upsert(by: ["room", "_owner"], item: {room: "a", votes: 1}, increment: {votes: 1}) { votes } }"#;

    for (member, votes) in [("ann", 1), ("bob", 1), ("ann", 2)] {
        assert_eq!(ask(&site.member(member), vote).await["votes"], votes);
    }
    assert_eq!(site.visitor().query(vote).await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn keys_take_slots_follow_renames_and_hide_private_fields() {
    let site = things(FIELDS, "read: ANYONE").await;
    let admin = site.admin();
    save(
        &admin,
        "things",
        [json!({"room": "a", "day": 1, "votes": 1}), json!({"room": "a", "day": 1, "votes": 2})],
    )
    .await;
    let unique = |pairs: &[[&str; 2]]| {
        format!(
            "keys: [{}]",
            String::from_iter(pairs.iter().map(|pair| format!("{{fields: {pair:?}, unique: true}}")))
        )
    };
    let three = unique(&[["room", "votes"], ["day", "votes"], ["votes", "day"]]);

    assert_eq!(alter(&admin, &three).await.code(), "LIMIT_EXCEEDED");
    assert_eq!(alter(&admin, &unique(&[["room", "day"]])).await.code(), "ALREADY_EXISTS");
    alter(&admin, &unique(&[["room", "votes"], ["day", "votes"]])).await.data();
    alter(&admin, r#"changeFields: [{name: "room", rename: "hall"}, {name: "day", private: true}]"#)
        .await
        .data();

    let keys = r#"{ collection(name: "things") { keys { fields unique } } }"#;
    let only_hall = json!([{"fields": ["hall", "votes"], "unique": true}]);
    assert_eq!(ask(&site.visitor(), keys).await["keys"], only_hall);
    alter(&admin, r#"removeFields: "day""#).await.data();
    assert_eq!(ask(&admin, keys).await["keys"], only_hall);
}
