//! Logs, Prometheus metrics and traces.

use std::sync::Arc;

use allot_mongod::Mongod;
use axum::http::HeaderMap;
use bson::doc;
use futures::future::join_all;
use itertools::Itertools;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::{NOTES, WHO, whole_scrape};
use crate::app::{Answer, Outcome, SECRET, TestApp, allot, eventually, unique};

#[tokio::test]
async fn a_slow_request_is_logged_with_its_id_and_site_but_none_of_its_values() {
    let app = TestApp::start_with(&["--slow-request-ms", "0", "--log", "trace"]).await;
    let site = app.site_with(NOTES).await;
    let query = r#"query Find($id: ID!) { # Ann's
        a: notes_get(id: "Ann \"Ann\\") { n } b: notes_get(id: """Ann \""" "Ann" """) { n } c: notes_get(id: $id) { n } }"#;
    let parameters = [("query", query), ("variables", r#"{"id": "Ann"}"#), ("operationName", "Find")];
    let admin = site.admin();
    let request = admin.request(Method::GET, "/graphql").query(&parameters).header("x-request-id", "r\"1");

    let answer = Answer::to(request).await;
    admin.socket().await;

    assert!(answer.is_ok() && answer.header("x-request-id") == Some("r\"1"));
    let line = app.logged("slow request").pop().unwrap();
    assert_eq!([&line["request_id"], &line["site"], &line["operation"]], ["r\"1", &site.id, "Find"]);
    assert!(
        line["query"]
            .as_str()
            .unwrap()
            .ends_with(r#"b: notes_get(id: "…") { n } c: notes_get(id: $id) { n } }"#)
    );
    let (log, token) = (app.log(), admin.token.unwrap());
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert!(["Ann", SECRET, &token].iter().all(|private| !log.contains(private)));
}

#[tokio::test]
async fn no_secret_reaches_the_help_or_a_failure() {
    let uri = format!(
        "mongodb://ann:hunter2@{}/{}?directConnection=true",
        Mongod::shared().address(),
        unique("test")
    );
    let secrets = [
        ("ALLOT_MONGODB_URI", uri.clone()),
        ("ALLOT_CLUSTER", format!("big={uri}")),
        ("ALLOT_JWT_SECRET", "hunter2".repeat(5)),
        ("ALLOT_OPERATOR_SECRET", "hunter2".repeat(6)),
        ("ALLOT_TOKEN", "hunter2".to_owned()),
    ];
    for command in ["serve", "dev", "token", "site", "import"] {
        let help = Outcome::of(allot(&[command, "--help"]).envs(secrets.clone())).await;
        assert!(!help.output().contains("hunter2"), "{}", help.stdout);
    }
    let listen = ["--listen", "127.0.0.1:0", "--operator-listen", "127.0.0.1:0"];
    for flags in [
        ["--log", "trace"],
        ["--cluster", &uri],
        ["--mongodb-uri", &uri.replace("hunter2", "hunter2@/%zz")],
        ["--mongodb-uri", &uri.replace("hunter2@", "hunter2")],
        ["--mongodb-uri", &uri.replace("mongodb:", "")],
    ] {
        let failed = Outcome::of(allot(&["serve"]).args(listen).args(flags).envs(secrets.clone())).await;
        assert!(!failed.failure().contains("hunter2"), "{}", failed.stderr);
    }
}

#[tokio::test]
async fn metrics_count_what_happened_and_name_no_site() {
    let app = TestApp::start_with(&["--fold-delay-ms", "60000"]).await;
    let site = app.site_with(r#"mutation { defineMetric(input: {name: "views"}) { name } }"#).await;
    let admin = site.admin();
    admin
        .query(r#"mutation { recordEvents(events: [{metric: "views"}, {metric: "views"}]) { recorded } }"#)
        .await
        .data();
    admin.query("{ nope }").await.code();
    app.nobody().query(WHO).await.code();

    for (name, value) in [
        (r#"allot_http_requests_total{listener="site",status="200"}"#, 3.0),
        (r#"allot_http_requests_total{listener="site",status="401"}"#, 1.0),
        (r#"allot_request_duration_seconds_count{listener="site"}"#, 3.0),
        (r#"allot_errors_total{code="GRAPHQL_VALIDATION_FAILED"}"#, 1.0),
        ("allot_errors_total", 2.0),
        ("allot_unfolded_events", 2.0),
        ("allot_ready", 1.0),
    ] {
        assert_eq!(app.gauge(name).await, value, "{name}");
    }
    for name in [
        r#"allot_cache_hits_total{cache="tokens"}"#,
        r#"allot_cache_hits_total{cache="sites"}"#,
        "allot_fold_lag_seconds",
        "allot_mongodb_command_duration_seconds_sum",
    ] {
        assert!(app.gauge(name).await > 0.0, "{name}");
    }
    let text = whole_scrape(&app).await;
    assert!(text.contains("\nallot_open_pools 1") && !text.contains(&site.id), "{text}");
}

#[tokio::test]
async fn a_request_joins_the_trace_that_it_came_with() {
    let exports = Arc::new(Mutex::new(Vec::<Value>::new()));
    let (collector, received) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), exports.clone());
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let receive = axum::routing::post(async move |axum::Json(export)| received.lock().push(export));
    tokio::spawn(axum::serve(collector, axum::Router::new().route("/v1/traces", receive)).into_future());
    let app = TestApp::start_with(&["--otlp-endpoint", &endpoint, "--trace-ratio", "0"]).await;
    let site = app.site().await;
    let (trace, parent) = ("4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7");

    for sampled in ["00", "01"] {
        let request = site.visitor().request(Method::POST, "/graphql").json(&json!({"query": WHO}));
        Answer::to(request.header("traceparent", format!("00-{trace}-{parent}-{sampled}"))).await.data();
    }

    eventually("a span arrives", async || !exports.lock().is_empty()).await;
    app.stop().await;
    let exports = exports.lock();
    let spans = exports[0]["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    assert_eq!((exports.len(), spans.len()), (1, 1));
    assert_eq!(
        [&spans[0]["traceId"], &spans[0]["parentSpanId"], &spans[0]["name"]],
        [trace, parent, "POST /graphql"]
    );
    let of_site = json!({"key": "allot.site", "value": {"stringValue": site.id}});
    assert!(spans[0]["attributes"].as_array().unwrap().contains(&of_site));
}

#[tokio::test]
async fn opentelemetrys_own_variables_name_the_collector_its_key_and_the_service() {
    let (sender, mut exports) = tokio::sync::mpsc::unbounded_channel::<(HeaderMap, Value)>();
    let collector = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let environment = vec![
        ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.local_addr().unwrap())),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-api-key=hunter2".into()),
        ("OTEL_SERVICE_NAME", "shops".into()),
        ("ALLOT_LOG", "trace".into()),
    ];
    let receive =
        axum::routing::post(async move |headers, axum::Json(export)| _ = sender.send((headers, export)));
    tokio::spawn(axum::serve(collector, axum::Router::new().route("/v1/traces", receive)).into_future());
    let app = TestApp::shared().await.another_in(environment).await;
    app.ready().await;

    app.nobody().query(WHO).await.code();
    app.stop().await;

    let (headers, export) = exports.try_recv().unwrap();
    let service = json!({"key": "service.name", "value": {"stringValue": "shops"}});
    assert_eq!(headers["x-api-key"], "hunter2");
    assert!(export["resourceSpans"][0]["resource"]["attributes"].as_array().unwrap().contains(&service));
    let trace = &export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"];
    assert!(app.logged("request").iter().any(|line| line["trace_id"] == *trace), "{trace}");
    assert!(!app.log().contains("hunter2"));
}

#[tokio::test]
async fn the_cause_of_each_internal_error_is_logged_with_its_request_and_its_site() {
    let (app, _mongod) = TestApp::alone(&[]).await;
    let site = app.site_with(NOTES).await;
    site.admin().query(WHO).await.data();
    let items = app.pooled_items().await.namespace().to_string();
    app.sabotage(Some(doc! {"failCommands": ["find", "insert"], "namespace": items, "errorCode": 8})).await;
    let queries = [
        r#"{ notes_get(id: "a") { n } }"#,
        "{ notes_list { nodes { n } } }",
        "mutation { notes_insert(item: {n: 1}) { n } }",
    ];
    let send = async |(id, query): (usize, &str)| {
        let request = site.admin().request(Method::POST, "/graphql").header("x-request-id", id);
        assert_eq!(Answer::to(request.json(&json!({"query": query}))).await.code(), "INTERNAL");
    };

    // Many at once, so that some share a command.
    join_all(queries.repeat(10).into_iter().enumerate().map(send)).await;

    let lines = app.logged("internal error");
    assert!(lines.iter().all(|line| line["site"] == *site.id && line["cause"].is_string()), "{lines:?}");
    let ids = lines.iter().map(|line| line["request_id"].as_str().unwrap().parse::<usize>().unwrap());
    assert_eq!(ids.sorted().collect_vec(), (0..30).collect_vec());
}

#[tokio::test]
async fn a_password_in_the_collectors_url_is_sent_as_a_header() {
    let (sender, mut exports) = tokio::sync::mpsc::unbounded_channel::<HeaderMap>();
    let collector = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://ann:hunter2@{}", collector.local_addr().unwrap());
    let receive = axum::routing::post(async move |headers| _ = sender.send(headers));
    tokio::spawn(axum::serve(collector, axum::Router::new().route("/v1/traces", receive)).into_future());
    let app = TestApp::start_with(&["--otlp-endpoint", &endpoint]).await;

    app.nobody().query(WHO).await.code();
    app.stop().await;

    assert_eq!(exports.try_recv().unwrap()["authorization"], "Basic YW5uOmh1bnRlcjI=");
}
