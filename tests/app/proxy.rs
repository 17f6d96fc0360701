//! A network between a server and MongoDB that a test can break or slow down.

use std::{net::SocketAddr, time::Duration};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Link {
    Up,
    /// Commands arrive and run, but their replies are held back.
    Deaf,
    /// Connections are dropped, new ones too.
    Cut,
}

/// It lasts as long as the test's runtime.
pub struct Proxy {
    pub address: SocketAddr,
    link: watch::Sender<Link>,
}

impl Proxy {
    pub async fn to(mongodb: SocketAddr, link: Link) -> Self {
        Self::slow(mongodb, link, Duration::ZERO).await
    }

    pub async fn slow(mongodb: SocketAddr, link: Link, round_trip: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), link: watch::Sender::new(link) };
        let link = proxy.link.clone();
        tokio::spawn(async move {
            while let Ok((server, _)) = listener.accept().await {
                tokio::spawn(relay(server, mongodb, link.clone(), round_trip));
            }
        });
        proxy
    }

    pub fn uri_for(&self, database: &str) -> String {
        format!("mongodb://{}/{database}?directConnection=true", self.address)
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn relay(
    mut server: TcpStream,
    mongodb: SocketAddr,
    link: watch::Sender<Link>,
    round_trip: Duration,
) -> std::io::Result<()> {
    let mut mongodb = TcpStream::connect(mongodb).await?;
    server.set_nodelay(true)?;
    mongodb.set_nodelay(true)?;
    let ((mut commands, to_server), (replies, mut to_mongodb)) = (server.split(), mongodb.split());
    let mut watched = link.subscribe();
    tokio::select! {
        biased;
        _ = watched.wait_for(|link| *link == Link::Cut) => Ok(()),
        copied = tokio::io::copy(&mut commands, &mut to_mongodb) => copied.map(drop),
        copied = copy_while_up(replies, to_server, link.subscribe(), round_trip) => copied,
    }
}

async fn copy_while_up(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut link: watch::Receiver<Link>,
    delay: Duration,
) -> std::io::Result<()> {
    let mut bytes = Vec::with_capacity(256 << 10);
    while from.read_buf(&mut bytes).await? > 0 {
        _ = link.wait_for(|link| *link == Link::Up).await;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&bytes).await?;
        bytes.clear();
    }
    Ok(())
}
