//! Starts a courier for each outbox that has been written to, or that a sweep finds due.

use std::{sync::Arc, time::Duration};

use allot_model::Code;
use bson::{DateTime, doc};
use futures::TryStreamExt;
use mongodb::options::Hint;
use tokio::{sync::Notify, time::sleep, time::timeout};
use tracing::Instrument;

use super::{courier::Courier, endpoint::Endpoints};
use crate::catalog::{Queue, id_of};
use crate::mongo::{DataKind, Section, SiteStorage, clock, indexes::WAKE};
use crate::site::{JobLock, OutboxKey, Store};
use crate::{Result, task};

const SWEEP_PERIOD: Duration = Duration::from_secs(3);
/// How long writes are kept from starting a courier that could not deliver just now.
const PAUSE: Duration = Duration::from_millis(500);
/// A longer wait is left to the sweep.
const LONGEST_WAIT: Duration = Duration::from_secs(70);

/// Runs for as long as the server does.
pub(crate) async fn start_couriers(store: Arc<Store>) {
    let endpoints = Arc::new(Endpoints::new(store.reachable.clone()));
    loop {
        for (outbox, woken) in store.outboxes.unstarted().await {
            let span = task::context_of_job(id_of(&outbox.0));
            let serve = serve(store.clone(), endpoints.clone(), outbox, woken).instrument(span);
            tokio::spawn(store.stopping.clone().run_until_cancelled_owned(serve));
        }
    }
}

async fn serve(store: Arc<Store>, endpoints: Arc<Endpoints>, outbox: OutboxKey, woken: Arc<Notify>) {
    woken.notified().await;
    loop {
        let wake = match take_turn(&store, &endpoints, &outbox, &woken).await {
            Err(error) if matches!(error.code, Code::SiteNotFound | Code::NotFound) => None,
            Err(error) => {
                tracing::warn!(%error, "could not deliver a webhook's messages");
                Some(clock::date_in(2 * PAUSE))
            }
            Ok(wake) => wake,
        };
        match wake.map(|wake| wake.saturating_duration_since(clock::date())) {
            Some(wait) if wait < LONGEST_WAIT => {
                sleep(wait.min(PAUSE)).await;
                _ = timeout(wait.saturating_sub(PAUSE), woken.notified()).await;
            }
            _ if store.outboxes.try_end(&outbox) => return,
            _ => sleep(PAUSE / 10).await,
        }
    }
}

/// Returns when to come back.
async fn take_turn(
    store: &Arc<Store>,
    endpoints: &Endpoints,
    (site, webhook): &OutboxKey,
    woken: &Notify,
) -> Result<Option<DateTime>> {
    match JobLock::try_take(store, site, Queue::Apart(*webhook)).await? {
        Some(lock) => Courier::run(&lock, endpoints, *webhook, woken).await,
        // Another server's courier finds the message. If that one is just leaving, the sweep does.
        None => {
            sleep(PAUSE).await;
            Ok(None)
        }
    }
}

/// Runs for as long as the server does.
pub(crate) async fn sweep_outboxes(store: Arc<Store>) {
    let mut last_site = String::new();
    loop {
        let with_webhooks = doc! {"definitions.webhooks": {"$exists": true}};
        for storage in store.storages_to_sweep(with_webhooks, &mut last_site).await.unwrap_or_default() {
            if let Err(error) = wake_due(&store, &storage).await {
                tracing::warn!(%error, "could not look for webhooks' messages");
            }
        }
        sleep(SWEEP_PERIOD).await;
    }
}

async fn wake_due(store: &Store, storage: &SiteStorage) -> Result<()> {
    let site_and_webhook = doc! {"$slice": [{"$split": ["$_id", "@"]}, 2]};
    let pipeline = [
        doc! {"$match": {WAKE: {"$lte": clock::date()}}},
        doc! {"$group": {"_id": site_and_webhook, "any": {"$first": "$_id"}}},
    ];
    let mut due = storage[DataKind::Outbox].aggregate(pipeline).hint(Hint::Name(WAKE.into())).await?;
    while let Some(found) = due.try_next().await? {
        if let Some((site, webhook)) = Section::webhook_of(found.get_str("any")?) {
            store.outboxes.wake((site.to_owned(), webhook));
        }
    }
    Ok(())
}
