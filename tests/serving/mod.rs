//! The server as the internet and its operator meet it, whatever the sites hold.

mod capacity;
mod http;
mod limits;
mod operator;
mod pages;
mod reference;
mod sockets;
mod tokens;
mod watching;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::app::{Caller, PATIENCE, TestApp, eventually};

const WHO: &str = "{ site { id database role } }";
pub const NOTES: &str = r#"mutation {
    createCollection(input: {name: "notes", fields: [{name: "text", type: STRING}, {name: "n", type: INT}]}) { name }
}"#;

/// `/metrics` with the catalog's figures, which a scrape leaves out if MongoDB is slow to give them.
async fn whole_scrape(app: &TestApp) -> String {
    let mut text = String::new();
    eventually("a scrape is whole", async || {
        text = app.operator().get("/metrics").await.text;
        text.contains("allot_moves")
    })
    .await;
    text
}

/// A POST of which only the head has been sent.
pub struct Upload(TcpStream);

impl Upload {
    pub async fn begin(caller: &Caller, headers: &str) -> Self {
        let mut upload = Self(TcpStream::connect(caller.url.trim_start_matches("http://")).await.unwrap());
        let token = caller.token.as_deref().unwrap_or_default();
        let head =
            "POST /graphql HTTP/1.1\r\nhost: allot\r\nconnection: close\r\ncontent-type: application/json";
        upload.send(&format!("{head}\r\nauthorization: Bearer {token}\r\n{headers}\r\n\r\n")).await;
        upload
    }

    /// The server may have refused the request and hung up already.
    pub async fn send(&mut self, text: &str) {
        _ = self.0.write_all(text.as_bytes()).await;
    }

    /// Waits for the server to ask for the body, as `expect: 100-continue` makes it.
    pub async fn asked_to_continue(&mut self) {
        let mut interim = [0; 25];
        self.0.read_exact(&mut interim).await.unwrap();
        assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
    }

    /// All that the server sends until it hangs up.
    pub async fn response(mut self) -> String {
        let mut response = Vec::new();
        _ = tokio::time::timeout(PATIENCE, self.0.read_to_end(&mut response))
            .await
            .expect("the server held on");
        String::from_utf8_lossy(&response).into_owned()
    }
}
