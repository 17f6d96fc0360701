//! Creates very many sites from a template, and compares what requests cost before and after.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::rig::{Rig, UNCACHED};
use crate::times::Times;

const DEFINITIONS: &str = r#"mutation {
    pages: createCollection(input: {name: "pages", fields: [
        {name: "slug", type: STRING, index: UNIQUE}, {name: "title", type: STRING}, {name: "body", type: STRING}
    ]}) { name }
    posts: createCollection(input: {name: "posts", fields: [
        {name: "title", type: STRING}, {name: "day", type: DATE, index: SORTED}, {name: "body", type: STRING}
    ]}) { name }
}"#;
const ITEMS: &str = r#"mutation {
    pages_insertMany(items: [
        {slug: "home", title: "Welcome", body: "Say here what you do, and for whom."}
        {slug: "contact", title: "Contact", body: "Where you are, and when you are open."}
    ]) { applied }
    posts_insertMany(items: [
        {title: "First post", day: "2026-01-05", body: "Tell your visitors what is new."}
        {title: "Second post", day: "2026-01-12", body: "Then tell them again next week."}
    ]) { applied }
}"#;
const FEW_SITES: usize = 1_000;
const CONNECTIONS: usize = 16;
/// Long enough to fill the server's caches several times over.
const SPREAD_TIME: Duration = Duration::from_secs(20);

pub async fn run(sites: usize) -> Result<()> {
    let sites = sites.max(FEW_SITES);
    let mut rig = Rig::start(&[UNCACHED]).await?;
    make_template(&rig).await?;

    let mut creation = create(&rig, 0..FEW_SITES).await?;
    rig.restart().await?;
    let few = costs(&rig, FEW_SITES, "few").await?;
    creation += create(&rig, FEW_SITES..sites).await?;
    println!(
        "Created {sites} sites, each with 4 items in 2 collections, in {:.0} s.",
        creation.as_secs_f64()
    );
    println!("Physical collections: {}.", physical_collections(&rig).await?);
    // A checkpoint, so that the measurements that follow do not pay for the creation.
    rig.mongo.database("admin").run_command(bson::doc! {"fsync": 1}).await?;
    println!("The server is ready {} ms after its start.", rig.restart().await?.as_millis());
    let many = costs(&rig, sites, "many").await?;

    println!(
        "\n| median, one call at a time | {FEW_SITES} sites | {sites} sites | ratio |\n| --- | --- | --- | --- |"
    );
    for ((what, few), (_, many)) in few.iter().zip(many) {
        let (few, many) = (few.milliseconds(50), many.milliseconds(50));
        println!("| {what} | {few:.2} ms | {many:.2} ms | {:.2} |", many / few);
    }

    let (began, step) = (Instant::now(), 7_919);
    let spread = (0..).map(|number| number * step % sites).take_while(|_| began.elapsed() < SPREAD_TIME);
    let reads = stream::iter(spread).map(|site| read_page(&rig, site)).buffer_unordered(CONNECTIONS);
    let pages = reads.try_collect::<Vec<()>>().await?.len();
    let (rate, peak) = (pages as f64 / began.elapsed().as_secs_f64(), rig.server_peak_megabytes()?);
    println!(
        "\n{pages} pages, spread over all sites on {CONNECTIONS} connections: {rate:.0} a second. The server peaked at {peak} MB."
    );
    Ok(())
}

pub async fn make_template(rig: &Rig) -> Result<()> {
    rig.operate(r#"mutation { createSite(input: {id: "template"}) { id } }"#, json!({})).await?;
    rig.ask("template", DEFINITIONS, json!({})).await?;
    rig.ask("template", ITEMS, json!({})).await.map(drop)
}

/// Scattered, as real ids are, so that no index is merely appended to.
pub fn id(site: usize) -> String {
    format!("{:016x}", (site as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn input(id: String) -> Value {
    json!({"id": id, "template": "template", "templateItems": ["pages", "posts"]})
}

pub async fn create(rig: &Rig, sites: Range<usize>) -> Result<Duration> {
    let call = async |first: usize| {
        let inputs = (first..sites.end.min(first + 1000)).map(id).map(input).collect_vec();
        let create =
            "mutation($inputs: [SiteInput!]!) { createSites(inputs: $inputs) { rejected { message } } }";
        let answer = rig.operate(create, json!({"inputs": inputs})).await?;
        ensure!(answer["createSites"]["rejected"] == json!([]), "{}", answer["createSites"]["rejected"][0]);
        if first.is_multiple_of(100_000) {
            eprintln!("{first} sites");
        }
        Ok(())
    };
    let began = Instant::now();
    stream::iter(sites.clone().step_by(1000)).map(call).buffer_unordered(3).try_collect::<()>().await?;
    Ok(began.elapsed())
}

async fn read_page(rig: &Rig, site: usize) -> Result<()> {
    let page = rig
        .ask(&id(site), "{ posts_list(orderBy: [{day: DESC}]) { nodes { title day body } } }", json!({}))
        .await?;
    ensure!(page["posts_list"]["nodes"].as_array().map(Vec::len) == Some(2), "site {site} has {page}");
    Ok(())
}

/// On a server that has just started. `round` keeps the names of what is created apart.
async fn costs(rig: &Rig, sites: usize, round: &str) -> Result<[(&'static str, Times); 4]> {
    let spread = |number: usize| number * (sites / FEW_SITES);
    let create = "mutation($input: SiteInput!) { createSite(input: $input) { id } }";
    let add = format!(
        r#"mutation {{ createCollection(input: {{name: "{round}", fields: [{{name: "text", type: STRING}}]}}) {{ name }} }}"#
    );
    Ok([
        (
            "a page of an uncached site",
            Times::of(FEW_SITES, async |n| read_page(rig, spread(n)).await).await?,
        ),
        (
            "a page of a cached site",
            Times::of(3 * FEW_SITES, async |n| read_page(rig, spread(n % FEW_SITES)).await).await?,
        ),
        (
            "createSite, with items",
            Times::of(200, async |n| {
                rig.operate(create, json!({"input": input(format!("{round}{n}"))})).await
            })
            .await?,
        ),
        ("createCollection", Times::of(200, async |n| rig.ask(&id(spread(n)), &add, json!({})).await).await?),
    ])
}

async fn physical_collections(rig: &Rig) -> Result<usize> {
    let (mongo, mut count) = (&rig.mongo, 0);
    for database in mongo.list_database_names().await?.iter().filter(|name| name.starts_with("bench_")) {
        count += mongo.database(database).list_collection_names().await?.len();
    }
    Ok(count)
}
