//! A graphql-transport-ws client.

use allot_model::Json;
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::{PATIENCE, TestApp};

pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    operations: usize,
    _running: TestApp,
}

impl Socket {
    /// A socket on which nothing has been said yet.
    pub async fn open(app: &TestApp) -> Self {
        Self::offering(app, &["graphql-transport-ws"]).await.unwrap()
    }

    /// Fails if the server refuses the handshake.
    pub async fn offering(app: &TestApp, protocols: &[&str]) -> Result<Self, Error> {
        let request = ClientRequestBuilder::new(format!("ws://{}/graphql", app.address()).parse().unwrap());
        let request = protocols.iter().fold(request, |request, name| request.with_sub_protocol(*name));
        Ok(Self { stream: connect_async(request).await?.0, operations: 0, _running: app.clone() })
    }

    /// Starts an operation, and gives its id.
    pub async fn subscribe(&mut self, query: &str) -> String {
        self.subscribe_with(query, json!({})).await
    }

    pub async fn subscribe_with(&mut self, query: &str, variables: Value) -> String {
        self.operations += 1;
        let id = self.operations.to_string();
        self.send(
            json!({"id": id, "type": "subscribe", "payload": {"query": query, "variables": variables}}),
        )
        .await;
        id
    }

    /// Waits until the operations sent so far have started, since they start in order.
    pub async fn settle(&mut self) {
        self.subscribe("{ site { id } }").await;
        self.data().await;
        assert_eq!(self.receive().await["type"], "complete");
    }

    pub async fn send(&mut self, message: Value) {
        self.stream.send(Message::text(message.to_string())).await.unwrap();
    }

    /// The data of the next message, which must be a result with no errors.
    pub async fn data(&mut self) -> Value {
        let message = self.receive().await;
        assert!(message["type"] == "next" && message["payload"].get("errors").is_none(), "got {message}");
        message["payload"]["data"].clone()
    }

    /// The code in the next message, which must end an operation with an error.
    pub async fn error_code(&mut self) -> String {
        let message = self.receive().await;
        assert_eq!(message["type"], "error", "got {message}");
        message["payload"][0]["extensions"]["code"].as_str().unwrap().to_owned()
    }

    /// The next message, which there must be.
    pub async fn receive(&mut self) -> Value {
        self.next().await.unwrap_or_else(|code| panic!("the socket closed with {code}"))
    }

    /// The close code, which must come before any other message.
    pub async fn closed(&mut self) -> u16 {
        self.next().await.expect_err("the socket should have closed")
    }

    /// The next message, or else the close code: 1006 if the connection just ended.
    pub async fn next(&mut self) -> Result<Value, u16> {
        loop {
            match tokio::time::timeout(PATIENCE, self.stream.next()).await.expect("the socket stayed silent")
            {
                Some(Ok(Message::Text(text))) => return Ok(serde_json::from_str::<Json>(&text).unwrap().0),
                Some(Ok(Message::Close(Some(frame)))) => return Err(frame.code.into()),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return Err(1006),
            }
        }
    }
}
