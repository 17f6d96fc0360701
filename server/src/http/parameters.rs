//! A URL or a body → the parameters of a GraphQL request.

use std::sync::Arc;

use allot_model::{Code, Json, LongNumbers, parsed_bytes};
use allot_store::{Error, Result, admission::Account, error};
use axum::body::{Body, HttpBody};
use axum::extract::Query;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode, Uri, request::Parts};
use bytes::Bytes;
use futures::TryStreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{App, answer::Refusal};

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
    pub async fn read(app: &App, head: &Parts, body: Body, account: &Account) -> Result<Self, Refusal> {
        if head.method != Method::POST {
            // Any mark of JSON is escaped there, as three bytes.
            let url = head.uri.query().unwrap_or_default().as_bytes();
            let marks: usize =
                url.iter().map(|byte| parsed_bytes(if *byte == b'%' { b',' } else { *byte })).sum();
            account.take(2 * url.len() + marks).await?;
            return Self::in_url(&head.uri);
        }
        let (parameters, long_numbers) =
            parse(app, read_body(app, &head.headers, body, account).await?, account).await?;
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
    account: &Account,
) -> Result<Bytes, Refusal> {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json")) {
        let error = error!(BadInput, "Send the body as JSON, with `Content-Type: application/json`.");
        return Err(Refusal::from(error).with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
    }
    let limit = app.settings.capacity.max_body_bytes;
    read_up_to(
        app,
        body,
        limit,
        || format!("The request's body is over {limit} bytes (max-body-bytes)."),
        account,
    )
    .await
}

/// `too_long` gives the message for a body over the limit.
pub async fn read_up_to(
    app: &App,
    body: Body,
    limit: usize,
    too_long: impl Fn() -> String,
    account: &Account,
) -> Result<Bytes, Refusal> {
    let announced = usize::try_from(body.size_hint().lower()).ok().filter(|bytes| *bytes <= limit);
    let announced = announced.ok_or_else(|| too_large(too_long()))?;
    let reading = account.receiving(announced, collect(body, announced, limit, account));
    let Ok(body) = tokio::time::timeout(app.settings.capacity.stall(), reading).await else {
        let error = error!(Timeout, "The request's body took too long to arrive (max-stall-ms).");
        return Err(Refusal::from(error).with_status(StatusCode::REQUEST_TIMEOUT));
    };
    let body = body?.ok_or_else(|| too_large(too_long()))?;
    // Windows PowerShell starts the files that it writes with a byte order mark.
    Ok(body.slice_ref(body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&body)))
}

/// About how much memory a JSON text takes once it is parsed. It refuses one with too many values.
pub fn parsed_size(app: &App, json: &[u8]) -> Result<usize, Refusal> {
    let (mut values, mut size, mut in_string, mut bytes) = (1, json.len(), false, json.iter());
    while let Some(&byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => (values, size) = (values + 1, size + parsed_bytes(byte)),
            _ => {}
        }
    }
    let limit = app.settings.capacity.max_body_values;
    if values > limit {
        return Err(too_large(format!("The request holds more than {limit} JSON values (max-body-values).")));
    }
    Ok(size)
}

/// `account` has been charged for the text.
pub async fn parse<T>(app: &App, text: Bytes, account: &Account) -> Result<(T, LongNumbers), Refusal>
where
    T: DeserializeOwned,
{
    let parse = async {
        let size = parsed_size(app, &text)?;
        // Each use of a variable takes more, and cannot wait for it then.
        account.reserve(3 * size).await?;
        account.take(size).await?;
        Ok((serde_json::from_slice(&text).map_err(not_a_request)?, LongNumbers::of(&text)))
    };
    account.paced(parse).await
}

/// `None` for a body over the limit.
async fn collect(
    body: Body,
    announced: usize,
    limit: usize,
    account: &Account,
) -> Result<Option<Bytes>, Refusal> {
    let (mut body, mut collected, mut room) = (body.into_data_stream(), Vec::new(), announced);
    // With what its parsed form will need. If bodies filled the budget by themselves, none could be parsed.
    account.reserve(5 * room).await?;
    account.take(room).await?;
    while let Some(chunk) = account
        .awaiting_client(body.try_next())
        .await
        .map_err(|_| error!(BadInput, "The request's body broke off."))?
    {
        let length = collected.len() + chunk.len();
        if length > limit {
            return Ok(None);
        }
        if chunk.len() == announced && length == announced {
            return Ok(Some(chunk));
        }
        if length > room {
            account.take(limit.min(2 * length) - room).await?;
            room = limit.min(2 * length);
        }
        collected.reserve_exact(room - collected.len());
        collected.extend_from_slice(&chunk);
    }
    Ok(Some(collected.into()))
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
