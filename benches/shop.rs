//! A rig with one site, `shop`.

use std::ops::Deref;

use anyhow::{Result, ensure};
use bson::RawDocumentBuf;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::rig::{Rig, data};

const SITE: &str = "shop";
const RECORD: &str =
    "mutation($events: [EventInput!]!) { recordEvents(events: $events) { rejected { message } } }";
const CALLS_AT_ONCE: usize = 4;
const CALL_BYTES: usize = 400_000;

pub struct Shop(Rig);

impl Shop {
    pub async fn start(flags: &[&str]) -> Result<Self> {
        let rig = Rig::start(&[&["--open-pools", "1"], flags].concat()).await?;
        rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": SITE}))
            .await?;
        Ok(Self(rig))
    }

    pub async fn ask(&self, query: &str) -> Result<Value> {
        self.0.ask(SITE, query, Value::Null).await
    }

    /// Records events given as JSON text, and waits until they are folded.
    pub async fn record(&self, events: usize, event: impl Fn(usize) -> String) -> Result<()> {
        let per_call = (CALL_BYTES / event(0).len()).min(1000);
        let call = async |first: usize| {
            let events = (first..events.min(first + per_call)).map(&event).join(",");
            let answer = data(
                &self
                    .send_text(SITE, format!(r#"{{"query":"{RECORD}","variables":{{"events":[{events}]}}}}"#))
                    .await?,
            )?;
            ensure!(answer["recordEvents"]["rejected"] == json!([]), "events were rejected: {answer}");
            Ok(())
        };
        stream::iter((0..events).step_by(per_call))
            .map(call)
            .buffer_unordered(CALLS_AT_ONCE)
            .try_collect::<()>()
            .await?;
        self.folded().await
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.0.restart().await.map(drop)
    }

    pub fn splits(&self) -> mongodb::Collection<RawDocumentBuf> {
        self.mongo.database("bench_shared").collection("default-1@splits")
    }
}

impl Deref for Shop {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}
