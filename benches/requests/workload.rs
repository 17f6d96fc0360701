//! The data, and the kinds of request that are made of it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use rand::random_range;
use serde_json::{Value, json};

use crate::rig::Rig;

/// Small sites; and one site's items and another's events. All at a scale of 1.
const SHOPS: usize = 200;
const LARGE_ITEMS: usize = 10_000;
const HISTORY_EVENTS: usize = 50_000;

const DEFINITIONS: &str = r#"mutation {
    brands: createCollection(input: {name: "brands", fields: {name: "name", type: STRING}}) { name }
    products: createCollection(input: {name: "products", fields: [
        {name: "name", type: STRING}, {name: "text", type: STRING}, {name: "price", type: FLOAT, index: SORTED},
        {name: "stock", type: INT}, {name: "brand", type: REFERENCE, references: "brands"}]}) { name }
    defineMetric(input: {name: "sales", segments: ["country", "product", "page"]}) { name } }"#;
const GET: &str = "query($id: ID!) { products_get(id: $id) { _id name text price stock } }";
const LIST: &str = "query($min: Float!) { products_list(filter: {stock: {gt: 0}, price: {gte: $min}},
    orderBy: {price: ASC}, first: 20) { nodes { _id name text price stock brand { name } } pageInfo { endCursor } } }";
const PAGE: &str = "query($min: Float!) { products_list(filter: {price: {gte: $min}}, orderBy: {price: ASC},
    first: 1000) { nodes { _id name text price stock } } }";
const INSERT: &str =
    "mutation($items: [Products_Input!]!) { products_insertMany(items: $items) { rejected { code } } }";
const RECORD: &str =
    "mutation($events: [EventInput!]!) { recordEvents(events: $events) { rejected { code } } }";
const DASHBOARD: &str = r#"query($days: Int!) { metric(name: "sales", lastDays: $days) {
    total { count sum } series { label count sum } a: breakdown(segment: "country") { ...Top }
    b: breakdown(segment: "product") { ...Top } c: breakdown(segment: "page") { ...Top } } }
    fragment Top on Breakdown { rows { value count sum } }"#;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Get,
    List,
    Page,
    Dashboard,
    Insert,
    Ingest,
    Beacon,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Get, Self::List, Self::Page, Self::Dashboard, Self::Insert, Self::Ingest, Self::Beacon];
}

pub struct Platform {
    pub rig: Rig,
    pub shops: usize,
}

impl Platform {
    pub async fn seeded(scale: usize, flags: &[&str]) -> Result<Self> {
        let platform = Self { rig: Rig::start(flags).await?, shops: scale * SHOPS };
        let rig = &platform.rig;
        let create = "mutation($inputs: [SiteInput!]!) { createSites(inputs: $inputs) { applied } }";
        rig.operate(create, json!({"inputs": {"id": "template"}})).await?;
        rig.ask("template", DEFINITIONS, Value::Null).await?;
        let brands = Vec::from_iter((0..5).map(|id| json!({"_id": id, "name": format!("Brand {id}")})));
        let insert = INSERT.replace("Products", "Brands").replace("products", "brands");
        platform.write("template", &insert, json!({"items": brands})).await?;
        let products = Vec::from_iter((0..30).map(|id| product(Some(id))));
        platform.write("template", INSERT, json!({"items": products})).await?;

        let ids = (0..platform.shops)
            .map(|at| format!("shop-{at}"))
            .chain(["large", "history", "busy"].map(Into::into));
        for inputs in Vec::from_iter(
            ids.map(|id| json!({"id": id, "template": "template", "templateItems": ["brands", "products"]})),
        )
        .chunks(500)
        {
            let created = rig.operate(create, json!({"inputs": inputs})).await?;
            ensure!(created["createSites"]["applied"] == inputs.len(), "{created}");
        }
        for _ in 0..scale * LARGE_ITEMS / 1000 {
            platform
                .write("large", INSERT, json!({"items": Vec::from_iter((0..1000).map(|_| product(None)))}))
                .await?;
        }
        let calls = scale * HISTORY_EVENTS / 1000;
        for call in 0..calls {
            let at = Timestamp::now() - SignedDuration::from_hours((29 * 24 * (calls - call) / calls) as i64);
            platform.write("history", RECORD, events(1000, Some(at))).await?;
        }
        rig.folded().await?;
        Ok(platform)
    }

    /// Keeps some clients busy, and gives the time that each request took.
    pub async fn load(
        &self,
        clients: usize,
        time: Duration,
        kind: impl Fn() -> Kind,
    ) -> Result<Vec<Duration>> {
        let end = Instant::now() + time;
        let client = async || {
            let mut times = Vec::new();
            while let began = Instant::now()
                && began < end
            {
                self.request(kind()).await?;
                times.push(began.elapsed());
            }
            anyhow::Ok(times)
        };
        Ok(try_join_all((0..clients).map(|_| client())).await?.concat())
    }

    async fn request(&self, kind: Kind) -> Result<()> {
        let shop = &format!("shop-{}", random_range(0..self.shops));
        match kind {
            Kind::Get => self.read(shop, GET, json!({"id": random_range(0..30)}), "\"price\"").await,
            Kind::List => self.read(shop, LIST, json!({"min": random_range(0..20)}), "\"Brand ").await,
            Kind::Page => self.read("large", PAGE, json!({"min": random_range(0..150)}), "\"price\"").await,
            Kind::Dashboard => {
                self.read("history", DASHBOARD, json!({"days": random_range(20..=30)}), "/page-").await
            }
            Kind::Insert => self.write(shop, INSERT, json!({"items": product(None)})).await,
            Kind::Ingest => self.write("busy", RECORD, events(100, None)).await,
            Kind::Beacon => self.write(shop, RECORD, events(1, None)).await,
        }
    }

    /// Parsing the answer would cost the client more than it cost the server.
    async fn read(&self, site: &str, query: &str, variables: Value, expected: &str) -> Result<()> {
        let answer = self.rig.send(site, query, variables).await?;
        let text = std::str::from_utf8(&answer)?;
        ensure!(text.contains(expected) && !text.contains("\"errors\""), "{text:.300}");
        Ok(())
    }

    async fn write(&self, site: &str, mutation: &str, variables: Value) -> Result<()> {
        self.read(site, mutation, variables, "\"rejected\":[]").await
    }
}

fn product(id: Option<usize>) -> Value {
    json!({
        "_id": id, "name": format!("Product {}", random_range(0..1_000_000)), "brand": random_range(0..5),
        "text": "Turned from one piece of ash, oiled twice, and sent in a box of recycled card.",
        "price": f64::from(random_range(100..20_000)) / 100.0, "stock": random_range(0..50),
    })
}

fn events(count: usize, at: Option<Timestamp>) -> Value {
    // A few values are common and most are rare, as a shop's are.
    let skewed = |values: f64| values.powf(rand::random()) as u32;
    let event = |_| {
        let page = format!("/page-{}", skewed(20_000.0));
        json!({
            "metric": "sales", "at": at, "user": random_range(0..5000).to_string(), "value": random_range(1..200),
            "segments": {"country": skewed(40.0), "product": skewed(4000.0), "page": page},
        })
    };
    json!({"events": Vec::from_iter((0..count).map(event))})
}
