//! `clearMetric`.

use serde_json::{Value, json};

use super::{
    FOLD_AT_ONCE, FOLD_NEVER, JANUARY, RECORD, ask, column, define, folded, january_count, on, record, send,
};
use crate::app::{Answer, Caller, TestApp};

const ALL: &str = r#"complete total { count sum min max users } series(interval: DAY) { count users }
    breakdown(segment: "page") { rows { value count sum users } }"#;

async fn try_to_clear(caller: &Caller, from: &str, to: &str) -> Answer {
    caller.query(&format!(r#"mutation {{ clearMetric(name: "m", from: "{from}", to: "{to}") }}"#)).await
}

/// Clears some days of January.
async fn clear(admin: &Caller, from: usize, to: usize) {
    let answer = try_to_clear(admin, &format!("2024-01-{from:02}"), &format!("2024-01-{to:02}")).await;
    assert_eq!(answer.data()["clearMetric"], true);
}

fn visits(days: &[usize]) -> Vec<Value> {
    let visit = |day: usize, n: usize| {
        let page = format!("p{}", n * day % 7);
        on(day, json!({"user": format!("u{}", n + day), "value": day + n, "segments": {"page": page}}))
    };
    days.iter().flat_map(|day| (0..5).map(move |n| visit(*day, n))).collect()
}

#[tokio::test]
async fn what_stays_is_as_if_the_cleared_days_had_never_been_recorded() {
    for folding in [FOLD_AT_ONCE, FOLD_NEVER] {
        let app = TestApp::start_with(&folding).await;
        let (site, plain) = (app.site().await, app.site().await.admin());
        let (admin, elsewhere) = (site.admin(), site.on(&app.another().await).admin());
        for (admin, days) in [(&admin, &[1, 2, 3, 4][..]), (&plain, &[1, 4])] {
            define(admin, r#"segments: ["page"], usersBy: ["page"]"#).await;
            record(admin, visits(days)).await;
        }
        record(&site.sandbox().admin(), visits(&[2])).await;
        if folding == FOLD_AT_ONCE {
            folded(&app).await;
        }
        assert_eq!(ask(&elsewhere, JANUARY, ALL).await["total"]["count"], 20);

        clear(&admin, 2, 3).await;

        assert_eq!(ask(&elsewhere, JANUARY, ALL).await, ask(&plain, JANUARY, ALL).await);
        assert_eq!(january_count(&site.sandbox().admin()).await, 5);
        for admin in [&admin, &plain] {
            record(admin, visits(&[3])).await;
        }
        assert_eq!(ask(&elsewhere, JANUARY, ALL).await, ask(&plain, JANUARY, ALL).await);
        try_to_clear(&admin, "0001-01-01", "9999-12-31").await.data();
        assert_eq!(january_count(&elsewhere).await, 0);
    }
}

#[tokio::test]
async fn cleared_events_count_again_under_their_ids_and_the_others_do_not() {
    for folding in [FOLD_AT_ONCE, FOLD_NEVER] {
        let app = TestApp::start_with(&folding).await;
        let admin = app.site().await.admin();
        let send_all = async || {
            let batch =
                admin.query_with(RECORD, json!({"events": visits(&[1, 2, 3]), "batchId": "file"})).await;
            let single = send(&admin, [on(1, json!({"id": "a"})), on(2, json!({"id": "b"}))]).await;
            if folding == FOLD_AT_ONCE {
                folded(&app).await;
            }
            [&batch.data()["recordEvents"], &single].map(|sent| sent["recorded"].as_u64().unwrap())
        };
        assert_eq!(send_all().await, [15, 2]);

        for (from, to, again) in [(2, 2, [5, 1]), (2, 3, [10, 1]), (1, 31, [15, 2])] {
            clear(&admin, from, to).await;

            assert_eq!([send_all().await, send_all().await], [again, [0, 0]]);
            assert_eq!(january_count(&admin).await, 17);
        }
    }
}

#[tokio::test]
async fn clearing_junk_frees_its_names_and_what_it_crowded_out_stays_incomplete() {
    let app = TestApp::start_with(&[FOLD_AT_ONCE, ["--max-segment-values", "64"]].concat()).await;
    let admin = app.site().await.admin();
    let page = |day, page: &str| on(day, json!({"segments": {"page": page}}));
    let pages = |day, name: &str| Vec::from_iter((0..1000).map(|n| page(day, &format!("{name}{n}"))));
    for events in [vec![page(1, "home")], pages(2, "junk"), pages(2, "spam"), vec![page(3, "new")]] {
        record(&admin, events).await;
        folded(&app).await;
    }

    clear(&admin, 2, 2).await;
    record(&admin, [page(4, "new")]).await;

    let rows = ask(&admin, JANUARY, r#"breakdown(segment: "page") { rows { value } }"#).await;
    assert_eq!(column(&rows["breakdown"]["rows"], "value"), json!(["home", "new"]));
    for (page, from, is_complete) in [("home", 1, true), ("new", 1, false), ("new", 4, true)] {
        let range = format!(r#"from: "2024-01-0{from}", to: "2024-01-31", where: {{page: "{page}"}}"#);
        assert_eq!(ask(&admin, &range, "complete").await["complete"], is_complete, "{range}");
    }
    assert!(app.stored(bson::doc! {"names": {"$regex": "junk|spam"}}).await.is_empty());
}

#[tokio::test]
async fn only_an_admin_clears_and_only_a_range_of_a_metric() {
    let site = TestApp::shared().await.site().await;
    assert_eq!(try_to_clear(&site.admin(), "2024-01-01", "2024-01-02").await.data()["clearMetric"], false);
    record(&site.admin(), visits(&[1])).await;

    assert_eq!(try_to_clear(&site.member("ann"), "2024-01-01", "2024-01-02").await.code(), "FORBIDDEN");
    assert_eq!(try_to_clear(&site.admin(), "2024-01-02", "2024-01-01").await.code(), "BAD_INPUT");
    assert_eq!(january_count(&site.admin()).await, 5);
}
