//! Reads on a server that is 80 ms from the primary, with a member of MongoDB beside it: `cargo bench --bench near`.
//!
//! It runs its own MongoDB and servers on loopback. `ALLOT_BIN` names another build of the server.

#[path = "../tests/app/proxy.rs"]
pub mod proxy;
#[path = "../tests/app/region.rs"]
pub mod region;
pub mod rig;
pub mod times;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use self::{region::Region, rig::Rig, times::Times};

const SITE: &str = "shop";
const SETUP: &str = r#"mutation { createCollection(input: {
    name: "products", permissions: {read: ANYONE}, fields: {name: "stock", type: INT, index: SORTED}
}) { name } }"#;
const LIST: &str = "query($min: Int) DIRECTIVE {
    products_list(filter: {stock: {gte: $min}}, orderBy: {stock: DESC}, first: 20) { nodes { _id stock } }
}";
const FIRST_STOCK: usize = 1000;

#[tokio::main]
async fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let rig = Rig::start(&Region::NEAR).await?;
    rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": SITE})).await?;
    rig.ask(SITE, SETUP, Value::Null).await?;
    let items = Vec::from_iter((0..30).map(|n| json!({"_id": n, "stock": FIRST_STOCK - n})));
    let insert = "mutation($items: [Products_Input!]!) { products_insertMany(items: $items) { applied } }";
    rig.ask(SITE, insert, json!({"items": items})).await?;
    let region = Region::beside(&rig.mongod).await;
    let (_server, far) = rig.another_server_on(&region.uri_for("bench")).await?;
    let (http, token) = (rig::http_client()?, rig.token(json!({"site": SITE, "role": "visitor"}))?);
    let highest_stock = async |directive: &str, min: usize| {
        let body = rig::body(&LIST.replace("DIRECTIVE", directive), json!({"min": min}));
        let data = rig::data(&rig::post(&http, far, &token, body).await?)?;
        data["products_list"]["nodes"][0]["stock"].as_u64().context("the list is empty")
    };
    for _ in 0..100 {
        highest_stock("", 0).await?;
        sleep(Duration::from_millis(60)).await;
    }

    let repeated = Times::of(500, async |_| highest_stock("", 0).await).await?;
    let new = Times::of(500, async |min| highest_stock("", min + 1).await).await?;
    let fresh = Times::of(50, async |min| highest_stock("@fresh", min).await).await?;
    println!("a repeated list: {repeated}\na new list: {new}\nwith @fresh: {fresh}");

    // Each read is as old as the first write that it missed.
    region.replicate(false).await;
    let (mut acknowledged, mut oldest) = (Vec::new(), Duration::ZERO);
    while acknowledged.first().is_none_or(|first: &Instant| first.elapsed() < Duration::from_secs(10)) {
        let add = r#"mutation { products_update(id: "0", increment: {stock: 1}) { stock } }"#;
        rig.ask(SITE, add, Value::Null).await?;
        acknowledged.push(Instant::now());
        let seen = usize::try_from(highest_stock("", 0).await?)? - FIRST_STOCK;
        oldest = oldest.max(acknowledged.get(seen).map_or(Duration::ZERO, Instant::elapsed));
    }
    println!("with replication stopped, the oldest answer was {oldest:.1?} old");
    ensure!(repeated.milliseconds(50).max(new.milliseconds(50)) < 10.0, "visitors' reads are slow");
    ensure!(oldest < Duration::from_secs(5), "an answer was too old");
    Ok(())
}
