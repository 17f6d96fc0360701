//! What a client asks.

use std::sync::Arc;

use allot_model::LongNumbers;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub query: Arc<str>,
    pub operation_name: Option<String>,
    pub variables: Map<String, Value>,
    /// Those of the JSON text that the variables came in.
    pub long_numbers: LongNumbers,
    /// How many bytes the variables may come to, counted each time that one is used.
    pub max_variable_bytes: usize,
    /// Refuses a mutation, as a request over HTTP GET must.
    pub queries_only: bool,
}
