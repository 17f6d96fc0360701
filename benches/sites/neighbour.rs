//! One site floods the server, and then moves, while a quiet site in the same pool gets an item.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;

use crate::{
    rig::{self, Rig},
    times::Times,
};

const DEFINITIONS: &str = r#"mutation { createCollection(input: {name: "orders", fields: [
    {name: "customer", type: STRING}, {name: "note", type: STRING}, {name: "total", type: FLOAT}
    {name: "after", type: REFERENCE, references: "orders", reverse: "before"}
]}) { name }
files: createCollection(input: {name: "files", fields: [
    {name: "text", type: STRING}, {name: "parts", type: REFERENCE, references: "files", list: true}
]}) { name } }"#;
/// As many values as a month is sure to keep.
const PAGES: usize = 100_000;
const FLOOD_CONNECTIONS: usize = 64;
/// Past the time limit, so that it includes queries which are given up while MongoDB works on them.
const FLOOD_TIME: Duration = Duration::from_secs(7);
const QUIET_PAUSE: Duration = Duration::from_millis(10);

pub async fn run(items: usize) -> Result<()> {
    let rig = Rig::start(&[rig::UNCACHED]).await?;
    // With two pools open, the third site joins the first.
    for site in ["noisy", "other", "quiet"] {
        rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": site}))
            .await?;
        rig.ask(site, DEFINITIONS, json!({})).await?;
    }
    fill(&rig, "quiet", 10).await?;
    fill(&rig, "noisy", items).await?;
    file(&rig, "quiet", 10).await?;
    file(&rig, "noisy", 400_000).await?;
    view(&rig, "quiet", 10).await?;
    view(&rig, "noisy", items.min(PAGES) * 7 / 5).await?;

    let many = |copies: usize, field: &str| {
        format!("{{ {} }}", (0..copies).map(|n| format!("a{n}: {field}")).join(" "))
    };
    let breakdown = |from: &str| {
        format!(
            r#"metric(name: "view", from: "{from}", to: "2024-02-29") {{ breakdown(segment: "page") {{ rows {{ value count }} }} }}"#
        )
    };
    let floods = [
        ("a search that finds nothing", many(1, r#"orders_list(search: "absent") { totalCount }"#)),
        (
            "a sort without an index",
            many(1, "orders_list(orderBy: [{total: ASC}], first: 1000) { nodes { _id note } }"),
        ),
        ("a group for each customer", many(1, r#"orders_aggregate(groupBy: ["customer"]) { count }"#)),
        (
            "100 scans in a request",
            many(100, r#"orders_list(filter: {note: {contains: "absent"}}) { nodes { _id } }"#),
        ),
        (
            "48,000 items in an answer",
            many(24, "orders_list(first: 1000) { nodes { _id note total after { _id note } } }"),
        ),
        (
            "48,000 items, from a short query",
            many(
                16,
                "orders_list(first: 1000) { nodes { _id note total after { _id note after { _id } } } }",
            ),
        ),
        ("1,000 gets in a request", many(1000, r#"orders_get(id: "1") { _id note }"#)),
        ("100 references to items of 400 KB", many(1, r#"files_get(id: "all") { parts { _id } }"#)),
        ("a get of 400 KB", many(1, r#"files_get(id: "1") { _id }"#)),
        ("a large breakdown", many(1, &breakdown("2024-01-01"))),
        ("16 smaller breakdowns in a request", many(16, &breakdown("2024-02-01"))),
        (
            "updateMany over all items",
            r#"mutation { orders_updateMany(filter: {note: {contains: "absent"}}, set: {total: 1}) }"#.into(),
        ),
        (
            "1,000 events in a request",
            format!(
                "mutation {{ recordEvents(events: [{}]) {{ recorded }} }}",
                (0..1000).map(|n| format!(r#"{{metric: "click", segments: {{on: {n}}}}}"#)).join(" ")
            ),
        ),
    ];
    println!(
        "\n| {FLOOD_CONNECTIONS} connections flood a site of {items} items with | a quiet site's get | the flood's answers with no error |\n| --- | --- | --- |"
    );
    println!("| nothing | {} | |", quiet_gets(&rig, Instant::now() + FLOOD_TIME / 3).await?);
    for (what, query) in floods {
        rig.ask("quiet", &query, json!({})).await?;
        let (end, answered, succeeded) = (Instant::now() + FLOOD_TIME, Cell::new(0), Cell::new(0));
        let flood = futures::future::try_join_all((0..FLOOD_CONNECTIONS).map(async |_| {
            while Instant::now() < end {
                let answer = rig.send("noisy", &query, json!({})).await?;
                answered.update(|count| count + 1);
                succeeded.update(|count| count + usize::from(answer.ends_with(b"}}")));
            }
            anyhow::Ok(())
        }));
        let times = tokio::select! {
            times = quiet_gets(&rig, end) => times?,
            Err(error) = flood => return Err(error),
        };
        println!("| {what} | {times} | {} of {} |", succeeded.get(), answered.get());
    }
    println!("\nThe server peaked at {} MB.\n", rig.server_peak_megabytes()?);
    for storage in ["DEDICATED", "SHARED"] {
        relocate(&rig, storage).await?;
    }
    Ok(())
}

async fn fill(rig: &Rig, site: &str, items: usize) -> Result<()> {
    let order = |n: usize| {
        let note = format!("Order {n}, to be left with the neighbours if nobody is in. ").repeat(3);
        json!({"_id": n.to_string(), "customer": format!("c{}", n / 3), "note": note, "total": n * 7919 % 1000, "after": (n / 2).to_string()})
    };
    for first in (0..items).step_by(1000) {
        let orders = (first..items.min(first + 1000)).map(order).collect_vec();
        let insert = "mutation($items: [Orders_Input!]!) { orders_insertMany(items: $items) { applied } }";
        rig.ask(site, insert, json!({"items": orders})).await?;
    }
    Ok(())
}

/// Stores a hundred items of so many bytes, and one that refers to them all.
async fn file(rig: &Rig, site: &str, bytes: usize) -> Result<()> {
    let ids = (0..100).map(|n| n.to_string()).collect_vec();
    let parts = ids.iter().map(|id| json!({"_id": id, "text": "x".repeat(bytes)}));
    for item in parts.chain([json!({"_id": "all", "parts": ids})]) {
        let insert = "mutation($items: [Files_Input!]!) { files_insertMany(items: $items) { applied } }";
        rig.ask(site, insert, json!({"items": [item]})).await?;
    }
    Ok(())
}

/// Records one view of each page, month after month.
async fn view(rig: &Rig, site: &str, views: usize) -> Result<()> {
    let view = |n: usize| {
        let page = format!("/orders/{}/to-be-left-with-the-neighbours-if-nobody-is-in", n % PAGES);
        json!({"metric": "view", "at": format!("2024-{:02}-15T12:00:00Z", 1 + n / PAGES), "segments": {"page": page}})
    };
    for first in (0..views).step_by(1000) {
        let events = (first..views.min(first + 1000)).map(view).collect_vec();
        let record = "mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded } }";
        rig.ask(site, record, json!({"events": events})).await?;
    }
    Ok(())
}

/// On a thread and a connection of their own, so that they do not wait for this program to read the flood.
async fn quiet_gets(rig: &Rig, end: Instant) -> Result<Times> {
    let (address, token) = (rig.site_address, rig.admin_token("quiet")?);
    let gets = async move {
        let (http, mut times) = (rig::http_client()?, Times::default());
        while Instant::now() < end {
            let get = rig::body(r#"{ orders_get(id: "1") { customer } }"#, json!({}));
            let got = times.add(rig::post(&http, address, &token, get)).await?;
            // A get that ran out of time counts with the time that it took.
            let got = String::from_utf8_lossy(&got);
            ensure!(
                got.contains(r#""customer":"c0""#) || got.contains("TIMEOUT"),
                "the quiet site got {got}"
            );
            tokio::time::sleep(QUIET_PAUSE).await;
        }
        Ok(times)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::spawn_blocking(move || runtime.block_on(gets)).await?
}

/// While one client writes to the site without a pause.
async fn relocate(rig: &Rig, storage: &str) -> Result<()> {
    let start = format!(r#"mutation {{ relocateSite(id: "noisy", to: {{storage: {storage}}}) {{ id }} }}"#);
    let (began, mut writes) = (Instant::now(), Times::default());
    let id = rig.operate(&start, json!({})).await?["relocateSite"].take();
    let report = loop {
        for _ in 0..20 {
            let write = r#"mutation { orders_update(id: "1", increment: {total: 1}) { _id } }"#;
            writes.add(rig.ask("noisy", write, json!({}))).await?;
        }
        let watch = "query($id: ID!) { relocation(id: $id) { state total pauseMs error } }";
        let report = rig.operate(watch, id.clone()).await?["relocation"].take();
        ensure!(report["error"].is_null(), "the move failed: {report}");
        if report["state"] == "DONE" {
            break report;
        }
    };
    let (total, pause, seconds) = (&report["total"], &report["pauseMs"], began.elapsed().as_secs_f64());
    println!(
        "Moved {total} documents to {storage} in {seconds:.0} s. Writes were held for {pause} ms, and took {writes}."
    );
    Ok(())
}
