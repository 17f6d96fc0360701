//! What idle subscribers cost, each on a socket of its own, and how soon they all hear of a write.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async,
    tungstenite::{ClientRequestBuilder, Message},
};

use crate::{rig::Rig, workload::Platform};

const SUBSCRIBERS: usize = 5000;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub async fn run() -> Result<()> {
    let Platform { rig, shops } = Platform::seeded(1, &[]).await?;
    let before = rig.server_megabytes()?;
    let each = stream::iter(0..SUBSCRIBERS).map(|at| subscribe(&rig, format!("shop-{}", at % shops)));
    let mut sockets: Vec<Socket> = each.buffer_unordered(16).try_collect().await?;
    let after = rig.server_megabytes()?;

    let began = Instant::now();
    for shop in 0..shops {
        let update = "mutation { products_update(id: 0, set: {stock: 1}) { _id } }";
        rig.ask(&format!("shop-{shop}"), update, Value::Null).await?;
    }
    for socket in &mut sockets {
        expect(socket, "UPDATED").await?;
    }
    println!(
        "\n{SUBSCRIBERS} subscribers took the server from {before} to {after} MB. \
         {shops} writes, one after another, had reached them all after {:.2?}.",
        began.elapsed()
    );
    Ok(())
}

async fn subscribe(rig: &Rig, site: String) -> Result<Socket> {
    let url = format!("ws://{}/graphql", rig.site_address).parse()?;
    let (mut socket, _) =
        connect_async(ClientRequestBuilder::new(url).with_sub_protocol("graphql-transport-ws")).await?;
    let operation = |id, query| json!({"id": id, "type": "subscribe", "payload": {"query": query}});
    for message in [
        json!({"type": "connection_init", "payload": {"authorization": format!("Bearer {}", rig.admin_token(&site)?)}}),
        operation(
            "1",
            "subscription { products_changes(filter: {price: {gt: 0}}) { kind item { name price stock } } }",
        ),
        operation("2", "{ site { id } }"),
    ] {
        socket.send(Message::text(message.to_string())).await?;
    }
    for answer in ["connection_ack", "site", "complete"] {
        expect(&mut socket, answer).await?;
    }
    Ok(socket)
}

async fn expect(socket: &mut Socket, part: &str) -> Result<()> {
    loop {
        if let Message::Text(text) = socket.next().await.context("the socket closed")?? {
            ensure!(text.contains(part), "expected {part}, and got {text}");
            return Ok(());
        }
    }
}
