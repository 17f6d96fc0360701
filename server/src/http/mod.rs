//! The two listeners and their routes.

mod address;
mod answer;
mod backup;
mod bearer;
mod collect;
mod connection;
mod cors;
mod dev;
mod export;
mod graphql;
mod import;
mod lingering;
mod listener;
mod operator;
mod parameters;
mod persisted;
mod playground;
mod probes;
mod recorded;
mod routes;
mod socket;

use std::sync::Arc;

use allot_schema::{Api, OperatorApi};
use allot_store::{admission::Budget, metrics::Metrics, site::Store};
use rustix::process::{Resource, getrlimit};
use tokio_util::sync::CancellationToken;

use crate::traffic::{Agents, Countries};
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
    /// Those of the site listener.
    connections: Arc<Budget>,
    persisted: persisted::Queries,
    agents: Agents,
    countries: Countries,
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
            tokens: Verifier::new(&settings.tokens, store.memory.small_cache)?,
            connections: Budget::new("connections", most_connections(&settings), usize::MAX),
            persisted: persisted::Queries::new(store.memory.small_cache),
            agents: Agents::new(store.memory.small_cache / 4),
            countries: Countries::new(&settings.traffic)?,
            store,
            settings,
            mode,
        })
    }
}

/// Leaves file descriptors for MongoDB, the operator's listener, and connections that are being evicted.
fn most_connections(settings: &Settings) -> usize {
    let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
    settings.capacity.max_connections.min(files - (files / 2).min(1024))
}
