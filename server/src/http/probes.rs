//! What Kubernetes and Prometheus ask, without a token.

use std::sync::Arc;

use allot_store::Error;
use axum::{extract::State, http::StatusCode, http::header::CONTENT_TYPE, response::IntoResponse};

use super::{App, answer::Refusal};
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
    let own = [
        ("sites", &app.store.cache_lookups),
        ("reads", &app.store.reads.lookups),
        ("tokens", &app.tokens.lookups),
        ("persisted_queries", &app.persisted.lookups),
    ];
    let readings =
        Readings { caches: app.api.caches().into_iter().chain(own).collect(), connections: &app.connections };
    let text =
        app.telemetry.gauges.render(&app.store, &app.metrics, readings).await.map_err(Error::internal)?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
