//! What a client asks.

use std::sync::Arc;

use allot_store::LongNumbers;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub query: Arc<str>,
    pub operation_name: Option<String>,
    pub variables: Map<String, Value>,
    /// Those of the JSON text that the variables came in.
    pub long_numbers: LongNumbers,
    /// Refuses a mutation, as a request over HTTP GET must.
    pub queries_only: bool,
}
