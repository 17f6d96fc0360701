//! A URL or a body → the parameters of a GraphQL request.

use std::sync::Arc;

use allot_model::{Code, Json, LongNumbers};
use allot_store::{Error, Result, error, task};
use axum::body::{Body, HttpBody};
use axum::extract::{Query, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use bytes::Bytes;
use futures::TryStreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{App, answer::Refusal, capacity::Buffered};

/// Work on more than this takes milliseconds, and so leaves the threads that serve requests.
const LARGE_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a query")]
pub struct Parameters {
    pub query: Option<Arc<str>>,
    pub operation_name: Option<String>,
    pub variables: Option<Json>,
    pub extensions: Option<Json>,
    #[serde(skip)]
    pub long_numbers: LongNumbers,
}

impl Parameters {
    pub async fn read(app: &App, request: Request, memory: &mut Buffered<'_>) -> Result<Self, Refusal> {
        if request.method() != Method::POST {
            return Self::in_url(request.uri());
        }
        let (head, body) = request.into_parts();
        let (parameters, long_numbers) =
            parse(app, read_body(app, &head.headers, body, memory).await?, memory).await?;
        Ok(Self { long_numbers, ..parameters })
    }

    fn in_url(uri: &Uri) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Texts {
            query: Option<Arc<str>>,
            operation_name: Option<String>,
            variables: Option<String>,
            extensions: Option<String>,
        }

        let Query(texts) = Query::<Texts>::try_from_uri(uri).map_err(|cause| malformed(cause.body_text()))?;
        let json = |name: &str, text: Option<String>| {
            let parsed = text.filter(|text| !text.is_empty()).map(|text| serde_json::from_str(&text));
            parsed.transpose().map_err(|cause| malformed(format!("`{name}` is not JSON: {cause}.")))
        };
        Ok(Self {
            query: texts.query,
            operation_name: texts.operation_name,
            long_numbers: LongNumbers::of(texts.variables.as_deref().unwrap_or_default().as_bytes()),
            variables: json("variables", texts.variables)?,
            extensions: json("extensions", texts.extensions)?,
        })
    }

    /// `site` is whose persisted queries the parameters may name.
    pub fn into_request(self, app: &App, site: &str) -> Result<allot_schema::Request, Refusal> {
        let object = |name: &str, json: Option<Json>| match json.unwrap_or_default().0 {
            Value::Null => Ok(serde_json::Map::new()),
            Value::Object(object) => Ok(object),
            _ => Err(malformed(format!("`{name}` must be a JSON object."))),
        };
        let variables = object("variables", self.variables)?;
        let query = match object("extensions", self.extensions)?.get("persistedQuery") {
            Some(extension) => app.persisted.resolve(site, extension, self.query, &app.store.limits)?,
            None => self.query.ok_or_else(|| malformed("The request has no `query`.".into()))?,
        };
        let operation_name = self.operation_name.filter(|name| !name.is_empty());
        let long_numbers = self.long_numbers;
        let max_variable_bytes = app.settings.capacity.max_body_bytes;
        Ok(allot_schema::Request {
            query,
            operation_name,
            variables,
            long_numbers,
            max_variable_bytes,
            queries_only: false,
        })
    }
}

/// The JSON body of a POST, within the limits on its size and on the time that it takes to arrive.
pub async fn read_body(
    app: &App,
    headers: &HeaderMap,
    body: Body,
    memory: &mut Buffered<'_>,
) -> Result<Bytes, Refusal> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json")) {
        let error = error!(BadInput, "Send the body as JSON, with `Content-Type: application/json`.");
        return Err(Refusal::from(error).with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
    }
    let reading = collect(body, app.settings.capacity.max_body_bytes, memory);
    let Ok(body) = tokio::time::timeout(app.settings.capacity.stall(), reading).await else {
        let error = error!(Timeout, "The request's body took too long to arrive (max-stall-ms).");
        return Err(Refusal::from(error).with_status(StatusCode::REQUEST_TIMEOUT));
    };
    // Windows PowerShell starts the files that it writes with a byte order mark.
    body.map(|body| body.slice_ref(body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&body)))
}

/// Reserves the memory that parsing takes: a JSON value needs 36 times the bytes of `0,`.
pub fn reserve_for_parsing(app: &App, text: &[u8], memory: &mut Buffered<'_>) -> Result<(), Refusal> {
    let (values, limit) = (count_values(text), app.settings.capacity.max_body_values);
    if values > limit {
        return Err(too_large(format!("The request holds more than {limit} JSON values (max-body-values).")));
    }
    Ok(memory.grow_to(2 * text.len() + values * size_of::<Value>())?)
}

pub async fn parse<T>(app: &App, text: Bytes, memory: &mut Buffered<'_>) -> Result<(T, LongNumbers), Refusal>
where
    T: DeserializeOwned + Send + 'static,
{
    reserve_for_parsing(app, &text, memory)?;
    let parse = |text: Bytes| serde_json::from_slice(&text).map(|parsed| (parsed, LongNumbers::of(&text)));
    let parsed = match text.len() {
        ..LARGE_BYTES => parse(text),
        _ => task::spawn_blocking(move || parse(text)).await.map_err(allot_store::Error::from)?,
    };
    parsed.map_err(not_a_request)
}

/// At least as many as there are, without parsing.
fn count_values(json: &[u8]) -> usize {
    let (mut values, mut in_string, mut bytes) = (1, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

async fn collect(body: Body, limit: usize, memory: &mut Buffered<'_>) -> Result<Bytes, Refusal> {
    let (mut body, mut collected) = (body.into_data_stream(), Vec::new());
    loop {
        if collected.len() as u64 + HttpBody::size_hint(&body).lower() > limit as u64 {
            return Err(too_large(format!("The request's body is over {limit} bytes (max-body-bytes).")));
        }
        let chunk = body.try_next().await.map_err(|_| error!(BadInput, "The request's body broke off."))?;
        let Some(chunk) = chunk else { return Ok(collected.into()) };
        if collected.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        memory.grow_to(collected.len() + chunk.len())?;
        collected.extend_from_slice(&chunk);
    }
}

pub fn not_a_request(cause: impl std::fmt::Display) -> Refusal {
    malformed(format!("The body is not a GraphQL request in JSON: {:.200}.", cause.to_string()))
}

pub fn malformed(message: String) -> Refusal {
    Refusal::from(Error::new(Code::BadInput, message)).with_status(StatusCode::BAD_REQUEST)
}

fn too_large(message: String) -> Refusal {
    Refusal::from(Error::new(Code::LimitExceeded, message)).with_status(StatusCode::PAYLOAD_TOO_LARGE)
}
