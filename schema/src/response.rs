//! What a client is told.

use std::time::Duration;

use allot_model::Code;
use allot_store::Error;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

#[derive(Clone, Debug, Default)]
pub struct Response {
    /// JSON text. None if the request was refused before it ran.
    pub data: Option<Vec<u8>>,
    pub errors: Vec<Failure>,
    /// It was refused as a mutation in a request that allows only queries.
    pub is_refused_mutation: bool,
}

impl Response {
    pub fn refused(errors: Vec<Failure>) -> Self {
        Self { errors, ..Self::default() }
    }

    /// The JSON of the whole answer. It is made in the buffer of the data, which may be large.
    pub fn into_body(self) -> Vec<u8> {
        let (has_data, mut body) = (self.data.is_some(), self.data.unwrap_or_default());
        body.splice(..0, if has_data { &b"{\"data\":"[..] } else { b"{" }.iter().copied());
        if !self.errors.is_empty() {
            body.extend_from_slice(if has_data { b",\"errors\":" } else { b"\"errors\":" });
            write_json(&mut body, &self.errors);
        }
        body.push(b'}');
        body
    }
}

impl<F: Into<Failure>> From<F> for Response {
    fn from(failure: F) -> Self {
        Self::refused(vec![failure.into()])
    }
}

/// One entry of `errors`.
#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// How many items a bulk write had changed when it was stopped.
    pub applied: Option<u64>,
    /// (line, column) in the query.
    pub locations: Vec<(usize, usize)>,
    pub path: Vec<Value>,
}

impl From<Error> for Failure {
    fn from(Error { code, message, retry_after, applied, .. }: Error) -> Self {
        Self { code, message, retry_after, applied, locations: Vec::new(), path: Vec::new() }
    }
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entry = serializer.serialize_map(None)?;
        entry.serialize_entry("message", &self.message)?;
        if !self.locations.is_empty() {
            let locations =
                self.locations.iter().map(|(line, column)| json!({"line": line, "column": column}));
            entry.serialize_entry("locations", &Vec::from_iter(locations))?;
        }
        if !self.path.is_empty() {
            entry.serialize_entry("path", &self.path)?;
        }
        let mut extensions = json!({"code": self.code.as_str()});
        if let Some(applied) = self.applied {
            extensions["applied"] = applied.into();
        }
        entry.serialize_entry("extensions", &extensions)?;
        entry.end()
    }
}

pub(crate) fn write_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("these values have string keys, and a Vec takes every write");
}
