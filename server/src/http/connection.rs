//! What one connection holds of the budgets: its place, and the memory of its buffers.

use std::{net::IpAddr, sync::Arc};

use allot_store::admission::{Account, Admission, Budget, Claim, Client, Holder};
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use super::address::network_of;

/// What a connection takes before it has received anything large.
const BASE_BYTES: usize = 24 << 10;
/// The most that a request line and its headers may take, and that is buffered of a body.
pub const MAX_HEAD_BYTES: usize = 128 << 10;

/// A WebSocket keeps it after the HTTP exchange has ended.
pub struct Connection {
    pub peer: IpAddr,
    /// Closes it once its requests have been answered, as when the server stops.
    pub closing: CancellationToken,
    pub holder: Arc<Holder>,
    admission: Arc<Admission>,
    held: Mutex<Held>,
    _tracked: TaskTrackerToken,
}

struct Held {
    /// Whose token it last brought, and so whom its next request is charged to.
    client: Client,
    /// This and `memory` belong to the first client that it served.
    place: Claim,
    memory: Claim,
    /// The bytes that have come since the last request or message, and the most of them that are buffered.
    received: usize,
    max_received: usize,
    /// Buffers never shrink, so these are the most that the read buffer and the write buffer have held.
    buffers: [usize; 2],
    is_in_request: bool,
}

impl Connection {
    pub fn new(
        peer: IpAddr,
        (places, admission): (&Arc<Budget>, &Arc<Admission>),
        closing: CancellationToken,
        tracked: TaskTrackerToken,
    ) -> Option<Self> {
        let (client, holder) = (Client::stranger(network_of(peer)), Arc::default());
        let take = |budget: &Arc<Budget>, amount| {
            let mut claim = budget.claim(client);
            claim.set_evictable(Some(&holder));
            claim.grow(amount).ok().and(Some(claim))
        };
        let (place, memory) = (take(places, 1)?, take(&admission.memory, BASE_BYTES)?);
        let held = Held {
            client,
            place,
            memory,
            received: 0,
            max_received: MAX_HEAD_BYTES,
            buffers: [0; 2],
            is_in_request: false,
        };
        Some(Self {
            peer,
            closing,
            holder,
            admission: admission.clone(),
            held: held.into(),
            _tracked: tracked,
        })
    }

    /// Names the client of its next requests. Its own claims stay with the first, since a proxy's has a new one each time.
    pub fn belongs_to(&self, client: Client) {
        let mut held = self.held.lock();
        if std::mem::replace(&mut held.client, client).is_stranger() {
            held.place.move_to(client.connections());
            held.memory.move_to(client.connections());
        }
    }

    /// An account for one request of the connection's client.
    pub fn account(&self) -> Account {
        self.admission.account(self.held.lock().client, self.holder.clone())
    }

    /// A body's bytes are charged to its request, which refuses them with an answer. What they add to the read buffer is
    /// charged to the connection afterwards.
    pub fn set_in_request(&self, is_in_request: bool) {
        let mut held = self.held.lock();
        (held.is_in_request, held.received) = (is_in_request, 0);
        if !held.charge() {
            self.closing.cancel();
        }
    }

    /// Notes that a WebSocket's message has left the read buffer, and how long the next one may be.
    pub fn expect_up_to(&self, bytes: usize) {
        let mut held = self.held.lock();
        (held.received, held.max_received) = (0, bytes);
    }

    pub fn note_received(&self, bytes: usize) {
        let mut held = self.held.lock();
        held.received = held.max_received.min(held.received + bytes);
        held.buffers[0] = held.buffers[0].max(held.received);
        if !held.is_in_request && !held.charge() {
            self.holder.evicted.cancel();
        }
    }

    /// For a WebSocket's message, which is copied into the write buffer. False if there is no room for that.
    pub fn note_sending(&self, bytes: usize) -> bool {
        let mut held = self.held.lock();
        held.buffers[1] = held.buffers[1].max(bytes);
        held.charge()
    }
}

impl Held {
    /// False if there is no room for the buffers. The read buffer grows by doubling.
    fn charge(&mut self) -> bool {
        let more = (2 * self.buffers[0] + self.buffers[1]).saturating_sub(self.memory.amount());
        more == 0 || self.memory.grow(more).is_ok()
    }
}
