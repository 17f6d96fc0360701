//! A replica set loses its primary.

use allot_mongod::Mongod;
use bson::doc;
use futures::future::{join_all, try_join_all};
use serde_json::json;

use super::FOLD_OFTEN;
use super::load::{DEFINITIONS, Load};
use crate::app::{Site, TestApp, eventually};
use crate::sites::shop::operate;

pub struct Members {
    pub members: Vec<Mongod>,
    pub uri: String,
}

impl Members {
    pub async fn start() -> Self {
        let members = try_join_all([(); 3].map(|()| Mongod::temporary_member())).await.unwrap();
        Self { uri: Mongod::join(&members, "allot").await.unwrap(), members }
    }

    /// Its position, once every member has every write.
    pub async fn primary(&self) -> usize {
        let client = mongodb::Client::with_uri_str(format!("{}&w=3", self.uri)).await.unwrap();
        client.database("probe").collection("probe").insert_one(doc! {}).await.unwrap();
        let hello = client.database("admin").run_command(doc! {"hello": 1}).await.unwrap();
        let is_primary = |member: &Mongod| hello.get_str("primary").unwrap() == member.address().to_string();
        self.members.iter().position(is_primary).unwrap()
    }
}

#[tokio::test]
async fn a_read_at_once_after_each_election_sees_every_acknowledged_write_and_revocation() {
    const WRITE: &str = r#"mutation($n: Int) {
        notes_insert(item: {n: $n}) { _id } recordEvents(events: {metric: "views"}) { recorded }
    }"#;
    const READ: &str = r#"{ notes_list { totalCount } metric(name: "views") { total { count } } }"#;
    let mut set = Members::start().await;
    let first = TestApp::start_on(&set.uri, &FOLD_OFTEN).await;
    let servers = [first.another().await, first.clone()];
    let through_each = |site: &Site| servers.each_ref().map(|server| site.on(server));
    let (busy, site) = (first.site_with(DEFINITIONS).await, first.site_with(DEFINITIONS).await);
    let (load, revoking) = (Load::start(&through_each(&busy)).await, first.site().await);

    for round in 1..=20 {
        let (primary, old) = (set.primary().await, through_each(&revoking).map(|site| site.admin()));
        for caller in &old {
            eventually("the token is good", async || caller.query("{ site { id } }").await.is_ok()).await;
        }
        let write = async || site.admin().query_with(WRITE, json!({"n": round})).await.data();
        // Each is in turn the last thing that the primary acknowledges.
        if round % 2 == 0 {
            write().await;
        }
        operate(&revoking, "revokeTokens(ID) { id }").await.data();
        if round % 2 == 1 {
            write().await;
        }

        set.members[primary].kill();

        let readers = through_each(&site).map(|site| site.admin());
        let reads = join_all(readers.iter().map(|reader| reader.query(READ)));
        let (reads, revoked) = tokio::join!(reads, join_all(old.iter().map(|old| old.query(READ))));
        for (read, revoked) in reads.iter().zip(revoked) {
            let seen = json!({"notes_list": {"totalCount": round}, "metric": {"total": {"count": round}}});
            assert_eq!((read.data(), revoked.code()), (seen, "UNAUTHENTICATED"), "election {round}");
        }
        set.members[primary].restart().await.unwrap();
    }

    assert_eq!(load.check(&busy).await.dropped, 0);
}
