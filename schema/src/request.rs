//! What a client asks.

use std::sync::Arc;

use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub query: Arc<str>,
    pub operation_name: Option<String>,
    pub variables: Map<String, Value>,
    /// Refuses a mutation, as a request over HTTP GET must.
    pub queries_only: bool,
}
