//! Measures of lists, and groups by period.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use super::{ask, define, save, things};
use crate::app::TestApp;

#[tokio::test]
async fn a_list_is_measured_whole_under_each_parent() {
    let fields = r#"{name: "stars", type: INT} {name: "about", type: REFERENCE, list: true, references: "things", reverse: "reviews"}"#;
    let site = things(fields, "read: ANYONE, visible: {stars: {ne: 1}}").await;
    let reviews = [
        (json!(5), json!(["a"])),
        (json!(4), json!(["a", "b", "a"])),
        (json!(1), json!(["a"])),
        (json!(null), json!(["b"])),
    ];
    let products = ["a", "b", "c"].map(|id| json!({"_id": id}));
    let reviews = reviews.map(|(stars, about)| json!({"stars": stars, "about": about}));
    save(&site.admin(), "things", [&products[..], &reviews].concat()).await;
    let measures =
        r#"totalCount sum(field: "stars") avg(field: "stars") min(field: "stars") top: max(field: "stars")"#;

    let query = format!(
        r#"{{ things_list(filter: {{_id: {{in: ["a", "b", "c"]}}}}, orderBy: {{_id: ASC}}) {{
            nodes {{ reviews(first: 1) {{ {measures} }} }} }} }}"#
    );
    let under = ask(&site.visitor(), &query).await;
    let whole = ask(
        &site.admin(),
        &format!("{{ things_list(filter: {{stars: {{lt: 5}}}}, first: 1) {{ {measures} }} }}"),
    )
    .await;

    let expected = json!([
        {"reviews": {"totalCount": 2, "sum": "9", "avg": 4.5, "min": 4, "top": 5}},
        {"reviews": {"totalCount": 2, "sum": "4", "avg": 4.0, "min": 4, "top": 4}},
        {"reviews": {"totalCount": 0, "sum": null, "avg": null, "min": null, "top": null}},
    ]);
    assert_eq!(under["nodes"], expected);
    assert_eq!(whole, json!({"totalCount": 2, "sum": "5", "avg": 2.5, "min": 1, "top": 4}));
    assert_eq!(site.visitor().query(r#"{ things_list { sum(field: "about") } }"#).await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn times_are_grouped_by_the_periods_of_the_sites_zone() {
    // Around a change of the clocks, a new year whose first week is the last one's, and a change of 2024 in Kazakhstan.
    let starts =
        ["2026-10-24T21:10:00Z", "2026-12-31T15:40:00Z", "2024-02-29T15:30:00Z", "1965-06-30T17:00:00Z"];
    let step = |start: &str, n: i32| start.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(50) * n;
    let times =
        starts.iter().cartesian_product(0..12).map(|(start, n)| step(start, n)).sorted().collect_vec();
    for zone in ["Europe/Berlin", "Asia/Kolkata", "Asia/Almaty", "America/St_Johns", "UTC"] {
        let admin = TestApp::shared().await.site_from(json!({"timeZone": zone})).await.admin();
        admin.query(&define("things", r#"{name: "at", type: DATETIME}"#, "")).await.data();
        save(&admin, "things", times.iter().map(|at| json!({"at": at})).chain([json!({})]).collect_vec())
            .await;
        let forms =
            [("year", "%Y"), ("month", "%Y-%m"), ("week", "%G-W%V"), ("day", "%F"), ("hour", "%FT%H:00%:z")];
        for (period, form) in forms {
            let name = format!("at.{period}");
            let groups =
                ask(&admin, &format!(r#"{{ things_aggregate(groupBy: ["{name}"]) {{ key count }} }}"#)).await;

            let label = |at: &Timestamp| {
                at.to_zoned_datetime(TimeZone::get(zone).unwrap()).strftime(form).to_string()
            };
            let labels = [Value::Null].into_iter().chain(times.iter().map(label).map_into());
            let expected = labels
                .dedup_with_count()
                .map(|(count, label)| json!({"key": {&name: label}, "count": count}));
            assert_eq!(groups, Value::from_iter(expected), "{zone}");
        }
    }
}

#[tokio::test]
async fn days_are_grouped_too_and_a_list_once_in_each_period() {
    let admin = things(r#"{name: "days", type: DATE, list: true} {name: "n", type: INT}"#, "").await.admin();
    let days = [
        json!(["2026-01-01", "2026-01-31", "2026-02-01"]),
        json!(["2026-02-28"]),
        json!([]),
        json!(["0001-01-01", "9999-12-31"]),
    ];
    save(&admin, "things", days.map(|days| json!({"days": days}))).await;

    let query = r#"{ things_aggregate(groupBy: ["_createdDate.year", "days.month"],
        orderBy: [{by: KEY, field: "days.month", direction: DESC}]) { key count } }"#;
    let groups = ask(&admin, query).await;

    let months =
        groups.as_array().unwrap().iter().map(|group| json!([group["key"]["days.month"], group["count"]]));
    assert_eq!(
        Value::from_iter(months),
        json!([["9999-12", 1], ["2026-02", 2], ["2026-01", 1], ["0001-01", 1], [null, 1]])
    );
    let last = r#"{ things_aggregate(groupBy: ["days.day"], orderBy: [{by: KEY, direction: DESC}], first: 1) { key } }"#;
    assert_eq!(ask(&admin, last).await, json!([{"key": {"days.day": "9999-12-31"}}]));
    for (name, fault) in [("days.hour", "no hour"), ("days.decade", "no period"), ("n.day", "no periods")] {
        let answer =
            admin.query(&format!(r#"{{ things_aggregate(groupBy: ["{name}"]) {{ count }} }}"#)).await;
        assert!(answer.code() == "BAD_INPUT" && answer.message().contains(fault), "{}", answer.text);
    }
}
