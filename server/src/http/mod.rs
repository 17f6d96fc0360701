//! The two listeners and their routes.

mod answer;
mod backup;
mod bearer;
mod capacity;
mod cors;
mod dev;
mod export;
mod graphql;
mod import;
mod listener;
mod parameters;
mod patient;
mod persisted;
mod playground;
mod probes;
mod routes;
mod socket;

use std::sync::Arc;

use allot_schema::Api;
use allot_store::Store;
use tokio_util::sync::CancellationToken;

pub use self::capacity::Capacity;
pub(crate) use self::cors::origin;
pub(crate) use self::listener::Listener;
pub(crate) use self::routes::Side;
use crate::serve::Mode;
use crate::settings::Settings;
use crate::telemetry::Telemetry;
use crate::tokens::Verifier;

/// What every route shares.
pub(crate) struct App {
    pub store: Arc<Store>,
    pub api: Arc<Api>,
    pub settings: Settings,
    pub telemetry: Telemetry,
    /// Cancelled when the server has been told to stop.
    pub leaving: CancellationToken,
    mode: Mode,
    tokens: Verifier,
    room: capacity::Room,
    imports: import::Queues,
    persisted: persisted::Queries,
}

impl App {
    pub fn new(store: Arc<Store>, settings: Settings, mode: Mode) -> anyhow::Result<Self> {
        Ok(Self {
            api: Arc::new(Api::new(store.clone())),
            telemetry: Telemetry::new(&settings.telemetry, &store)?,
            leaving: CancellationToken::new(),
            tokens: Verifier::new(&settings.tokens)?,
            room: capacity::Room::new(&settings.capacity),
            imports: import::Queues::new(),
            persisted: persisted::Queries::new(),
            store,
            settings,
            mode,
        })
    }
}
