//! A WebSocket that notices when its client has gone without a word.

use std::{sync::Arc, time::Duration};

use axum::extract::ws::{Message, WebSocket};
use bytes::Bytes;
use tokio::time::{Instant, timeout, timeout_at};

use super::message::Close;
use crate::{http::connection::Connection, settings::Capacity};

/// How long a client has to answer our close frame.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Wire {
    socket: WebSocket,
    pub connection: Arc<Connection>,
    max_message_bytes: usize,
    /// A third of the silence that is allowed.
    ping_every: Duration,
    next_ping: Instant,
    unanswered_pings: u8,
}

impl Wire {
    pub fn new(socket: WebSocket, connection: Arc<Connection>, capacity: &Capacity) -> Self {
        let (ping_every, max_message_bytes) = (capacity.idle() / 3, capacity.max_socket_message_bytes);
        connection.expect_up_to(max_message_bytes);
        Self {
            socket,
            connection,
            max_message_bytes,
            ping_every,
            next_ping: Instant::now() + ping_every,
            unanswered_pings: 0,
        }
    }

    /// The next message, or None when it is time to [`Self::ping`]. Safe to cancel.
    pub async fn receive(&mut self) -> Result<Option<Bytes>, Close> {
        loop {
            let Ok(received) = timeout_at(self.next_ping, self.socket.recv()).await else { return Ok(None) };
            self.unanswered_pings = 0;
            match received {
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                Some(Ok(Message::Close(_))) | None => return Err(gone()),
                Some(Ok(message)) => {
                    self.connection.expect_up_to(self.max_message_bytes);
                    return Ok(Some(message.into_data()));
                }
                // After any other error, nobody is left to read this.
                Some(Err(_)) => {
                    let reason = "The message is malformed or too long (max-socket-message-bytes).";
                    return Err(Close::new(Close::TOO_BIG, reason));
                }
            }
        }
    }

    /// Browsers answer these by themselves, and proxies take them as a sign of life.
    pub async fn ping(&mut self) -> Result<(), Close> {
        if self.unanswered_pings == 2 {
            return Err(Close::new(Close::TIMED_OUT, "The client does not answer pings."));
        }
        self.unanswered_pings += 1;
        self.next_ping = Instant::now() + self.ping_every;
        self.send(Message::Ping(Bytes::new())).await
    }

    pub async fn send(&mut self, message: Message) -> Result<(), Close> {
        if let Message::Text(text) = &message
            && !self.connection.note_sending(text.len())
        {
            return Err(Close::overloaded());
        }
        self.socket.send(message).await.map_err(|_| gone())
    }

    pub async fn close(mut self, close: Close) {
        let is_evicted = self.connection.holder.evicted.is_cancelled();
        let handshake = async {
            _ = self.socket.send(close.into_message()).await;
            while let Some(Ok(_)) = self.socket.recv().await {}
        };
        // What an evicted socket holds has been given to another already.
        _ = timeout(if is_evicted { Duration::ZERO } else { CLOSE_TIMEOUT }, handshake).await;
    }
}

fn gone() -> Close {
    Close::new(Close::GOING_AWAY, "")
}
