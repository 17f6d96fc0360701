//! An endpoint on loopback that keeps what it is sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;

use crate::app::eventually;

/// As a status, this has the receiver never answer.
pub const SILENCE: u16 = 0;

#[derive(Clone)]
pub struct Receiver {
    pub url: String,
    status: Arc<AtomicU16>,
    /// Each request's `webhook-id` and body, and the status that it got.
    pub requests: Arc<Mutex<Vec<(String, Value, u16)>>>,
}

impl Receiver {
    /// It refuses any message about an item whose id is `poison`.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let receiver = Self { url, status: Arc::new(200.into()), requests: Arc::default() };
        let own = receiver.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            let body: Value = serde_json::from_str(&body).unwrap();
            let status = if body["data"]["itemId"] == "poison" { 422 } else { own.status.load(Relaxed) };
            own.requests.lock().push((headers["webhook-id"].to_str().unwrap().to_owned(), body, status));
            let Ok(status) = StatusCode::from_u16(status) else { return std::future::pending().await };
            (status, [("location", "/elsewhere")], "an internal secret")
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        receiver
    }

    pub fn answer(&self, status: u16) {
        self.status.store(status, Relaxed);
    }

    pub fn taken(&self) -> Vec<Value> {
        self.requests
            .lock()
            .iter()
            .filter(|(.., status)| *status == 200)
            .map(|(_, body, _)| body.clone())
            .collect()
    }

    /// Waits until it has taken so many messages.
    pub async fn takes(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} messages are taken"), async || self.taken().len() >= count).await;
        self.taken()
    }
}
