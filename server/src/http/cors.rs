//! Which web pages may read answers. Tokens travel in a header, so credentials are never allowed.

use std::time::Duration;

use axum::http::header::{CONTENT_DISPOSITION, HOST, ORIGIN, RETRY_AFTER};
use axum::http::{HeaderMap, Method};
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, Cors, CorsLayer};
use tower_layer::Layer;

use crate::telemetry::REQUEST_ID;

/// With no `origins`, any may.
pub fn around<S>(routes: S, origins: &[String]) -> Cors<S> {
    let layer = CorsLayer::new()
        .allow_methods([Method::GET, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([RETRY_AFTER, REQUEST_ID, CONTENT_DISPOSITION])
        .max_age(Duration::from_hours(24));
    let layer = match origins {
        [] => layer.allow_origin(Any).vary([]),
        _ => layer.allow_origin(AllowOrigin::list(origins.iter().flat_map(|it| it.parse()))).vary([ORIGIN]),
    };
    layer.layer(routes)
}

/// Browsers let any page open a WebSocket, so the server must look at its origin. What is no page sends none.
pub fn may_open_socket(request: &HeaderMap, origins: &[String]) -> bool {
    let Some(origin) = request.get(ORIGIN).filter(|_| !origins.is_empty()) else { return true };
    let origin = origin.to_str().unwrap_or_default();
    let is_own = origin.split_once("://").zip(request.get(HOST)).is_some_and(|((_, page), own)| own == page);
    is_own || origins.iter().any(|listed| listed == origin)
}
