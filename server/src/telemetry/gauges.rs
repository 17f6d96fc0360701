//! The numbers at `/metrics`. None has a label for the site, of which there may be millions.

use std::{fmt, time::Duration};

use allot_model::Code;
use allot_store::admission::{Budget, Rate};
use allot_store::{Lookups, metrics::Metrics, mongo::clock, site::Store};
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::VariantArray;

type Label = [(&'static str, &'static str); 1];
type Histograms<L> = Family<L, Histogram, fn() -> Histogram>;

const SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 30.0];

const CATALOG_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Gauges {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    durations: Histograms<Label>,
    commands: Histograms<[(&'static str, String); 1]>,
    errors: Family<Label, Counter>,
    sockets: Gauge,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    listener: &'static str,
    status: u16,
}

/// Figures that other parts of the server keep, as they are when Prometheus asks.
pub struct Readings<'a> {
    pub caches: Vec<(&'static str, &'a Lookups)>,
    pub connections: &'a Budget,
}

impl Gauges {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("allot");
        let (requests, errors, sockets) =
            (Family::default(), Family::<Label, Counter>::default(), Gauge::default());
        let histogram: fn() -> Histogram = || Histogram::new(SECONDS);
        let (durations, commands) =
            (Family::new_with_constructor(histogram), Family::new_with_constructor(histogram));
        for listener in ["site", "operator"] {
            durations.get_or_create_owned(&[("listener", listener)]);
        }
        // A counter that first appears at 1 shows Prometheus no increase, so those that alerts watch start at 0.
        for code in [Code::Internal, Code::Timeout, Code::Unavailable] {
            errors.get_or_create_owned(&[("code", code.as_str())]);
        }

        registry.register(
            "mongodb_command_duration_seconds",
            "Time that MongoDB takes to answer",
            commands.clone(),
        );
        registry.register("http_requests", "HTTP requests answered", requests.clone());
        registry.register(
            "request_duration_seconds",
            "Time to answer a GraphQL request over HTTP",
            durations.clone(),
        );
        registry.register("errors", "Errors in answers", errors.clone());
        registry.register("websockets", "Open WebSockets", sockets.clone());
        Self { registry, requests, durations, commands, errors, sockets }
    }

    pub fn time_commands(&self, store: &Store) {
        store.clusters.time_commands(|cluster| {
            let times = self.commands.get_or_create_owned(&[("cluster", cluster.to_owned())]);
            move |took: Duration| times.observe(took.as_secs_f64())
        });
    }

    pub(super) fn count_request(&self, listener: &'static str, status: u16, graphql_time: Option<Duration>) {
        self.requests.get_or_create(&RequestLabels { listener, status }).inc();
        if let Some(took) = graphql_time {
            self.durations.get_or_create(&[("listener", listener)]).observe(took.as_secs_f64());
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

    pub async fn render(
        &self,
        store: &Store,
        metrics: &Metrics,
        readings: Readings<'_>,
    ) -> Result<String, fmt::Error> {
        let mut now = Registry::with_prefix("allot");
        let mut gauge = |name, help, value: f64| now.register(name, help, ConstGauge::new(value));
        gauge(
            "ready",
            "1 if MongoDB is in reach, and its clock near",
            store.why_not_ready().is_none().into(),
        );
        gauge("lease_held", "1 if requests can start without waiting", store.has_lease().into());
        gauge("clock_skew_seconds", "How far this clock is ahead of MongoDB's", clock::skew().as_secs_f64());
        gauge(
            "running_requests",
            "Sites' requests under way",
            store.admission.requests.figures().used as f64,
        );
        gauge("unfolded_events", "Events that wait for this server's folds", metrics.folder.events() as f64);
        gauge("fold_lag_seconds", "How long they have waited", metrics.folder.lag().as_secs_f64());
        if store.has_lease() {
            // The rest matters most when MongoDB is in trouble, so these must not hold it up.
            _ = tokio::time::timeout(CATALOG_TIMEOUT, read_catalog(store, &mut now)).await;
        }

        let near = Family::<_, Gauge>::default();
        for (cluster, is_in_use) in store.clusters.near_members() {
            near.get_or_create(&[("cluster", cluster.to_owned())]).set(is_in_use.into());
        }
        now.register("near_member", "1 while visitors read from a near member", near);
        read_admission(store, readings.connections, &mut now);
        let (hits, misses) = (Family::<Label, Counter>::default(), Family::<Label, Counter>::default());
        for (cache, lookups) in readings.caches {
            let (hit, missed) = lookups.hits_and_misses();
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

fn read_admission(store: &Store, connections: &Budget, registry: &mut Registry) {
    let (sizes, used) = (Family::<Label, Gauge>::default(), Family::<Label, Gauge>::default());
    let (refusals, limited) = (Family::<Label, Counter>::default(), Family::<Label, Counter>::default());
    for budget in store.admission.budgets().into_iter().map(AsRef::as_ref).chain([connections]) {
        let (label, figures) = ([("budget", budget.name)], budget.figures());
        sizes.get_or_create(&label).set(budget.size as i64);
        used.get_or_create(&label).set(figures.used as i64);
        refusals.get_or_create(&label).inc_by(figures.refusals);
    }
    for &rate in Rate::VARIANTS {
        limited.get_or_create(&[("rate", rate.into())]).inc_by(store.admission.rates.refusals(rate));
    }
    registry.register("budget_size", "How much a budget has", sizes);
    registry.register("budget_used", "How much of it is held", used);
    registry.register("budget_refusals", "Claims that it refused or evicted", refusals);
    registry.register("rate_refusals", "Calls that were past a rate", limited);
}

/// The figures that are the same on every server.
async fn read_catalog(store: &Store, registry: &mut Registry) -> allot_store::Result<()> {
    let pools = store.pools.all().await?;
    let bytes = Family::<_, Gauge>::default();
    for pool in &pools {
        bytes
            .get_or_create(&[("cluster", pool.cluster.clone()), ("pool", pool.name.clone())])
            .set(pool.bytes);
    }
    registry.register("pool_bytes", "A pool's documents and indexes, as last measured", bytes);
    let open = pools.iter().filter(|pool| pool.open).count();
    registry.register("open_pools", "Pools that take new sites", ConstGauge::new(open as f64));
    let moves = store.relocations.count_under_way().await?;
    registry.register("moves", "Moves of sites that are under way", ConstGauge::new(moves as f64));
    let failed = store.jobs.count_failed().await?;
    registry.register(
        "failed_jobs",
        "Jobs that are failing, or were given up lately",
        ConstGauge::new(failed as f64),
    );
    Ok(())
}
