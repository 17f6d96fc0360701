//! Made-up page views, and a client that is cheap enough to send a million of them.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const TRACK: &str = r#"mutation { trackTraffic(domains: "example.com") }"#;
pub const AGENTS: [&str; 6] = [
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Version/18.1 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1 Safari/605.1.15",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
    "Mozilla/5.0 (iPad; CPU OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Version/18.1 Mobile/15E148 Safari/604.1",
];

/// Below `values`. A few are common and most are rare, as a site's are.
pub fn skewed(values: usize) -> usize {
    (values as f64 + 1.0).powf(rand::random()) as usize - 1
}

pub fn address(visitor: usize) -> std::net::Ipv4Addr {
    std::net::Ipv4Addr::from_bits(0x6440_0000 + visitor as u32)
}

pub struct Connection(TcpStream, Vec<u8>);

impl Connection {
    pub async fn open(to: SocketAddr) -> Result<Self> {
        Ok(Self(TcpStream::connect(to).await?, vec![0; 4096]))
    }

    /// Each of `headers` ends with a line break. The answer must hold `expected`, and is so short that it comes at once.
    pub async fn post(&mut self, path: &str, headers: &str, body: &str, expected: &str) -> Result<()> {
        let head =
            format!("POST {path} HTTP/1.1\r\nhost: bench\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
        self.0.write_all((head + body).as_bytes()).await?;
        let length = self.0.read(&mut self.1).await?;
        let answer = std::str::from_utf8(&self.1[..length])?;
        ensure!(answer.contains(expected), "{answer}");
        Ok(())
    }
}
