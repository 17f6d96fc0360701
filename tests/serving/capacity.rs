//! Requests that are too large, too slow or too many.

use allot_mongod::Mongod;
use bson::{Document, doc};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{NOTES, Upload, WHO};
use crate::app::{Link, Proxy, TestApp, eventually, unique};

const LIST: &str = "{ notes_list { nodes { text } } }";

#[tokio::test]
async fn a_body_that_will_be_refused_is_not_waited_for() {
    let app = TestApp::shared().await;
    let visitor = app.site().await.visitor();

    let too_long = Upload::begin(&visitor, "content-length: 16777217").await.response().await;
    let strangers = Upload::begin(&app.nobody(), "content-length: 100").await.response().await;

    assert!(too_long.starts_with("HTTP/1.1 413") && too_long.contains("max-body-bytes"), "{too_long}");
    assert!(strangers.starts_with("HTTP/1.1 401"), "{strangers}");
}

#[tokio::test]
async fn a_client_that_sends_all_of_a_refused_body_gets_the_refusal_and_keeps_its_connection() {
    let app = TestApp::shared().await;
    let token = app.site().await.visitor().token.unwrap();
    // More than the kernel's buffers hold.
    let body = vec![b' '; 17 << 20];
    let mut connection = TcpStream::connect(app.address()).await.unwrap();

    let refused =
        [("/graphql", "expired"), ("/graphql", &token), ("/collect", ""), ("/collections/a/import", &token)];
    for (path, token) in refused {
        let headers = format!("authorization: Bearer {token}\r\ncontent-type: application/json");
        let head = format!("POST {path} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n", body.len());
        connection.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
    }
    connection.write_all(b"GET /nothing HTTP/1.1\r\nconnection: close\r\n\r\n").await.unwrap();

    let responses = Upload(connection).response().await;
    let statuses: Vec<_> = responses.split("HTTP/1.1 ").skip(1).map(|response| &response[..3]).collect();
    assert_eq!(statuses, ["401", "413", "413", "403", "404"]);
}

#[tokio::test]
async fn a_refusal_of_a_body_that_was_held_back_says_that_the_connection_ends() {
    let mut connection = TcpStream::connect(TestApp::shared().await.address()).await.unwrap();

    let head = "POST /graphql HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 100\r\n\r\n";
    connection.write_all(head.as_bytes()).await.unwrap();

    let response = Upload(connection).response().await;
    assert!(response.starts_with("HTTP/1.1 401") && response.contains("connection: close"), "{response}");
}

#[tokio::test]
async fn a_body_is_bounded_in_bytes_however_it_is_sent_and_in_values_however_short_they_are() {
    let app = TestApp::start_with(&["--max-body-bytes", "5000", "--max-body-values", "100"]).await;
    let visitor = app.site().await.visitor();
    let mut chunked = Upload::begin(&visitor, "transfer-encoding: chunked").await;
    chunked.send(&format!("3e8\r\n{}\r\n", " ".repeat(1000)).repeat(6)).await;

    let many = visitor.query_with(WHO, json!({"unused": vec![0; 100]})).await;
    let commas = visitor.query_with(WHO, json!({"unused": r#"\",{["#.repeat(100)})).await;

    assert!(chunked.response().await.contains("max-body-bytes"));
    assert_eq!((many.status, many.code()), (413, "LIMIT_EXCEEDED"));
    assert!(commas.is_ok());
}

#[tokio::test]
async fn a_client_that_stalls_is_dropped_in_its_headers_its_body_or_its_reading() {
    let patient = TestApp::start().await;
    let site = patient.site_with(NOTES).await;
    let insert = "mutation($text: String) { notes_insert(item: {text: $text}) { _id } }";
    site.admin().query_with(insert, json!({"text": "x".repeat(500_000)})).await.data();
    let flags = ["--max-idle-ms", "1000", "--max-stall-ms", "1000", "--max-request-ms", "60000"];
    let app = TestApp::start_on(&patient.uri, &flags).await;
    let admin = site.on(&app).admin();

    let mut in_headers = TcpStream::connect(app.address()).await.unwrap();
    in_headers.write_all(b"POST /graphql HTTP/1.1\r\nhost:").await.unwrap();
    let in_body = Upload::begin(&admin, "content-length: 100").await;
    // More than the kernel's buffers hold.
    let aliases: String = (0..40).map(|n| format!("a{n}: text ")).collect();
    let body = json!({"query": format!("{{ notes_list {{ nodes {{ {aliases} }} }} }}")}).to_string();
    let mut in_reading = Upload::begin(&admin, &format!("content-length: {}", body.len())).await;
    in_reading.send(&body).await;

    assert_eq!(Upload(in_headers).response().await, "");
    assert!(in_body.response().await.starts_with("HTTP/1.1 408"));
    // A server stops only when its connections have ended, and says so if it had to give up on one.
    app.stop().await;
    assert!(!app.log().contains("gave up"));
    let cut_short = in_reading.response().await;
    assert!(cut_short.starts_with("HTTP/1.1 200") && cut_short.len() < 40 * 500_000);
}

#[tokio::test]
async fn past_its_capacity_a_server_refuses_at_once_and_its_probes_still_answer() {
    let network = Proxy::to(Mongod::shared().address(), Link::Up).await;
    let flags = ["--max-concurrent-requests", "4", "--max-request-ms", "60000"];
    let app = TestApp::start_on(&network.uri_for(&unique("test")), &flags).await;
    let admin = app.site_with(NOTES).await.admin();

    // One client may take three of the four.
    network.set(Link::Deaf);
    let mut answers: FuturesUnordered<_> = (0..10).map(|_| admin.query(LIST)).collect();
    for _ in 0..7 {
        let refused = answers.next().await.unwrap();
        assert_eq!(
            (refused.status, refused.code(), refused.header("retry-after")),
            (503, "UNAVAILABLE", Some("1"))
        );
    }
    assert_eq!(app.probe("/livez").await, Some(200));
    assert_eq!(app.gauge("allot_running_requests").await, 3.0);
    network.set(Link::Up);

    assert!(answers.all(async |answer| answer.is_ok()).await);
    assert!(admin.query(LIST).await.is_ok());
}

#[tokio::test]
async fn a_sockets_queries_take_places_too_and_its_subscriptions_do_not() {
    let network = Proxy::to(Mongod::shared().address(), Link::Up).await;
    let flags = ["--max-concurrent-requests", "2", "--max-request-ms", "60000"];
    let app = TestApp::start_on(&network.uri_for(&unique("test")), &flags).await;
    let mut socket = app.site_with(NOTES).await.admin().socket().await;
    for _ in 0..3 {
        socket.subscribe("subscription { notes_changes { __typename } }").await;
    }
    socket.settle().await;

    network.set(Link::Deaf);
    for _ in 0..3 {
        socket.subscribe(LIST).await;
    }

    assert_eq!(socket.error_code().await, "UNAVAILABLE");
    assert_eq!(app.gauge("allot_running_requests").await, 2.0);
    network.set(Link::Up);
}

#[tokio::test]
async fn the_time_limit_is_handed_on_to_mongodb() {
    let app = TestApp::start_with(&["--max-request-ms", "4321"]).await;
    let admin = app.site_with(NOTES).await.admin();
    admin.insert("notes", json!({"text": "abc"})).await;
    let search = r#"{ notes_list(filter: {text: {contains: "b"}}) { totalCount nodes { text } } }"#;

    let commands = app.commands_during(async { admin.query(search).await.data() }).await;

    let commands = commands.iter().map(|entry| entry.get_document("command").unwrap());
    let searches: Vec<_> = commands.filter(|command| command.to_string().contains("notes")).collect();
    assert!(!searches.is_empty());
    for command in searches {
        let limit: i64 =
            bson::deserialize_from_bson(command.get("maxTimeMS").expect("no limit").clone()).unwrap();
        assert!((1..=4321).contains(&limit), "{command}");
    }
}

#[tokio::test]
async fn work_past_the_time_limit_ends_inside_mongodb_too() {
    let patient = TestApp::start_with(&["--max-request-ms", "60000"]).await;
    let site = patient.site_with(NOTES).await;
    let insert = "mutation($items: [Notes_Input!]!) { notes_insertMany(items: $items) { applied } }";
    let items = vec![json!({"text": "ab".repeat(5_000)}); 500];
    site.admin().query_with(insert, json!({"items": items})).await.data();
    let app = TestApp::start_on(&patient.uri, &["--max-request-ms", "200"]).await;
    // Each of these is tried at every other letter of every item.
    let near_misses = Vec::from_iter((0..500).map(|n| json!({"text": {"contains": format!("abab{n}b")}})));
    let count = "query($any: [Notes_Filter!]) { notes_list(filter: {_or: $any}) { totalCount } }";
    let admin = site.on(&app).admin();
    let ended = doc! {"ns": {"$regex": "@items$"}, "errName": "MaxTimeMSExpired"};
    let pool = app.mongo().await.database(&format!("{}_shared", app.database));
    pool.run_command(doc! {"profile": 2}).await.unwrap();

    let answer = admin.query_with(count, json!({"any": near_misses})).await;

    assert!(answer.code() == "TIMEOUT" && answer.message().contains("time limit"), "{}", answer.text);
    let profile = pool.collection::<Document>("system.profile");
    // The entry itself may be no valid BSON, since the profiler cuts a long command in the middle of a character.
    eventually("MongoDB gives up", async || profile.count_documents(ended.clone()).await.unwrap() > 0).await;
}
