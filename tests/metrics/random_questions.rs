//! Random events in random zones and batches, and random questions: before the fold, during it and after.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{Timestamp, ToSpan, civil::date, tz::TimeZone};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{
    FOLD_AT_ONCE, FOLD_NEVER, ask, define, folded,
    plain_count::{Event, Group, MEASURES},
    record,
};
use crate::app::{Caller, TestApp};

const ZONES: [&str; 6] = [
    "UTC",
    "America/Sao_Paulo",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "America/St_Johns",
    "Pacific/Kiritimati",
];
const SEGMENTS: [(&str, u32); 3] = [("a", 5), ("b", 3), ("c", 80)];
const DEFINITION: &str =
    r#"segments: ["c", "a", "b"], combinations: [["b", "a", "c"], ["a", "b"]], usersBy: ["a"]"#;
/// From the end of September 2017, which takes in four clock changes and a new year.
const DAYS: i64 = 110;

fn random_segments(
    random: &mut StdRng,
    among: &[(&'static str, u32)],
    chance: f64,
) -> BTreeMap<&'static str, String> {
    let all =
        among.iter().map(|&(name, values)| (name, random.random_range(0..values).to_string())).collect_vec();
    all.into_iter().filter(|_| random.random_bool(chance)).collect()
}

fn random_event(random: &mut StdRng) -> Event {
    let first: Timestamp = "2017-09-28T00:00:00Z".parse().unwrap();
    Event {
        segments: random_segments(random, &SEGMENTS, 0.85),
        at: first + (15 * random.random_range(0..DAYS * 96)).minutes(),
        user: random.random_bool(0.8).then(|| random.random_range(0..40).to_string()),
        count: random.random_range(1..4),
        cents: random.random_bool(0.7).then(|| random.random_range(-500..5_000)),
    }
}

async fn record_random(admin: &Caller, random: &mut StdRng, events: &mut Vec<Event>) {
    let batch = (0..random.random_range(1..150)).map(|_| random_event(random)).collect_vec();
    let inputs = batch.iter().zip(events.len()..).map(|(event, number)| {
        let mut input = event.input();
        input["id"] = json!(random.random_bool(0.2).then(|| number.to_string()));
        input
    });
    record(admin, Value::from_iter(inputs)).await;
    events.extend(batch);
}

async fn check_random(admin: &Caller, random: &mut StdRng, events: &[Event], zone: &TimeZone) {
    let conditions = random_segments(random, &SEGMENTS[..2], 0.3);
    let intervals = ["HOUR", "DAY", "WEEK", "MONTH", "YEAR"];
    let interval = *intervals[usize::from(!conditions.is_empty())..].choose(random).unwrap();
    let from = date(2017, 9, 25) + random.random_range(0..DAYS).days();
    let to = from + random.random_range(0..if interval == "HOUR" { 20 } else { 80 }).days();
    let segment = SEGMENTS.choose(random).unwrap().0;
    let keeps_users = conditions.keys().all(|name| *name == "a");
    let rows_keep_users = keeps_users && segment == "a";
    let order = *["USERS", "COUNT", "SUM"][usize::from(!rows_keep_users)..].choose(random).unwrap();
    let (offset, first) = (random.random_range(0..3), random.random_range(0..6));

    let conditions_text = conditions.iter().map(|(name, value)| format!("{name}: {value:?}")).join(" ");
    let arguments = format!(r#"from: "{from}", to: "{to}", where: {{{conditions_text}}}"#);
    let fields = format!(
        r#"complete total {{ {MEASURES} }} series(interval: {interval}) {{ label {MEASURES} }}
        breakdown(segment: "{segment}", orderBy: {order}, offset: {offset}, first: {first}) {{
            complete distinct other {{ count sum }}
            rows {{ value {MEASURES} series(interval: WEEK) {{ label {MEASURES} }} }}
        }}"#
    );
    let answer = ask(admin, &arguments, &fields).await;

    let all = Group { events: events.iter().collect(), zone, from, to, keeps_users };
    let group = all.only(|event| {
        (from..=to).contains(&all.day_of(event))
            && conditions.iter().all(|(name, value)| event.segments.get(name) == Some(value))
    });
    let expected = json!({
        "complete": true,
        "total": group.measures(),
        "series": group.series(interval),
        "breakdown": group.breakdown(segment, rows_keep_users, order, offset, first),
    });
    assert_eq!(answer, expected, "in {:?}: {arguments} {fields}", zone.iana_name());
}

#[tokio::test]
async fn random_questions_get_the_answers_of_a_plain_count() {
    let idle = TestApp::start_with(&FOLD_NEVER).await;
    let mut sites = Vec::new();
    for (zone, seed) in ZONES.into_iter().zip(0..) {
        let (site, zone) = (idle.site_from(json!({"timeZone": zone})).await, TimeZone::get(zone).unwrap());
        let (mut random, mut events, admin) = (StdRng::seed_from_u64(seed), Vec::new(), site.admin());
        define(&admin, DEFINITION).await;
        for _ in 0..4 {
            record_random(&admin, &mut random, &mut events).await;
            check_random(&admin, &mut random, &events, &zone).await;
        }
        sites.push((site, zone, random, events));
    }
    assert!(idle.stored(bson::doc! {"born": {"$exists": true}}).await.is_empty(), "nothing is folded yet");

    // With so little room, most folds leave a remainder.
    let eager = TestApp::start_on(&idle.uri, &[FOLD_AT_ONCE, ["--fold-bytes", "60000"]].concat()).await;
    for (site, zone, mut random, mut events) in sites {
        // Events that `idle` accepts wait beside the splits until `eager` folds again.
        let admins = [site.on(&idle).admin(), site.on(&eager).admin()];
        for round in 0..6 {
            record_random(&admins[round % 2], &mut random, &mut events).await;
            check_random(admins.choose(&mut random).unwrap(), &mut random, &events, &zone).await;
        }
        folded(&eager).await;
        for admin in admins.iter().cycle().take(8) {
            check_random(admin, &mut random, &events, &zone).await;
        }
    }
}
