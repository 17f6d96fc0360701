//! Delivers one webhook's messages, wave after wave, for as long as it has some that are due.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use allot_model::{Database, Webhook};
use bson::{DateTime, oid::ObjectId};
use futures::{FutureExt, StreamExt, TryStreamExt, future::ready, stream};
use tokio::{sync::Notify, time::sleep, time::timeout};

use super::endpoint::{Endpoints, Failure};
use super::outbox::{Outbox, State, backoff};
use super::{payload::Payload, wave::Wave};
use crate::items::journal::Message;
use crate::mongo::clock;
use crate::site::{JobLock, Site};
use crate::{Result, error};

/// With nothing to send, it looks again after this, and then after twice as long each time. Other servers cannot wake it.
const FIRST_IDLE: Duration = Duration::from_millis(25);
const LAST_IDLE: Duration = Duration::from_millis(800);
/// After a short wave, so that a steady stream of writes shares its commands.
const GATHERING: Duration = Duration::from_millis(10);
/// The pause for each waiting message that a search had to pass, which keeps searches a small share of MongoDB's work.
const PAUSE_PER_WAITING: Duration = Duration::from_micros(20);
/// A wave starts no more requests after this, so that what was delivered is soon off the queue.
const WAVE_TIME: Duration = Duration::from_secs(1);
const TENDING_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_mins(1);

pub(super) struct Courier<'a> {
    lock: &'a JobLock,
    endpoints: &'a Endpoints,
    webhook: ObjectId,
    state: State,
    saved: State,
    tended: Option<Instant>,
    /// Until the endpoint has answered, it gets one message at a time.
    is_answering: bool,
}

impl<'a> Courier<'a> {
    /// Returns when some server must come back, if any must.
    pub async fn run(
        lock: &'a JobLock,
        endpoints: &'a Endpoints,
        webhook: ObjectId,
        woken: &Notify,
    ) -> Result<Option<DateTime>> {
        let (state, saved) = Default::default();
        let mut courier = Self { lock, endpoints, webhook, state, saved, tended: None, is_answering: false };
        courier.saved = courier.in_outbox(async |outbox| outbox.state().await).await?;
        courier.state = courier.saved.clone();
        courier.state.wake = courier.deliver(woken).await?;
        courier.save().await.and(Ok(courier.state.wake))
    }

    async fn deliver(&mut self, woken: &Notify) -> Result<Option<DateTime>> {
        let mut idle = FIRST_IDLE;
        loop {
            let site = self.lock.current_site().await?;
            let Some(webhook) = site.definitions.webhook_by_key(self.webhook) else { return Ok(None) };
            let rest = self.state.rests_until.filter(|until| *until > clock::date());
            let rest = rest.or(site.suspended.then(|| clock::date_in(LONGEST_REST)));
            if rest.is_some() || webhook.is_paused {
                self.tend().await?;
                // With the lock, so that further writes start no other courier to tend it again.
                let left =
                    rest.map_or(TENDING_PERIOD, |until| until.saturating_duration_since(clock::date()));
                return sleep(left.min(TENDING_PERIOD)).map(|()| Ok(rest)).await;
            }
            let wave = self.in_outbox(async |outbox| site.load.paced(Wave::next(outbox)).await).await?;
            let pause = PAUSE_PER_WAITING * wave.waiting;
            if wave.has_backlog
                && self.tended.is_none_or(|tended| tended.elapsed() > TENDING_PERIOD + 2 * pause)
            {
                // The search is made again, since tending may have adopted a message that came after it.
                self.tend().await?;
            } else if !wave.ids.is_empty() {
                self.send(&site, webhook, &wave).await?;
                sleep(if wave.has_backlog { pause } else { pause + GATHERING }).await;
                idle = FIRST_IDLE;
            } else if idle > LAST_IDLE {
                return Ok(wave.next_due);
            } else {
                sleep(pause).await;
                _ = timeout(idle, woken.notified()).await;
                idle *= 2;
            }
        }
    }

    async fn send(&mut self, site: &Site, webhook: &Webhook, wave: &Wave) -> Result<()> {
        let ids = if self.is_answering { &wave.ids } else { &wave.ids[wave.probe..=wave.probe] };
        let _memory = site.load.take_memory(4 * wave.bytes).await?;
        let messages = self.in_outbox(async |outbox| outbox.read(ids).await).await?;
        let (messages, orphans): (Vec<_>, Vec<_>) = messages
            .into_iter()
            .partition(|message| site.definitions.collection_by_key(&message.collection).is_some());
        let orphans = Vec::from_iter(orphans.into_iter().map(|message| message.id));
        let (mut delivered, mut failed, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (at, outcome) in self.post(site, webhook, &messages).await? {
            match outcome {
                Ok(()) => delivered.push(messages[at].id.clone()),
                Err(failure) => {
                    failed.push(&messages[at]);
                    failures.push(failure);
                }
            }
        }
        self.in_outbox(async |outbox| {
            outbox.acknowledge(&delivered).await?;
            outbox.postpone(&failed).await?;
            outbox.drop_messages(&orphans).await
        })
        .await?;
        self.note(delivered.len(), failures, wave);
        self.save().await
    }

    /// What became of each message that was tried, by its position.
    async fn post(
        &self,
        site: &Site,
        webhook: &Webhook,
        messages: &[Message],
    ) -> Result<Vec<(usize, Result<(), Failure>)>> {
        let (more, began, is_down) =
            (self.endpoints.more_requests(messages.len()), Instant::now(), AtomicBool::new(false));
        let post = async |at: usize| {
            let message = &messages[at];
            let name = message.id.rsplit('@').next().unwrap_or_default();
            let collection = site.collection_in(Database::Live, &message.collection)?;
            let payload = Payload::new(message, name, &site.id, &collection, &self.lock.store.limits)?;
            let outcome = self.endpoints.post(webhook, payload).await;
            is_down.fetch_or(outcome.as_ref().is_err_and(|failure| failure.is_outage), Relaxed);
            Ok((at, outcome))
        };
        let goes_on = |_: &usize| {
            ready(began.elapsed() < WAVE_TIME && !is_down.load(Relaxed) && self.lock.check().is_ok())
        };
        let posts = stream::iter(0..messages.len()).take_while(goes_on).map(post);
        posts.buffer_unordered(1 + more.as_ref().map_or(0, |more| more.num_permits())).try_collect().await
    }

    /// Has the endpoint rest if a wave found it down. A lone message may itself be the cause, and has its own pauses.
    fn note(&mut self, delivered: usize, mut failures: Vec<Failure>, wave: &Wave) {
        let is_down =
            delivered == 0 && wave.ids.len() > 1 && failures.iter().any(|failure| failure.is_outage);
        let state = &mut self.state;
        state.outages = if is_down { state.outages.saturating_add(1) } else { 0 };
        state.rests_until = is_down.then(|| backoff(state.outages, LONGEST_REST));
        let still = state.last_error.take().filter(|_| wave.waiting > 0);
        state.last_error = failures.pop().map(|failure| failure.cause).or(still);
        self.is_answering = !is_down;
    }

    /// Looks after a backlog: one document stands for it in the sweep, and it stays within its limit.
    async fn tend(&mut self) -> Result<()> {
        self.state.wake = Some(clock::date_in(2 * TENDING_PERIOD));
        self.save().await?;
        self.in_outbox(async |outbox| outbox.adopt().await).await?;
        let trim = async |outbox: Outbox<'_>| {
            let excess = outbox.excess().await?;
            outbox.drop_messages(&excess).await.and(Ok(excess.len()))
        };
        while self.in_outbox(trim).await? > 0 {}
        self.tended = Some(Instant::now());
        Ok(())
    }

    async fn save(&mut self) -> Result<()> {
        if self.state != self.saved {
            self.in_outbox(async |outbox| outbox.save(&self.state).await).await?;
            self.saved = self.state.clone();
        }
        Ok(())
    }

    /// Works on the outbox where it lies now. No request is made meanwhile, so a slow endpoint delays no move.
    async fn in_outbox<T>(&self, work: impl AsyncFnOnce(Outbox<'_>) -> Result<T>) -> Result<T> {
        let permit = self.lock.permit().await?;
        permit
            .site
            .definitions
            .webhook_by_key(self.webhook)
            .ok_or_else(|| error!(NotFound, "The webhook was removed."))?;
        let done = work(Outbox { site: &permit.site, webhook: self.webhook }).await?;
        self.lock.store.confirm(permit).await.and(Ok(done))
    }
}
