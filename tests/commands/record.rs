use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::app::{Outcome, SECRET, Site, TestApp, allot, eventually};

fn file(content: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn arguments<'a>(site: &'a Site, file: &'a NamedTempFile, options: &'a str) -> Vec<&'a str> {
    let fixed =
        ["record", file.path().to_str().unwrap(), "--site", &site.id, "--metric", "sales", "--at", "when"];
    fixed.into_iter().chain(options.split_whitespace()).collect()
}

async fn record(site: &Site, content: &str, options: &str) -> Outcome {
    site.app.command(&arguments(site, &file(content), options)).await
}

/// The metric over the first two days of 2024.
async fn sales(site: &Site, selection: &str) -> Value {
    let query =
        format!(r#"{{ metric(name: "sales", from: "2024-01-01", to: "2024-01-02") {{ {selection} }} }}"#);
    site.admin().query(&query).await.data()["metric"].take()
}

#[tokio::test]
async fn each_option_names_a_part_of_the_events() {
    let site = TestApp::shared().await.site_from(json!({"timeZone": "Asia/Tehran"})).await;
    let rows = "order,when,who,price,n,Country\n\
                A,2024-01-01 23:45,ann,0.1,2,DE\n\
                B,2024-01-01T20:45Z,bob,0.2,,DE\n\
                A,2024-01-01 23:45,ann,0.1,2,DE\n\
                C,2024-01-02,,n/a,1,\n";
    let options =
        "--id order --user who --value price --count n --segment Country --users-by Country --null n/a";

    let outcome = record(&site, rows, options).await;

    assert_eq!(outcome.output(), "Recorded 3 events in sales, and skipped 1 duplicate.\n");
    let selection = r#"total { count sum users } series { count }
        breakdown(segment: "Country") { rows { value count users } other { count } }"#;
    let expected = json!({
        "total": {"count": 4, "sum": "0.3", "users": 2},
        "series": [{"count": 2}, {"count": 2}],
        "breakdown": {"rows": [{"value": "DE", "count": 3, "users": 2}], "other": {"count": 1}},
    });
    assert_eq!(sales(&site, selection).await, expected);
}

#[tokio::test]
async fn a_metric_keeps_its_definition_and_gains_the_new_segments() {
    let define =
        r#"mutation { defineMetric(input: {name: "sales", segments: ["shop"], read: ANYONE}) { name } }"#;
    let site = TestApp::shared().await.site_with(define).await;

    record(&site, "when,till\n2024-01-01,7\n", "--segment till").await.output();

    let metrics = site.visitor().query("{ metrics { segments } }").await.data();
    assert_eq!(metrics, json!({"metrics": [{"segments": ["shop", "till"]}]}));
}

#[tokio::test]
async fn a_run_that_was_killed_can_be_repeated() {
    let site = TestApp::shared().await.site().await;
    let rows = format!("when,what\n{}", "2024-01-01 12:00,tea\n".repeat(20_000));
    let (interrupted, url) = (file(&rows), site.app.url());
    let mut command = allot(&arguments(&site, &interrupted, ""));
    let mut running =
        command.args(["--url", &url, "--jwt-secret", SECRET]).stdout(Stdio::null()).spawn().unwrap();
    let total = async || sales(&site, "total { count }").await["total"]["count"].as_u64();
    eventually("some events are recorded", async || total().await > Some(0)).await;
    running.kill().unwrap();
    running.wait().unwrap();

    record(&site, &rows, "").await.output();
    let again = record(&site, &rows, "").await;

    assert_eq!(again.output(), "Recorded 0 events in sales, and skipped 20,000 duplicates.\n");
    assert_eq!(total().await, Some(20_000));
}

const LOG: &str = "when,what\n2024-01-01 09:00,tea\n2024-01-02 09:00,tea\n";

async fn count(site: &Site) -> Value {
    sales(site, "total { count }").await["total"]["count"].take()
}

#[tokio::test]
async fn a_log_that_has_grown_counts_its_new_rows_only() {
    let site = TestApp::shared().await.site().await;
    record(&site, LOG, "").await.output();
    let grown = format!("{LOG}2024-01-02 09:00,tea\n");

    let (first, second) = tokio::join!(record(&site, &grown, ""), record(&site, &grown, ""));
    let again = record(&site, &grown.replace(',', ";"), "").await;

    assert!(
        [first, second]
            .iter()
            .any(|run| run.output() == "Recorded 1 event in sales, and skipped 2 duplicates.\n")
    );
    assert_eq!(again.output(), "Recorded 0 events in sales, and skipped 3 duplicates.\n");
    assert_eq!(count(&site).await, 3);
    assert!(record(&site, LOG, "--database sandbox").await.output().starts_with("Recorded 2 events"));
}

#[tokio::test]
async fn a_file_that_resembles_a_recorded_one_is_refused_until_it_is_appended() {
    let site = TestApp::shared().await.site().await;
    record(&site, LOG, "").await.output();
    let edited = LOG.replace("02 09:00,tea", "02 09:00,coffee");
    let newest_first = LOG.replace("what\n", "what\n2024-01-02 10:00,tea\n");

    for (file, fault) in [(&edited, "and then differs"), (&newest_first, "another file")] {
        let refused = record(&site, file, "").await;
        assert!(refused.failure().contains(fault) && refused.failure().contains("--append"), "{refused:?}");
    }
    assert_eq!(count(&site).await, 2);
    for options in ["--append", "--append", ""] {
        record(&site, &edited, options).await.output();
        assert_eq!(count(&site).await, 4);
    }
}

#[tokio::test]
async fn recorded_events_are_known_in_another_file() {
    let site = TestApp::shared().await.site().await;
    let (first, second) = ("a,2024-01-01,1\nb,2024-01-01,2\n", "c,2024-01-02,4\nd,2024-01-02,8\n");
    for rows in [first, second] {
        record(&site, &format!("n,when,v\n{rows}"), "--value v").await.output();
    }
    let others = [
        format!("n,when,v\n{first}{second}e,2024-01-02,16\n"),
        "v;when\n1,00;1 Jan 2024\n2,00;1 Jan 2024\n".to_owned(),
        "n,when,v\nb,2024-01-01,2\nc,2024-01-02,4\ne,2024-01-03,16\n".to_owned(),
    ];

    for file in others {
        assert!(record(&site, &file, "--value v").await.failure().contains("another file"));
    }
    assert_eq!(sales(&site, "total { sum }").await["total"]["sum"], "15");
}

#[tokio::test]
async fn two_files_of_one_command_that_overlap_record_nothing() {
    let site = TestApp::shared().await.site().await;
    let (first, second) = (file(LOG), file("when,what\n2024-01-02 09:00,tea\n2024-01-03 09:00,tea\n"));

    let outcome = site.app.command(&arguments(&site, &first, second.path().to_str().unwrap())).await;

    assert!(outcome.failure().contains("another file"), "{outcome:?}");
    assert_eq!(count(&site).await, Value::Null);
}

#[tokio::test]
async fn a_cleared_day_is_filled_by_one_file_only() {
    let site = TestApp::shared().await.site().await;
    record(&site, LOG, "").await.output();
    let clear = r#"mutation { clearMetric(name: "sales", from: "2024-01-02", to: "2024-01-02") }"#;
    site.admin().query(clear).await.data();

    record(&site, "when,what\n2024-01-02 09:00,tea\n", "").await.output();

    assert!(record(&site, LOG, "").await.failure().contains("another file"));
    assert_eq!(count(&site).await, 2);
}

#[tokio::test]
async fn an_edited_file_whose_rows_have_ids_needs_no_option() {
    let site = TestApp::shared().await.site().await;
    record(&site, "n,when\n1,2024-01-01\n3,2024-01-02\n", "--id n").await.output();

    record(&site, "n,when\n1,2024-01-01\n2,2024-01-01\n3,2024-01-02\n", "--id n").await.output();

    assert_eq!(count(&site).await, 3);
}

#[tokio::test]
async fn rows_count_again_once_their_day_is_cleared_or_their_metric_removed() {
    let site = TestApp::shared().await.site().await;
    record(&site, LOG, "").await.output();
    let erasures = [
        (r#"clearMetric(name: "sales", from: "2024-01-02", to: "2024-01-02")"#, "Recorded 1 event"),
        (r#"removeMetric(name: "sales")"#, "Recorded 2 events"),
    ];
    for (erase, recorded) in erasures {
        site.admin().query(&format!("mutation {{ {erase} }}")).await.data();

        assert!(record(&site, LOG, "").await.output().starts_with(recorded));
        assert!(record(&site, LOG, "").await.output().starts_with("Recorded 0 events"));
        assert_eq!(count(&site).await, 2);
    }
    site.app.at_rest().await;
    let notes = site.app.stored(bson::doc! {"_id": {"$regex": format!("^{}.*@file@", site.id)}}).await;
    assert_eq!(notes.len(), 2, "the file's own, and its sample: {notes:?}");
}

#[tokio::test]
async fn only_admins_reach_the_notes_of_files() {
    let site = TestApp::shared().await.site().await;
    for caller in [site.visitor(), site.member("ann")] {
        for path in ["/metrics/sales/files/abc", "/metrics/sales/files?from=0&to=1"] {
            assert_eq!(caller.get(path).await.code(), "FORBIDDEN");
        }
    }
    assert_eq!(site.admin().get("/metrics/sales/files/a@b").await.code(), "BAD_INPUT");
}

#[tokio::test]
async fn a_run_outlasts_a_crash_of_the_server() {
    let site = TestApp::start().await.site().await;
    let rows = format!("when,what\n{}", "2024-01-01 12:00,tea\n".repeat(20_000));
    let total = async || sales(&site, "total { count }").await["total"]["count"].as_u64();
    let crash = async {
        eventually("some events are recorded", async || total().await > Some(0)).await;
        site.app.restart().await;
    };

    let (outcome, ()) = tokio::join!(record(&site, &rows, ""), crash);

    outcome.output();
    assert_eq!(total().await, Some(20_000));
}

#[tokio::test]
async fn a_cell_that_cannot_be_read_records_nothing() {
    let site = TestApp::shared().await.site().await;
    let rows = format!("when,price\n{}2024-01-01,free\n", "2024-01-01,1\n".repeat(3000));

    let outcome = record(&site, &rows, "--value price").await;

    assert!(outcome.failure().contains("\"free\" in row 3002, column \"price\""), "{outcome:?}");
    assert_eq!(sales(&site, "name").await, Value::Null);
}

#[tokio::test]
async fn a_row_that_the_server_rejects_is_named() {
    let site = TestApp::shared().await.site().await;

    let outcome = record(&site, "when,what\n2024-01-01,tea\n\n2999-01-01,tea\n", "").await;

    assert!(
        outcome.failure().contains("rejected 1 row") && outcome.failure().contains("row 4"),
        "{outcome:?}"
    );
    assert_eq!(outcome.stdout, "Recorded 1 event in sales.\n");
}
