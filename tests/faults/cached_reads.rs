//! No read is older than a write that was acknowledged before it began, though most come from a cache.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Members;
use crate::app::{Caller, Site, TestApp, eventually};
use crate::sites::shop::move_to;

pub const HITS: &str = r#"allot_cache_hits_total{cache="reads"}"#;

const DEFINITIONS: &str = r#"mutation {
    counters: createCollection(input: {
        name: "counters", permissions: {read: ANYONE, visible: {n: {gte: 0}}}, fields: {name: "n", type: INT}
    }) { name }
    links: createCollection(input: {
        name: "links", permissions: {read: ANYONE}
        fields: {name: "to", type: REFERENCE, references: "counters", reverse: "links"}
    }) { name }
}"#;

/// Each reads the counter in another way, and is paired with where its answer has it. With `site`, an answer is not kept
/// whole, but its reads are.
const READS: [(&str, &str); 6] = [
    (r#"{ it: counters_get(id: "it") { n } }"#, "/it/n"),
    ("{ it: counters_list { nodes { n } } }", "/it/nodes/0/n"),
    ("{ it: links_list { nodes { to { n } } } }", "/it/nodes/0/to/n"),
    (r#"{ it: counters_get(id: "it") { n _id } site { id } }"#, "/it/n"),
    ("{ it: links_list { nodes { to { n } } } site { id } }", "/it/nodes/0/to/n"),
    (r#"{ it: counters_aggregate { max(field: "n") } }"#, "/it/0/max"),
];

/// A site whose one counter only goes up.
struct Counter {
    site: Site,
    acknowledged: AtomicI64,
}

impl Counter {
    async fn on(app: &TestApp) -> Self {
        let site = app.site_with(DEFINITIONS).await;
        site.admin().insert("counters", json!({"_id": "it", "n": 0})).await;
        site.admin().insert("links", json!({"to": "it"})).await;
        Self { site, acknowledged: 0.into() }
    }

    /// None if a fault was in its way.
    async fn ask(&self, server: &TestApp, query: &str) -> Option<Value> {
        let answer = self.site.on(server).admin().query(query).await;
        if answer.is_ok() {
            return Some(answer.data());
        }
        assert!(["UNAVAILABLE", "TIMEOUT"].contains(&answer.codes()[0]), "{}", answer.text);
        None
    }

    async fn read(&self, server: &TestApp, turn: usize) {
        let ((query, place), least) = (READS[turn % READS.len()], self.acknowledged.load(SeqCst));
        if let Some(data) = self.ask(server, query).await {
            let seen = data.pointer(place).and_then(Value::as_i64);
            assert!(seen >= Some(least), "{query} gave {data} after {least} was acknowledged");
        }
    }

    /// The reads that follow a write at once are those that a cache would get wrong.
    async fn write_and_read(&self, servers: &[TestApp], turn: usize) {
        let write = r#"mutation { it: counters_update(id: "it", increment: {n: 1}) { n } }"#;
        if let Some(data) = self.ask(&servers[turn % servers.len()], write).await {
            self.acknowledged.fetch_max(data["it"]["n"].as_i64().unwrap(), SeqCst);
        }
        join_all(servers.iter().map(|server| self.read(server, turn))).await;
    }
}

/// Asks until the cache has answered, and returns that answer.
pub async fn cached(caller: &Caller, app: &TestApp, query: &str) -> Value {
    let mut data = Value::Null;
    eventually("the cache answers", async || {
        let before = app.gauge(HITS).await;
        data = caller.query(query).await.data();
        app.gauge(HITS).await > before
    })
    .await;
    data
}

#[tokio::test]
async fn reads_through_three_servers_are_never_stale_whatever_happens() {
    let mut set = Members::start().await;
    let first = TestApp::start_on(&set.uri, &[]).await;
    let servers = [first.another().await, first.another().await, first.clone()];
    let counters = [Counter::on(&first).await, Counter::on(&first).await];
    let ([counter, _], done) = (&counters, CancellationToken::new());

    let writers = counters.iter().map(async |counter| {
        for turn in (0..).take_while(|_| !done.is_cancelled()) {
            counter.write_and_read(&servers, turn).await;
            sleep(Duration::from_millis(400)).await;
        }
    });
    let readers = servers.iter().map(async |server| {
        for turn in (0..).take_while(|_| !done.is_cancelled()) {
            counters[turn / READS.len() % counters.len()].read(server, turn).await;
            sleep(Duration::from_millis(40)).await;
        }
    });
    // Without hits between the faults, the test would prove nothing.
    let settle = async || {
        for server in &servers {
            let (hits, written) = (server.gauge(HITS).await, counter.acknowledged.load(SeqCst));
            eventually("the cache answers, and writes go on", async || {
                server.gauge(HITS).await > hits + 2.0 && counter.acknowledged.load(SeqCst) > written
            })
            .await;
        }
    };
    let faults = async {
        settle().await;
        let primary = set.primary().await;
        set.members[primary].kill();
        settle().await;
        set.members[primary].restart().await.unwrap();

        // The member that has the streams lives on, as a secondary.
        set.primary().await;
        let step_down = bson::doc! {"replSetStepDown": 15};
        first.mongo().await.database("admin").run_command(step_down).await.unwrap();
        settle().await;

        servers[0].pause();
        for turn in 0..3 {
            counter.write_and_read(&servers[1..], turn).await;
            sleep(Duration::from_secs(1)).await;
        }
        servers[0].resume();
        settle().await;

        for to in ["storage: DEDICATED", "storage: SHARED"] {
            move_to(&counter.site, to).await;
            settle().await;
        }
        let add = r#"mutation {
            updateCollection(name: "counters", changes: {addFields: {name: "m", type: INT, default: 1}}) { name }
        }"#;
        counter.site.admin().query(add).await.data();
        settle().await;

        // A paused server finds more changes waiting than one reply holds.
        let (noisy, items) =
            (first.site_with(DEFINITIONS).await.admin(), json!({"items": vec![json!({}); 1000]}));
        let burst = "mutation($items: [Counters_Input!]!) { counters_insertMany(items: $items) { applied } }";
        servers[1].pause();
        for _ in 0..8 {
            noisy.query_with(burst, items.clone()).await.data();
        }
        counter.write_and_read(&servers[2..], 0).await;
        servers[1].resume();
        settle().await;
        done.cancel();
    };

    tokio::join!(join_all(writers), join_all(readers), faults);
}

#[tokio::test]
async fn a_cached_answer_is_for_one_site_and_database_and_follows_permissions_at_once() {
    let app = TestApp::start().await;
    let [ours, theirs] = [Counter::on(&app).await.site, Counter::on(&app).await.site];
    let (get, _) = READS[0];
    theirs.admin().query(r#"mutation { counters_update(id: "it", set: {n: 7}) { n } }"#).await.data();

    assert_eq!(cached(&ours.visitor(), &app, get).await, json!({"it": {"n": 0}}));
    assert_eq!(cached(&theirs.visitor(), &app, get).await, json!({"it": {"n": 7}}));
    assert_eq!(cached(&ours.sandbox().visitor(), &app, get).await, json!({"it": null}));

    let hide = r#"mutation {
        updateCollection(name: "counters", changes: {permissions: {read: ANYONE, visible: {n: {gte: 1}}}}) { name }
    }"#;
    ours.admin().query(hide).await.data();
    assert_eq!(ours.visitor().query(get).await.data(), json!({"it": null}));
    assert_eq!(ours.admin().query(get).await.data(), json!({"it": {"n": 0}}));
}

#[tokio::test]
async fn an_answer_is_given_again_only_to_a_caller_whom_the_same_rules_bind() {
    let app = TestApp::start().await;
    let site = app
        .site_with(
            r#"mutation {
            own: createCollection(input: {name: "own", fields: [], permissions: {read: OWNER}}) { name }
            team: createCollection(input: {name: "team", fields: {name: "team", type: STRING}, permissions: {grants: [
                {to: ANYONE, can: READ, where: {team: {eq: {claim: "team"}}}}
            ]}}) { name }
            staff: createCollection(input: {name: "staff", fields: {name: "open", type: BOOLEAN}, permissions: {grants: [
                {to: MEMBER, can: READ, where: {open: {eq: true}}}, {to: MEMBER, role: "staff", can: READ}
            ]}}) { name }
            timed: createCollection(input: {name: "timed", fields: {name: "from", type: DATETIME}, permissions: {
                read: ANYONE, visible: {from: {lte: {now: "PT0S"}}}
            }}) { name }
        }"#,
        )
        .await;
    let (admin, soon) = (site.admin(), jiff::Timestamp::now() + Duration::from_secs(8));
    admin.insert("own", json!({"_id": "it", "_owner": "ann"})).await;
    admin.insert("team", json!({"_id": "it", "team": "red"})).await;
    admin.insert("staff", json!({"_id": "it"})).await;
    admin.insert("timed", json!({"_id": "it", "from": soon})).await;
    let get = |collection: &str| format!(r#"{{ it: {collection}_get(id: "it") {{ _id }} }}"#);
    let of_team = |team| site.claiming(json!({"role": "visitor", "team": team}));
    let staff = site.claiming(json!({"role": ["member", "staff"], "sub": "ann"}));

    cached(&site.visitor(), &app, &get("timed")).await;
    for (collection, may, may_not) in [
        ("own", site.member("ann"), site.member("bob")),
        ("team", of_team("red"), of_team("blue")),
        ("staff", staff, site.member("ann")),
    ] {
        assert_eq!(cached(&may, &app, &get(collection)).await, json!({"it": {"_id": "it"}}));
        assert_eq!(may_not.query(&get(collection)).await.data(), json!({"it": null}), "{collection}");
    }
    sleep(
        jiff::Timestamp::now().duration_until(soon).try_into().unwrap_or(Duration::ZERO)
            + Duration::from_secs(1),
    )
    .await;
    assert_eq!(site.visitor().query(&get("timed")).await.data(), json!({"it": {"_id": "it"}}));
}

#[tokio::test]
async fn a_site_is_refused_more_than_its_share_of_the_cache() {
    let app = TestApp::start_with(&["--read-cache-bytes", "80000"]).await;
    let [quiet, greedy] = [Counter::on(&app).await.site, Counter::on(&app).await.site];
    let (get, _) = READS[0];
    for site in [&quiet, &greedy] {
        cached(&site.visitor(), &app, get).await;
    }
    let admin = greedy.admin();
    let read_all = async || {
        for id in 0..60 {
            admin.query(&format!(r#"{{ counters_get(id: "{id}") {{ n }} }}"#)).await.data();
        }
    };
    read_all().await;
    read_all().await;
    let before = app.gauge(HITS).await;

    read_all().await;

    // Each answer takes over 400 bytes, so all would fit the cache, and 25 at most fit an eighth of it.
    assert!(app.gauge(HITS).await - before <= 25.0);
    assert_eq!(cached(&quiet.visitor(), &app, get).await, json!({"it": {"n": 0}}));
}
