use futures::future::{join, join_all};
use itertools::Itertools;
use serde_json::json;

use super::{alter, ask, count, define, fill, found, save};
use crate::app::{Answer, Caller, Site, TestApp};

const OPEN: &str = "read: ANYONE, insert: ANYONE, update: ANYONE, remove: ANYONE";

/// Each of `things` is in one of `boxes`, of which there are a and b.
async fn boxed(rule: &str) -> Site {
    let site = TestApp::shared().await.site_with(&define("boxes", r#"{name: "n", type: INT}"#, OPEN)).await;
    let fields = format!(
        r#"{{name: "box", type: REFERENCE, references: "boxes", onRemove: {rule}}} {{name: "n", type: INT, index: UNIQUE}}
        {{name: "parent", type: REFERENCE, references: "things", onRemove: {rule}}}"#
    );
    site.admin().query(&define("things", &fields, "")).await.data();
    save(&site.admin(), "boxes", [json!({"_id": "a"}), json!({"_id": "b"})]).await;
    site
}

async fn remove_box(caller: &Caller, id: &str) -> Answer {
    caller.query(&format!(r#"mutation {{ boxes_remove(id: "{id}") {{ _id }} }}"#)).await
}

async fn orphans(admin: &Caller) -> serde_json::Value {
    count(admin, "box: {_id: {isNull: false}}, _not: {box: {_revision: {gte: 1}}}").await
}

#[tokio::test]
async fn removals_that_race_with_writes_on_two_servers_leave_no_orphan() {
    let other = TestApp::shared().await.another().await;
    for rule in ["RESTRICT", "CLEAR", "CASCADE"] {
        let site = boxed(rule).await;
        let (admins, mut outcomes) = ([site.admin(), site.on(&other).admin()], Vec::new());
        for round in 0..24_u64 {
            let id = admins[0].insert("boxes", json!({})).await;
            let moved = admins[0].insert("things", json!({})).await;
            let writes = [
                format!(r#"mutation {{ things_insert(item: {{box: "{id}"}}) {{ _id }} }}"#),
                format!(r#"mutation @atomic {{ things_insert(item: {{box: "{id}"}}) {{ _id }} }}"#),
                format!(r#"mutation {{ things_update(id: "{moved}", set: {{box: "{id}"}}) {{ _id }} }}"#),
            ];
            let after = |millis| tokio::time::sleep(std::time::Duration::from_millis(millis));
            let writes = writes.iter().zip([1, 1, 0]).map(async |(write, at)| {
                after(24 - round).await;
                admins[at].query(write).await
            });
            let remove = async {
                after(round).await;
                remove_box(&admins[0], &id).await
            };

            let (removed, written) = join(remove, join_all(writes)).await;

            assert!(
                removed.is_ok() || rule == "RESTRICT" && removed.code() == "CONFLICT",
                "{}",
                removed.text
            );
            outcomes.extend(written.iter().map(|answer| answer.codes().concat()));
        }
        assert!(outcomes.iter().all(|code| code.is_empty() || code == "NOT_FOUND"), "{outcomes:?}");
        assert_eq!(orphans(&admins[0]).await, 0, "{rule}");
    }
}

#[tokio::test]
async fn referring_to_an_item_leaves_it_as_it_was() {
    let site = boxed("CASCADE").await;
    let (admin, key) = (site.admin(), bson::doc! {"_id.site": &site.id, "_id._id": "a"});
    let (before, mut socket) = (site.app.stored(key.clone()).await, admin.socket().await);
    socket.subscribe("subscription { boxes_changes { itemId } }").await;
    socket.settle().await;

    join_all((0..30).map(|_| admin.insert("things", json!({"box": "a"})))).await;

    admin.insert("boxes", json!({"_id": "end"})).await;
    assert_eq!(socket.data().await["boxes_changes"]["itemId"], "end");
    assert_eq!(site.app.stored(key).await, before);
}

#[tokio::test]
async fn hidden_dependents_count_and_are_not_named() {
    for (rule, codes, left) in [("RESTRICT", &["CONFLICT"][..], "secret"), ("CASCADE", &[], "")] {
        let site = boxed(rule).await;
        site.admin().insert("things", json!({"_id": "secret", "box": "a"})).await;

        let answer = remove_box(&site.visitor(), "a").await;

        assert_eq!(answer.codes(), codes);
        assert!(!answer.text.contains("secret") && !answer.text.contains("things"), "{}", answer.text);
        assert_eq!(found(&site.admin(), "").await, left);
    }
}

#[tokio::test]
async fn each_item_of_a_bulk_insert_fares_alone() {
    let admin = boxed("RESTRICT").await.admin();
    let items = r#"[{box: "a", n: 1}, {box: "z"}, {box: "a", n: 1}, {n: 2}, {box: "b", n: 2}, {box: "b"}]"#;

    let outcome = ask(
        &admin,
        &format!("mutation {{ things_insertMany(items: {items}) {{ rejected {{ index code }} }} }}"),
    )
    .await;

    let rejected = [(1, "NOT_FOUND"), (2, "ALREADY_EXISTS"), (4, "ALREADY_EXISTS")];
    assert_eq!(
        outcome["rejected"],
        json!(rejected.map(|(index, code)| json!({"index": index, "code": code})))
    );
    assert_eq!(count(&admin, "").await, 3);
}

#[tokio::test]
async fn an_item_may_take_a_thousand_dependents_with_it() {
    let admin = boxed("CASCADE").await.admin();
    fill(&admin, "things", 2001, |n| json!({"box": (["a", "b"][n % 2])})).await;
    let remove_all = "mutation { boxes_removeMany(all: true) }";

    assert_eq!(
        [remove_box(&admin, "a").await.code(), admin.query(remove_all).await.code()],
        ["LIMIT_EXCEEDED"; 2]
    );
    assert_eq!(count(&admin, "").await, 2001);
    ask(&admin, r#"mutation { things_remove(id: "00000") { _id } }"#).await;
    assert_eq!(ask(&admin, remove_all).await, 2);
    assert_eq!(count(&admin, "").await, 0);
}

#[tokio::test]
async fn a_rule_is_refused_while_an_item_is_an_orphan() {
    let admin = boxed("KEEP").await.admin();
    admin.insert("things", json!({"_id": "lost", "box": "z"})).await;
    let cascade = r#"changeFields: {name: "box", onRemove: CASCADE}"#;

    assert!(alter(&admin, cascade).await.message().contains("\"lost\""));
    admin.insert("boxes", json!({"_id": "z"})).await;
    alter(&admin, cascade).await.data();
    remove_box(&admin, "z").await.data();
    assert_eq!(count(&admin, "").await, 0);
}

#[tokio::test]
async fn an_import_may_refer_to_its_later_rows_and_is_removed_whole_again() {
    let admin = boxed("RESTRICT").await.admin();
    let import = async |last: &str| {
        let rows = (0..2500).map(|n| format!("{n},a,{}\n", if n == 0 { 2500 } else { n / 2 })).join("");
        let request = admin.request(reqwest::Method::POST, "/collections/things/import");
        Answer::to(request.body(format!("_id,box,parent\n{rows}{last}\n"))).await
    };
    for (last, row) in [("2500,z,", "Row 2502"), ("2501,a,", "Row 2:")] {
        let refused = import(last).await;
        assert!(refused.code() == "NOT_FOUND" && refused.message().contains(row), "{}", refused.text);
    }
    assert_eq!(count(&admin, "").await, 0);

    assert_eq!(import("2500,b,").await.body["added"], 2501);

    let all_but_one = admin.query(r#"mutation { things_removeMany(filter: {_id: {ne: "999"}}) }"#).await;
    assert_eq!((all_but_one.code(), count(&admin, "").await), ("CONFLICT", json!(2501)));
    assert_eq!(ask(&admin, "mutation { things_removeMany(all: true) }").await, 2501);
}

#[tokio::test]
async fn a_copy_and_a_template_keep_references_whole() {
    let site = boxed("RESTRICT").await;
    let (live, sandbox) = (site.admin(), site.sandbox().admin());
    let copy = async |collections: &str| {
        let arguments = format!("from: LIVE, to: SANDBOX, collections: {collections}, mode: REPLACE");
        live.query(&format!("mutation {{ copyItems({arguments}) {{ copied }} }}")).await
    };
    live.insert("things", json!({"_id": "last", "box": "a"})).await;
    fill(&live, "things", 1200, |_| json!({"box": "a", "parent": "last"})).await;

    assert_eq!(copy(r#""things""#).await.code(), "NOT_FOUND");
    copy(r#"["things", "boxes"]"#).await.data();
    assert_eq!((count(&sandbox, "").await, orphans(&sandbox).await), (json!(1201), json!(0)));

    let input = format!(r#"{{id: "{0}-copy", template: "{0}", templateItems: "things"}}"#, site.id);
    let created =
        site.app.operator().query(&format!("mutation {{ createSite(input: {input}) {{ id }} }}")).await;
    assert!(created.code() == "BAD_INPUT" && created.message().contains("boxes"), "{}", created.text);

    live.query(r#"mutation { things_removeMany(all: true) boxes_remove(id: "a") { _id } }"#).await.data();
    assert_eq!(copy(r#""boxes""#).await.code(), "CONFLICT");
    copy(r#"["boxes", "things"]"#).await.data();
    assert_eq!(count(&sandbox, "").await, 0);
}

#[tokio::test]
async fn removing_an_item_only_if_nothing_refers_to_it_loses_no_racing_insert() {
    let site = boxed("CASCADE").await;
    let admin = site.admin();
    alter(
        &admin,
        r#"addFields: {name: "in", type: REFERENCE, references: "boxes", reverse: "all", onRemove: CASCADE}"#,
    )
    .await
    .data();
    for round in 0..20 {
        let (id, is_empty) = (admin.insert("boxes", json!({})).await, "_not: {all: {_id: {isNull: false}}}");
        let remove = match round % 2 {
            0 => format!("mutation {{ boxes_remove(id: {id:?}, if: {{{is_empty}}}) {{ _id }} }}"),
            _ => format!("mutation {{ boxes_removeMany(filter: {{_id: {{eq: {id:?}}}, {is_empty}}}) }}"),
        };
        let insert = format!("mutation {{ things_insert(item: {{in: {id:?}, n: {round}}}) {{ _id }} }}");

        let (_, inserted) = join(admin.query(&remove), admin.query(&insert)).await;

        assert_eq!(count(&admin, &format!("n: {{eq: {round}}}")).await, u32::from(inserted.is_ok()));
    }
}

#[tokio::test]
async fn a_save_may_refer_to_a_new_item_of_its_list() {
    let admin = boxed("RESTRICT").await.admin();
    admin.insert("things", json!({"_id": "old"})).await;
    for (new, atomic) in [("one", false), ("two", true)] {
        let items = format!(r#"[{{_id: {new:?}}}, {{_id: "old", parent: {new:?}}}]"#);
        let saved = ask(
            &admin,
            &format!("mutation {{ things_saveMany(items: {items}, atomic: {atomic}) {{ applied }} }}"),
        )
        .await;
        assert_eq!(saved["applied"], 2);
    }
}

#[tokio::test]
async fn a_copy_takes_no_dependent_that_it_moves_or_has_promised_to_keep() {
    let site = boxed("CASCADE").await;
    let (live, sandbox) = (site.admin(), site.sandbox().admin());
    let copy = async |from: &str, to: &str, more: &str| {
        let arguments = format!("from: {from}, to: {to}, collections: \"things\", mode: REPLACE, {more}");
        live.query(&format!("mutation {{ copyItems({arguments}) {{ removed }} }}")).await
    };
    let family = [
        json!({"_id": "old", "n": 1}),
        json!({"_id": "child", "parent": "old"}),
        json!({"_id": "grandchild", "parent": "child"}),
    ];
    save(&live, "things", family).await;
    copy("LIVE", "SANDBOX", "").await.data();
    // The new item takes the unique value, so the old one must go before the child is moved.
    let replace = r#"mutation { things_insert(item: {_id: "new"}) { _id } things_update(id: "child", set: {parent: "new"}) { _id }
        things_remove(id: "old") { _id } last: things_update(id: "new", set: {n: 1}) { _id } }"#;
    sandbox.query(replace).await.data();

    copy("SANDBOX", "LIVE", "").await.data();
    assert_eq!(found(&live, "").await, "child grandchild new");

    live.insert("things", json!({"_id": "only live", "parent": "new"})).await;
    ask(&sandbox, "mutation { things_removeMany(all: true) }").await;
    assert_eq!(copy("SANDBOX", "LIVE", "skipConflicts: true").await.code(), "CONFLICT");
    assert_eq!(count(&live, "").await, 4);
}
