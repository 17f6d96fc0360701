//! With `--near`, visitors' reads are at most 5 s old and never wrong, and all other reads are exact.

use std::time::Duration;

use allot_mongod::Mongod;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::cached_reads::{HITS, cached};
use crate::app::{Caller, Region, Site, TestApp, eventually};
use crate::sites::shop::move_to;

const DEFINITIONS: &str = r#"mutation {
    createCollection(input: {name: "counters", permissions: {read: ANYONE}, fields: {name: "n", type: INT}}) { name }
}"#;
const READ: &str = r#"{
    got: counters_get(id: "it") { n } listed: counters_list { nodes { n } } counters_aggregate { max(field: "n") }
}"#;

/// One site with one counter, as a server beside the primary and one in the far region see it.
struct World {
    home: Site,
    far: Site,
    region: Region,
    _primary: Mongod,
}

impl World {
    async fn start() -> Self {
        let primary = Mongod::temporary().await.unwrap();
        let region = Region::beside(&primary).await;
        let home = TestApp::start_on(&primary.uri_for("allot"), &[]).await.site_with(DEFINITIONS).await;
        home.admin().insert("counters", json!({"_id": "it", "n": 0})).await;
        let far = home.on(&TestApp::start_on(&region.uri_for("allot"), &Region::NEAR).await);
        Self { home, far, region, _primary: primary }
    }

    async fn count(&self) -> i64 {
        let write = r#"mutation { it: counters_update(id: "it", increment: {n: 1}) { n } }"#;
        self.home.admin().query(write).await.data()["it"]["n"].as_i64().unwrap()
    }

    /// Stops replication, at a moment when the far server reads the site from its member.
    async fn lag(&self) {
        self.region.replicate(true).await;
        read(&self.far.visitor(), READ).await;
        sleep(Duration::from_secs(1)).await;
        eventually("the member is used", async || self.far.app.gauge("allot_near_member").await == 1.0).await;
        self.region.replicate(false).await;
    }

    /// Counts behind the member's back and calls `then` with the new value, until a visitor still misses it after that.
    async fn behind(&self, then: impl AsyncFn(i64)) {
        eventually("a visitor reads an old value", async || {
            self.lag().await;
            let n = self.count().await;
            then(n).await;
            read(&self.far.visitor(), READ).await < n
        })
        .await;
    }
}

/// The oldest value in the answer.
async fn read(caller: &Caller, query: &str) -> i64 {
    let data = caller.query(query).await.data();
    let values = ["/got/n", "/listed/nodes/0/n", "/counters_aggregate/0/max"]
        .map(|place| data.pointer(place).and_then(|n| n.as_i64()).unwrap_or_else(|| panic!("{data}")));
    values.into_iter().min().unwrap()
}

#[tokio::test]
async fn only_a_visitors_plain_query_is_behind_and_by_at_most_five_seconds() {
    let mut world = World::start().await;
    let (far, fresh) = (&world.far, format!("query @fresh {READ}"));

    world
        .behind(async |n| {
            let on_socket = async {
                let mut socket = far.visitor().socket().await;
                socket.subscribe(READ).await;
                socket.data().await["got"]["n"].as_i64().unwrap()
            };
            let (admin, member, visitor) = (far.admin(), far.member("ann"), far.visitor());
            let seen =
                tokio::join!(read(&admin, READ), read(&member, READ), read(&visitor, &fresh), on_socket);
            assert_eq!(seen, (n, n, n, n));
        })
        .await;

    // It goes on reading, so that the cache has its chance to keep an old answer too.
    world.lag().await;
    let (n, visitor) = (world.count().await, far.visitor());
    let limit = Instant::now() + Duration::from_secs(5);
    while Instant::now() < limit {
        read(&visitor, READ).await;
        sleep_until(limit.min(Instant::now() + Duration::from_millis(50))).await;
    }
    assert_eq!(read(&visitor, READ).await, n);
    assert_eq!(far.app.gauge("allot_near_member").await, 0.0);

    world.lag().await;
    let n = world.count().await;
    world.region.member.kill();
    eventually("the primary answers", async || read(&visitor, READ).await == n).await;
}

#[tokio::test]
async fn a_lagging_member_is_not_asked_after_a_new_index_or_a_move() {
    let world = World::start().await;
    let (admin, visitor) = (world.home.admin(), world.far.visitor());

    world.behind(async |_| {}).await;
    world.lag().await;
    let add = r#"mutation { updateCollection(name: "counters", changes: {
        addFields: {name: "m", type: INT, default: 7, index: SORTED}
    }) { name } }"#;
    admin.query(add).await.data();
    let by_index = "{ counters_list(filter: {m: {eq: 7}}, orderBy: {m: ASC}) { nodes { m } } }";
    assert_eq!(visitor.query(by_index).await.data(), json!({"counters_list": {"nodes": [{"m": 7}]}}));

    for to in ["storage: DEDICATED", "storage: SHARED"] {
        world.lag().await;
        let reading = async {
            loop {
                read(&visitor, READ).await;
            }
        };
        tokio::select! {
            _ = move_to(&world.home, to) => {}
            () = reading => {}
        }
        read(&visitor, READ).await;
    }
}

#[tokio::test]
async fn a_grants_lookup_and_its_items_are_never_one_from_the_cache_and_one_from_the_member() {
    let world = World::start().await;
    let notes = r#"mutation { createCollection(input: {
        name: "notes", fields: {name: "on", type: REFERENCE, references: "counters", reverse: "notes"}
        permissions: {grants: {to: ANYONE, can: READ, where: {on: {n: {eq: 0}}}}}
    }) { name } }"#;
    world.home.admin().query(notes).await.data();
    world.home.admin().insert("notes", json!({"_id": "open", "on": "it"})).await;
    let (visitor, hits) = (world.far.visitor(), async || world.far.app.gauge(HITS).await);
    let under_grant = async || {
        // With `site`, it is not kept as a whole answer, whose reads the cache vouches for together.
        let query = r#"{ notes_get(id: "open") { _id } notes_list { totalCount } site { id } }"#;
        let before = hits().await;
        visitor.query(query).await.data();
        assert_eq!(hits().await, before);
    };

    eventually("the cache answers another query", async || {
        under_grant().await;
        read(&visitor, READ).await;
        hits().await > 20.0 && world.far.app.gauge("allot_near_member").await == 1.0
    })
    .await;

    let (admin, list) =
        (world.home.admin(), "{ notes_list { nodes { _id on { notes { totalCount nodes { _id } } } } } }");
    cached(&visitor, &world.far.app, list).await;
    world.count().await;
    admin.insert("notes", json!({"_id": "secret", "on": "it"})).await;
    eventually("the grant no longer applies", async || {
        let answer = visitor.query(list).await;
        assert!(!answer.text.contains("secret"));
        answer.data()["notes_list"]["nodes"] == json!([])
    })
    .await;
    assert!(!world.far.app.log().contains("a read failed on the near member"));
}

#[tokio::test]
async fn if_no_member_has_the_tag_the_primary_answers_and_the_log_says_so() {
    let primary = Mongod::temporary().await.unwrap();
    let uri = format!("mongodb://{}/allot?replicaSet=allot", primary.address());
    let site = TestApp::start_on(&uri, &Region::NEAR).await.site_with(DEFINITIONS).await;

    site.admin().insert("counters", json!({"_id": "it", "n": 3})).await;

    assert_eq!(read(&site.visitor(), READ).await, 3);
    let warnings = || site.app.logged("visitors read from the primary, not from a near member").len();
    eventually("it warns", async || warnings() > 0).await;
    assert_eq!((warnings(), site.app.gauge("allot_near_member").await), (1, 0.0));
}
