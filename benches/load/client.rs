//! A caller behind a proxy, and a count of the answers that it gets.

use std::{cell::RefCell, collections::BTreeMap, fmt, net::SocketAddr};

use anyhow::Result;
use futures::SinkExt;
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::rig::{self, Rig};

pub const FLOODER: &str = "198.51.100.1";

#[derive(Clone)]
pub struct Client {
    pub server: SocketAddr,
    pub address: String,
    token: String,
    http: reqwest::Client,
}

impl Client {
    pub fn new(rig: &Rig, site: &str, role: &str, address: &str) -> Result<Self> {
        let token = rig.token(json!({"site": site, "role": role, "sub": address}))?;
        Ok(Self { server: rig.site_address, address: address.into(), token, http: rig::http_client()? })
    }

    pub fn http(&self) -> &reqwest::Client {
        &self.http
    }

    pub async fn ask(&self, query: &str, variables: Value) -> Result<String> {
        self.post("/graphql", rig::body(query, variables)).await
    }

    /// The end of the answer, which is where its errors are.
    pub async fn post(&self, path: &str, body: impl Into<reqwest::Body>) -> Result<String> {
        let request = self.http.post(format!("http://{}{path}", self.server)).bearer_auth(&self.token);
        let request =
            request.header("content-type", "application/json").header("x-forwarded-for", &self.address);
        let (mut response, mut end) = (request.body(body).send().await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            end.extend_from_slice(&chunk[chunk.len().saturating_sub(1000)..]);
            end.drain(..end.len().saturating_sub(1000));
        }
        Ok(String::from_utf8_lossy(&end).into())
    }

    /// Sends the head of a request, and as much of its body as is given. It reads nothing.
    pub async fn begin(&self, length: usize, body: &[u8]) -> Result<TcpStream> {
        let (mut stream, Self { token, address, .. }) = (TcpStream::connect(self.server).await?, self);
        let head = format!(
            "POST /graphql HTTP/1.1\r\nhost: allot\r\nauthorization: Bearer {token}\r\nx-forwarded-for: {address}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await?;
        stream.write_all(body).await?;
        Ok(stream)
    }

    pub async fn socket(&self) -> Result<WebSocketStream<MaybeTlsStream<TcpStream>>> {
        let request = ClientRequestBuilder::new(format!("ws://{}/graphql", self.server).parse()?);
        let request =
            request.with_sub_protocol("graphql-transport-ws").with_header("x-forwarded-for", &self.address);
        let (mut socket, _) = connect_async(request).await?;
        let init = json!({"type": "connection_init", "payload": {"authorization": format!("Bearer {}", self.token)}});
        socket.send(Message::text(init.to_string())).await?;
        Ok(socket)
    }
}

#[derive(Default)]
pub struct Outcomes(RefCell<BTreeMap<String, usize>>);

impl Outcomes {
    pub fn count(&self, outcome: impl Into<String>) {
        *self.0.borrow_mut().entry(outcome.into()).or_default() += 1;
    }

    pub fn count_answer(&self, answer: &str) {
        self.count(code(answer).unwrap_or("answers"));
    }
}

pub fn code(answer: &str) -> Option<&str> {
    answer.split_once(r#""code":""#)?.1.split('"').next()
}

impl fmt::Display for Outcomes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.borrow().iter().map(|(outcome, count)| format!("{count} {outcome}")).join(", "))
    }
}
