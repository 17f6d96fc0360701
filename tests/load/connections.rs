//! Connections and requests under way are shared, and a newcomer always gets in.

use allot_mongod::Mongod;
use bson::doc;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::{connect_async, tungstenite::ClientRequestBuilder, tungstenite::Error};

use super::{INSERT, Street};
use crate::app::{TestApp, eventually};

#[tokio::test]
async fn connections_without_a_token_displace_each_other_and_no_subscriber() {
    let street = Street::with(&["--max-connections", "50"]).await;
    let mut subscriber = street.site.visitor().socket().await;
    subscriber.subscribe("subscription { notes_changes { kind } }").await;
    subscriber.settle().await;
    let operator = street.app.operator_url().replace("http://", "");
    let mut idle = Vec::new();

    for address in [street.app.address(), &operator].into_iter().flat_map(|address| [address; 300]) {
        idle.push(TcpStream::connect(address).await.unwrap());
    }

    eventually("most are closed", async || street.budget("refusals_total", "connections").await >= 250.0)
        .await;
    street.assert_others_are_served().await;
    assert_eq!(subscriber.data().await["notes_changes"]["kind"], "INSERTED");
}

#[tokio::test]
async fn unfinished_headers_are_charged_as_memory() {
    let street = Street::with(&["--memory-bytes", "16777216"]).await;
    let (head, mut stalled) = (format!("POST /graphql HTTP/1.1\r\nx: {}", "x".repeat(120_000)), Vec::new());

    for _ in 0..100 {
        let mut stream = TcpStream::connect(street.app.address()).await.unwrap();
        _ = stream.write_all(head.as_bytes()).await;
        stalled.push(stream);
    }

    eventually("half are closed", async || street.budget("refusals_total", "memory").await >= 50.0).await;
    street.assert_others_are_served().await;
}

#[tokio::test]
async fn sockets_that_fill_the_server_give_way_to_another_sites() {
    let street = Street::with(&["--max-connections", "30"]).await;
    let mut first = street.site.visitor().socket().await;
    let mut flood = Vec::new();

    for _ in 0..40 {
        flood.push(street.site.visitor().socket().await);
    }

    assert_eq!(first.closed().await, 1013);
    street.neighbour.visitor().socket().await.settle().await;
    street.assert_others_are_served().await;
}

#[tokio::test]
async fn a_connection_is_not_closed_while_its_request_runs() {
    let (app, _mongod) = TestApp::alone(&["--max-connections", "10", "--max-request-ms", "120000"]).await;
    let street = Street::on(app).await;
    street
        .app
        .sabotage(Some(doc! {"failCommands": ["insert"], "blockConnection": true, "blockTimeMS": 3000}))
        .await;
    let admin = street.site.admin();
    let flood = async {
        eventually("the insert runs", async || street.budget("used", "requests").await > 0.0).await;
        let mut sockets = Vec::new();
        for _ in 0..20 {
            sockets.push(admin.socket().await);
        }
    };

    let (inserted, ()) = tokio::join!(admin.query_with(INSERT, json!({"item": {}})), flood);

    inserted.data();
}

#[tokio::test]
async fn a_visitors_stuck_searches_leave_room_for_everyone_else() {
    let mongod = Mongod::temporary().await.unwrap();
    let flags =
        ["--max-concurrent-requests", "40", "--max-site-requests", "20", "--max-request-ms", "120000"];
    let street = Street::on(TestApp::start_on(&mongod.uri_for("flood"), &flags).await).await;
    let second = street.app.site_with(super::SITE).await;
    let stick = doc! {"failCommands": ["aggregate"], "blockConnection": true, "blockTimeMS": 100_000, "namespace": "flood_shared.default-1@items"};
    street.app.sabotage(Some(stick)).await;
    let mut sockets = [street.site.visitor().socket().await, second.visitor().socket().await];

    for socket in &mut sockets {
        for _ in 0..50 {
            socket.subscribe(r#"{ notes_list(search: "absent") { totalCount } }"#).await;
        }
        assert_eq!(socket.error_code().await, "RATE_LIMITED");
    }

    street.assert_others_are_served().await;
    street.site.member("ann").query_with(INSERT, json!({"item": {}})).await.data();
    assert!(street.budget("refusals_total", "requests").await >= 2.0);
}

#[tokio::test]
async fn a_socket_is_refused_to_a_page_of_an_origin_that_is_left_out() {
    let app = TestApp::start_with(&["--cors-origin", "https://shop.example"]).await;
    let open = async |origin: Option<&str>| {
        let request = ClientRequestBuilder::new(format!("ws://{}/graphql", app.address()).parse().unwrap());
        let request =
            origin.into_iter().fold(request, |request, origin| request.with_header("origin", origin));
        connect_async(request.with_sub_protocol("graphql-transport-ws")).await.map(drop)
    };

    for allowed in [None, Some("https://shop.example"), Some(&*app.url())] {
        open(allowed).await.unwrap();
    }
    for origin in ["https://other.example", "null"] {
        assert!(matches!(open(Some(origin)).await, Err(Error::Http(refusal)) if refusal.status() == 403));
    }
}
