//! The HTTP client that the commands share.

use std::{io::Write, time::Duration};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use jiff::SignedDuration;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::tokens::sign::Grant;

pub enum Credential {
    Token(String),
    /// Signs a token for each request, so that no job outlasts its token.
    Secret(String, Grant),
}

/// One listener of a server, and one caller.
pub struct Client {
    http: reqwest::Client,
    url: Url,
    url_flag: &'static str,
    credential: Credential,
}

impl Client {
    pub fn new(url: &str, url_flag: &'static str, credential: Credential) -> Result<Self> {
        // People paste the address that their GraphQL client uses.
        let root = url.trim_end_matches('/').trim_end_matches("/graphql");
        let Some(url) = Url::parse(root).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            bail!("{url_flag} must be an address such as http://127.0.0.1:4000, not {url:?}");
        };
        let mut http = reqwest::Client::builder().connect_timeout(Duration::from_secs(10));
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            http = http.no_proxy();
        }
        Ok(Self { http: http.build()?, url, url_flag, credential })
    }

    pub fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(path);
        Ok(self.http.request(method, url).bearer_auth(self.token()?))
    }

    pub fn token(&self) -> Result<String> {
        match &self.credential {
            Credential::Token(token) => Ok(token.clone()),
            Credential::Secret(secret, grant) => Ok(grant.sign(secret, SignedDuration::from_hours(1))?),
        }
    }

    /// Sends a request. Any answer but a success is a [`Failure`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(|error| self.lost(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let coded = response.json::<Answer>().await.ok().and_then(|answer| answer.errors.into_iter().next());
        Err(coded.unwrap_or_else(|| self.not_allot(status)))
    }

    /// Runs an operation with one root field, and returns that field's value.
    pub async fn graphql<T: DeserializeOwned>(&self, query: &str, variables: impl Serialize) -> Result<T> {
        #[derive(Serialize)]
        struct Operation<'a, V> {
            query: &'a str,
            variables: V,
        }
        let request = self.request(Method::POST, &["graphql"])?.json(&Operation { query, variables });
        let body = self.send(request).await?.bytes().await.map_err(|error| self.lost(error))?;
        let answer: Answer = serde_json::from_slice(&body).map_err(|_| self.not_allot(StatusCode::OK))?;
        if let Some(failure) = answer.errors.into_iter().next() {
            return Err(failure.into());
        }
        let field = answer.data.and_then(|data| data.into_values().next()).unwrap_or_default();
        serde_json::from_value(field).context("the server's answer is not what this version of allot expects")
    }

    /// Copies an answer's body as it arrives.
    pub async fn download(
        &self,
        mut response: Response,
        output: &mut impl Write,
        bar: &ProgressBar,
    ) -> Result<()> {
        while let Some(chunk) = response.chunk().await.map_err(|error| self.lost(error))? {
            output.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
        Ok(())
    }

    /// The failure for a connection that could not be made, or that broke.
    pub fn lost(&self, error: reqwest::Error) -> Failure {
        let (server, flag) = (self.url.origin().ascii_serialization(), self.url_flag);
        let never_connected = error.is_connect();
        let cause = anyhow::Error::from(error).root_cause().to_string();
        let message = if never_connected {
            format!(
                "cannot reach {server}: {cause}. Start `allot dev`, or name a running server with {flag}."
            )
        } else {
            format!("the connection to {server} broke: {cause}.")
        };
        Failure::new("UNAVAILABLE", message)
    }

    /// The failure for an answer that is not Allot's: a proxy's, or another program's.
    fn not_allot(&self, status: StatusCode) -> Failure {
        let server = self.url.origin().ascii_serialization();
        let code = if matches!(status.as_u16(), 429 | 502..=504) { "UNAVAILABLE" } else { "NOT_FOUND" };
        Failure::new(
            code,
            format!("{server} answered {status}, and not as Allot does. Check {}.", self.url_flag),
        )
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Option<Map<String, Value>>,
    #[serde(default)]
    errors: Vec<Failure>,
}

/// An error with one of the API's codes.
#[derive(Debug, Deserialize, derive_more::Display)]
#[display("{}  {message}", extensions.code)]
pub struct Failure {
    message: String,
    extensions: Extensions,
}

#[derive(Debug, Deserialize)]
struct Extensions {
    code: String,
}

impl Failure {
    pub fn new(code: &str, message: String) -> Self {
        Self { message, extensions: Extensions { code: code.to_owned() } }
    }

    /// Whether the same request may succeed a little later.
    pub fn is_passing(error: &anyhow::Error) -> bool {
        matches!(Self::code_of(error), Some("UNAVAILABLE" | "TIMEOUT" | "RATE_LIMITED"))
    }

    pub fn code_of(error: &anyhow::Error) -> Option<&str> {
        error.downcast_ref::<Self>().map(|failure| failure.extensions.code.as_str())
    }
}

impl std::error::Error for Failure {}

impl From<allot_store::Error> for Failure {
    fn from(error: allot_store::Error) -> Self {
        Self::new(error.code.as_str(), error.message)
    }
}
