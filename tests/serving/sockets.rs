//! The WebSocket protocol, and when the server ends a socket.

use allot_mongod::Mongod;
use serde_json::json;
use tokio::net::TcpStream;

use super::{NOTES, WHO};
use crate::app::{Link, Proxy, Socket, TestApp, eventually, unique};

const CHANGES: &str = "subscription { notes_changes { kind } }";

#[tokio::test]
async fn an_operation_ends_with_complete_or_with_error_and_the_socket_goes_on() {
    let site = TestApp::shared().await.site().await;
    let mut socket = site.visitor().socket().await;

    socket.subscribe("{ nope }").await;
    assert_eq!(socket.error_code().await, "GRAPHQL_VALIDATION_FAILED");
    socket.send(json!({"type": "ping"})).await;
    assert_eq!(socket.receive().await, json!({"type": "pong"}));
    let id = socket.subscribe(WHO).await;

    assert_eq!(socket.data().await["site"]["id"], site.id);
    assert_eq!(socket.receive().await, json!({"id": id, "type": "complete"}));
}

#[tokio::test]
async fn a_breach_of_the_protocol_closes_the_socket_with_its_code() {
    let site = TestApp::shared().await.site_with(NOTES).await;
    let subscribe = json!({"id": "1", "type": "subscribe", "payload": {"query": CHANGES}});
    for (messages, code) in [
        (vec![json!("hello")], 4400),
        (vec![json!({"type": "start"})], 4400),
        (vec![json!({"type": "subscribe", "payload": {"query": WHO}})], 4400),
        (vec![json!({"id": "1", "type": "subscribe", "payload": {"query": 5}})], 4400),
        (vec![subscribe.clone(), subscribe.clone()], 4409),
        (vec![json!({"type": "connection_init"})], 4429),
    ] {
        let mut socket = site.admin().socket().await;
        for message in &messages {
            socket.send(message.clone()).await;
        }
        assert_eq!(socket.closed().await, code, "{messages:?}");
    }

    let mut early = Socket::open(&site.app).await;
    early.send(subscribe).await;
    assert_eq!(early.closed().await, 4401);
    for stranger in [site.app.nobody(), site.app.operator(), site.app.site_named("nowhere").admin()] {
        assert_eq!(stranger.unacknowledged_socket().await.closed().await, 4403);
    }
}

#[tokio::test]
async fn a_client_must_offer_the_current_subprotocol() {
    let app = TestApp::shared().await;

    for offered in [&[][..], &["chat"]] {
        let refusal = Socket::offering(&app, offered).await.err().unwrap();
        assert!(refusal.to_string().contains("400"), "{refusal}");
    }
    assert_eq!(Socket::offering(&app, &["graphql-ws"]).await.unwrap().closed().await, 4406);
    let mut both = Socket::offering(&app, &["graphql-ws", "graphql-transport-ws"]).await.unwrap();
    both.send(json!({"type": "ping"})).await;
    assert_eq!(both.receive().await["type"], "pong");
}

#[tokio::test]
async fn a_socket_closes_when_its_token_expires() {
    let site = TestApp::shared().await.site().await;
    let mut socket = site.claiming(json!({"exp": jiff::Timestamp::now().as_second() + 5})).socket().await;

    assert_eq!(socket.closed().await, 4403);
}

#[tokio::test]
async fn an_idle_socket_closes_when_its_site_shuts_it_out_and_at_no_other_change() {
    let app = TestApp::shared().await;
    for shut_out in
        ["updateSite(id: $id, suspended: true) { id }", "revokeTokens(id: $id) { id }", "removeSite(id: $id)"]
    {
        let site = app.site().await;
        let mut socket = site.claiming(json!({"iat": jiff::Timestamp::now().as_second() - 5})).socket().await;
        site.admin().query(NOTES).await.data();
        socket.send(json!({"type": "ping"})).await;
        assert_eq!(socket.receive().await["type"], "pong");

        let mutation = format!("mutation($id: ID!) {{ {shut_out} }}");
        app.operator().query_with(&mutation, json!({"id": site.id})).await.data();

        assert_eq!(socket.closed().await, 4403, "{shut_out}");
    }
}

#[tokio::test]
async fn a_socket_is_bounded_in_operations_and_in_the_size_of_a_message() {
    let app =
        TestApp::start_with(&["--max-socket-operations", "2", "--max-socket-message-bytes", "1000"]).await;
    let mut socket = app.site_with(NOTES).await.admin().socket().await;
    let first = socket.subscribe(CHANGES).await;
    socket.subscribe(CHANGES).await;

    socket.subscribe(WHO).await;
    assert_eq!(socket.error_code().await, "LIMIT_EXCEEDED");
    socket.send(json!({"id": first, "type": "complete"})).await;
    socket.subscribe(WHO).await;
    assert_eq!(socket.data().await["site"]["role"], "ADMIN");
    socket.receive().await;

    socket.subscribe(&" ".repeat(1000)).await;
    assert_eq!(socket.closed().await, 1009);
}

#[tokio::test]
async fn a_socket_that_never_greets_or_stops_answering_pings_is_dropped() {
    let patient = TestApp::start().await;
    let site = patient.site().await;
    let app = TestApp::start_on(&patient.uri, &["--max-idle-ms", "3000", "--max-stall-ms", "3000"]).await;
    let mut mute = Socket::open(&app).await;
    // The client answers pings only while it is read from.
    let _unread = site.on(&app).visitor().socket().await;

    assert_eq!(mute.closed().await, 4408);
    // The client's connection to the operator listener has been idle as long, and may be closing right now.
    app.probe("/livez").await;
    eventually("no socket is open", async || app.gauge("allot_websockets").await == 0.0).await;
}

#[tokio::test]
async fn a_stopping_server_answers_an_open_mutation_and_completes_no_subscription() {
    let network = Proxy::to(Mongod::shared().address(), Link::Up).await;
    let app = TestApp::start_on(&network.uri_for(&unique("test")), &[]).await;
    let mut socket = app.site_with(NOTES).await.admin().socket().await;
    socket.subscribe("subscription { notes_changes(filter: {n: {eq: 1}}) { kind } }").await;
    socket.settle().await;
    network.set(Link::Deaf);
    let id = socket.subscribe("mutation { notes_insert(item: {n: 7}) { n } }").await;
    socket.send(json!({"type": "ping"})).await;
    assert_eq!(socket.receive().await, json!({"type": "pong"}));

    app.terminate();
    eventually("connections are refused", async || TcpStream::connect(app.address()).await.is_err()).await;
    network.set(Link::Up);

    assert_eq!(socket.data().await, json!({"notes_insert": {"n": 7}}));
    assert_eq!(socket.receive().await, json!({"id": id, "type": "complete"}));
    assert_eq!(socket.closed().await, 1001);
}
