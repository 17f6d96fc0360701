use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::app::{Answer, Outcome, allot, eventually};

const ANY_PORTS: [&str; 5] = ["dev", "--listen", "127.0.0.1:0", "--operator-listen", "127.0.0.1:0"];

pub struct Dev {
    process: Child,
    greeting: String,
}

impl Dev {
    pub async fn start(directory: &Path) -> Self {
        let output = directory.join("output");
        let mut command = allot(&ANY_PORTS);
        command.current_dir(directory).stdout(fs::File::create(&output).unwrap()).stderr(Stdio::null());
        let mut dev = Self { process: command.spawn().unwrap(), greeting: String::new() };
        eventually("allot dev is ready", async || {
            assert_eq!(dev.process.try_wait().unwrap(), None);
            dev.greeting = fs::read_to_string(&output).unwrap();
            dev.greeting.contains("allot import")
        })
        .await;
        dev
    }

    /// The word that follows a label in what it printed.
    pub fn printed(&self, label: &str) -> &str {
        self.greeting.split_whitespace().skip_while(|word| *word != label).nth(1).unwrap()
    }

    pub async fn query(&self, token: &str, query: &str) -> Value {
        let request = reqwest::Client::builder().no_proxy().build().unwrap().post(self.printed("GraphQL"));
        Answer::to(request.bearer_auth(token).json(&json!({"query": query}))).await.data()
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn mongod_runs(directory: &Path) -> bool {
    fs::File::open(directory.join(".allot/mongodb/mongod.lock")).unwrap().try_lock().is_err()
}

#[tokio::test]
async fn dev_serves_a_demo_and_keeps_its_data_through_a_kill() {
    let directory = tempfile::tempdir().unwrap();
    let beside = async |arguments| Outcome::of(allot(arguments).current_dir(&directory)).await;
    let first = Dev::start(directory.path()).await;
    let admin = first.printed("admin").to_owned();

    let shop = first
        .query(first.printed("visitor"), r#"{ products_get(id: "sencha") { reviews { totalCount } } }"#)
        .await;
    assert_eq!(shop["products_get"]["reviews"]["totalCount"], 2);
    let views = first.query(&admin, r#"{ metric(name: "pageviews") { series { count } } }"#).await;
    assert!(views["metric"]["series"].as_array().unwrap()[..29].iter().all(|day| day["count"] != 0));
    assert!(beside(&ANY_PORTS[..]).await.failure().contains("in use by another running Allot"));

    fs::write(directory.path().join("pets.csv"), "name\nRex\n").unwrap();
    beside(&["import", "pets.csv", "--site", "demo", "--collection", "pets"]).await.output();
    assert!(mongod_runs(directory.path()));
    drop(first);
    eventually("MongoDB ends with allot", async || !mongod_runs(directory.path())).await;

    let mut second = Dev::start(directory.path()).await;
    let pets = second.query(&admin, "{ pets_list { nodes { name } } }").await;
    assert_eq!(pets["pets_list"]["nodes"], json!([{"name": "Rex"}]));

    kill_process(Pid::from_child(&second.process), Signal::INT).unwrap();
    eventually("allot dev stops", async || second.process.try_wait().unwrap().is_some()).await;
    assert!(second.process.wait().unwrap().success());
    assert!(!mongod_runs(directory.path()));

    fs::remove_file(directory.path().join(".allot/dev.json")).unwrap();
    let third = Dev::start(directory.path()).await;
    assert_eq!(third.query(third.printed("admin"), "{ pets_list { nodes { name } } }").await, pets);
}
