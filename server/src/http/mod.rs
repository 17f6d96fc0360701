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
mod operator;
mod parameters;
mod persisted;
mod playground;
mod probes;
mod routes;
mod socket;

use std::sync::Arc;

use allot_schema::{Api, OperatorApi};
use allot_store::{metrics::Metrics, site::Store};
use tokio_util::sync::CancellationToken;

use crate::{mode::Mode, settings::Settings, telemetry::Telemetry, tokens::Verifier};

pub(crate) use self::listener::Listener;
pub(crate) use self::routes::Side;

/// What every route shares.
pub(crate) struct App {
    pub store: Arc<Store>,
    pub metrics: Arc<Metrics>,
    pub api: Arc<Api>,
    pub operator_api: OperatorApi,
    pub settings: Settings,
    pub telemetry: Telemetry,
    /// Cancelled when the server has been told to stop.
    pub leaving: CancellationToken,
    mode: Mode,
    tokens: Verifier,
    capacity: capacity::FreeCapacity,
    imports: import::Queues,
    persisted: persisted::Queries,
}

impl App {
    pub fn new(
        store: Arc<Store>,
        settings: Settings,
        telemetry: Telemetry,
        mode: Mode,
    ) -> anyhow::Result<Self> {
        let metrics = Arc::new(Metrics::new(store.clone(), &settings.metrics));
        telemetry.gauges.time_commands(&store);
        Ok(Self {
            api: Arc::new(Api::new(store.clone(), metrics.clone())),
            operator_api: OperatorApi::new(store.clone()),
            metrics,
            telemetry,
            leaving: CancellationToken::new(),
            tokens: Verifier::new(&settings.tokens)?,
            capacity: capacity::FreeCapacity::new(&settings.capacity),
            imports: import::Queues::new(),
            persisted: persisted::Queries::new(),
            store,
            settings,
            mode,
        })
    }
}
