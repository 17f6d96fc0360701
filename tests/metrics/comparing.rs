//! Earlier ranges, and the questions that cannot be answered.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::json;

use super::{JANUARY, ask, define, on, question, record};
use crate::app::TestApp;

#[tokio::test]
async fn an_earlier_month_or_year_has_the_same_dates_and_whole_months_stay_whole() {
    let admin = TestApp::shared().await.site().await.admin();
    define(&admin, "").await;

    for (from, to, by, expected) in [
        ("2024-03-01", "2024-03-31", "DAYS", ["2024-01-30", "2024-02-29"]),
        ("2024-03-01", "2024-03-31", "MONTH", ["2024-02-01", "2024-02-29"]),
        ("2024-04-01", "2024-04-30", "MONTH", ["2024-03-01", "2024-03-31"]),
        ("2024-04-02", "2024-04-30", "MONTH", ["2024-03-02", "2024-03-30"]),
        ("2024-03-30", "2024-03-31", "MONTH", ["2024-02-29", "2024-02-29"]),
        ("2025-01-01", "2025-02-28", "YEAR", ["2024-01-01", "2024-02-29"]),
    ] {
        let metric =
            ask(&admin, &format!("from: {from:?}, to: {to:?}"), &format!("previous(by: {by}) {{ from to }}"))
                .await;

        assert_eq!(metric["previous"], json!({"from": expected[0], "to": expected[1]}), "{from} by {by}");
    }
}

#[tokio::test]
async fn so_far_ends_yesterday_with_the_hour_that_it_is_now() {
    // In this zone it is about noon, so the test meets no midnight.
    let offset = i32::from(TimeZone::UTC.to_datetime(Timestamp::now()).hour()) - 12;
    let admin =
        TestApp::shared().await.site_from(json!({"timeZone": format!("Etc/GMT{offset:+}")})).await.admin();
    let event = |hours: i32| json!({"metric": "m", "at": Timestamp::now() - hours.hours(), "user": "ann", "segments": {"a": 1}});
    record(&admin, [30, 24, 21].map(event)).await;

    let fields = "whole: previous { total { count users } } previous(soFar: true) { total { count users } series { count } }";
    let metric = ask(&admin, "lastDays: 1", fields).await;

    assert_eq!(metric["whole"]["total"], json!({"count": 3, "users": 1}));
    assert_eq!(metric["previous"], json!({"total": {"count": 2, "users": null}, "series": [{"count": 2}]}));
    assert_eq!(admin.query(&question("lastDays: 1, where: {a: 1}", fields)).await.code(), "BAD_INPUT");
    let past = ask(&admin, &format!("{JANUARY}, where: {{a: 1}}"), fields).await;
    assert_eq!(past["previous"]["total"], json!({"count": 0, "users": null}));
}

#[tokio::test]
async fn users_that_were_not_kept_are_null_in_funnels_and_cohorts() {
    let admin = TestApp::shared().await.site().await.admin();
    let event = |day| on(day, json!({"user": "ann", "segments": {"a": "x"}}));
    record(&admin, [event(2)]).await;
    define(&admin, r#"usersBy: ["a"]"#).await;
    record(&admin, [event(1), event(3)]).await;
    let (any, some) = (r#"{metric: "m"}"#, r#"{metric: "m", filter: {segment: "a", in: "x"}}"#);
    let range = r#"from: "2024-01-01", to: "2024-01-03""#;

    let answer = admin
        .query(&format!(
            "{{ funnel(steps: [{any} {some} {any}], {range}) {{ users }}
                retention(start: {some}, interval: DAY, {range}) {{ users returned }} }}"
        ))
        .await;

    let cohorts = json!([
        {"users": 1, "returned": [null, 1]}, {"users": null, "returned": [null]}, {"users": null, "returned": []},
    ]);
    assert_eq!(
        answer.data(),
        json!({"funnel": [{"users": 1}, {"users": null}, {"users": null}], "retention": cohorts})
    );
}

#[tokio::test]
async fn a_funnel_or_a_cohort_that_makes_no_sense_is_refused() {
    let site = TestApp::shared().await.site().await;
    define(&site.admin(), "").await;
    let step = r#"{metric: "m"}"#;

    for (caller, field, code) in [
        (site.admin(), format!("funnel(steps: [{step}])"), "BAD_INPUT"),
        (site.admin(), format!("funnel(steps: [{}])", step.repeat(9)), "BAD_INPUT"),
        (site.admin(), format!("funnel(steps: [{step} {step}], withinDays: -1)"), "BAD_INPUT"),
        (site.admin(), format!(r#"funnel(steps: [{step} {{metric: "other"}}])"#), "NOT_FOUND"),
        (site.visitor(), format!("funnel(steps: [{step} {step}])"), "FORBIDDEN"),
        (site.admin(), format!("retention(start: {step}, interval: HOUR)"), "BAD_INPUT"),
        (site.admin(), format!("retention(start: {step}, interval: DAY, lastDays: 9000)"), "LIMIT_EXCEEDED"),
        (
            site.admin(),
            r#"retention(start: {metric: "m", filter: {segment: "b", isNull: true}})"#.into(),
            "BAD_INPUT",
        ),
    ] {
        assert_eq!(caller.query(&format!("{{ {field} {{ users }} }}")).await.code(), code, "{field}");
    }
}
