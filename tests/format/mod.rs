//! This release opens what earlier ones stored.
//!
//! `dumps/` has, for each version of the stored format, a dump of MongoDB and a site's backup, which are never
//! written again once released. `WRITE_DUMP=1 cargo test --test black-box format::a_new` writes the current one's.

mod dump;
mod sample;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use allot_mongod::Mongod;
use allot_store::catalog::FORMAT_VERSION;
use bson::{Document, doc};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use reqwest::Method;

use self::dump::Dump;
use crate::app::{Answer, Outcome, SECRET, TestApp, allot, eventually, unique};
use crate::sites::shop::show;

fn kept(format: i32, kind: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/format/dumps/{format}.{kind}.gz"))
}

fn read(path: &Path) -> Vec<u8> {
    let (file, mut bytes) = (File::open(path).expect("each format has a dump"), Vec::new());
    GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

fn write(path: &Path, bytes: &[u8]) {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    fs::write(path, encoder.finish().unwrap()).unwrap();
}

async fn open(dump: Dump, format: i32) {
    let (mongod, database) = (Mongod::shared(), unique("test"));
    let uri = mongod.uri_for(&database);
    dump.load(&mongodb::Client::with_uri_str(&uri).await.unwrap(), &database).await;
    let app = TestApp::start_on(&uri, &["--fold-delay-ms", "0"]).await;

    let activity = r#"activity(from: "2020-01-01", to: "2999-01-01") { itemsWritten }"#;
    let written = show(&app.site_named(sample::SITES[0]), activity).await["activity"]["itemsWritten"].take();
    assert_eq!(written != 0, format >= 2, "{written} items were written");
    sample::check_catalog(&app).await;
    for id in sample::SITES {
        sample::check(&app.site_named(id), format).await;
    }
}

#[tokio::test]
async fn the_data_of_every_format_can_be_read_and_written() {
    for format in 1..=FORMAT_VERSION {
        open(bson::deserialize_from_slice(&read(&kept(format, "bson"))).unwrap(), format).await;
    }
}

#[tokio::test]
async fn a_backup_of_every_format_can_be_restored() {
    let app = TestApp::start_with(&["--fold-delay-ms", "0"]).await;
    for format in 1..=FORMAT_VERSION {
        let id = unique("restored");
        let restore = app.operator().request(Method::POST, &format!("/sites/{id}/restore"));

        let answer = Answer::to(restore.body(read(&kept(format, "backup")))).await;

        assert_eq!(answer.status, 200, "{}", answer.text);
        sample::check(&app.site_named(&id), format).await;
    }
}

#[tokio::test]
async fn a_new_dump_holds_the_whole_sample() {
    let folding = TestApp::start_with(&["--fold-delay-ms", "0", "--webhook-allow", "127.0.0.1"]).await;
    sample::store(&folding).await;
    let pending = doc! {"pending": {"$exists": true}};
    eventually("all is folded", async || folding.stored(pending.clone()).await.is_empty()).await;
    folding.stop().await;
    let app = TestApp::start_on(&folding.uri, &["--fold-delay-ms", "3600000"]).await;
    sample::leave_events_waiting(&app).await;
    let download = app.operator().request(Method::GET, &format!("/sites/{}/backup", sample::SITES[0]));
    let backup = download.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    app.kill();

    let dump = Dump::of(&app).await;

    assert!(
        dump.count("@inbox", "pending") >= 2
            && dump.count("@splits", "_id") > 0
            && dump.count("@history", "was") > 0
    );
    if std::env::var_os("WRITE_DUMP").is_some() {
        write(&kept(FORMAT_VERSION, "bson"), &bson::serialize_to_vec(&dump).unwrap());
        write(&kept(FORMAT_VERSION, "backup"), &backup);
    }
    open(dump, FORMAT_VERSION).await;
}

#[tokio::test]
async fn the_format_waits_for_the_last_older_server() {
    let (mongod, database) = (Mongod::shared(), unique("test"));
    // As servers read. Otherwise the test could see the new format before they can.
    let client = mongodb::Client::with_uri_str(mongod.uri() + "&readConcernLevel=majority").await.unwrap();
    bson::deserialize_from_slice::<Dump>(&read(&kept(1, "bson"))).unwrap().load(&client, &database).await;
    let catalog = |name| client.database(&format!("{database}_catalog")).collection::<Document>(name);
    let format = async || {
        catalog("meta").find_one(doc! {"_id": "format"}).await.unwrap().unwrap().get_i32("version").unwrap()
    };
    // The heartbeat of a server of format 1, which is not heard of again once this is deleted.
    let older = doc! {"_id": bson::oid::ObjectId::new(), "at": bson::DateTime::MAX};
    catalog("servers").insert_one(&older).await.unwrap();
    let admin = TestApp::start_on(&mongod.uri_for(&database), &[]).await.site_named("dedicated").admin();
    let write =
        |directive| format!("mutation {directive} {{ albums_updateMany(all: true, set: {{stars: 2}}) }}");

    assert_eq!(admin.query(&write("")).await.data()["albums_updateMany"], 3);
    assert_eq!(admin.query(&write(r#"@atomic(key: "k")"#)).await.code(), "UNAVAILABLE");
    let with_rule = crate::collections::define("notes", r#"{name: "by", type: STRING, format: EMAIL}"#, "");
    assert_eq!(admin.query(&with_rule).await.code(), "UNAVAILABLE");
    assert_eq!(format().await, 1);

    catalog("servers").delete_one(older).await.unwrap();
    eventually("the format advances", async || format().await == 2).await;
    admin.query(&write(r#"@atomic(key: "k")"#)).await.data();
    admin.query(&with_rule).await.data();
}

#[tokio::test]
async fn a_server_does_not_start_on_a_newer_format() {
    let app = TestApp::start().await;
    app.stop().await;
    let meta =
        app.mongo().await.database(&format!("{}_catalog", app.database)).collection::<Document>("meta");
    meta.update_one(doc! {"_id": "format"}, doc! {"$inc": {"version": 1}}).await.unwrap();
    let mut serve = allot(&["serve", "--mongodb-uri", &app.uri, "--jwt-secret", SECRET]);

    let outcome = Outcome::of(serve.args(["--listen=127.0.0.1:0", "--operator-listen=127.0.0.1:0"])).await;

    assert!(outcome.failure().contains("Run a newer release"), "{}", outcome.stderr);
}
