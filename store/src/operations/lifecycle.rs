//! Starts a server's background work, and ends it.

use std::{sync::Arc, time::Duration};

use allot_model::Code;

use super::{leftovers::sweep_leftovers, rollout::sweep_rollouts, sweep::sweep_jobs};
use crate::metrics::{ActivityLog, Metrics};
use crate::{Result, mongo::ELECTION_WAIT, site::Store, webhooks};

/// How long a stopping server waits for its writes.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that is killed loses the activity of so long.
const ACTIVITY_PERIOD: Duration = Duration::from_secs(8);
const ACTIVITY_FOLD_PERIOD: Duration = Duration::from_mins(1);

/// Waits for MongoDB, however long that takes. It fails only if waiting cannot help, as when the data is from a newer
/// release.
pub async fn start(store: &Arc<Store>, metrics: &Metrics) -> Result<()> {
    while let Err(error) = store.catalog.open().await {
        if error.code != Code::Unavailable {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let (catalog, stopped) = (store.catalog.clone(), store.stopped.clone());
    tokio::spawn(stopped.run_until_cancelled_owned(async move { catalog.follow().await }));
    in_background(store, sweep_jobs);
    in_background(store, sweep_leftovers);
    in_background(store, sweep_rollouts);
    let activity = metrics.activity.clone();
    in_background(store, |_| async move {
        loop {
            tokio::time::sleep(ACTIVITY_PERIOD).await;
            activity.flush().await;
        }
    });
    in_background(store, |store| async move {
        loop {
            if let Err(error) = ActivityLog::new(&store.catalog).fold_due().await {
                tracing::warn!(%error, "could not fold sites' activity");
            }
            tokio::time::sleep(ACTIVITY_FOLD_PERIOD).await;
        }
    });
    in_background(store, |store| async move { store.reads.keep_sweeping().await });
    in_background(store, webhooks::start_couriers);
    in_background(store, webhooks::sweep_outboxes);
    in_background(store, |_| metrics.folder.clone().sweep_inboxes());
    in_background(store, |store| async move { store.pools.keep_measuring().await });
    in_background(store, |store| async move { store.catalog.await_older_servers().await });
    for cluster in store.clusters.all() {
        let [abandoned, probed, cluster] = [(); 3].map(|()| cluster.clone());
        in_background(store, |_| async move {
            if let Some(near) = &probed.near {
                near.keep_probing(&probed).await;
            }
        });
        in_background(store, |store| async move {
            store.catalog.keep_ending_abandoned_transactions(&abandoned).await
        });
        in_background(store, |_| async move {
            while !cluster.is_up() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            cluster.check_image_expiry().await;
        });
    }
    while store.catalog.lease.wait(ELECTION_WAIT).await.is_err() {}
    Ok(())
}

/// Lets writes under way finish, then tells the other servers that this one has gone.
pub async fn stop(store: &Store, metrics: &Metrics) {
    store.stopping.cancel();
    store.tasks.close();
    let finished = tokio::time::timeout(STOP_TIMEOUT, store.tasks.wait()).await.is_ok();
    let flush = async {
        while !metrics.activity.flush().await {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    _ = tokio::time::timeout(Duration::from_secs(2), flush).await;
    store.stopped.cancel();
    if finished && store.has_lease() {
        _ = tokio::time::timeout(Duration::from_secs(2), store.catalog.leave()).await;
    }
}

/// Runs a loop until the server stops.
fn in_background<F: Future<Output = ()> + Send + 'static>(
    store: &Arc<Store>,
    work: impl FnOnce(Arc<Store>) -> F,
) {
    tokio::spawn(store.stopping.clone().run_until_cancelled_owned(work(store.clone())));
}
