use std::net::TcpStream;
use std::process::{Command, Stdio};

use mongodb::bson::{Document, doc};
use mongodb::options::{InsertOneOptions, WriteConcern};
use mongodb::{Client, Collection};

use crate::{Mongod, POLL, free_address, program, replica_set};

async fn notes(uri: &str) -> Collection<Document> {
    Client::with_uri_str(uri).await.unwrap().database("test").collection("notes")
}

async fn write_note(uri: &str) {
    let durable = InsertOneOptions::builder().write_concern(WriteConcern::majority()).build();
    notes(uri).await.insert_one(doc! { "text": "kept" }).with_options(durable).await.unwrap();
}

async fn count_notes(uri: &str) -> u64 {
    notes(uri).await.count_documents(doc! {}).await.unwrap()
}

#[tokio::test]
async fn a_directory_has_one_user_and_keeps_its_data_past_an_orphan() {
    let directory = tempfile::tempdir().unwrap();
    let first = Mongod::start(&directory).await.unwrap();
    write_note(&first.uri()).await;
    let refusal = Mongod::start(&directory).await.err().unwrap();
    assert!(refusal.to_string().contains("is in use by another running Allot"), "{refusal}");
    first.stop().await.unwrap();

    let (address, path) = (free_address().unwrap(), directory.path().canonicalize().unwrap());
    let mut orphan = Command::new(program::find().await.unwrap())
        .args(["--replSet", replica_set::NAME, "--nounixsocket", "--port", &address.port().to_string()])
        .args(["--setParameter=shutdownTimeoutMillisForSignaledShutdown=0", "--dbpath"])
        .arg(&path)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while !replica_set::serves(address, &path).await {
        assert_eq!(orphan.try_wait().unwrap(), None);
        tokio::time::sleep(POLL).await;
    }
    let second = Mongod::start(&directory).await.unwrap();

    assert!(orphan.wait().unwrap().success());
    assert_eq!(count_notes(&second.uri()).await, 1);
}

#[tokio::test]
async fn a_set_outlives_its_primary_and_leaves_nothing_behind() {
    let starting = (Mongod::temporary_member(), Mongod::temporary_member(), Mongod::temporary_member());
    let mut members: [Mongod; 3] = tokio::try_join!(starting.0, starting.1, starting.2).unwrap().into();
    let uri = Mongod::join(&members, "test").await.unwrap();
    write_note(&uri).await;

    members[0].kill();
    assert_eq!(count_notes(&uri).await, 1);
    members[0].restart().await.unwrap();

    let (address, path) = (members[0].address(), members[0].directory.path().to_owned());
    assert!(TcpStream::connect(address).is_ok());
    drop(members);
    assert!(TcpStream::connect(address).is_err());
    assert!(!path.exists());
}
