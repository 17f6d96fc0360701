//! Which path leads where, and what every request passes through on its way.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use allot_store::Code;
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::FutureExt;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::answer::Refusal;
use super::{App, backup, cors, dev, export, graphql, import, playground, probes};
use crate::telemetry::Exchange;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Side {
    Site,
    Operator,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Site => "site",
            Self::Operator => "operator",
        }
    }
}

fn site() -> Router<Arc<App>> {
    Router::new()
        .route("/graphql", get(graphql::site).post(graphql::site))
        .route("/schema.graphql", get(graphql::sdl))
        .route("/collections/{name}/import", post(import::import))
        .route("/collections/{name}/export", get(export::export))
        .route("/dev", get(dev::status))
        .route("/dev/token", post(dev::token))
        .merge(playground::routes())
}

fn operator() -> Router<Arc<App>> {
    Router::new()
        .route("/graphql", get(graphql::operator).post(graphql::operator))
        .route("/sites/{id}/backup", get(backup::backup))
        .route("/sites/{id}/restore", post(backup::restore))
        .route("/livez", get(probes::live))
        .route("/readyz", get(probes::ready))
        .route("/metrics", get(probes::metrics))
}

pub struct Routes {
    app: Arc<App>,
    side: Side,
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub fn new(app: &Arc<App>, side: Side) -> Self {
        let router = match side {
            Side::Site => site(),
            Side::Operator => operator(),
        };
        let router = router.fallback(no_such_path).method_not_allowed_fallback(no_such_method);
        Self { app: app.clone(), side, router: TowerToHyperService::new(router.with_state(app.clone())) }
    }

    /// One function rather than a stack of layers, each of which would box and clone for every request.
    pub async fn answer(&self, request: Request) -> Response {
        let exchange = Exchange::begin(&self.app.telemetry, self.side, &request);
        let cors = cors::Verdict::on(&request, self.side, &self.app.settings.cors_origin);
        let mut response = match cors.preflight(&request) {
            Some(response) => response,
            None => {
                let routed = AssertUnwindSafe(self.router.call(request)).catch_unwind();
                match exchange.around(routed).await {
                    Ok(Ok(response)) => response,
                    Err(_panic) => Refusal::from(allot_store::Error::internal("a panic")).into_response(),
                }
            }
        };
        cors.mark(&mut response);
        exchange.end(&self.app.telemetry, &mut response);
        response
    }
}

async fn no_such_path() -> Refusal {
    Code::NotFound.because("This listener has no such path. The API is at /graphql.").into()
}

async fn no_such_method(request: Request) -> Refusal {
    let error = Code::BadInput.because(format!("This path does not take {}.", request.method()));
    Refusal::from(error).with_status(StatusCode::METHOD_NOT_ALLOWED)
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;
    use crate::serve::Mode;
    use crate::settings::Settings;

    #[tokio::test]
    async fn a_panic_fails_one_request_and_says_nothing_of_its_cause() {
        let arguments = ["serve", "--jwt-secret", "a secret that is long enough for HS256"];
        let given = Settings::augment_args(clap::Command::new("serve")).get_matches_from(arguments);
        let settings = Settings::from_arg_matches(&given).unwrap();
        let uri = allot_mongod::Mongod::shared().uri();
        let store = allot_store::Store::new(&uri, &[], settings.store.clone()).await.unwrap();
        let app = Arc::new(App::new(store, settings, Mode::Production).unwrap());
        let router = operator().route("/bug", get(async || -> &str { panic!("a physical name") }));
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
