//! Those who must not notice a flood. They have a thread of their own, so as not to wait for this program's flooding.

use std::time::Duration;

use anyhow::{Error, Result, ensure};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::rig::{self, Rig};
use crate::times::Times;

pub const NAMES: [&str; 5] = [
    "another site's get",
    "its 50 KB insert",
    "the admin's write",
    "another visitor's",
    "probe and operator",
];
const PAUSE: Duration = Duration::from_millis(25);
/// Keeps all the honest visitors together under the site's 600 items a minute.
const VISITOR_PAUSE: Duration = Duration::from_millis(50);

/// The times of a bystander's calls, and the first that failed.
type Seen = (Times, Option<Error>);

pub struct Watch {
    stop: CancellationToken,
    seen: JoinHandle<Vec<Seen>>,
}

impl Watch {
    /// Each bystander makes one call before the flood begins.
    pub async fn start(rig: &Rig) -> Result<Self> {
        let client = |site, role| Client::new(rig, site, role, "203.0.113.250");
        let (reader, writer) = (client("quiet", "visitor")?, client("quiet", "admin")?);
        let (admin, visitor) = (client("noisy", "admin")?, client("noisy", "visitor")?);
        let (operator, token) = (rig.operator_address, rig.token(json!({"role": "operator"}))?);
        let (stop, (warm, warmed)) = (CancellationToken::new(), tokio::sync::oneshot::channel());
        let stopped = stop.clone();
        let watch = async move {
            let insert = |bytes| {
                format!(
                    r#"{{"query":"mutation($n: String) {{ forms_insert(item: {{note: $n}}) {{ _id }} }}","variables":{{"n":"{}"}}}}"#,
                    "x".repeat(bytes)
                )
            };
            let call = async |who: usize, number: usize| {
                let answer = match who {
                    0 => reader.ask(r#"{ orders_get(id: "1") { _id } }"#, json!({})).await?,
                    1 => writer.post("/graphql", insert(50_000)).await?,
                    2 => admin.post("/graphql", insert(100)).await?,
                    3 => {
                        let mut visitor = visitor.clone();
                        visitor.address = format!("203.0.113.{}", number / 50);
                        visitor.post("/graphql", insert(100)).await?
                    }
                    _ => {
                        let http = reader.http();
                        http.get(format!("http://{operator}/livez")).send().await?.error_for_status()?;
                        let ask = rig::body(r#"{ site(id: "noisy") { _id: id } }"#, json!({}));
                        String::from_utf8(rig::post(http, operator, &token, ask).await?.into())?
                    }
                };
                ensure!(answer.contains(r#""_id":""#), "{} got {answer}", NAMES[who]);
                Ok(())
            };
            let first = futures::future::try_join_all((0..NAMES.len()).map(|who| call(who, 0))).await;
            _ = warm.send(first);
            let each = (0..NAMES.len()).map(async |who| {
                let (mut times, mut failure) = (Times::default(), None);
                for number in (1..).take_while(|_| !stopped.is_cancelled()) {
                    let outcome = times.add(async { Ok(call(who, number).await) }).await;
                    failure = failure.or(outcome.flatten().err());
                    tokio::time::sleep(if who == 3 { VISITOR_PAUSE } else { PAUSE }).await;
                }
                (times, failure)
            });
            futures::future::join_all(each).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let seen = tokio::task::spawn_blocking(move || runtime.block_on(watch));
        warmed.await?.inspect_err(|_| stop.cancel())?;
        Ok(Self { stop, seen })
    }

    pub async fn stop(self) -> Result<Vec<Seen>> {
        self.stop.cancel();
        Ok(self.seen.await?)
    }
}
