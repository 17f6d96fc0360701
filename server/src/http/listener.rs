//! Accepts connections, and lets them finish when the server stops.

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use allot_store::admission::{Admission, Budget};
use anyhow::{Context, Result};
use axum::http::{HeaderValue, StatusCode, header::CONNECTION};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, timeout_at};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{io::InspectReader, sync::CancellationToken, task::TaskTracker};

use super::App;
use super::connection::{Connection, MAX_HEAD_BYTES};
use super::lingering::Lingering;
use super::routes::{Routes, Side};

const BACKLOG: u32 = 4096;
/// The operator's listener has budgets of its own, so that nothing which sites' clients do can shut it.
const OPERATOR_CONNECTIONS: usize = 256;
const OPERATOR_MEMORY_BYTES: usize = 256 << 20;

pub struct Listener {
    pub address: SocketAddr,
    closing: CancellationToken,
    connections: TaskTracker,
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
        let (places, admission) = match side {
            Side::Site => (app.connections.clone(), app.store.admission.clone()),
            Side::Operator => (
                Budget::new("connections", OPERATOR_CONNECTIONS, usize::MAX),
                Admission::new(app.settings.store.admission.clone(), OPERATOR_MEMORY_BYTES, capacity.stall()),
            ),
        };
        let accepting = closing.clone().run_until_cancelled_owned(async move {
            loop {
                let (stream, peer) = accept(&socket).await;
                let connection = Connection::new(
                    peer.ip(),
                    (&places, &admission),
                    closing.child_token(),
                    connections.token(),
                );
                let Some(connection) = connection else { continue };
                let mut stream = TimeoutWriter::new(stream);
                // A client that has stopped reading is cut off.
                stream.set_timeout(Some(capacity.stall()));
                tokio::spawn(serve_connection(stream, routes.clone(), connection.into(), capacity.idle()));
                // A flood of connections then waits in the kernel's queue, and not ahead of open connections' requests.
                tokio::task::yield_now().await;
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

async fn accept(socket: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                _ = stream.set_nodelay(true);
                return (stream, peer);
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
    connection: Arc<Connection>,
    idle: Duration,
) {
    let service = service_fn(|request: hyper::Request<_>| async {
        let mut request = Lingering::request(request, connection.clone());
        request.extensions_mut().insert(connection.clone());
        connection.set_in_request(true);
        let mut response = routes.answer(request).await;
        connection.set_in_request(false);
        if response.status() == StatusCode::REQUEST_TIMEOUT {
            connection.closing.cancel();
        }
        if connection.closing.is_cancelled() {
            response.headers_mut().entry(CONNECTION).or_insert(HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let charged = connection.clone();
    let stream = InspectReader::new(stream, move |bytes| charged.note_received(bytes.len()));
    let exchanges = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(idle)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .with_upgrades();
    let mut exchanges = pin!(exchanges);
    // An error here is a client that hung up or did not speak HTTP.
    tokio::select! {
        biased;
        _ = exchanges.as_mut() => {}
        () = connection.holder.evicted.cancelled() => {}
        () = connection.closing.cancelled() => {
            exchanges.as_mut().graceful_shutdown();
            connection.holder.evicted.run_until_cancelled(exchanges).await;
        }
    }
}
