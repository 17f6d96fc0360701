//! Random events in random zones and batches, and random questions: before the fold, during it and after.

use std::collections::BTreeMap;

use bson::{Bson, doc};
use itertools::Itertools;
use jiff::civil::{Weekday, date};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{
    FOLD_AT_ONCE, FOLD_NEVER, PATIENT, define, folded,
    plain_count::{Event, Group, MEASURES},
    random_filter::Filter,
    record,
};
use crate::app::{Caller, Site, TestApp, eventually};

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

/// One site, and all that was recorded for it.
struct Trial {
    site: Site,
    zone: TimeZone,
    users_by_combination: bool,
    random: StdRng,
    events: Vec<Event>,
}

fn random_event(random: &mut StdRng) -> Event {
    let first: Timestamp = "2017-09-28T00:00:00Z".parse().unwrap();
    let segments = SEGMENTS.map(|(name, values)| (name, random.random_range(0..values).to_string()));
    Event {
        segments: BTreeMap::from_iter(segments.into_iter().filter(|_| random.random_bool(0.7))),
        at: first + (15 * random.random_range(0..DAYS * 96)).minutes(),
        user: random.random_bool(0.8).then(|| random.random_range(0..40).to_string()),
        count: random.random_range(1..4),
        cents: random.random_bool(0.7).then(|| random.random_range(-500..5_000)),
    }
}

impl Trial {
    async fn record(&mut self, admin: &Caller) {
        let random = &mut self.random;
        // The largest batches are sorted by month before they are folded.
        let most = *[150, 150, 900].choose(random).unwrap();
        let batch = (0..random.random_range(1..most)).map(|_| random_event(random)).collect_vec();
        let inputs = batch.iter().zip(self.events.len()..).map(|(event, number)| {
            let mut input = event.input();
            input["id"] = json!(random.random_bool(0.1).then(|| number.to_string()));
            input
        });
        record(admin, Value::from_iter(inputs)).await;
        self.events.extend(batch);
    }

    /// A query, and the answer of a plain count.
    fn question(&mut self, has_all_users: bool) -> (String, Value) {
        let Self { zone, random, events, users_by_combination, .. } = self;
        let filters = [(); 5].map(|()| Filter::random(random, &SEGMENTS));
        let intervals = ["HOUR", "DAY", "WEEK", "MONTH", "YEAR"];
        let interval = *intervals[usize::from(filters[0].segments().count() > 0)..].choose(random).unwrap();
        let week_start = *[Weekday::Monday, Weekday::Saturday, Weekday::Sunday].choose(random).unwrap();
        let from = date(2017, 9, 25) + random.random_range(0..DAYS).days();
        let longest = if interval == "HOUR" || random.random_bool(0.3) { 10 } else { 80 };
        let to = from + random.random_range(0..longest).days();
        let keeps_users =
            |segments: Vec<&str>| *users_by_combination || segments.iter().all(|name| *name == "a");
        let all = Group { events: events.iter().collect(), zone, from, to, keeps_users: true, week_start };
        let groups = filters.each_ref().map(|filter| Group {
            keeps_users: keeps_users(filter.segments().collect()),
            ..all.only(|event| (from..=to).contains(&all.day_of(event)) && filter.matches(event))
        });

        let segment = SEGMENTS.choose(random).unwrap().0;
        let rows_keep_users = keeps_users(filters[0].segments().chain([segment]).collect());
        let order = *["USERS", "COUNT", "SUM"][usize::from(!rows_keep_users || !has_all_users)..]
            .choose(random)
            .unwrap();
        let (offset, first) = (random.random_range(0..3), random.random_range(0..6));
        let (steps, within_days) = (random.random_range(2..=4), random.random_range(0..12));
        let (cohorts, returning) = (*intervals[1..].choose(random).unwrap(), random.random_range(1..=2));
        let range = format!(r#"from: "{from}", to: "{to}""#);
        let week = format!("weekStart: {}", format!("{week_start:?}").to_uppercase());
        let step = |at: usize| format!(r#"{{metric: "m", filter: {}}}"#, filters[at].list());
        let query = format!(
            r#"{{
            metric(name: "m", {range}, {}) {{
                complete total {{ {MEASURES} }} series(interval: {interval}, {week}) {{ label {MEASURES} }}
                breakdown(segment: "{segment}", orderBy: {order}, offset: {offset}, first: {first}) {{
                    complete distinct other {{ count sum }}
                    rows {{ value {MEASURES} series(interval: WEEK, {week}) {{ label {MEASURES} }} }}
                }}
            }}
            funnel(steps: [{}], {range}, withinDays: {within_days}) {{ users }}
            retention(start: {}, returning: {}, interval: {cohorts}, {week}, {range}) {{ label users returned }}
            }}"#,
            filters[0].arguments(),
            (1..=steps).map(step).join(" "),
            step(1),
            if returning == 1 { "null".into() } else { step(returning) },
        );
        let expected = json!({
            "metric": {
                "complete": true,
                "total": groups[0].measures(),
                "series": groups[0].series(interval),
                "breakdown": groups[0].breakdown(segment, rows_keep_users, order, offset, first),
            },
            "funnel": Group::funnel(&groups[1..=steps], within_days),
            "retention": groups[1].retention(&groups[returning], cohorts),
        });
        (query, expected)
    }

    async fn check(&mut self, admin: &Caller) {
        let (query, expected) = self.question(true);
        assert_eq!(admin.query(&query).await.data(), expected, "in {:?}: {query}", self.zone.iana_name());
    }
}

/// Makes every day look as if it had been folded when events that lack a segment were counted only in the totals.
async fn forget_rests(app: &TestApp) {
    let physical =
        app.physical_collections().await.into_iter().find(|it| it.name() == "default-1@splits").unwrap();
    for (_, mut head) in app.stored(doc! {"_id": {"$regex": "@0_"}}).await {
        for (_, notes) in head.iter_mut().filter(|(name, _)| name.starts_with('n')) {
            let Bson::Binary(notes) = notes else { continue };
            // The key of a rest has bit 31, so its varint ends like this.
            let ends =
                notes.bytes.windows(4).positions(|bytes| bytes == [0x80, 0x80, 0x80, 0x08]).collect_vec();
            ends.into_iter().for_each(|at| notes.bytes[at + 3] = 0x09);
        }
        head.insert("version", head.get_i64("version").unwrap() + 1);
        physical.replace_one(doc! {"_id": head.get_str("_id").unwrap()}, &head).await.unwrap();
    }
}

/// Takes from `expected` the extremes and users that `answer` does not know, and counts them.
fn drop_unknown(expected: &mut Value, answer: &Value, may_be_null: bool) -> usize {
    match expected {
        Value::Array(all) => {
            all.iter_mut().zip(0..).map(|(it, at)| drop_unknown(it, &answer[at], may_be_null)).sum()
        }
        Value::Object(all) => {
            let may_be_null = |name: &str| ["min", "max", "users", "returned"].contains(&name);
            all.iter_mut().map(|(name, it)| drop_unknown(it, &answer[name], may_be_null(name))).sum()
        }
        _ => usize::from(may_be_null && answer.is_null() && !expected.take().is_null()),
    }
}

#[tokio::test]
async fn random_questions_get_the_answers_of_a_plain_count() {
    let idle = TestApp::start_with(&[FOLD_NEVER, PATIENT].concat()).await;
    let mut trials = Vec::new();
    for (zone, seed) in ZONES.into_iter().zip(0..) {
        let (site, zone) = (idle.site_from(json!({"timeZone": zone})).await, TimeZone::get(zone).unwrap());
        let (users_by_combination, admin) = (seed % 3 > 0, site.admin());
        define(&admin, &format!("{DEFINITION}, usersByCombination: {users_by_combination}")).await;
        let mut trial = Trial {
            site,
            zone,
            users_by_combination,
            random: StdRng::seed_from_u64(seed),
            events: Vec::new(),
        };
        for _ in 0..4 {
            trial.record(&admin).await;
            trial.check(&admin).await;
        }
        trials.push(trial);
    }
    assert!(idle.stored(doc! {"born": {"$exists": true}}).await.is_empty(), "nothing is folded yet");

    // With so little room, most folds leave a remainder.
    let eager =
        TestApp::start_on(&idle.uri, &[FOLD_AT_ONCE, PATIENT, ["--fold-bytes", "200000"]].concat()).await;
    for trial in &mut trials {
        // Events that `idle` accepts wait beside the splits until `eager` folds again.
        let admins = [trial.site.on(&idle).admin(), trial.site.on(&eager).admin()];
        for round in 0..4 {
            trial.record(&admins[round % 2]).await;
            let admin = admins.choose(&mut trial.random).unwrap();
            trial.check(admin).await;
        }
        folded(&eager).await;
        for admin in admins.iter().cycle().take(10) {
            trial.check(admin).await;
        }
    }

    eventually("all is folded", async || eager.stored(doc! {"pending": {"$exists": true}}).await.is_empty())
        .await;
    forget_rests(&eager).await;
    let mut unknown = 0;
    for trial in &mut trials {
        for _ in 0..8 {
            let (query, mut expected) = trial.question(false);
            let answer = trial.site.admin().query(&query).await.data();
            unknown += drop_unknown(&mut expected, &answer, false);
            assert_eq!(answer, expected, "by subtraction: {query}");
        }
    }
    assert!(unknown > 0, "some figures came by subtraction");
}
