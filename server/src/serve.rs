//! A server's life: listen at once, become ready with MongoDB, and stop without dropping a request.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use allot_store::{operations, site::Store};
use anyhow::Result;
use futures::future::{BoxFuture, FutureExt, Shared};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::http::{App, Listener, Side};
use crate::mode::Mode;
use crate::settings::Settings;
use crate::telemetry::Telemetry;

/// How long a stopping server waits for its requests, on both listeners together.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Server {
    pub site_address: SocketAddr,
    pub operator_address: SocketAddr,
    app: Arc<App>,
    site: Listener,
    operator: Listener,
    started: Shared<BoxFuture<'static, allot_store::Result<()>>>,
}

impl Server {
    /// Starts to listen, whether or not MongoDB is up. `clusters` are (name, URI), beside the default one.
    pub async fn start(
        uri: &str,
        clusters: &[(String, String)],
        settings: Settings,
        mode: Mode,
    ) -> Result<Self> {
        let telemetry = Telemetry::start(&settings.telemetry, mode)?;
        allow_many_sockets();
        let store = Store::new(uri, clusters, settings.store.clone()).await?;
        let app = Arc::new(App::new(store.clone(), settings, telemetry, mode)?);
        let site = Listener::start(&app, Side::Site).await?;
        let operator = Listener::start(&app, Side::Operator).await?;
        let (site_address, operator_address) = (site.address, operator.address);
        tracing::info!(%site_address, %operator_address, version = env!("CARGO_PKG_VERSION"), "listening");

        let metrics = app.metrics.clone();
        let starting = tokio::spawn(async move {
            operations::start(&store, &metrics).await.inspect(|()| tracing::info!("ready"))
        });
        let started = async { starting.await? }.boxed().shared();
        Ok(Self { site_address, operator_address, app, site, operator, started })
    }

    /// Waits for MongoDB, however long that takes. It fails only if waiting cannot help.
    pub async fn ready(&self) -> Result<()> {
        Ok(self.started.clone().await?)
    }

    /// Serves until `stop` resolves, then finishes the requests under way.
    pub async fn run_until(self, stop: impl Future) -> Result<()> {
        tokio::select! {
            _ = stop => {}
            Err(error) = self.ready() => return Err(error),
        }
        tracing::info!("stopping");
        self.app.leaving.cancel();
        tokio::time::sleep(Duration::from_millis(self.app.settings.stop_delay_ms)).await;
        // The operator's listener stops last, so that probes are answered meanwhile.
        let deadline = tokio::time::Instant::now() + STOP_TIMEOUT;
        self.site.stop(deadline).await;
        self.operator.stop(deadline).await;
        operations::stop(&self.app.store, &self.app.metrics).await;
        self.app.telemetry.flush().await;
        tracing::info!("stopped");
        Ok(())
    }
}

/// The usual allowance of 1,024 open files is less than one busy page's subscribers.
fn allow_many_sockets() {
    let limit = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
