//! Days, hours and weeks in the site's zone.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::{Value, json};

use super::{ask, column, define, question, record};
use crate::app::{Caller, TestApp};

async fn with_events_at(zone: &str, times: &[&str]) -> Caller {
    let admin = TestApp::shared().await.site_from(json!({"timeZone": zone})).await.admin();
    record(&admin, Value::from_iter(times.iter().map(|at| json!({"metric": "m", "at": at})))).await;
    admin
}

async fn series(admin: &Caller, from: &str, to: &str, interval: &str) -> Vec<Value> {
    let fields = format!("series(interval: {interval}) {{ label start count }}");
    ask(admin, &format!(r#"from: "{from}", to: "{to}""#), &fields).await["series"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_day_that_skips_an_hour_has_23() {
    let admin = with_events_at("America/Detroit", &["2016-03-13T07:00:00Z"]).await;

    let hours = series(&admin, "2016-03-13", "2016-03-13", "HOUR").await;

    assert_eq!(hours.len(), 23);
    assert_eq!(
        hours[2],
        json!({"label": "2016-03-13T03:00-04:00", "start": "2016-03-13T07:00:00.000Z", "count": 1})
    );
}

#[tokio::test]
async fn a_day_that_repeats_an_hour_has_25_with_distinct_labels() {
    let times = ["2020-10-25T00:30:00Z", "2020-10-25T01:30:00Z", "2020-10-25T01:59:59Z"];
    let admin = with_events_at("Europe/Stockholm", &times).await;

    let hours = series(&admin, "2020-10-25", "2020-10-25", "HOUR").await;

    assert_eq!(hours.len(), 25);
    assert_eq!(
        column(&hours[2..4].into(), "label"),
        json!(["2020-10-25T02:00+02:00", "2020-10-25T02:00+01:00"])
    );
    assert_eq!(column(&hours[2..4].into(), "count"), json!([1, 2]));
}

#[tokio::test]
async fn hours_begin_at_the_half_in_a_zone_that_is_off_by_one() {
    let admin = with_events_at("Asia/Tehran", &["2024-01-01T20:45:00Z"]).await;

    let hours = series(&admin, "2024-01-02", "2024-01-02", "HOUR").await;

    assert_eq!(
        hours[0],
        json!({"label": "2024-01-02T00:00+03:30", "start": "2024-01-01T20:30:00.000Z", "count": 1})
    );
}

#[tokio::test]
async fn a_week_that_spans_the_new_year_is_one_bucket() {
    let admin =
        with_events_at("UTC", &["2020-12-28T00:00:00Z", "2021-01-03T23:59:59Z", "2021-01-04T00:00:00Z"])
            .await;

    let weeks = series(&admin, "2020-12-28", "2021-01-03", "WEEK").await;
    let years = series(&admin, "2020-12-28", "2021-01-03", "YEAR").await.into();

    assert_eq!(weeks, [json!({"label": "2020-W53", "start": "2020-12-28T00:00:00.000Z", "count": 2})]);
    assert_eq!((column(&years, "label"), column(&years, "count")), (json!(["2020", "2021"]), json!([1, 1])));
}

#[tokio::test]
async fn an_event_at_midnight_is_on_the_day_that_begins() {
    let admin = with_events_at("Asia/Tokyo", &["2024-03-01T00:00:00+09:00"]).await;

    let days = series(&admin, "2024-02-29", "2024-03-01", "DAY").await;

    assert_eq!(column(&days.into(), "count"), json!([0, 1]));
}

#[tokio::test]
async fn a_late_event_is_on_the_day_that_it_happened() {
    let site = TestApp::shared().await.site().await;
    define(&site.admin(), "record: ANYONE").await;
    let at = Timestamp::now() - 72.hours();
    record(&site.visitor(), json!([{"metric": "m", "at": at}])).await;

    let days = ask(&site.admin(), "lastDays: 7", "series { label count }").await["series"].take();

    let busy: Vec<_> = days.as_array().unwrap().iter().filter(|day| day["count"] != 0).collect();
    assert_eq!(busy, [&json!({"label": TimeZone::UTC.to_datetime(at).date(), "count": 1})]);
}

#[tokio::test]
async fn previous_is_as_many_days_before() {
    let admin =
        with_events_at("UTC", &["2024-02-26T12:00:00Z", "2024-02-27T12:00:00Z", "2024-03-01T12:00:00Z"])
            .await;

    let metric =
        ask(&admin, r#"from: "2024-03-01", to: "2024-03-03""#, "previous { from to total { count } }").await;

    assert_eq!(metric["previous"], json!({"from": "2024-02-27", "to": "2024-02-29", "total": {"count": 1}}));
}

#[tokio::test]
async fn a_range_that_makes_no_sense_or_too_many_buckets_is_refused() {
    let admin = with_events_at("Pacific/Kiritimati", &["2024-01-01T12:00:00Z"]).await;
    let all_time = r#"from: "0001-01-01", to: "9998-12-31""#;
    let two_years = r#"from: "2023-01-01", to: "2024-12-31""#;
    let three_series =
        ["a", "b", "c"].map(|name| format!("{name}: series(interval: HOUR) {{ count }}")).join(" ");

    for (range, fields, code) in [
        (r#"from: "2024-02-01", to: "2024-01-01""#, "name", "BAD_INPUT"),
        (r#"from: "2024-02-01", lastDays: 3"#, "name", "BAD_INPUT"),
        ("lastDays: 0", "name", "BAD_INPUT"),
        ("lastDays: 2147483647", "name", "BAD_INPUT"),
        (all_time, "previous { name }", "BAD_INPUT"),
        (all_time, "series(interval: HOUR) { count }", "LIMIT_EXCEEDED"),
        (two_years, &three_series, "LIMIT_EXCEEDED"),
    ] {
        assert_eq!(admin.query(&question(range, fields)).await.code(), code, "{range} {fields}");
    }
    assert_eq!(ask(&admin, all_time, "total { count }").await, json!({"total": {"count": 1}}));
}
