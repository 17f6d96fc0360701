//! The README's commands, run by a shell beside `allot dev`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::dev::Dev;
use crate::app::{Outcome, docs};

#[tokio::test]
async fn the_readme_leads_to_a_first_answer_and_on_to_a_shop() {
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

    symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples"), directory.path().join("examples"))
        .unwrap();
    let (_create, files) = load.split_once('\n').unwrap();
    for script in [load, files] {
        assert!(shell(script).await.contains("0 added, 2 changed and 1 unchanged"));
        let answer = dev.query(shell("allot token --site shop --role admin").await.trim(), query).await;
        let maker = json!({"name": "Fernhill Pottery"});
        let dearest = json!([
            {"name": "Serving bowl", "price": "36", "maker": maker},
            {"name": "Milk jug", "price": "19.9", "maker": maker},
        ]);
        assert_eq!(answer["products_list"], json!({"totalCount": 4, "nodes": dearest}));
        assert_eq!(answer["metric"]["total"], json!({"count": 76, "sum": "4566.5", "users": 32}));
    }
}
