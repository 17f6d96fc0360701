//! Which path leads where, and what every request passes through on its way.

use std::{any::Any, sync::Arc};

use allot_store::{Error, error};
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use reqwest::Method;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::SizeAbove;
use tracing::Instrument;

use super::{App, answer::Refusal, backup, cors, dev, export, graphql, import, operator, playground, probes};
use crate::telemetry::RequestLog;

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Site,
    Operator,
}

/// Less than this fits one packet anyway.
const MIN_COMPRESSED_BYTES: u16 = 1400;

fn site(app: &App) -> Router<Arc<App>> {
    let public = Router::new()
        .route("/graphql", get(graphql::site).post(graphql::site).layer(gzip()))
        .route("/schema.graphql", get(graphql::sdl).layer(gzip()))
        .route("/collections/{name}/import", post(import::import))
        .route("/collections/{name}/export", get(export::export))
        .merge(playground::routes());
    let dev = Router::new().route("/dev", get(dev::status)).route("/dev/token", post(dev::token));
    with_errors(public)
        .layer(cors::layer(&app.settings.cors_origin))
        .merge(dev.method_not_allowed_fallback(no_such_method))
}

fn operator() -> Router<Arc<App>> {
    Router::new()
        .route("/graphql", get(operator::graphql).post(operator::graphql).layer(gzip()))
        .route("/sites/{id}/backup", get(backup::backup))
        .route("/sites/{id}/restore", post(backup::restore))
        .route("/livez", get(probes::live))
        .route("/readyz", get(probes::ready))
        .route("/metrics", get(probes::metrics))
}

fn gzip() -> CompressionLayer<SizeAbove> {
    CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(MIN_COMPRESSED_BYTES))
}

/// Adds the answers to an unknown path, a wrong method and a panic.
fn with_errors(router: Router<Arc<App>>) -> Router<Arc<App>> {
    router
        .fallback(no_such_path)
        .method_not_allowed_fallback(no_such_method)
        .layer(CatchPanicLayer::custom(panicked))
}

pub struct Routes {
    app: Arc<App>,
    side: Side,
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub fn new(app: &Arc<App>, side: Side) -> Self {
        let router = match side {
            Side::Site => site(app),
            Side::Operator => with_errors(operator()),
        };
        Self { app: app.clone(), side, router: TowerToHyperService::new(router.with_state(app.clone())) }
    }

    pub async fn answer(&self, mut request: Request) -> Response {
        let (telemetry, is_preflight) = (&self.app.telemetry, request.method() == Method::OPTIONS);
        let log = RequestLog::begin(telemetry, self.side.into(), &mut request);
        let Ok(mut response) = self.router.call(request).instrument(log.span.clone()).await;
        if is_preflight && response.status() == StatusCode::OK {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        log.end(telemetry, &mut response);
        response
    }
}

fn panicked(_: Box<dyn Any + Send>) -> Response {
    Refusal::from(Error::internal("a panic")).into_response()
}

async fn no_such_path() -> Refusal {
    error!(NotFound, "This listener has no such path. The API is at /graphql.").into()
}

async fn no_such_method(request: Request) -> Refusal {
    let error = error!(BadInput, "This path does not take {}.", request.method());
    Refusal::from(error).with_status(StatusCode::METHOD_NOT_ALLOWED)
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;
    use crate::mode::Mode;
    use crate::settings::Settings;
    use crate::telemetry::Telemetry;

    #[tokio::test]
    async fn a_panic_fails_one_request_and_says_nothing_of_its_cause() {
        let arguments = ["serve", "--jwt-secret", "a secret that is long enough for HS256"];
        let given = Settings::augment_args(clap::Command::new("serve")).get_matches_from(arguments);
        let settings = Settings::from_arg_matches(&given).unwrap();
        let uri = allot_mongod::Mongod::shared().uri();
        let store = allot_store::site::Store::new(&uri, &[], settings.store.clone()).await.unwrap();
        let telemetry = Telemetry::start(&settings.telemetry, Mode::Production).unwrap();
        let app = Arc::new(App::new(store, settings, telemetry, Mode::Production).unwrap());
        let router =
            with_errors(operator().route("/bug", get(async || -> &str { panic!("a physical name") })));
        let router = TowerToHyperService::new(router.with_state(app.clone()));
        let routes = Routes { app, side: Side::Operator, router };
        let fetch = |path| routes.answer(Request::get(path).body(Default::default()).unwrap());

        let (failed, next) = (fetch("/bug").await, fetch("/livez").await);

        assert_eq!([failed.status(), next.status()], [500, 200]);
        let body = axum::body::to_bytes(failed.into_body(), usize::MAX).await.unwrap();
        let body = String::from_utf8_lossy(&body);
        assert!(body.contains("INTERNAL") && !body.contains("physical"), "{body}");
    }
}
