//! Random visitors around midnights and clock changes, through two servers, a crash and a move, against a plain count.

use std::collections::BTreeMap;

use futures::future::join_all;
use itertools::Itertools;
use jiff::civil::{Date, Weekday, date};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{FIREFOX, QUICK, TRACK, collect, counted};
use crate::app::{Site, TestApp};
use crate::metrics::plain_count::{Event, Group, MEASURES};
use crate::metrics::random_filter::Filter;
use crate::sites::shop::move_to;

/// Each with the eve of a change of its clocks. São Paulo's skip and repeat the hour at midnight.
const ZONES: [(&str, Date); 4] = [
    ("America/Sao_Paulo", date(2017, 10, 14)),
    ("America/Sao_Paulo", date(2018, 2, 17)),
    ("Europe/Berlin", date(2018, 3, 24)),
    ("Australia/Lord_Howe", date(2018, 3, 31)),
];
/// In seconds. A visit ends after more than 1,800.
const PAUSES: [i64; 9] = [1, 40, 600, 1_200, 1_799, 1_800, 1_801, 4_000, 70_000];
const VISITORS: usize = 14;
const VIEWS: usize = 12;

#[derive(Clone)]
struct View {
    at: Timestamp,
    page: u32,
    source: Option<u32>,
    campaign: Option<u32>,
}

fn random_views(random: &mut StdRng, eve: Timestamp) -> Vec<View> {
    let mut at = eve + random.random_range(0..3 * 3600).seconds();
    let view = |_| {
        at += PAUSES.choose(random).unwrap().seconds();
        let [source, campaign] =
            [0.6, 0.3].map(|chance| random.random_bool(chance).then(|| random.random_range(0..3)));
        View { at, page: random.random_range(0..4), source, campaign }
    };
    (0..VIEWS).map(view).collect()
}

/// Every other visitor has a name.
fn body(visitor: usize, view: &View) -> Value {
    let labels = [("source", view.source), ("campaign", view.campaign)];
    let query = labels.iter().filter_map(|(name, value)| Some(format!("utm_{name}={}", (*value)?))).join("&");
    json!({
        "url": format!("/{}?{query}", view.page), "at": view.at, "address": format!("192.0.2.{visitor}"), "userAgent": FIREFOX,
        "user": visitor.is_multiple_of(2).then(|| visitor.to_string()),
    })
}

/// The events of `pageviews` and of `visits`.
fn plain_events(visitors: &[&[View]], zone: &TimeZone) -> [Vec<Event>; 2] {
    let (mut page_views, mut visits) = (Vec::new(), Vec::new());
    for (visitor, views) in visitors.iter().enumerate() {
        for visit in views.chunk_by(|a, b| b.at.duration_since(a.at).as_secs() <= 1_800) {
            let event = |view: &View| {
                let day = (visitor % 2 == 1).then(|| zone.to_datetime(view.at).date());
                let labels = [("source", visit[0].source), ("campaign", visit[0].campaign)];
                let mut segments = BTreeMap::from_iter(
                    labels.iter().filter_map(|(name, it)| Some((*name, (*it)?.to_string()))),
                );
                segments.insert("page", format!("/{}", view.page));
                Event {
                    at: view.at,
                    user: Some(format!("{visitor} {day:?}")),
                    count: 1,
                    cents: None,
                    segments,
                }
            };
            page_views.extend(visit.iter().map(event));
            let seconds = visit[visit.len() - 1].at.duration_since(visit[0].at).as_secs();
            let mut whole = Event { cents: Some(100 * seconds), ..event(&visit[0]) };
            whole.segments.insert("bounced", (visit.len() == 1).to_string());
            visits.push(whole);
        }
    }
    [page_views, visits]
}

async fn check(site: &Site, random: &mut StdRng, events: &[Vec<Event>; 2], zone: &TimeZone, eve: Date) {
    counted(site, events[0].len()).await;
    for (metric, events) in ["pageviews", "visits"].into_iter().zip(events).cycle().take(8) {
        let filter = Filter::random(random, &[("source", 3), ("campaign", 3)]);
        let segment =
            *["page", "source", "bounced"][..2 + usize::from(metric == "visits")].choose(random).unwrap();
        let (from, to) = (eve + random.random_range(0..2).days(), eve + random.random_range(1..12).days());
        let query = format!(
            r#"{{ metric(name: "{metric}", from: "{from}", to: "{to}", {}) {{
                total {{ {MEASURES} }} series {{ label {MEASURES} }}
                breakdown(segment: "{segment}", orderBy: USERS) {{
                    complete distinct other {{ count sum }} rows {{ value {MEASURES} series(interval: WEEK) {{ label {MEASURES} }} }}
                }}
            }} }}"#,
            filter.arguments()
        );

        let all = Group {
            events: events.iter().collect(),
            zone,
            from,
            to,
            keeps_users: true,
            week_start: Weekday::Monday,
        };
        let group = all.only(|event| (from..=to).contains(&all.day_of(event)) && filter.matches(event));
        let breakdown = group.breakdown(segment, true, "USERS", 0, 10);
        let expected =
            json!({"total": group.measures(), "series": group.series("DAY"), "breakdown": breakdown});
        assert_eq!(site.admin().query(&query).await.data()["metric"], expected, "from {eve}: {query}");
    }
}

#[tokio::test]
async fn visits_are_those_of_a_plain_count() {
    let first = TestApp::start_with(&QUICK).await;
    let servers = [first.another().await, first];
    for ((zone, eve), seed) in ZONES.into_iter().zip(0..) {
        let (site, zone) =
            (servers[0].site_from(json!({"timeZone": zone})).await, TimeZone::get(zone).unwrap());
        site.admin().query(TRACK).await.data();
        let (mut random, evening) =
            (StdRng::seed_from_u64(seed), zone.to_timestamp(eve.at(22, 0, 0, 0)).unwrap());
        let visitors = (0..VISITORS).map(|_| random_views(&mut random, evening)).collect_vec();

        for step in 0..VIEWS {
            let admins =
                (0..VISITORS).map(|_| site.on(servers.choose(&mut random).unwrap()).admin()).collect_vec();
            join_all(
                admins.iter().enumerate().map(|(at, admin)| collect(admin, body(at, &visitors[at][step]))),
            )
            .await;
            match step {
                // It dies with views that it has acknowledged, and perhaps in the middle of a join.
                3 => servers[1].restart().await,
                7 if seed % 2 == 0 => _ = move_to(&site, "storage: DEDICATED").await,
                5 | 11 => {
                    let sent = visitors.iter().map(|views| &views[..=step]).collect_vec();
                    check(&site, &mut random, &plain_events(&sent, &zone), &zone, eve).await;
                }
                _ => {}
            }
        }
    }
}
