//! What Kubernetes and Prometheus ask, without a token.

use std::sync::Arc;

use allot_store::Error;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::App;
use super::answer::Refusal;
use crate::telemetry::Readings;

/// Never depends on MongoDB: restarting the server would not bring that back.
pub async fn live() -> &'static str {
    "ok\n"
}

pub async fn ready(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match app.leaving.is_cancelled().then_some("stopping").or_else(|| app.store.why_not_ready()) {
        Some(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
        None => (StatusCode::OK, "ok\n".into()),
    }
}

pub async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, Refusal> {
    let (hits, misses) = app.store.site_cache_hits_and_misses();
    let own = [
        ("sites", hits, misses),
        app.tokens.lookups.counts("tokens"),
        app.persisted.lookups.counts("persisted_queries"),
    ];
    let readings = Readings {
        caches: app.api.cache_counts().into_iter().chain(own).collect(),
        running: app.settings.capacity.max_concurrent_requests as usize - app.room.free_requests(),
    };
    let text = app.telemetry.gauges.render(&app.store, readings).await.map_err(Error::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
