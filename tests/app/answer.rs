//! What the server said.

use allot_model::Json;
use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null unless the text is JSON.
    pub body: Value,
}

impl Answer {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        Self::read(request.send().await.unwrap()).await.unwrap()
    }

    pub async fn read(response: reqwest::Response) -> reqwest::Result<Self> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = String::from_utf8_lossy(&response.bytes().await?).into_owned();
        let Json(body) = serde_json::from_str(&text).unwrap_or_default();
        Ok(Self { status, headers, text, body })
    }

    /// The data of an answer that must have no errors.
    #[track_caller]
    pub fn data(&self) -> Value {
        assert!(self.is_ok(), "expected data and no errors, but got {} {}", self.status, self.text);
        self.body["data"].clone()
    }

    pub fn is_ok(&self) -> bool {
        self.status == 200 && self.body["data"].is_object() && self.body.get("errors").is_none()
    }

    /// The code of the first error, which there must be.
    #[track_caller]
    pub fn code(&self) -> &str {
        self.first_error()["extensions"]["code"].as_str().expect("every error has a code")
    }

    #[track_caller]
    pub fn message(&self) -> &str {
        self.first_error()["message"].as_str().expect("every error has a message")
    }

    /// The code of each error, if any.
    pub fn codes(&self) -> Vec<&str> {
        let errors = self.body["errors"].as_array().into_iter().flatten();
        errors.map(|error| error["extensions"]["code"].as_str().expect("every error has a code")).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    fn first_error(&self) -> &Value {
        let error = &self.body["errors"][0];
        assert!(error.is_object(), "expected an error, but got {} {}", self.status, self.text);
        error
    }
}
