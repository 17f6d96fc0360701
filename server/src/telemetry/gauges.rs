//! The numbers at `/metrics`. None has a label for the site, of which there may be millions.

use std::fmt;
use std::time::Duration;

use allot_store::{Code, Store, clock};
use axum::http::StatusCode;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::http::Side;

type Label = [(&'static str, &'static str); 1];

const SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 30.0];

const CATALOG_PATIENCE: Duration = Duration::from_secs(2);

pub struct Gauges {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    /// By [`Side`].
    durations: [Histogram; 2],
    errors: Family<Label, Counter>,
    sockets: Gauge,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    listener: &'static str,
    status: u16,
}

/// What others count, as it stands when Prometheus asks.
pub struct Readings {
    /// (name, hits, misses)
    pub caches: Vec<(&'static str, u64, u64)>,
    pub running: usize,
}

impl Gauges {
    pub(super) fn new(store: &Store) -> Self {
        let mut registry = Registry::with_prefix("allot");
        let (requests, errors, sockets) =
            (Family::default(), Family::<Label, Counter>::default(), Gauge::default());
        let by_side =
            Family::<Label, Histogram, fn() -> Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let durations = [Side::Site, Side::Operator]
            .map(|side| by_side.get_or_create_owned(&[("listener", side.name())]));
        // A counter that first appears at 1 shows Prometheus no increase, so those that alerts watch start at 0.
        for code in [Code::Internal, Code::Timeout, Code::Unavailable] {
            errors.get_or_create_owned(&[("code", code.as_str())]);
        }
        let commands = Family::<[(&str, String); 1], _, fn() -> Histogram>::new_with_constructor(|| {
            Histogram::new(SECONDS)
        });
        store.time_commands(|cluster| {
            let times = commands.get_or_create_owned(&[("cluster", cluster.to_owned())]);
            move |took: Duration| times.observe(took.as_secs_f64())
        });
        registry.register("mongodb_command_duration_seconds", "Time that MongoDB takes to answer", commands);
        registry.register("http_requests", "HTTP requests answered", requests.clone());
        registry.register("request_duration_seconds", "Time to answer a GraphQL request over HTTP", by_side);
        registry.register("errors", "Errors in answers", errors.clone());
        registry.register("websockets", "Open WebSockets", sockets.clone());
        Self { registry, requests, durations, errors, sockets }
    }

    pub(super) fn count_request(&self, side: Side, status: StatusCode, graphql_time: Option<Duration>) {
        self.requests.get_or_create(&RequestLabels { listener: side.name(), status: status.as_u16() }).inc();
        if let Some(took) = graphql_time {
            self.durations[side as usize].observe(took.as_secs_f64());
        }
    }

    pub fn count_error(&self, code: Code) {
        self.errors.get_or_create(&[("code", code.as_str())]).inc();
    }

    /// Counts a WebSocket until the result is dropped.
    pub fn open_socket(&self) -> impl Drop {
        struct Open<'a>(&'a Gauge);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                self.0.dec();
            }
        }
        self.sockets.inc();
        Open(&self.sockets)
    }

    pub async fn render(&self, store: &Store, readings: Readings) -> Result<String, fmt::Error> {
        let mut now = Registry::with_prefix("allot");
        let mut gauge = |name, help, value: f64| now.register(name, help, ConstGauge::new(value));
        gauge(
            "ready",
            "1 if MongoDB is in reach, and its clock near",
            store.why_not_ready().is_none().into(),
        );
        gauge("lease_held", "1 if requests can start without waiting", store.has_lease().into());
        gauge("clock_skew_seconds", "How far this clock is ahead of MongoDB's", clock::skew().as_secs_f64());
        gauge("running_requests", "Sites' requests under way", readings.running as f64);
        gauge("unfolded_events", "Events that wait for this server's folds", store.unfolded_events() as f64);
        gauge("fold_lag_seconds", "How long they have waited", store.fold_lag().as_secs_f64());
        if store.has_lease() {
            // The rest matters most when MongoDB is in trouble, so these must not hold it up.
            _ = tokio::time::timeout(CATALOG_PATIENCE, read_catalog(store, &mut now)).await;
        }

        let (hits, misses) = (Family::<Label, Counter>::default(), Family::<Label, Counter>::default());
        for (cache, hit, missed) in readings.caches {
            hits.get_or_create(&[("cache", cache)]).inc_by(hit);
            misses.get_or_create(&[("cache", cache)]).inc_by(missed);
        }
        now.register("cache_hits", "Lookups that a cache answered", hits);
        now.register("cache_misses", "Lookups that it did not", misses);

        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        encode(&mut text, &now)?;
        Ok(text)
    }
}

/// The figures that are the same on every server.
async fn read_catalog(store: &Store, registry: &mut Registry) -> allot_store::Result<()> {
    let pools = store.pools().await?;
    let bytes = Family::<_, Gauge>::default();
    for pool in &pools {
        bytes
            .get_or_create(&[("cluster", pool.cluster.clone()), ("pool", pool.name.clone())])
            .set(pool.bytes);
    }
    registry.register("pool_bytes", "A pool's documents and indexes, as last measured", bytes);
    let open = pools.iter().filter(|pool| pool.open).count();
    registry.register("open_pools", "Pools that take new sites", ConstGauge::new(open as f64));
    let moves = store.relocations_under_way().await?;
    registry.register("moves", "Moves of sites that are under way", ConstGauge::new(moves as f64));
    let failed = store.count_failed_jobs().await?;
    registry.register(
        "failed_jobs",
        "Jobs that are failing, or were given up lately",
        ConstGauge::new(failed as f64),
    );
    Ok(())
}

/// How often a cache had what was asked of it.
#[derive(Default)]
pub struct Lookups {
    hits: Counter,
    misses: Counter,
}

impl Lookups {
    pub fn count<T>(&self, found: Option<T>) -> Option<T> {
        if found.is_some() { &self.hits } else { &self.misses }.inc();
        found
    }

    pub fn counts(&self, cache: &'static str) -> (&'static str, u64, u64) {
        (cache, self.hits.get(), self.misses.get())
    }
}
