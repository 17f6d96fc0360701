//! Makes this server's writers of one item queue up. Side by side, all but one of them would have to start again.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use allot_model::Role;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::client::HASHER;

/// Each item's writers, by a hash of the item.
#[derive(Default)]
pub(crate) struct ItemLocks(Mutex<HashMap<u64, VecDeque<Arc<Writer>>>>);

struct Writer {
    role: Role,
    /// Set once it is the first in all of its queues.
    has_begun: AtomicBool,
    moved_up: Notify,
}

pub(crate) struct LockedItems {
    locks: Arc<ItemLocks>,
    items: Vec<u64>,
    writer: Arc<Writer>,
}

impl ItemLocks {
    /// A writer joins all of its queues at once, ahead of those who wait with a lower role. So writers are in the same
    /// order in every queue, and none can wait for another in a circle.
    pub async fn lock(self: &Arc<Self>, items: Vec<impl Hash>, role: Role) -> LockedItems {
        let items = items.into_iter().map(|item| HASHER.hash_one(item)).collect();
        let writer = Arc::new(Writer { role, has_begun: false.into(), moved_up: Notify::new() });
        let locked = LockedItems { locks: self.clone(), items, writer };
        locked.join();
        while !locked.try_begin() {
            locked.writer.moved_up.notified().await;
        }
        locked
    }
}

impl LockedItems {
    fn join(&self) {
        let mut queues = self.locks.0.lock();
        for item in &self.items {
            let queue = queues.entry(*item).or_default();
            let place = queue
                .partition_point(|other| other.has_begun.load(Relaxed) || other.role >= self.writer.role);
            queue.insert(place, self.writer.clone());
        }
    }

    fn try_begin(&self) -> bool {
        let queues = self.locks.0.lock();
        let is_first = self.items.iter().all(|item| Arc::ptr_eq(&queues[item][0], &self.writer));
        self.writer.has_begun.store(is_first, Relaxed);
        is_first
    }
}

impl Drop for LockedItems {
    fn drop(&mut self) {
        let mut queues = self.locks.0.lock();
        for item in &self.items {
            let queue = queues.entry(*item).or_default();
            queue.retain(|writer| !Arc::ptr_eq(writer, &self.writer));
            match queue.front() {
                Some(next) => next.moved_up.notify_one(),
                None => drop(queues.remove(item)),
            }
        }
    }
}
