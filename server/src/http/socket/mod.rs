//! GraphQL over WebSocket.
//!
//! One task serves a socket, and takes the next result only when the last has been written. So a client that does not
//! read holds up only its own subscriptions, until its write times out.

mod message;
mod session;
mod wire;

use std::{net::IpAddr, sync::Arc};

use allot_model::refuse;
use axum::extract::ws::WebSocket;
use axum::extract::{FromRequestParts, Request, WebSocketUpgrade};
use axum::response::Response;
use tracing::Instrument;

use self::message::Close;
use self::wire::Wire;
use super::{App, answer::Refusal, bearer, connection::Connection, cors, parameters::malformed};
use crate::telemetry::socket_span;

const PROTOCOL: &str = "graphql-transport-ws";
/// Accepted only so that the client can be told what is wrong: a browser shows nothing of a refused handshake.
const RETIRED_PROTOCOL: &str = "graphql-ws";
/// Most sockets are idle, and the library's default is 128 KiB each.
const READ_BUFFER_BYTES: usize = 1024;

pub async fn upgrade(app: Arc<App>, request: Request) -> Result<Response, Refusal> {
    let (mut parts, _) = request.into_parts();
    let upgrade = WebSocketUpgrade::from_request_parts(&mut parts, &()).await;
    let upgrade = upgrade.map_err(|cause| malformed(cause.body_text()))?;
    if !cors::may_open_socket(&parts.headers, &app.settings.cors_origin) {
        refuse!(Forbidden, "Pages of this origin may not call the API (cors-origin).");
    }
    let (connection, address) = (bearer::connection(&parts).clone(), bearer::client_address(&app, &parts));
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
    let span = socket_span(&parts.headers);
    Ok(upgrade.on_upgrade(move |socket| serve(app, socket, connection, address).instrument(span)))
}

async fn serve(app: Arc<App>, socket: WebSocket, connection: Arc<Connection>, address: IpAddr) {
    let _open = app.telemetry.gauges.open_socket();
    let is_current = socket.protocol().is_some_and(|protocol| protocol == PROTOCOL);
    let mut wire = Wire::new(socket, connection.clone(), &app.settings.capacity);
    let close = if is_current {
        let session = connection.holder.evicted.run_until_cancelled(session::run(&app, &mut wire, address));
        session.await.unwrap_or_else(Close::overloaded)
    } else {
        let advice = format!("Use the graphql-ws library, which speaks {PROTOCOL}.");
        Close::new(Close::WRONG_PROTOCOL, format!("subscriptions-transport-ws is not served. {advice}"))
    };
    wire.close(close).await;
}
