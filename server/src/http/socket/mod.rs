//! GraphQL over WebSocket.
//!
//! One task serves a socket, and takes the next result only when the last has been written. So a client that
//! does not read holds up only its own subscriptions, until its connection's patience runs out.

mod message;
mod session;
mod wire;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, WebSocketUpgrade};
use axum::response::Response;

use self::message::Close;
use self::wire::Wire;
use super::App;
use super::answer::Refusal;
use super::listener::Seat;
use super::parameters::malformed;

const PROTOCOL: &str = "graphql-transport-ws";
/// Taken up only to say what is wrong: a browser shows nothing of a handshake that is refused.
const RETIRED_PROTOCOL: &str = "graphql-ws";
/// Most sockets are idle, and the library's default is 128 KiB each.
const READ_BUFFER_BYTES: usize = 1024;

pub async fn upgrade(app: Arc<App>, request: Request) -> Result<Response, Refusal> {
    let (mut parts, _) = request.into_parts();
    let upgrade = WebSocketUpgrade::from_request_parts(&mut parts, &()).await;
    let upgrade = upgrade.map_err(|cause| malformed(cause.body_text()))?;
    let seat: Arc<Seat> = parts.extensions.remove().expect("the listener seats every upgrade");
    let limit = app.settings.capacity.max_socket_message_bytes;
    let upgrade = upgrade
        .protocols([PROTOCOL, RETIRED_PROTOCOL])
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0)
        .max_frame_size(limit)
        .max_message_size(limit);
    if upgrade.selected_protocol().is_none() {
        return Err(malformed(format!("Ask for the WebSocket subprotocol {PROTOCOL}.")));
    }
    Ok(upgrade.on_upgrade(|socket| async move {
        let _open = app.telemetry.gauges.open_socket();
        let is_current = socket.protocol().is_some_and(|protocol| protocol == PROTOCOL);
        let mut wire = Wire::new(socket, &app.settings.capacity);
        let close = match is_current {
            true => session::run(&app, &mut wire, &seat.closing).await,
            false => Close::new(Close::WRONG_PROTOCOL, format!("subscriptions-transport-ws is not served. Use the graphql-ws library, which speaks {PROTOCOL}.")),
        };
        wire.close(close).await;
    }))
}
