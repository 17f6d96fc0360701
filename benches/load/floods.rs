//! The floods. Each has a visitor's token and one address, unless its name says otherwise.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures::future::{LocalBoxFuture, join_all, try_join_all};
use futures::{SinkExt, StreamExt};
use itertools::Itertools;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until, timeout_at};
use tokio_tungstenite::tungstenite::Message;

use crate::client::{Client, FLOODER, Outcomes, code};
use crate::rig::{self, Rig};
use crate::setup;

type Done<'a> = LocalBoxFuture<'a, Result<()>>;

pub struct Flood {
    pub name: &'static str,
    pub prepare: fn(&mut Rig) -> Done<'_>,
    /// It keeps what it holds until the time that it is given.
    pub run: for<'a> fn(&'a Rig, &'a Outcomes, Instant) -> Done<'a>,
}

macro_rules! floods {
    ($($name:literal: $($prepare:path =>)? |$rig:ident, $got:ident, $end:pat_param| $run:expr;)+) => {
        pub const ALL: &[Flood] = &[$(Flood {
            name: $name,
            prepare: |_rig| Box::pin(async move { $($prepare(_rig).await?;)? Ok(()) }),
            run: |$rig, $got, $end| Box::pin($run),
        }),+];
    };
}

floods! {
    "nothing": |_rig, _got, _| async { Ok(()) };
    "60 subscriptions, each with a 1 MB variable": |rig, got, end| large_subscriptions(rig, got, end);
    "20 answers of 120 MB, never read": |rig, got, end| unread_answers(rig, got, end);
    "900 different queries of 100 KB": |rig, got, _| long_queries(rig, got);
    "admin: two imports of a gzipped row of 8 MB": |rig, got, _| large_rows(rig, got);
    "no token: 4,000 unfinished heads of 120 KB": |rig, got, end| connections(rig, got, end, 4_000, 120_000);
    "no token: 20,000 idle connections": |rig, got, end| connections(rig, got, end, 20_000, 0);
    "twelve answers of 107 MB": |rig, got, _| large_answers(rig, got);
    "16 cold sites of 20,000 fields": setup::wide_sites => |rig, got, _| cold_sites(rig, got);
    "22 sockets of 100 searches, on two sites": |rig, got, end| searches(rig, got, end, &["noisy", "second"]);
    "22 sockets of 100 searches, on one site": |rig, got, end| searches(rig, got, end, &["noisy"]);
    "60 bodies of 16 MB that stop short": |rig, got, end| stalled_bodies(rig, got, end);
    "600 invalid items, 601 valid ones, then a trickle": |rig, got, end| invalid_items(rig, got, end);
    "events without a pause, short and long": |rig, got, end| many_events(rig, got, end);
    "member: items with 10,000 references": |rig, got, end| many_references(rig, got, end);
    "admin: one day of a month with 360 MB of values": setup::junk_month => |rig, got, _| one_day(rig, got);
    "admin: a read after three killed servers": setup::abandoned_events => |rig, got, _| after_kills(rig, got);
}

fn visitor(rig: &Rig) -> Result<Client> {
    Client::new(rig, "noisy", "visitor", FLOODER)
}

/// Sends operations on one socket, and counts what comes back.
async fn on_socket(client: Client, got: &Outcomes, end: Instant, count: usize, payload: &str) -> Result<()> {
    let (mut sender, mut receiver) = client.socket().await?.split();
    let send = async {
        for id in 0..count {
            let message = format!(r#"{{"id":"{id}","type":"subscribe","payload":{payload}}}"#);
            _ = sender.send(Message::text(message)).await;
        }
    };
    let receive = async {
        while let Some(Ok(message)) = receiver.next().await {
            let text = message.into_text().unwrap_or_default();
            if text.contains("payload") {
                got.count_answer(&text);
            }
        }
        got.count("closed");
    };
    _ = timeout_at(end.into(), futures::future::join(send, receive)).await;
    Ok(())
}

async fn large_subscriptions(rig: &Rig, got: &Outcomes, end: Instant) -> Result<()> {
    let query = "subscription { orders_changes { itemId } }";
    let payload = format!(r#"{{"query":"{query}","variables":{{"v":[{}0]}}}}"#, "0,".repeat(500_000));
    on_socket(visitor(rig)?, got, end, 60, &payload).await
}

async fn searches(rig: &Rig, got: &Outcomes, end: Instant, sites: &[&str]) -> Result<()> {
    let search = rig::body(r#"{ orders_list(search: "absent") { totalCount } }"#, json!({}));
    let socket = async |site: &&str| {
        on_socket(Client::new(rig, site, "visitor", FLOODER)?, got, end, 100, &search).await
    };
    try_join_all(sites.iter().cycle().take(22).map(socket)).await.map(drop)
}

/// A short query for a field of 20 KB, so many times over.
fn aliases(gets: usize, fields: usize) -> String {
    let gets = (0..gets).map(|n| format!(r#"g{n}:orders_get(id:"large"){{...F}}"#)).join(" ");
    let fields = (0..fields).map(|n| format!("f{n}:note")).join(" ");
    rig::body(&format!("{{{gets}}} fragment F on Orders_Item {{{fields}}}"), json!({}))
}

async fn unread_answers(rig: &Rig, got: &Outcomes, end: Instant) -> Result<()> {
    let (client, body) = (visitor(rig)?, aliases(60, 100));
    let streams = try_join_all((0..20).map(|_| client.begin(body.len(), body.as_bytes()))).await?;
    sleep_until(end.into()).await;
    for stream in streams {
        let mut start = [0; 1000];
        match stream.try_read(&mut start) {
            Ok(1..) => got.count_answer(&String::from_utf8_lossy(&start)),
            _ => got.count("waiting"),
        }
    }
    Ok(())
}

async fn large_answers(rig: &Rig, got: &Outcomes) -> Result<()> {
    let (client, body) = (visitor(rig)?, aliases(50, 107));
    let answers = try_join_all((0..12).map(|_| client.post("/graphql", body.clone()))).await?;
    answers.iter().for_each(|answer| got.count_answer(answer));
    Ok(())
}

async fn long_queries(rig: &Rig, got: &Outcomes) -> Result<()> {
    let (client, fields) = (visitor(rig)?, (0..8000).map(|n| format!("f{n}:total")).join(" "));
    let query = |n| format!(r#"{{"query":"{{ q{n}: orders_get(id: \"1\") {{ {fields} }} }}"}}"#);
    for answer in join_all((0..900).map(|n| client.post("/graphql", query(n)))).await {
        answer.map_or_else(|_| got.count("closed"), |answer| got.count_answer(&answer));
    }
    Ok(())
}

async fn large_rows(rig: &Rig, got: &Outcomes) -> Result<()> {
    let mut file = GzEncoder::new(Vec::new(), Compression::fast());
    write!(file, r#"{{"data":[{}[]]}}"#, "[],".repeat(2_700_000))?;
    let (admin, file) = (Client::new(rig, "noisy", "admin", FLOODER)?, file.finish()?);
    let answers = try_join_all((0..2).map(|_| admin.post("/collections/rows/import", file.clone()))).await?;
    answers.iter().for_each(|answer| got.count_answer(answer));
    Ok(())
}

async fn connections(rig: &Rig, got: &Outcomes, end: Instant, count: usize, head_bytes: usize) -> Result<()> {
    let head =
        Bytes::from(format!("POST /graphql HTTP/1.1\r\nx: {}", "x".repeat(head_bytes))).slice(..head_bytes);
    let mut open = Vec::new();
    for _ in 0..count {
        let (mut stream, head) = (TcpStream::connect(rig.site_address).await?, head.clone());
        // A task each, so that a connection which the server has closed gives its file descriptor back.
        open.push(tokio::spawn(async move {
            _ = stream.write_all(&head).await;
            _ = stream.read(&mut [0]).await;
        }));
    }
    sleep_until((end.max(Instant::now() + Duration::from_secs(1))).into()).await;
    for connection in open {
        got.count(if connection.is_finished() { "closed" } else { "open" });
        connection.abort();
    }
    Ok(())
}

async fn cold_sites(rig: &Rig, got: &Outcomes) -> Result<()> {
    let ask = async |n| {
        let visitor = Client::new(rig, &format!("wide{n}"), "visitor", FLOODER)?;
        visitor.ask("{ c0_list { totalCount } }", json!({})).await.map(|answer| got.count_answer(&answer))
    };
    try_join_all((0..setup::WIDE_SITES).map(ask)).await.map(drop)
}

async fn stalled_bodies(rig: &Rig, got: &Outcomes, end: Instant) -> Result<()> {
    let (client, body) = (visitor(rig)?, vec![b' '; 16_000_000]);
    for sent in
        join_all((0..60).map(|_| timeout_at(end.into(), client.begin(body.len() + 10, &body)))).await.iter()
    {
        got.count(if matches!(sent, Ok(Ok(_))) { "open" } else { "refused" });
    }
    Ok(())
}

async fn invalid_items(rig: &Rig, got: &Outcomes, end: Instant) -> Result<()> {
    let (client, insert) =
        (visitor(rig)?, "mutation($items: [Forms_Input!]!) { forms_insertMany(items: $items) { applied } }");
    for (count, age) in [(600, -1), (601, 1)] {
        let answer = client.ask(insert, json!({"items": vec![json!({"age": age}); count]})).await?;
        ensure!(code(&answer) == Some("LIMIT_EXCEEDED"), "{count} items got {answer}");
        got.count_answer(&answer);
    }
    while Instant::now() < end {
        got.count_answer(&client.ask(insert, json!({"items": vec![json!({"age": -1}); 10]})).await?);
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

/// Sends a body from eight connections, again and again.
async fn repeat(client: &Client, got: &Outcomes, end: Instant, body: String) -> Result<()> {
    let body = Bytes::from(body);
    let connection = async |_| {
        while Instant::now() < end {
            got.count_answer(&client.post("/graphql", body.clone()).await?);
        }
        Ok(())
    };
    try_join_all((0..8).map(connection)).await.map(drop)
}

async fn many_events(rig: &Rig, got: &Outcomes, end: Instant) -> Result<()> {
    let events = |count, bytes| {
        let padding = "x".repeat(bytes);
        setup::events(
            (0..count).map(|n| format!(r#"{{"metric":"views","segments":{{"page":"{n}{padding}"}}}}"#)),
        )
    };
    let client = visitor(rig)?;
    tokio::try_join!(
        repeat(&client, got, end, events(100, 10)),
        repeat(&client, got, end, events(10, 1990))
    )?;
    let mut total = rig.ask("noisy", r#"{ metric(name: "views") { total { count } } }"#, json!({})).await?;
    let total = total["metric"]["total"]["count"].take();
    ensure!(total.as_u64().is_some_and(|total| total <= 700), "one address recorded {total} events");
    Ok(())
}

async fn many_references(rig: &Rig, got: &Outcomes, end: Instant) -> Result<()> {
    let insert = "mutation($item: Forms_Input!) { forms_insert(item: $item) { _id } }";
    let item = json!({"item": {"about": (0..10_000).map(|n| n.to_string()).collect_vec()}});
    repeat(&Client::new(rig, "noisy", "member", FLOODER)?, got, end, rig::body(insert, item)).await
}

async fn timed_read(rig: &Rig, got: &Outcomes, query: &str, expected: &str) -> Result<()> {
    let began = Instant::now();
    let answer = Client::new(rig, "noisy", "admin", FLOODER)?.ask(query, json!({})).await?;
    ensure!(code(&answer).is_none() && answer.contains(expected), "the read got {answer}");
    got.count(format!("answer in {} ms", began.elapsed().as_millis()));
    Ok(())
}

async fn one_day(rig: &Rig, got: &Outcomes) -> Result<()> {
    let breakdowns =
        ["page", "a", "b"].map(|it| format!(r#"{it}: breakdown(segment: "{it}") {{ rows {{ value }} }}"#));
    let query = format!(
        r#"{{ metric(name: "views", from: "2024-03-09", to: "2024-03-09") {{ {} }} }}"#,
        breakdowns.join(" ")
    );
    timed_read(rig, got, &query, r#""page":{"rows":[{"value":"/"}]}"#).await
}

async fn after_kills(rig: &Rig, got: &Outcomes) -> Result<()> {
    let query = r#"{ metric(name: "views", lastDays: 2, where: {page: "/7"}) { total { count } } }"#;
    timed_read(rig, got, query, r#""count":120}"#).await
}
