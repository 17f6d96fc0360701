//! Follows the keys that an identity provider publishes.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use jsonwebtoken::{Header, jwk::Jwk};
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::key::{Key, Provider};

/// The least time between fetches, however many tokens name an unknown key.
const COOLDOWN: Duration = Duration::from_secs(10);
/// The most, so that a withdrawn key stops working.
const REFRESH: Duration = Duration::from_secs(300);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

pub struct Jwks {
    state: watch::Receiver<State>,
    wanted: Arc<Notify>,
}

#[derive(Default)]
struct State {
    /// The last good keys. None until a fetch has succeeded.
    keys: Option<Vec<Arc<Key>>>,
    cooling_down: bool,
}

impl Jwks {
    pub fn follow(url: Url, provider: Provider) -> Result<Self> {
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?;
        let (publish, state) = watch::channel(State::default());
        let wanted = Arc::new(Notify::new());
        let jwks = Self { state, wanted: wanted.clone() };
        tokio::spawn(async move {
            while !publish.is_closed() {
                let fetched = fetch(&client, &url, &provider).await;
                publish.send_modify(|state| state.absorb(fetched));
                sleep(COOLDOWN).await;
                publish.send_modify(|state| state.cooling_down = false);
                _ = timeout(REFRESH - COOLDOWN, wanted.notified()).await;
            }
        });
        Ok(jwks)
    }

    /// The known keys that fit a token. None if the provider has never answered.
    pub fn fitting(&self, header: &Header) -> Option<Vec<Arc<Key>>> {
        Some(self.state.borrow().keys.as_ref()?.iter().filter(|key| key.fits(header)).cloned().collect())
    }

    /// Waits for a fetch, unless one has only just been made.
    pub async fn refresh(&self) {
        let mut state = self.state.clone();
        if !state.borrow_and_update().cooling_down {
            self.wanted.notify_waiters();
            _ = timeout(FETCH_TIMEOUT, state.changed()).await;
        }
    }
}

impl State {
    fn absorb(&mut self, fetched: Result<Vec<Key>>) {
        self.cooling_down = true;
        match fetched {
            // A key that stays keeps its identity, and so the tokens verified with it stay cached.
            Ok(keys) => {
                if keys.is_empty() {
                    tracing::warn!("no key at --jwks-url can verify a token");
                }
                let known = self.keys.take().unwrap_or_default();
                let kept = |key: &Key| known.iter().find(|known| known.published == key.published).cloned();
                self.keys = Some(keys.into_iter().map(|key| kept(&key).unwrap_or(Arc::new(key))).collect());
            }
            Err(error) => tracing::warn!(cause = format!("{error:#}"), "cannot fetch the keys at --jwks-url"),
        }
    }
}

async fn fetch(client: &reqwest::Client, url: &Url, provider: &Provider) -> Result<Vec<Key>> {
    #[derive(Deserialize)]
    struct Document {
        // Read one by one: a key of an unknown kind must not hide the others.
        keys: Vec<serde_json::Value>,
    }

    let response = client.get(url.clone()).send().await.and_then(reqwest::Response::error_for_status);
    let mut response = response.map_err(reqwest::Error::without_url)?;
    let mut text = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        text.extend_from_slice(&chunk);
        ensure!(text.len() <= MAX_DOCUMENT_BYTES, "the answer is over {MAX_DOCUMENT_BYTES} bytes");
    }
    let Document { keys } = serde_json::from_slice(&text)?;
    Ok(keys.iter().filter_map(|key| provider.published_key(Jwk::deserialize(key).ok()?)).collect())
}
