//! Keeps reads from missing acknowledged writes after an election.
//!
//! A new primary answers majority reads from an older snapshot until its own first write has reached a majority.
//! A causal session would wait only for the writes that this server knows of, and not for other servers'. So the
//! first read of each term makes a linearizable read first, which waits for such a write.

use std::time::Instant;

use bson::{Document, doc};
use mongodb::event::cmap::CmapEvent;
use mongodb::event::sdam::SdamEvent;
use mongodb::options::{ReadConcern, ServerAddress};
use parking_lot::Mutex;

use super::cluster::ELECTION_WAIT;
use crate::{Error, Result};

/// What this server knows of one replica set's primary.
pub(crate) struct Primary {
    state: Mutex<State>,
    catching_up: tokio::sync::Mutex<()>,
}

struct State {
    /// The member that the last command went to.
    address: Option<ServerAddress>,
    /// One more whenever the primary may have changed.
    term: u64,
    /// Whether the primary of this term is known to show every acknowledged write.
    is_caught_up: bool,
    /// None while there is a primary.
    down_since: Option<Instant>,
}

impl State {
    fn begin_term(&mut self) {
        (self.term, self.is_caught_up) = (self.term + 1, false);
    }
}

impl Primary {
    pub fn new() -> Self {
        let state = State { address: None, term: 0, is_caught_up: false, down_since: Some(Instant::now()) };
        Self { state: state.into(), catching_up: Default::default() }
    }

    pub fn note_topology(&self, event: &SdamEvent) {
        let SdamEvent::TopologyDescriptionChanged(change) = event else { return };
        let mut state = self.state.lock();
        if change.new_description.has_writable_server() {
            state.down_since = None;
        } else if state.down_since.is_none() {
            state.down_since = Some(Instant::now());
            state.begin_term();
        }
    }

    /// Notices a new primary before a command is sent to it. The driver's topology events may come later than that.
    pub fn note_connection(&self, event: &CmapEvent) {
        let CmapEvent::ConnectionCheckedOut(taken) = event else { return };
        let mut state = self.state.lock();
        if state.address.as_ref() != Some(&taken.address) {
            state.address = Some(taken.address.clone());
            state.begin_term();
        }
    }

    pub fn down_since(&self) -> Option<Instant> {
        self.state.lock().down_since
    }

    pub fn term(&self) -> u64 {
        self.state.lock().term
    }

    /// Waits until the primary shows every acknowledged write, and returns the term for which that holds.
    pub async fn caught_up(&self, client: &mongodb::Client, database: &str) -> Result<u64> {
        match self.caught_up_term() {
            Some(term) => Ok(term),
            None => Box::pin(self.catch_up(client.database(database).collection("barrier"))).await,
        }
    }

    fn caught_up_term(&self) -> Option<u64> {
        let state = self.state.lock();
        state.is_caught_up.then_some(state.term)
    }

    async fn catch_up(&self, barrier: mongodb::Collection<Document>) -> Result<u64> {
        let alone = tokio::time::timeout(ELECTION_WAIT, self.catching_up.lock()).await;
        let _alone = alone.map_err(|_| Error::unavailable())?;
        loop {
            if let Some(term) = self.caught_up_term() {
                return Ok(term);
            }
            let term = self.term();
            let read = barrier.find_one(doc! {"_id": 0}).read_concern(ReadConcern::linearizable());
            read.max_time(ELECTION_WAIT).await?;
            let mut state = self.state.lock();
            state.is_caught_up = state.term == term;
        }
    }
}
