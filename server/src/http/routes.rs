//! Which path leads where, and what every request passes through on its way.

use std::{panic::AssertUnwindSafe, sync::Arc};

use allot_store::{Error, error};
use axum::Router;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header::CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tower_http::cors::Cors;
use tracing::Instrument;

use super::{
    App, answer::Refusal, backup, collect, cors, dev, export, graphql, import, operator, playground, probes,
    recorded,
};
use crate::telemetry::RequestLog;

/// A test makes it from the API's input types.
const DEFINITIONS_SCHEMA: &str = include_str!("../../definitions.schema.json");

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Site,
    Operator,
}

fn site() -> Router<Arc<App>> {
    Router::new()
        .route("/graphql", get(graphql::site).post(graphql::site))
        .route("/schema.graphql", get(graphql::sdl))
        .route(
            "/definitions.schema.json",
            get(([(CONTENT_TYPE, "application/schema+json")], DEFINITIONS_SCHEMA)),
        )
        .route("/collections/{name}/import", post(import::import))
        .route("/collections/{name}/export", get(export::export))
        .route("/metrics/{name}/files", get(recorded::samples))
        .route("/metrics/{name}/files/{id}", get(recorded::read).put(recorded::write))
        .route("/collect", post(collect::collect))
        .route("/dev", get(dev::status))
        .route("/dev/token", post(dev::token))
        .merge(playground::routes())
}

fn operator() -> Router<Arc<App>> {
    Router::new()
        .route("/graphql", get(operator::graphql).post(operator::graphql))
        .route("/sites/{id}/backup", get(backup::backup))
        .route("/sites/{id}/restore", post(backup::restore))
        .route("/livez", get(probes::live))
        .route("/readyz", get(probes::ready))
        .route("/metrics", get(probes::metrics))
}

/// The router has no layers, each of which it would box and clone for every request: three cost a get 6% more CPU.
pub struct Routes {
    app: Arc<App>,
    side: Side,
    router: TowerToHyperService<Router>,
    /// The same routes, for those that other origins' pages may call.
    public: TowerToHyperService<Cors<Router>>,
    /// For `/collect`, which goes by each site's own domains.
    open: TowerToHyperService<Cors<Router>>,
}

impl Routes {
    pub fn new(app: &Arc<App>, side: Side) -> Self {
        Self::of(app, side, if side == Side::Site { site() } else { operator() })
    }

    fn of(app: &Arc<App>, side: Side, router: Router<Arc<App>>) -> Self {
        let router =
            router.fallback(no_such_path).method_not_allowed_fallback(no_such_method).with_state(app.clone());
        let [public, open] = [&app.settings.cors_origin[..], &[]]
            .map(|origins| TowerToHyperService::new(cors::around(router.clone(), origins)));
        Self { app: app.clone(), side, router: TowerToHyperService::new(router), public, open }
    }

    pub async fn answer(&self, mut request: Request) -> Response {
        let (telemetry, is_preflight) = (&self.app.telemetry, request.method() == Method::OPTIONS);
        let log = RequestLog::begin(telemetry, self.side.into(), &mut request);
        let routed = match self.side == Side::Site && !request.uri().path().starts_with("/dev") {
            true if request.uri().path() == "/collect" => self.open.call(request).left_future(),
            true => self.public.call(request).left_future(),
            false => self.router.call(request).right_future(),
        };
        let mut response = match AssertUnwindSafe(routed).catch_unwind().instrument(log.span.clone()).await {
            Ok(Ok(response)) => response,
            Err(_panic) => log.span.in_scope(|| Refusal::from(Error::internal("a panic")).into_response()),
        };
        if is_preflight && response.status() == StatusCode::OK {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        log.end(telemetry, &mut response);
        response
    }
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
        let router = operator().route("/bug", get(async || -> &str { panic!("a physical name") }));
        let routes = Routes::of(&app, Side::Operator, router);
        let fetch = |path| routes.answer(Request::get(path).body(Default::default()).unwrap());

        let (failed, next) = (fetch("/bug").await, fetch("/livez").await);

        assert_eq!([failed.status(), next.status()], [500, 200]);
        let body = axum::body::to_bytes(failed.into_body(), usize::MAX).await.unwrap();
        let body = String::from_utf8_lossy(&body);
        assert!(body.contains("INTERNAL") && !body.contains("physical"), "{body}");
    }
}
