//! Writers that keep a ledger of what was acknowledged, to compare with what a site holds afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::shop::RECORD;
use crate::app::{Caller, Site, eventually};

pub struct Traffic {
    writers: Vec<JoinHandle<Ledger>>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    stop: AtomicBool,
    rounds: AtomicUsize,
}

#[derive(Default)]
pub struct Ledger {
    /// Whether each item exists; `None` after a write whose outcome is unknown.
    items: BTreeMap<String, Option<bool>>,
    increments: u64,
    unknown_increments: u64,
    events: Vec<Value>,
    unknown_events: Vec<Value>,
    /// What each request that failed was told.
    pub failures: Vec<String>,
}

impl Traffic {
    /// The site must be a shop with no sales by these writers yet. Each of `sites` is it, on some server.
    pub async fn start(sites: &[Site]) -> Self {
        sites[0].admin().insert("products", json!({"_id": "counter", "stock": 0})).await;
        sites[0].admin().query(r#"mutation { defineMetric(input: {name: "write"}) { name } }"#).await.data();
        let signals = Arc::<Signals>::default();
        let callers = sites.iter().map(Site::admin);
        let writers =
            callers.enumerate().map(|(writer, caller)| tokio::spawn(write(writer, caller, signals.clone())));
        let traffic = Self { writers: writers.collect(), signals };
        traffic.flows().await;
        traffic
    }

    /// Waits for some more writes of every kind.
    pub async fn flows(&self) {
        let enough = self.signals.rounds.load(Relaxed) + 3 * self.writers.len();
        eventually("the writers get on", async || self.signals.rounds.load(Relaxed) >= enough).await;
    }

    pub async fn stop(self) -> Ledger {
        self.flows().await;
        self.signals.stop.store(true, Relaxed);
        let mut all = Ledger::default();
        for writer in self.writers {
            let ledger = writer.await.unwrap();
            all.items.extend(ledger.items);
            all.increments += ledger.increments;
            all.unknown_increments += ledger.unknown_increments;
            all.events.extend(ledger.events);
            all.unknown_events.extend(ledger.unknown_events);
            all.failures.extend(ledger.failures);
        }
        all
    }
}

async fn write(writer: usize, caller: Caller, signals: Arc<Signals>) -> Ledger {
    let mut ledger = Ledger::default();
    for round in (0..).take_while(|_| !signals.stop.load(Relaxed)) {
        let id = format!("w{writer}-{round}");
        // Every other item is removed, and its unique code passes to the next.
        let insert = format!(
            r#"mutation {{ products_insert(item: {{_id: "{id}", code: "w{writer}-{}"}}) {{ _id }} }}"#,
            round / 2
        );
        let inserted = ledger.send(&caller, &insert, json!({})).await;
        ledger.items.insert(id.clone(), inserted.then_some(true));

        let increment = r#"mutation { products_update(id: "counter", increment: {stock: 1}) { _id } }"#;
        match ledger.send(&caller, increment, json!({})).await {
            true => ledger.increments += 1,
            false => ledger.unknown_increments += 1,
        }
        let event = json!({"metric": "write", "id": id, "user": id});
        match ledger.send(&caller, RECORD, json!({"events": [event]})).await {
            true => ledger.events.push(event),
            false => ledger.unknown_events.push(event),
        }
        if inserted {
            let read = caller.query(&format!(r#"{{ products_get(id: "{id}") {{ _id }} }}"#)).await;
            match read.is_ok() {
                true => {
                    assert_eq!(read.data()["products_get"]["_id"], id, "an acknowledged insert was not read")
                }
                false => ledger.failures.push(read.text),
            }
        }
        if inserted && round % 2 == 0 {
            let remove = format!(r#"mutation {{ products_remove(id: "{id}") {{ _id }} }}"#);
            let removed = ledger.send(&caller, &remove, json!({})).await;
            ledger.items.insert(id, removed.then_some(false));
        }
        signals.rounds.fetch_add(1, Relaxed);
    }
    ledger
}

impl Ledger {
    /// Whether the write was acknowledged.
    async fn send(&mut self, caller: &Caller, mutation: &str, variables: Value) -> bool {
        let answer = caller.query_with(mutation, variables).await;
        if !answer.is_ok() {
            self.failures.push(answer.text.clone());
        }
        answer.is_ok()
    }

    /// Nothing that was acknowledged is lost, doubled or brought back.
    pub async fn assert_matches(&self, site: &Site) {
        let (admin, stored) = (site.admin(), written_items(site).await);
        for (id, exists) in &self.items {
            assert!(
                exists.is_none_or(|exists| exists == stored.contains(id)),
                "{id} should exist: {exists:?}"
            );
        }
        assert_eq!(stored.iter().filter(|id| !self.items.contains_key(*id)).collect_vec(), [""; 0]);

        let counted = admin.query(r#"{ products_get(id: "counter") { stock } }"#).await.data();
        let counted = counted["products_get"]["stock"].as_u64().unwrap();
        let possible = self.increments..=self.increments + self.unknown_increments;
        assert!(possible.contains(&counted), "counted {counted}, and not {possible:?}");

        for events in self.events.chunks(1000) {
            let again = admin.query_with(RECORD, json!({"events": events})).await.data();
            assert_eq!(again["recordEvents"], json!({"recorded": 0, "duplicates": events.len()}));
        }
        admin.query_with(RECORD, json!({"events": self.unknown_events})).await.data();
        let events = self.events.len() + self.unknown_events.len();
        let total = admin.query(r#"{ metric(name: "write") { total { count users } } }"#).await.data();
        assert_eq!(total["metric"]["total"], json!({"count": events, "users": events}));
    }
}

async fn written_items(site: &Site) -> BTreeSet<String> {
    let page = r#"query($after: String) {
        products_list(filter: {code: {startsWith: "w"}}, first: 1000, after: $after) { nodes { _id } pageInfo { endCursor } }
    }"#;
    let (mut ids, mut after) = (BTreeSet::new(), Value::Null);
    loop {
        let list =
            site.admin().query_with(page, json!({"after": after})).await.data()["products_list"].take();
        ids.extend(
            list["nodes"].as_array().unwrap().iter().map(|node| node["_id"].as_str().unwrap().to_owned()),
        );
        after = list["pageInfo"]["endCursor"].clone();
        if after.is_null() {
            return ids;
        }
    }
}
