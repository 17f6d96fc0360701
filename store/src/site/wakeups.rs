//! Tells the task for a webhook that its outbox has something new, or has such a task started.

use std::sync::Arc;

use bson::oid::ObjectId;
use foldhash::HashMap;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// A site's key and a webhook's.
pub(crate) type OutboxKey = (String, ObjectId);

#[derive(Default)]
pub(crate) struct Wakeups {
    tasks: Mutex<HashMap<OutboxKey, Arc<Notify>>>,
    unstarted: Mutex<Vec<(OutboxKey, Arc<Notify>)>>,
    has_unstarted: Notify,
}

impl Wakeups {
    pub fn wake(&self, outbox: OutboxKey) {
        let start = |outbox: &OutboxKey| {
            let woken = Arc::<Notify>::default();
            self.unstarted.lock().push((outbox.clone(), woken.clone()));
            self.has_unstarted.notify_one();
            woken
        };
        self.tasks.lock().entry(outbox).or_insert_with_key(start).notify_one();
    }

    /// Waits for outboxes that need a task. Each comes with what wakes that task.
    pub async fn unstarted(&self) -> Vec<(OutboxKey, Arc<Notify>)> {
        self.has_unstarted.notified().await;
        std::mem::take(&mut self.unstarted.lock())
    }

    /// Whether the outbox's task may end, which it may not if it has been woken meanwhile.
    pub fn try_end(&self, outbox: &OutboxKey) -> bool {
        let mut tasks = self.tasks.lock();
        let is_woken = tasks.get(outbox).is_some_and(|woken| woken.notified().now_or_never().is_some());
        if !is_woken {
            tasks.remove(outbox);
        }
        !is_woken
    }
}
