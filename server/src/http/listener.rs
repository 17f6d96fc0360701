//! Accepts connections, and lets them finish when the server stops.

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::body::Body;
use hyper::{header::UPGRADE, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{sync::CancellationToken, task::TaskTracker, task::task_tracker::TaskTrackerToken};

use super::App;
use super::routes::{Routes, Side};

/// The most that a request line and its headers may take.
const MAX_HEAD_BYTES: usize = 128 << 10;
const BACKLOG: u32 = 4096;

pub struct Listener {
    pub address: SocketAddr,
    closing: CancellationToken,
    connections: TaskTracker,
}

/// Counts a connection against its listener's limit. A WebSocket keeps it after the HTTP exchange has ended.
pub struct ConnectionPermit {
    pub closing: CancellationToken,
    _counted: (OwnedSemaphorePermit, TaskTrackerToken),
}

impl Listener {
    pub async fn start(app: &Arc<App>, side: Side) -> Result<Self> {
        let (address, flag) = match side {
            Side::Site => (app.settings.listen, "--listen"),
            Side::Operator => (app.settings.operator_listen, "--operator-listen"),
        };
        let socket =
            bind(address).with_context(|| format!("cannot listen on {address}; {flag} sets another"))?;
        let (closing, connections) = (CancellationToken::new(), TaskTracker::new());
        let listener = Self {
            address: socket.local_addr()?,
            closing: closing.clone(),
            connections: connections.clone(),
        };

        let (routes, capacity) = (Arc::new(Routes::new(app, side)), app.settings.capacity.clone());
        let permits = Arc::new(Semaphore::new(capacity.max_connections as usize));
        let accepting = closing.clone().run_until_cancelled_owned(async move {
            while let Ok(permit) = permits.clone().acquire_owned().await {
                let stream = accept(&socket).await;
                let permit = ConnectionPermit {
                    closing: closing.child_token(),
                    _counted: (permit, connections.token()),
                };
                let mut stream = TimeoutWriter::new(stream);
                // A client that has stopped reading is cut off.
                stream.set_timeout(Some(capacity.stall()));
                tokio::spawn(serve_connection(stream, routes.clone(), Arc::new(permit), capacity.idle()));
            }
        });
        listener.connections.spawn(accepting);
        Ok(listener)
    }

    /// Waits for the requests under way, until `deadline`.
    pub async fn stop(self, deadline: Instant) {
        self.closing.cancel();
        self.connections.close();
        if timeout_at(deadline, self.connections.wait()).await.is_err() {
            tracing::warn!(connections = self.connections.len(), "gave up waiting for requests to finish");
        }
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(socket: &TcpListener) -> TcpStream {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => {
                _ = stream.set_nodelay(true);
                return stream;
            }
            // Out of file descriptors, most likely: some will be back shortly.
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve_connection(
    stream: TimeoutWriter<TcpStream>,
    routes: Arc<Routes>,
    permit: Arc<ConnectionPermit>,
    idle: Duration,
) {
    let service = service_fn(|request: hyper::Request<_>| async {
        let mut request = request.map(Body::new);
        if request.headers().contains_key(UPGRADE) {
            request.extensions_mut().insert(permit.clone());
        }
        Ok::<_, Infallible>(routes.answer(request).await)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(idle)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    // An error here is a client that hung up or did not speak HTTP.
    if permit.closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}
