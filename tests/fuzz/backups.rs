//! A real backup, damaged. Mostly its checksums are then made to match, so that the damage gets past them.

use rand::prelude::*;
use reqwest::Method;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{fuzz, music_shop, mutate};
use crate::app::{Answer, eventually, unique};

const SIGNATURE_BYTES: usize = 16;
const READ_ALL: &str = r#"{
    albums_list { nodes { _id title price tags sequel { title } } }
    metric(name: "plays") { total { count sum users } breakdown(segment: "by") { rows { value users } } }
}"#;

/// Each frame's document, without the length before it and the checksum after.
fn frames(backup: &[u8]) -> Vec<Vec<u8>> {
    let (mut rest, mut frames) = (&backup[SIGNATURE_BYTES..], Vec::new());
    while let Some(length) = rest.first_chunk().map(|length| u32::from_le_bytes(*length) as usize) {
        frames.push(rest[4..length].to_vec());
        rest = &rest[length + 32..];
    }
    frames
}

fn seal(signature: &[u8], frames: &[Vec<u8>]) -> Vec<u8> {
    let (mut backup, mut digest) = (signature.to_vec(), [0; 32]);
    for frame in frames {
        let document = [&(4 + frame.len() as u32).to_le_bytes(), &frame[..]].concat();
        digest = Sha256::new().chain_update(digest).chain_update(&document).finalize().into();
        backup.extend(document.iter().chain(&digest));
    }
    backup
}

#[tokio::test]
async fn no_backup_makes_the_server_fail() {
    let site = music_shop().await;
    let app = &site.app;
    eventually("the event is folded", async || app.gauge("allot_unfolded_events").await == 0.0).await;
    let download = app.operator().request(Method::GET, &format!("/sites/{}/backup", site.id)).send();
    let backup = download.await.unwrap().bytes().await.unwrap();
    let (signature, whole) = (&backup[..SIGNATURE_BYTES], frames(&backup));
    assert_eq!(seal(signature, &whole), backup);

    fuzz(&site, 40, async |random| {
        let (mut frames, id) = (whole.clone(), unique("restored"));
        let (one, other) = (random.random_range(0..frames.len()), random.random_range(0..frames.len()));
        match random.random_range(0..10) {
            0 => frames.swap(one, other),
            1 => frames[one] = frames[other].clone(),
            _ => mutate::bytes(&mut frames[one], random),
        }
        let mut damaged = seal(signature, &frames);
        if random.random_ratio(1, 10) {
            mutate::bytes(&mut damaged, random);
        }
        let (input, restore) = (hex::encode(&damaged), format!("/sites/{id}/restore"));
        let answer = Answer::to(app.operator().request(Method::POST, &restore).body(damaged)).await;
        if answer.codes().is_empty() {
            // Forged documents may be unreadable, but must not cause a panic.
            app.site_named(&id).admin().query(READ_ALL).await;
            app.operator()
                .query_with("mutation($id: ID!) { removeSite(id: $id) }", json!({"id": id}))
                .await
                .data();
        }
        (input, answer)
    })
    .await;
}
