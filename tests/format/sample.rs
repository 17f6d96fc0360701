//! What the dumps hold: two like sites, one in a pool and one on dedicated storage.

use bson::doc;
use serde_json::{Value, json};

use crate::app::{Site, TestApp, eventually};
use crate::collections::history::{moment, restore};

pub const SITES: [&str; 2] = ["pooled", "dedicated"];

const DEFINITIONS: &str = r#"mutation {
    first: createCollection(input: {name: "albums", fields: [{name: "title", type: INT}]}) { name }
    removeCollection(name: "albums")
    createCollection(input: {name: "albums", label: "Albums", fields: [
        {name: "heading", type: STRING, required: true, index: SORTED}, {name: "code", type: STRING, index: UNIQUE, private: true},
        {name: "stars", type: INT, default: 3, min: 1, max: 5}, {name: "plays", type: BIGINT, readOnly: true},
        {name: "length", type: FLOAT}, {name: "price", type: DECIMAL, index: SORTED}, {name: "draft", type: BOOLEAN},
        {name: "released", type: DATE}, {name: "heard", type: DATETIME}, {name: "notes", type: JSON},
        {name: "tags", type: STRING, list: true, index: SORTED}, {name: "like", type: REFERENCE, references: "albums", list: true},
        {name: "sequel", type: REFERENCE, references: "albums", reverse: "prequels"}
    ], permissions: {read: ANYONE, update: OWNER, visible: {draft: {ne: true}}}}) { name }
    updateCollection(name: "albums", changes: {changeFields: [{name: "heading", rename: "title"}]}) { name }
    pages: createCollection(input: {name: "pages", fields: [{name: "n", type: INT}]}) { name }
    defineMetric(input: {name: "plays", segments: ["by", "on"], combinations: [["by", "on"]], usersBy: ["by"]}) { name }
}"#;

/// It leaves a cleared day, an item that live alone has changed since both databases had it, and texts with their copies.
const SINCE_FORMAT_2: &str = r#"mutation { clearMetric(name: "plays", from: "2024-03-09", to: "2024-03-09")
    copyItems(from: LIVE, to: SANDBOX, collections: "pages") { copied }
    pages_update(id: "home", set: {n: 2}) { n }
    createCollection(input: {name: "towns", language: "sv", keys: {fields: ["page", "name"], unique: true}, fields: [
        {name: "name", type: STRING, index: SORTED, searchWeight: 2, collation: CASELESS, pattern: ".+", immutable: true},
        {name: "page", type: REFERENCE, references: "pages", onRemove: RESTRICT, default: "home"}
    ]}) { name }
}"#;

/// An item's values, in the form in which they are both sent and returned.
fn blue() -> Value {
    json!({
        "_id": "blue", "_owner": "ann", "_createdDate": "2020-01-02T03:04:05.006Z", "title": "Blue ♪", "code": "B1",
        "stars": 5, "plays": "9007199254740993", "length": 36.25, "price": "19.99", "draft": false,
        "released": "1971-06-22", "heard": "2021-03-04T05:06:07.089Z", "tags": ["folk", "pop"],
        "notes": {"$a.b%\0": [1, 2.5, null, {"c": true}]},
    })
}

async fn record(site: &Site, events: Value, batch: Option<&str>) -> Value {
    let record = "mutation($events: [EventInput!]!, $batch: ID) {
        recordEvents(events: $events, batchId: $batch) { recorded duplicates }
    }";
    site.admin().query_with(record, json!({"events": events, "batch": batch})).await.data()["recordEvents"]
        .take()
}

fn play(at: &str, user: &str, by: &str, value: &str) -> Value {
    json!({"metric": "plays", "at": at, "user": user, "value": value, "segments": {"by": by, "on": "phone"}})
}

pub async fn store(app: &TestApp) {
    // Its successor's stored key differs from its id.
    app.site_from(json!({"id": "pooled"})).await;
    app.operator().query(r#"mutation { removeSite(id: "pooled") }"#).await.data();
    for id in SITES {
        let site =
            app.site_from(json!({"id": id, "timeZone": "Europe/Vilnius", "limits": {"items": 500}})).await;
        // A token from the second of the removal may be refused.
        eventually("the site opens", async || site.admin().query("{ site { id } }").await.is_ok()).await;
        site.admin().query(DEFINITIONS).await.data();
        let court = json!({"_id": "court", "title": "Court", "price": "5", "sequel": "blue", "like": ["demo", "blue"]});
        for album in [blue(), court, json!({"_id": "demo", "title": "A demo", "draft": true})] {
            let insert = "mutation($album: Albums_Input!) { albums_insert(item: $album) { _id } }";
            site.admin().query_with(insert, json!({"album": album})).await.data();
        }
        site.admin().insert("pages", json!({"_id": "home", "n": 1})).await;
        site.sandbox().admin().insert("albums", json!({"_id": "blue", "title": "Rehearsal"})).await;
        let plays = [
            play("2024-03-01T08:10:00Z", "ann", "AT&T", "1.5"),
            play("2024-03-01T08:20:00Z", "bob", "Žinutė", "-2"),
            play("2024-03-31T22:30:00Z", "ann", "AT&T", "0.000000001"),
        ];
        record(&site, json!(plays), None).await;
        record(&site.sandbox(), json!(plays[..1]), None).await;
        record(&site, json!([play("2024-03-09T12:00:00Z", "bot", "junk", "9")]), Some("junk")).await;
        site.admin().query(SINCE_FORMAT_2).await.data();
        // The server's own listener refuses the messages, so they stay.
        let hook = "mutation($url: String!) { defineWebhook(input: {name: \"towns\", url: $url, collections: \"towns\"}) { name } }";
        site.admin().query_with(hook, json!({"url": app.operator_url() + "/nowhere"})).await.data();
        for name in ["Örebro slottet", "ystad"] {
            site.admin().insert("towns", json!({"name": name})).await;
        }
    }
    let relocate = r#"mutation { relocateSite(id: "dedicated", to: {storage: DEDICATED}) { id } }"#;
    let moved = app.operator().query(relocate).await.data()["relocateSite"].take();
    eventually("the site has moved", async || {
        let state = "query($id: ID!) { relocation(id: $id) { state } }";
        app.operator().query_with(state, moved.clone()).await.data()["relocation"]["state"] == "DONE"
    })
    .await;
    let index = r#"mutation {
        createIndex(site: "dedicated", collection: "albums", keys: [{field: "stars", direction: DESC}, {field: "title"}]) { name }
    }"#;
    app.operator().query(index).await.data();
}

pub async fn leave_events_waiting(app: &TestApp) {
    for id in SITES {
        record(&app.site_named(id), json!([late_play()]), Some("batch")).await;
    }
}

fn late_play() -> Value {
    play("2024-03-02T10:00:00Z", "cy", "AT&T", "4")
}

pub async fn check_catalog(app: &TestApp) {
    let sites = "{ sites { nodes { id placement { storage } indexes { keys { field direction } } } } }";
    let keys = json!([{"field": "stars", "direction": "DESC"}, {"field": "title", "direction": "ASC"}]);
    assert_eq!(
        app.operator().query(sites).await.data()["sites"]["nodes"],
        json!([
            {"id": "dedicated", "placement": {"storage": "DEDICATED"}, "indexes": [{"keys": keys}]},
            {"id": "pooled", "placement": {"storage": "SHARED"}, "indexes": []},
        ])
    );
    assert_eq!(
        app.site_named("pooled").claiming(json!({"iat": 1})).query("{ site { id } }").await.status,
        401
    );
    app.site().await;
}

pub async fn check(site: &Site, format: i32) {
    let settings = "query($id: ID!) { site(id: $id) { timeZone limits { items } } }";
    assert_eq!(
        site.app.operator().query_with(settings, json!({"id": site.id})).await.data()["site"],
        json!({"timeZone": "Europe/Vilnius", "limits": {"items": 500}})
    );
    check_items(site).await;
    check_metrics(site).await;
    check_publishing(site, format).await;
    check_journal(site, format).await;
    if format == 1 { check_old_texts(site).await } else { check_texts(site).await }
}

/// They keep their order by code point, until they are given another while the site serves.
async fn check_old_texts(site: &Site) {
    let admin = site.admin();
    admin.insert("albums", json!({"title": "apple"})).await;
    let titles = async |arguments: &str| {
        let list = format!(
            "{{ albums_list({arguments}, filter: {{title: {{in: [\"apple\", \"Court\"]}}}}) {{ nodes {{ title }} }} }}"
        );
        admin.query(&list).await.data()["albums_list"]["nodes"].take()
    };
    assert_eq!(titles("orderBy: {title: ASC}").await, json!([{"title": "Court"}, {"title": "apple"}]));
    let change = r#"mutation { updateCollection(name: "albums", changes: {
        language: "en", changeFields: {name: "title", collation: ALPHABETIC, searchWeight: 1}
    }) { name } }"#;

    let (changed, meanwhile) = tokio::join!(admin.query(change), titles(r#"search: "cour""#));

    changed.data();
    assert_eq!(
        [meanwhile, titles(r#"search: "courts""#).await],
        [(); 2].map(|()| json!([{"title": "Court"}]))
    );
    assert_eq!(titles("orderBy: {title: ASC}").await, json!([{"title": "apple"}, {"title": "Court"}]));
}

/// This fails if a new version of ICU or of the stemmers makes other copies.
async fn check_texts(site: &Site) {
    let admin = site.admin();
    let query = r#"{ all: towns_list(orderBy: {name: ASC}) { nodes { name } } found: towns_list(search: "slottets") { totalCount }
        same: towns_list(filter: {name: {gte: "Örebro slottet", lte: "Örebro slottet"}}) { totalCount } }"#;
    let all = json!({"nodes": [{"name": "ystad"}, {"name": "Örebro slottet"}]});
    assert_eq!(
        admin.query(query).await.data(),
        json!({"all": all, "found": {"totalCount": 1}, "same": {"totalCount": 1}})
    );
    assert_eq!(
        admin.query(r#"mutation { towns_insert(item: {name: "YSTAD"}) { _id } }"#).await.code(),
        "ALREADY_EXISTS"
    );
    assert_eq!(admin.query(r#"mutation { pages_remove(id: "home") { _id } }"#).await.code(), "CONFLICT");
}

/// A dump's own versions expire, so only its messages can be looked for.
async fn check_journal(site: &Site, format: i32) {
    let (admin, as_of) = (site.admin(), moment().await);
    admin.query(r#"mutation { albums_update(id: "new", set: {plays: 9}) { _id } }"#).await.data();
    assert_eq!(restore(&admin, "albums", as_of, "").await.data()["restoreItems"]["restored"], 1);
    if format == 1 {
        let before_the_upgrade = as_of - jiff::SignedDuration::from_hours(1);
        assert_eq!(restore(&admin, "albums", before_the_upgrade, "").await.code(), "BAD_INPUT");
    } else {
        let webhook = admin.query("{ webhooks { pending failed } }").await.data()["webhooks"][0].take();
        assert_eq!(webhook["pending"].as_u64().unwrap() + webhook["failed"].as_u64().unwrap(), 2);
    }
}

async fn check_publishing(site: &Site, format: i32) {
    let publish = async |collection: &str| {
        let arguments =
            format!(r#"from: SANDBOX, to: LIVE, collections: "{collection}", skipConflicts: true"#);
        let publish = format!("mutation {{ copyItems({arguments}) {{ kept conflicts }} }}");
        site.admin().query(&publish).await.data()["copyItems"].take()
    };
    assert_eq!(publish("albums").await, json!({"kept": 0, "conflicts": ["albums/blue"]}));
    if format >= 2 {
        assert_eq!(publish("pages").await, json!({"kept": 1, "conflicts": []}));
    }
}

/// Old items must sort, clash and be found among those that this release writes.
async fn check_items(site: &Site) {
    let admin = site.admin();
    admin
        .insert(
            "albums",
            json!({"_id": "new", "title": "C", "price": "7", "tags": ["pop"], "sequel": "blue"}),
        )
        .await;
    let read = r#"{
        albums_get(id: "blue") { _id _owner _createdDate title code stars plays length price draft released heard tags notes }
        byPrice: albums_list(orderBy: {price: ASC}) { nodes { _id } }
        byTitle: albums_list(orderBy: {title: ASC}) { nodes { _id } }
        pop: albums_list(filter: {tags: {eq: "pop"}}) { nodes { _id } }
        court: albums_get(id: "court") { _revision stars like { _id } sequel { prequels { nodes { _id } } } }
    }"#;
    let nodes = |ids: &[&str]| json!({"nodes": Vec::from_iter(ids.iter().map(|id| json!({"_id": id})))});
    assert_eq!(
        admin.query(read).await.data(),
        json!({
            "albums_get": blue(),
            "byPrice": nodes(&["demo", "court", "new", "blue"]),
            "byTitle": nodes(&["demo", "blue", "new", "court"]),
            "pop": nodes(&["new", "blue"]),
            "court": {"_revision": 1, "stars": 3, "like": nodes(&["demo", "blue"])["nodes"], "sequel": {"prequels": nodes(&["new", "court"])}},
        })
    );
    for (caller, query, code) in [
        (&admin, r#"mutation { albums_insert(item: {title: "D", code: "B1"}) { _id } }"#, "ALREADY_EXISTS"),
        (&admin, r#"mutation { albums_insert(item: {title: "D", stars: 6}) { _id } }"#, "BAD_INPUT"),
        (
            &site.member("bob"),
            r#"mutation { albums_update(id: "blue", set: {stars: 1}) { _id } }"#,
            "FORBIDDEN",
        ),
        (&site.visitor(), r#"{ albums_get(id: "blue") { code } }"#, "GRAPHQL_VALIDATION_FAILED"),
    ] {
        assert_eq!(caller.query(query).await.code(), code, "{query}");
    }
    let titles = "{ albums_list(orderBy: {title: DESC}) { nodes { title } } }";
    for (site, expected) in [(site, &["Court", "C", "Blue ♪"][..]), (&site.sandbox(), &["Rehearsal"])] {
        let expected = Vec::from_iter(expected.iter().map(|title| json!({"title": title})));
        assert_eq!(site.visitor().query(titles).await.data()["albums_list"]["nodes"], json!(expected));
    }
}

/// A user and a value that the dump knows must be the same ones when this release records them.
async fn check_metrics(site: &Site) {
    assert_eq!(
        record(site, json!([late_play()]), Some("batch")).await,
        json!({"recorded": 0, "duplicates": 1})
    );
    record(site, json!([play("2024-03-01T08:30:00Z", "ann", "AT&T", "10")]), None).await;
    let waiting = doc! {"_id": {"$regex": format!("^{}[~@]", site.id)}, "pending": {"$exists": true}};
    eventually("all is folded", async || site.app.stored(waiting.clone()).await.is_empty()).await;

    let read = r#"{
        all: metric(name: "plays", from: "2024-03-01", to: "2024-04-30") {
            complete total { count sum min max users } series(interval: MONTH) { count }
            breakdown(segment: "by") { rows { value count users } }
        }
        both: metric(name: "plays", from: "2024-03-01", to: "2024-03-31", where: {by: "AT&T", on: "phone"}) { total { count } }
        day: metric(name: "plays", from: "2024-03-01", to: "2024-03-01") { series(interval: HOUR) { count } }
    }"#;
    let hours = Vec::from_iter((0..24).map(|hour| json!({"count": if hour == 10 { 3 } else { 0 }})));
    assert_eq!(
        site.admin().query(read).await.data(),
        json!({
            "all": {
                "complete": true,
                "total": {"count": 5, "sum": "13.500000001", "min": "-2", "max": "10", "users": 3},
                "series": [{"count": 4}, {"count": 1}],
                "breakdown": {"rows": [{"value": "AT&T", "count": 4, "users": 2}, {"value": "Žinutė", "count": 1, "users": 1}]},
            },
            "both": {"total": {"count": 3}},
            "day": {"series": hours},
        })
    );
    assert_eq!(site.sandbox().admin().query(read).await.data()["all"]["total"]["count"], 1);
}
