//! A second region: a member of the replica set, with a slow network between it and the primary.

use std::time::Duration;

use allot_mongod::Mongod;
use bson::{Document, doc};

use super::proxy::{Link, Proxy};

pub struct Region {
    pub member: Mongod,
    /// The way to the primary, for the member and for servers that are given [`Self::uri_for`].
    pub network: Proxy,
}

impl Region {
    pub const NEAR: [&str; 2] = ["--near", "region=far"];

    /// Returns once the new member has the primary's data.
    pub async fn beside(primary: &Mongod) -> Self {
        let network = Proxy::slow(primary.address(), Link::Up, Duration::from_millis(80)).await;
        let region = Self { member: Mongod::temporary_member().await.unwrap(), network };
        let stored = run(primary, doc! {"replSetGetConfig": 1}).await;
        let mut config = stored.get_document("config").unwrap().clone();
        let far = region.member.address().to_string();
        let members = [
            doc! {"_id": 0, "host": region.network.address.to_string()},
            doc! {"_id": 1, "host": far, "priority": 0, "votes": 0, "tags": {"region": "far"}},
        ];
        config.insert("members", members.as_slice());
        run(primary, doc! {"replSetReconfig": config, "force": true}).await;
        for _ in 0..1800 {
            if run(&region.member, doc! {"hello": 1}).await.get_bool("secondary").unwrap() {
                return region;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("the member did not join");
    }

    pub fn uri_for(&self, database: &str) -> String {
        format!("mongodb://{}/{database}?replicaSet=allot", self.network.address)
    }

    pub async fn replicate(&self, is_on: bool) {
        let mode = if is_on { "off" } else { "alwaysOn" };
        run(&self.member, doc! {"configureFailPoint": "stopReplProducer", "mode": mode}).await;
    }
}

async fn run(mongod: &Mongod, command: Document) -> Document {
    let client = mongodb::Client::with_uri_str(mongod.uri()).await.unwrap();
    client.database("admin").run_command(command).await.unwrap()
}
