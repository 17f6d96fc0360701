//! The sites that are flooded and watched. They share one pool.

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::rig::Rig;

pub const ORDERS: usize = 30_000;
pub const WIDE_SITES: usize = 16;

const DEFINITIONS: &str = r#"mutation {
    createCollection(input: {name: "orders", permissions: {read: ANYONE}, fields: [
        {name: "note", type: STRING}, {name: "total", type: INT}
    ]}) { name }
    forms: createCollection(input: {name: "forms", permissions: {insert: ANYONE}, fields: [
        {name: "note", type: STRING}, {name: "age", type: INT, min: 0}
        {name: "about", type: REFERENCE, references: "orders", list: true}
    ]}) { name }
    defineMetric(input: {name: "views", segments: ["page", "a", "b"], record: ANYONE}) { name }
}"#;

pub async fn sites(rig: &Rig) -> Result<()> {
    for (site, orders) in [("noisy", ORDERS), ("second", ORDERS), ("quiet", 10)] {
        create(rig, json!({"id": site})).await?;
        rig.ask(site, DEFINITIONS, json!({})).await?;
        let order = |n: usize| json!({"_id": n.to_string(), "note": format!("Order {n}, for the neighbours. ").repeat(4)});
        let large = json!({"_id": "large", "note": "x".repeat(20_000)});
        for items in &(0..orders).map(order).chain([large]).chunks(1000) {
            let insert =
                "mutation($items: [Orders_Input!]!) { orders_insertMany(items: $items) { applied } }";
            rig.ask(site, insert, json!({"items": items.collect_vec()})).await?;
        }
    }
    Ok(())
}

/// Each has 20,000 fields, and a schema of its own.
pub async fn wide_sites(rig: &Rig) -> Result<()> {
    let fields = (0..1000).map(|n| json!({"name": format!("field{n}"), "type": "STRING"})).collect_vec();
    let define = |name: String| {
        let open = "{read: ANYONE, insert: ANYONE, update: ANYONE}";
        format!(
            r#"{name}: createCollection(input: {{name: "{name}", fields: $fields, permissions: {open}}}) {{ name }}"#
        )
    };
    let mutation = |roots: String| format!("mutation($fields: [FieldInput!]!) {{ {roots} }}");
    create(rig, json!({"id": "wide"})).await?;
    rig.ask("wide", &mutation((0..19).map(|n| define(format!("c{n}"))).join(" ")), json!({"fields": fields}))
        .await?;
    for site in (0..WIDE_SITES).map(|n| format!("wide{n}")) {
        create(rig, json!({"id": site, "template": "wide"})).await?;
        rig.ask(&site, &mutation(define(site.clone())), json!({"fields": fields})).await?;
    }
    Ok(())
}

/// Leaves events with ids in the inbox, as servers do that are killed before they have folded them.
pub async fn abandoned_events(rig: &mut Rig) -> Result<()> {
    for round in 0..3 {
        let record = |call: usize| {
            let event =
                |n| format!(r#"{{"metric":"views","id":"{round}-{call}-{n}","segments":{{"page":"/{n}"}}}}"#);
            rig.send_text("noisy", events((0..1000).map(event)))
        };
        futures::future::try_join_all((0..40).map(record)).await?;
        rig.restart().await?;
    }
    Ok(())
}

/// Fills three days of March with long values, and gives a fourth one view.
pub async fn junk_month(rig: &Rig) -> Result<()> {
    let padding = "x".repeat(1990);
    for call in 0..60 {
        let event = |n| {
            let (day, value) = (1 + call % 3, format!("{call}-{n}{padding}"));
            let segments = format!(r#"{{"page":"{value}","a":"{value}","b":"{value}"}}"#);
            format!(r#"{{"metric":"views","at":"2024-03-0{day}T12:00:00Z","segments":{segments}}}"#)
        };
        rig.send_text("noisy", events((0..1000).map(event))).await?;
    }
    let view = r#"{"metric":"views","at":"2024-03-09T12:00:00Z","segments":{"page":"/","a":"a","b":"b"}}"#;
    rig.send_text("noisy", events([view.to_owned()])).await?;
    rig.folded().await
}

/// The body of a call that records events, which are given as JSON text.
pub fn events(events: impl IntoIterator<Item = String>) -> String {
    let record = "mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded } }";
    format!(r#"{{"query":"{record}","variables":{{"events":[{}]}}}}"#, events.into_iter().join(","))
}

pub async fn create(rig: &Rig, input: Value) -> Result<Value> {
    rig.operate("mutation($input: SiteInput!) { createSite(input: $input) { id } }", json!({"input": input}))
        .await
}
