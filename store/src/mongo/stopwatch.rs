//! Times MongoDB's commands by how long each holds a connection.
//!
//! The driver's command events would give names too, but it parses every reply into a tree for them.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use mongodb::{event::cmap::CmapEvent, options::ServerAddress};
use parking_lot::Mutex;

type Observer = Box<dyn Fn(Duration) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Stopwatch {
    taken: Mutex<HashMap<(ServerAddress, u32), Instant>>,
    pub(super) observer: OnceLock<Observer>,
}

impl Stopwatch {
    pub fn note(&self, event: CmapEvent) {
        match event {
            CmapEvent::ConnectionCheckedOut(event) => {
                self.taken.lock().insert((event.address, event.connection_id), Instant::now());
            }
            CmapEvent::ConnectionCheckedIn(event) => {
                let taken = self.taken.lock().remove(&(event.address, event.connection_id));
                if let Some((taken, observe)) = taken.zip(self.observer.get()) {
                    observe(taken.elapsed());
                }
            }
            _ => {}
        }
    }
}
