//! A server that cannot work as it is set up says why, and exits.

use allot_mongod::Mongod;
use bson::doc;

use crate::app::{Outcome, SECRET, allot, unique};

async fn refusal(uri: &str, flags: &[&str]) -> String {
    let mut serve = allot(&["serve", "--mongodb-uri", uri, "--jwt-secret", SECRET]);
    serve.args(["--listen=127.0.0.1:0", "--operator-listen=127.0.0.1:0"]).args(flags);
    Outcome::of(&mut serve).await.failure().to_owned()
}

#[tokio::test]
async fn an_item_size_that_change_events_cannot_hold_is_refused() {
    let message = refusal(&Mongod::shared().uri_for(&unique("test")), &["--max-item-bytes", "9000000"]).await;

    assert!(message.contains("max-item-bytes"), "{message}");
}

#[tokio::test]
async fn a_user_that_was_made_in_admin_is_told_of_auth_source() {
    let (mongod, user) = (Mongod::shared(), unique("user"));
    let admin = mongodb::Client::with_uri_str(mongod.uri()).await.unwrap().database("admin");
    admin.run_command(doc! {"createUser": &user, "pwd": "secret", "roles": ["root"]}).await.unwrap();

    let message = refusal(&mongod.uri_for("allot").replace("//", &format!("//{user}:secret@")), &[]).await;

    assert!(message.contains("authSource=admin"), "{message}");
}

#[tokio::test]
async fn a_sharded_cluster_is_named_as_not_supported() {
    let router = allot_mongod::Router::temporary().await.unwrap();

    let message = refusal(&format!("mongodb://{}/allot", router.address()), &[]).await;

    assert!(message.contains("sharded clusters are not supported"), "{message}");
}
