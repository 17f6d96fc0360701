//! Writers that keep going through a fault, and remember what each write was told.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::app::{Caller, Site, eventually};

pub const DEFINITIONS: &str = r#"mutation {
    createCollection(input: {name: "notes", fields: [{name: "n", type: INT}]}) { name }
    counters: createCollection(input: {name: "counters", fields: [{name: "n", type: INT}]}) { name }
    defineMetric(input: {name: "views", segments: ["n"]}) { name }
}"#;

/// None of these has a key by which the server could tell a repeat, so one applied twice shows twice.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Insert,
    Increment,
    Record,
}

#[derive(Debug)]
struct Write {
    kind: Kind,
    n: usize,
    /// Otherwise it may or may not have happened.
    acknowledged: bool,
}

/// What the writes of a load were told.
#[derive(Debug, Default, PartialEq)]
pub struct Failures {
    /// Answered with `UNAVAILABLE` or `TIMEOUT`.
    pub unknown: usize,
    /// Sent, but not answered.
    pub dropped: usize,
}

pub struct Load {
    writers: JoinSet<(Vec<Write>, Failures)>,
    acknowledged: Arc<AtomicUsize>,
    stop: CancellationToken,
}

impl Load {
    /// `servers` is one site as each server has it. Like a load balancer, a writer tries those that are ready.
    pub async fn start(servers: &[Site]) -> Self {
        servers[0].admin().insert("counters", json!({"_id": "all", "n": 0})).await;
        let mut load =
            Self { writers: JoinSet::new(), acknowledged: Arc::default(), stop: CancellationToken::new() };
        let numbers = Arc::new(AtomicUsize::new(0));
        for kind in [Kind::Insert, Kind::Increment, Kind::Record].repeat(2) {
            let (servers, numbers) = (servers.to_vec(), numbers.clone());
            let (stop, count) = (load.stop.clone(), load.acknowledged.clone());
            load.writers.spawn(async move {
                let (mut writes, mut failures) = (Vec::new(), Failures::default());
                while !stop.is_cancelled() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    let n = numbers.fetch_add(1, Ordering::Relaxed);
                    let site = &servers[n % servers.len()];
                    if site.app.probe("/readyz").await == Some(200) {
                        let acknowledged = send(&site.admin(), kind, n, &mut failures).await;
                        count.fetch_add(acknowledged.into(), Ordering::Relaxed);
                        writes.push(Write { kind, n, acknowledged });
                    }
                }
                (writes, failures)
            });
        }
        load.progress().await;
        load
    }

    /// Waits until more writes have been acknowledged than can have been under way.
    pub async fn progress(&self) {
        let target = self.acknowledged.load(Ordering::Relaxed) + 30;
        eventually("writes succeed", async || self.acknowledged.load(Ordering::Relaxed) >= target).await;
    }

    /// Stops, and checks that the site has each acknowledged write once, and no other write twice.
    pub async fn check(self, site: &Site) -> Failures {
        self.progress().await;
        self.stop.cancel();
        let (mut writes, mut failures) = (Vec::new(), Failures::default());
        for (written, failed) in self.writers.join_all().await {
            writes.extend(written);
            failures = Failures {
                unknown: failures.unknown + failed.unknown,
                dropped: failures.dropped + failed.dropped,
            };
        }
        let numbers = |kind, all: bool| -> BTreeSet<usize> {
            writes
                .iter()
                .filter(|write| write.kind == kind && (all || write.acknowledged))
                .map(|write| write.n)
                .collect()
        };
        let admin = site.admin();
        for (kind, stored) in [(Kind::Insert, inserted(&admin).await), (Kind::Record, recorded(&admin).await)]
        {
            let distinct = BTreeSet::from_iter(stored.iter().copied());
            assert_eq!(distinct.len(), stored.len(), "some {kind:?} was applied twice");
            assert!(numbers(kind, false).is_subset(&distinct), "an acknowledged {kind:?} is lost");
            assert!(distinct.is_subset(&numbers(kind, true)), "a stored {kind:?} was never sent");
        }
        let counter =
            number(&admin.query(r#"{ counters_get(id: "all") { n } }"#).await.data()["counters_get"]["n"]);
        let possible = numbers(Kind::Increment, false).len()..=numbers(Kind::Increment, true).len();
        assert!(possible.contains(&counter), "the counter is {counter}, after {possible:?} increments");
        failures
    }
}

async fn send(admin: &Caller, kind: Kind, n: usize, failures: &mut Failures) -> bool {
    let field = match kind {
        Kind::Insert => format!("notes_insert(item: {{n: {n}}}) {{ _id }}"),
        Kind::Increment => r#"counters_update(id: "all", increment: {n: 1}) { n }"#.to_owned(),
        Kind::Record => {
            format!(r#"recordEvents(events: [{{metric: "views", segments: {{n: {n}}}}}]) {{ recorded }}"#)
        }
    };
    match admin.try_query_with(&format!("mutation {{ {field} }}"), json!({})).await {
        Ok(answer) if answer.is_ok() => return true,
        Ok(answer) => {
            assert!(matches!(answer.code(), "UNAVAILABLE" | "TIMEOUT"), "{kind:?}: {}", answer.text);
            failures.unknown += 1;
        }
        Err(error) => failures.dropped += usize::from(!error.is_connect()),
    }
    false
}

async fn inserted(admin: &Caller) -> Vec<usize> {
    let page = "query($after: String) { notes_list(first: 1000, after: $after) { nodes { n } pageInfo { endCursor } } }";
    let (mut numbers, mut after) = (Vec::new(), Value::Null);
    loop {
        let list = admin.query_with(page, json!({"after": after})).await.data()["notes_list"].take();
        let Some(nodes) = list["nodes"].as_array().filter(|nodes| !nodes.is_empty()) else { return numbers };
        numbers.extend(nodes.iter().map(|note| number(&note["n"])));
        after = list["pageInfo"]["endCursor"].clone();
    }
}

async fn recorded(admin: &Caller) -> Vec<usize> {
    let page = r#"query($skip: Int!) {
        metric(name: "views") { breakdown(segment: "n", first: 1000, offset: $skip) { rows { value count } } }
    }"#;
    let mut numbers = Vec::new();
    for skip in (0..).step_by(1000) {
        let rows =
            admin.query_with(page, json!({"skip": skip})).await.data()["metric"]["breakdown"]["rows"].take();
        let Some(rows) = rows.as_array().filter(|rows| !rows.is_empty()) else { break };
        for row in rows {
            numbers.extend(vec![
                row["value"].as_str().unwrap().parse::<usize>().unwrap();
                number(&row["count"])
            ]);
        }
    }
    numbers
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}
