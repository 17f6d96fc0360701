//! The README's commands, run by a shell beside `allot dev`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::{fs, os::unix::fs::symlink};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use super::dev::Dev;
use crate::app::{Outcome, docs, real_data};

#[tokio::test]
async fn the_readme_leads_to_a_first_answer_and_on_to_real_data() {
    let (readme, directory) = (docs::read("README.md"), tempfile::tempdir().unwrap());
    let [("sh", "cargo run -- dev"), ("sh", ask), ("sh", load), ("graphql", query), ("sh", "cargo test")] =
        docs::blocks(&readme)[..]
    else {
        panic!("the README has a block that this test does not run");
    };
    let dev = Dev::start(directory.path()).await;
    let shell = async |script: &str| {
        let script = script
            .replace("cargo run -q --", "allot")
            .replace("http://127.0.0.1:4000/graphql", dev.printed("GraphQL"));
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("allot() {{ \"$0\" \"$@\"; }}\n{script}"), env!("CARGO_BIN_EXE_allot")]);
        Outcome::of(shell.env("no_proxy", "*").current_dir(&directory)).await.output().to_owned()
    };

    let first: Value = serde_json::from_str(&shell(ask).await).unwrap();
    assert!(first["data"]["products_list"]["nodes"][1]["price"].is_string(), "{first}");

    let (Some(chinook), Some(retail)) = (real_data("chinook"), real_data("retail/online-retail.csv.gz"))
    else {
        return;
    };
    for table in ["Artist.csv", "Album.csv", "Track.csv"] {
        symlink(chinook.join(table), directory.path().join(table)).unwrap();
    }
    copy_start(&retail, &directory.path().join("online-retail.csv.gz"), 2000);
    shell(load).await;
    let answer = dev.query(shell("allot token --site shop --role admin").await.trim(), query).await;
    assert_eq!(answer["tracks_list"]["totalCount"], 18);
    assert_eq!(answer["metric"]["total"]["count"], 2000);
}

/// The tests of metrics record the whole file.
fn copy_start(from: &Path, to: &Path, rows: usize) {
    let mut copy = GzEncoder::new(fs::File::create(to).unwrap(), Compression::fast());
    for line in BufReader::new(GzDecoder::new(fs::File::open(from).unwrap())).lines().take(1 + rows) {
        writeln!(copy, "{}", line.unwrap()).unwrap();
    }
    copy.finish().unwrap();
}
