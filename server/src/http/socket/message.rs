//! The messages and close codes of the graphql-transport-ws protocol.

use allot_model::{Code, Json};
use allot_schema::{Failure, Response};
use allot_store::Error;
use axum::extract::ws::{CloseFrame, Message};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
pub struct Incoming {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub id: Option<String>,
    #[serde(default)]
    pub payload: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    ConnectionInit,
    Subscribe,
    Complete,
    Ping,
    Pong,
}

/// Reads a message's id, without keeping any of its payload.
pub fn id_of(text: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Envelope {
        id: String,
    }
    serde_json::from_slice(text).ok().map(|Envelope { id }| id)
}

pub fn plain(kind: &str) -> Message {
    Message::text(json!({"type": kind}).to_string())
}

pub fn next(id: &str, answer: Response) -> Message {
    let mut body = answer.into_body();
    body.splice(..0, format!(r#"{{"id":{},"type":"next","payload":"#, json!(id)).into_bytes());
    body.push(b'}');
    Message::Text(body.try_into().expect("JSON is UTF-8"))
}

pub fn error(id: &str, errors: &[Failure]) -> Message {
    Message::text(json!({"id": id, "type": "error", "payload": errors}).to_string())
}

pub fn complete(id: &str) -> Message {
    Message::text(json!({"id": id, "type": "complete"}).to_string())
}

/// Why a socket ends.
pub struct Close(u16, String);

impl Close {
    pub const GOING_AWAY: u16 = 1001;
    pub const TOO_BIG: u16 = 1009;
    pub const TRY_AGAIN_LATER: u16 = 1013;
    pub const BAD_REQUEST: u16 = 4400;
    pub const UNAUTHORIZED: u16 = 4401;
    pub const FORBIDDEN: u16 = 4403;
    pub const WRONG_PROTOCOL: u16 = 4406;
    pub const TIMED_OUT: u16 = 4408;
    pub const DUPLICATE_ID: u16 = 4409;
    pub const SECOND_INIT: u16 = 4429;

    pub fn new(code: u16, reason: impl Into<String>) -> Self {
        Self(code, reason.into())
    }

    pub fn overloaded() -> Self {
        Self::new(
            Self::TRY_AGAIN_LATER,
            "UNAVAILABLE: The server is overloaded, and this client holds the most.",
        )
    }

    pub fn into_message(self) -> Message {
        // A close frame has room for no more.
        let reason = &self.1[..self.1.floor_char_boundary(123)];
        Message::Close(Some(CloseFrame { code: self.0, reason: reason.into() }))
    }
}

impl From<Error> for Close {
    fn from(error: Error) -> Self {
        let code = match error.code {
            Code::BadInput => Self::BAD_REQUEST,
            Code::LimitExceeded => Self::TOO_BIG,
            code if code.is_fault() => Self::TRY_AGAIN_LATER,
            _ => Self::FORBIDDEN,
        };
        Self(code, format!("{}: {error}", error.code))
    }
}
