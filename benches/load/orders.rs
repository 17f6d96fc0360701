//! Many buyers order two of three products at once, each order in one transaction.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::client::{Client, FLOODER, code};
use crate::rig::Rig;
use crate::setup;
use crate::times::Times;

const TIME: Duration = Duration::from_secs(10);
const DEFINITIONS: &str = r#"mutation {
    createCollection(input: {name: "products", fields: [{name: "sold", type: INT}]}) { name }
    orders: createCollection(input: {name: "orders", fields: [{name: "note", type: STRING}]}) { name }
}"#;
const ORDER: &str = r#"mutation($first: ID!, $second: ID!) @atomic {
    first: products_update(id: $first, increment: {sold: 1}) { _id }
    second: products_update(id: $second, increment: {sold: 1}) { _id }
    orders_insert(item: {note: "two products"}) { _id }
}"#;

pub async fn run(rig: &Rig) -> Result<()> {
    setup::create(rig, json!({"id": "shop"})).await?;
    rig.ask("shop", DEFINITIONS, json!({})).await?;
    rig.folded().await?;
    println!("\n| servers | buyers | orders a second | time of an order |\n| ---: | ---: | ---: | --- |");
    for buyers in [10, 100, 300] {
        buy(rig, &[rig.site_address], buyers).await?;
    }
    let (_server, second) = rig.another_server().await?;
    for buyers in [10, 100, 300] {
        buy(rig, &[rig.site_address, second], buyers).await?;
    }
    Ok(())
}

async fn buy(rig: &Rig, servers: &[SocketAddr], buyers: usize) -> Result<()> {
    let stock = (0..3).map(|id| json!({"_id": id.to_string(), "sold": 0}));
    let save = "mutation($items: [Products_Input!]!) { products_saveMany(items: $items) { applied } }";
    rig.ask("shop", save, json!({"items": Vec::from_iter(stock)})).await?;
    let (sold, times, began) = (RefCell::new([0; 3]), RefCell::new(Times::default()), Instant::now());
    let client = Client::new(rig, "shop", "admin", FLOODER)?;
    let buyer = async |buyer: usize| {
        let mut client = client.clone();
        client.server = servers[buyer % servers.len()];
        while began.elapsed() < TIME {
            let first = rand::random_range(0..3);
            let (second, sent) = ((first + rand::random_range(1..3)) % 3, Instant::now());
            let answer = client.ask(ORDER, json!({"first": first, "second": second})).await?;
            ensure!(code(&answer).is_none(), "one of {buyers} buyers got {answer}");
            times.borrow_mut().push(sent.elapsed());
            [first, second].into_iter().for_each(|product: usize| sold.borrow_mut()[product] += 1);
        }
        Ok(())
    };
    futures::future::try_join_all((0..buyers).map(buyer)).await?;
    let (seconds, sold) = (began.elapsed().as_secs_f64(), sold.into_inner());
    let stored =
        rig.ask("shop", "{ products_list(orderBy: [{_id: ASC}]) { nodes { sold } } }", json!({})).await?;
    let expected = json!(sold.map(|sold| json!({"sold": sold})));
    ensure!(
        stored["products_list"]["nodes"] == expected,
        "{sold:?} were ordered, and the stock says {stored}"
    );
    let rate = f64::from(sold.iter().sum::<i32>() / 2) / seconds;
    println!("| {} | {buyers} | {rate:.0} | {} |", servers.len(), times.borrow());
    Ok(())
}
