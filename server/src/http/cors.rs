//! Which web pages may read answers. Tokens travel in a header, so credentials are never allowed.

use axum::extract::Request;
use axum::http::header::*;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::Side;

/// Reads a setting into the form in which browsers send an origin.
pub fn origin(text: &str) -> Result<String, &'static str> {
    let url = reqwest::Url::parse(text).ok().filter(|url| url.path() == "/" && !text.contains('*'));
    let origin = url.map(|url| url.origin()).filter(|origin| origin.is_tuple());
    origin
        .map(|origin| origin.ascii_serialization())
        .ok_or("give a scheme and a host, as in https://example.com")
}

pub struct Verdict {
    allowed: Option<HeaderValue>,
    depends_on_origin: bool,
}

impl Verdict {
    pub fn on(request: &Request, side: Side, listed: &[String]) -> Self {
        let is_public = side == Side::Site && !request.uri().path().starts_with("/dev");
        let allowed = request.headers().get(ORIGIN).filter(|_| is_public).and_then(|origin| match listed {
            [] => Some(HeaderValue::from_static("*")),
            _ => listed.iter().any(|listed| origin == listed).then(|| origin.clone()),
        });
        Self { allowed, depends_on_origin: is_public && !listed.is_empty() }
    }

    /// The answer to a browser that asks before it sends a request.
    pub fn preflight(&self, request: &Request) -> Option<Response> {
        if request.method() != Method::OPTIONS || self.allowed.is_none() {
            return None;
        }
        let asked = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let headers = [
            (ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST")),
            (ACCESS_CONTROL_ALLOW_HEADERS, asked.unwrap_or(HeaderValue::from_static("authorization"))),
            (ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("86400")),
        ];
        Some((StatusCode::NO_CONTENT, headers).into_response())
    }

    pub fn mark(self, response: &mut Response) {
        let headers = response.headers_mut();
        if let Some(allowed) = self.allowed {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, allowed);
            let exposed = HeaderValue::from_static("retry-after, x-request-id, content-disposition");
            headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
        }
        if self.depends_on_origin {
            headers.append(VARY, HeaderValue::from_static("origin"));
        }
    }
}
