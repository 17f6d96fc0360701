//! The bearer of one token, at one listener.

use jsonwebtoken::{EncodingKey, Header};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Answer, SECRET, Socket, TestApp};

/// A token with these claims, issued now and good for an hour unless they say otherwise. A null leaves one out.
pub fn sign(mut claims: Value) -> String {
    let (now, object) = (jiff::Timestamp::now().as_second(), claims.as_object_mut().unwrap());
    object.entry("iat").or_insert(now.into());
    object.entry("exp").or_insert((now + 3600).into());
    object.retain(|_, value| !value.is_null());
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(SECRET.as_bytes()).unwrap())
        .unwrap()
}

/// It keeps its app running.
#[derive(Clone)]
pub struct Caller {
    pub token: Option<String>,
    pub url: String,
    /// What a proxy would give as its address.
    pub address: Option<String>,
    app: TestApp,
}

impl Caller {
    pub(super) fn new(app: &TestApp, token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned), url: app.url(), address: None, app: app.clone() }
    }

    /// The same token at another listener.
    pub fn at(self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self }
    }

    /// The same token, through a proxy, from another address.
    pub fn from(self, address: &str) -> Self {
        Self { address: Some(address.to_owned()), ..self }
    }

    pub async fn query(&self, query: &str) -> Answer {
        self.query_with(query, json!({})).await
    }

    pub async fn query_with(&self, query: &str, variables: Value) -> Answer {
        self.try_query_with(query, variables).await.expect("the server did not answer")
    }

    /// For a server that may be down: fails if no whole answer came.
    pub async fn try_query_with(&self, query: &str, variables: Value) -> reqwest::Result<Answer> {
        let body = json!({"query": query, "variables": variables});
        Answer::read(self.request(Method::POST, "/graphql").json(&body).send().await?).await
    }

    /// Inserts an item, which must succeed, and gives its id.
    pub async fn insert(&self, collection: &str, item: Value) -> String {
        let insert = format!("mutation {{ item: {collection}_insert(item: {}) {{ _id }} }}", literal(&item));
        self.query(&insert).await.data()["item"]["_id"].as_str().unwrap().to_owned()
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    /// Any request, with the token. [`Answer::to`] sends it.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.app.http.request(method, format!("{}{path}", self.url));
        let request =
            self.address.iter().fold(request, |request, from| request.header("x-forwarded-for", from));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// A WebSocket that the server has acknowledged.
    pub async fn socket(&self) -> Socket {
        let mut socket = self.unacknowledged_socket().await;
        assert_eq!(socket.receive().await, json!({"type": "connection_ack"}));
        socket
    }

    /// A WebSocket that has sent the token.
    pub async fn unacknowledged_socket(&self) -> Socket {
        let mut socket = Socket::open(&self.app).await;
        let authorization = self.token.as_ref().map(|token| format!("Bearer {token}"));
        socket.send(json!({"type": "connection_init", "payload": {"authorization": authorization}})).await;
        socket
    }
}

fn literal(value: &Value) -> String {
    async_graphql::Value::from_json(value.clone()).unwrap().to_string()
}
