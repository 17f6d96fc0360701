//! Shares something scarce among sites, their roles and their clients.
//!
//! One rule decides: a client gets more only if it leaves free an eighth of what its site holds, plus an eighth of what
//! its role holds, plus an eighth of what it holds itself. So whoever holds the most is stopped first, and what they
//! must leave is there for those who hold less.

use std::collections::{BTreeMap, BinaryHeap, hash_map::Entry};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::{Client, Holder};

/// What clients with no token hold counts so many times over.
const STRANGER_FACTOR: usize = 8;

pub struct Budget {
    pub name: &'static str,
    pub size: usize,
    /// The most for one site. Its roles and clients share that by the same rule.
    site_size: usize,
    state: Mutex<State>,
}

/// Which size was in the way.
#[derive(Debug, Eq, PartialEq)]
pub enum Full {
    Server,
    Site,
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub used: usize,
    /// Claims that were refused or evicted.
    pub refusals: u64,
}

#[derive(Default)]
struct State {
    figures: Figures,
    /// By site, by role and by client.
    held: HashMap<u64, usize>,
    /// Each client's waiters, those of its oldest request first.
    waiting: HashMap<Client, BTreeMap<(Instant, u64), Waiter>>,
    /// Each client's evictable claims, the one that was used longest ago first.
    evictable: HashMap<Client, BTreeMap<u64, (usize, Arc<Holder>)>>,
    last_number: u64,
}

struct Waiter {
    amount: Box<dyn Fn() -> usize + Send>,
    reply: oneshot::Sender<Claim>,
}

/// A part of a budget, which is given back when this is dropped.
pub struct Claim {
    budget: Arc<Budget>,
    part: Part,
}

struct Part {
    client: Client,
    amount: usize,
    /// Its number among the evictable claims, and the connection that is then closed.
    eviction: Option<(u64, Arc<Holder>)>,
}

impl Budget {
    pub fn new(name: &'static str, size: usize, site_size: usize) -> Arc<Self> {
        Arc::new(Self { name, size, site_size, state: Mutex::default() })
    }

    pub fn figures(&self) -> Figures {
        self.state.lock().figures
    }

    pub(super) fn count_refusal(&self) {
        self.state.lock().figures.refusals += 1;
    }

    /// A claim of nothing, which can grow.
    pub fn claim(self: &Arc<Self>, client: Client) -> Claim {
        Claim { budget: self.clone(), part: Part { client, amount: 0, eviction: None } }
    }

    /// Waits until the rule allows `amount`, which is asked anew at each try. `arrival` is that of the request.
    pub async fn wait(
        self: &Arc<Self>,
        client: Client,
        arrival: Instant,
        amount: impl Fn() -> usize + Send + 'static,
    ) -> Claim {
        let granted = {
            let (mut state, wanted) = (self.state.lock(), amount());
            let has_turn = self.is_small(wanted) || !state.waiting.contains_key(&client);
            if has_turn && self.make_room(&mut state, client, wanted, wanted).is_ok() {
                return self.grant(&mut state, client, wanted);
            }
            let ((reply, granted), place) = (oneshot::channel(), (arrival, state.next_number()));
            state
                .waiting
                .entry(client)
                .or_default()
                .insert(place, Waiter { amount: Box::new(amount), reply });
            self.serve_waiters(state);
            granted
        };
        granted.await.expect("a waiter is dropped only when nobody waits for it")
    }

    fn grant(self: &Arc<Self>, state: &mut State, client: Client, amount: usize) -> Claim {
        state.count(client, |held| held + amount);
        Claim { budget: self.clone(), part: Part { client, amount, eviction: None } }
    }

    /// A small step has no turn to wait for, and need leave only half as much. So a client's large requests do not stop
    /// its small ones.
    fn is_small(&self, step: usize) -> bool {
        step <= self.size / 1024
    }

    /// The rule, for a claim that grows by `step` to `amount`.
    fn check(&self, state: &State, client: Client, amount: usize, step: usize) -> Result<(), Full> {
        let [site, role, own] = state.held_by(client).map(|held| held + amount);
        let extra = if client.is_stranger() { (STRANGER_FACTOR - 1) * 3 * (site - amount) } else { 0 };
        let to_leave = (site + role + own + extra) / if self.is_small(step) { 16 } else { 8 };
        if site + (role + own) / 8 > self.site_size {
            return Err(Full::Site);
        }
        if state.figures.used + amount + to_leave > self.size { Err(Full::Server) } else { Ok(()) }
    }

    /// Evicts the claims of those who hold more, until the rule allows `amount`. A stranger may evict anyone, even at
    /// its own address: behind a proxy, every new connection comes from there.
    fn make_room(&self, state: &mut State, client: Client, amount: usize, step: usize) -> Result<(), Full> {
        if self.check(state, client, amount, step).is_ok() {
            return Ok(());
        }
        let mut holders =
            BinaryHeap::from_iter(state.evictable.keys().map(|&holder| (state.weight(holder), holder)));
        // A little more than is needed, so that not every newcomer to a full server has to look at all clients.
        while self.check(state, client, amount, step).is_err()
            || state.figures.used + amount > self.size - self.size / 256
        {
            let Some((_, heaviest)) = holders.pop() else { break };
            let least = if client.is_stranger() { 0 } else { state.weight(client) + 2 * amount };
            if state.weight(heaviest) > least && state.evict(heaviest).is_some() {
                holders.push((state.weight(heaviest), heaviest));
            }
        }
        self.check(state, client, amount, step)
    }

    /// Grants what can be granted now, first to those who hold and ask for the least.
    fn serve_waiters(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let mut granted = Vec::new();
        while !state.waiting.is_empty() {
            let fitting = state.waiting.iter().filter_map(|(&client, queue)| {
                let (place, waiter) = queue.first_key_value()?;
                let amount = if waiter.reply.is_closed() { 0 } else { (waiter.amount)() };
                let rank = (state.held_by(client).iter().sum::<usize>(), queue.len(), *place);
                (amount == 0 || self.check(&state, client, amount, amount).is_ok())
                    .then_some((rank, client, amount))
            });
            let Some(((.., place), client, amount)) = fitting.min_by_key(|(rank, ..)| *rank) else { break };
            let waiter = remove(&mut state.waiting, client, &place);
            granted.extend(waiter.map(|waiter| (waiter.reply, self.grant(&mut state, client, amount))));
        }
        // A claim that nobody takes is dropped, which needs the lock.
        drop(state);
        granted.into_iter().for_each(|(reply, claim)| drop(reply.send(claim)));
    }
}

impl State {
    fn held_by(&self, client: Client) -> [usize; 3] {
        client.levels().map(|level| self.held.get(&level).copied().unwrap_or(0))
    }

    fn count(&mut self, client: Client, change: impl Fn(usize) -> usize) {
        self.figures.used = change(self.figures.used);
        for level in client.levels() {
            match self.held.entry(level) {
                Entry::Occupied(held) if change(*held.get()) == 0 => drop(held.remove()),
                Entry::Occupied(mut held) => drop(held.insert(change(*held.get()))),
                Entry::Vacant(_) if change(0) == 0 => {}
                Entry::Vacant(held) => drop(held.insert(change(0))),
            }
        }
    }

    /// Decides who is evicted first.
    fn weight(&self, client: Client) -> usize {
        let [_, role, own] = self.held_by(client);
        (role + own) * if client.is_stranger() { STRANGER_FACTOR } else { 1 }
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// The claim counts as given back at once, since its holder has only to wake up and drop it.
    fn evict(&mut self, client: Client) -> Option<()> {
        let oldest = *self.evictable.get(&client)?.iter().find(|(_, (_, holder))| holder.is_idle())?.0;
        let (amount, holder) = remove(&mut self.evictable, client, &oldest)?;
        self.count(client, |held| held - amount);
        self.figures.refusals += 1;
        holder.evicted.cancel();
        Some(())
    }
}

fn remove<K: Ord, V>(queues: &mut HashMap<Client, BTreeMap<K, V>>, client: Client, key: &K) -> Option<V> {
    let Entry::Occupied(mut queue) = queues.entry(client) else { return None };
    let removed = queue.get_mut().remove(key);
    if queue.get().is_empty() {
        queue.remove();
    }
    removed
}

impl Claim {
    pub fn amount(&self) -> usize {
        self.part.amount
    }

    /// Takes more at once, or nothing.
    pub fn grow(&mut self, more: usize) -> Result<(), Full> {
        self.update(|part, budget, state| {
            budget.make_room(state, part.client, part.amount + more, more)?;
            part.amount += more;
            Ok(())
        })
    }

    pub fn shrink_to(&mut self, amount: usize) {
        self.update(|part, _, _| part.amount = part.amount.min(amount));
    }

    /// Joins another claim of the same client and budget to this one.
    pub(super) fn merge(&mut self, mut other: Self) {
        let more = std::mem::take(&mut other.part.amount);
        self.update(|part, _, state| {
            state.count(part.client, |held| held - more);
            part.amount += more;
        });
    }

    pub fn move_to(&mut self, client: Client) {
        self.update(|part, _, _| part.client = client);
    }

    /// While it has an idle `holder`, the claim may be taken away for a client who holds less.
    pub fn set_evictable(&mut self, holder: Option<&Arc<Holder>>) {
        self.update(|part, _, _| part.eviction = holder.map(|holder| (0, holder.clone())));
    }

    /// Takes the claim out of the books, changes it, and enters it again.
    fn update<T>(&mut self, change: impl FnOnce(&mut Part, &Budget, &mut State) -> T) -> T {
        let (part, mut state) = (&mut self.part, self.budget.state.lock());
        if part
            .eviction
            .as_ref()
            .is_some_and(|(at, _)| remove(&mut state.evictable, part.client, at).is_none())
        {
            part.amount = 0;
        }
        state.count(part.client, |held| held - part.amount);
        let outcome = change(part, &self.budget, &mut state);
        state.count(part.client, |held| held + part.amount);
        if let Some((at, holder)) = part.eviction.as_mut().filter(|_| part.amount > 0) {
            *at = state.next_number();
            state.evictable.entry(part.client).or_default().insert(*at, (part.amount, holder.clone()));
        }
        self.budget.serve_waiters(state);
        outcome
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.part.amount > 0 {
            self.shrink_to(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use allot_model::{Caller, Role};
    use futures::FutureExt;

    use super::*;

    fn client(site: &str, role: Role, host: u8) -> Client {
        let caller = Caller { site: site.into(), role, ..Caller::default() };
        Client::of(&caller, [192, 0, 2, host].into())
    }

    fn take(budget: &Arc<Budget>, client: Client) -> Result<Claim, Full> {
        let mut claim = budget.claim(client);
        claim.grow(1).and(Ok(claim))
    }

    fn take_all(budget: &Arc<Budget>, client: Client) -> Vec<Claim> {
        from_fn(|| take(budget, client).ok()).collect()
    }

    #[test]
    fn those_who_hold_less_get_in_after_a_client_a_role_or_a_site_has_taken_all_it_can() {
        let budget = Budget::new("test", 1000, 700);

        let first = take_all(&budget, client("shop", Role::Visitor, 0));
        let others =
            Vec::from_iter((1..200).map(|host| take_all(&budget, client("shop", Role::Visitor, host))));
        let admins = take_all(&budget, client("shop", Role::Admin, 0));
        let neighbours = take_all(&budget, client("blog", Role::Visitor, 0));

        assert_eq!(first.len(), 560);
        assert!(others[0].len() > 10 && others[198].is_empty());
        assert!(admins.len() > 10 && neighbours.len() > 100);
        assert_eq!(take(&budget, client("shop", Role::Admin, 0)).err(), Some(Full::Site));
        assert_eq!(take(&budget, client("blog", Role::Visitor, 0)).err(), Some(Full::Server));
        drop((first, others, admins, neighbours));
        assert!(budget.figures().used == 0 && budget.state.lock().held.is_empty());
    }

    #[test]
    fn a_newcomer_to_a_full_budget_evicts_the_oldest_idle_claim_of_whoever_holds_the_most() {
        let budget = Budget::new("test", 100, usize::MAX);
        let mut held = Vec::from_iter(
            (0..30).map(|site| take_all(&budget, client(&site.to_string(), Role::Visitor, 0))),
        );
        let evictable = |claim: &mut Claim| {
            let holder = Arc::<Holder>::default();
            claim.set_evictable(Some(&holder));
            holder
        };
        let holders = Vec::from_iter(held.iter_mut().flatten().map(evictable));
        assert_eq!(budget.figures().used, 100);

        assert!(take(&budget, client("0", Role::Visitor, 0)).is_err());
        let _busy = holders[0].run();
        let newcomer = take(&budget, client("new", Role::Visitor, 0));

        let evicted = (0..holders.len()).filter(|at| holders[*at].evicted.is_cancelled());
        assert_eq!((newcomer.is_ok(), Vec::from_iter(evicted)), (true, vec![1]));
        drop((held, newcomer));
        assert!(budget.figures().used == 0 && budget.state.lock().evictable.is_empty());
    }

    #[test]
    fn a_lone_waiter_goes_before_a_flood_and_one_that_gave_up_takes_nothing() {
        let (budget, [flooder, honest]) =
            (Budget::new("test", 1, 1), [1, 2].map(|n| client("shop", Role::Visitor, n)));
        let wait = |client| {
            let mut waiting = Box::pin(budget.wait(client, Instant::now(), || 1));
            assert!((&mut waiting).now_or_never().is_none());
            waiting
        };
        let running = take(&budget, flooder);
        let ([gone, mut second, mut third], lone) = ([flooder; 3].map(wait), wait(honest));

        drop((gone, running));

        assert!((&mut second).now_or_never().is_none());
        assert!(lone.now_or_never().is_some());
        assert!((&mut third).now_or_never().is_none());
        assert!(second.now_or_never().is_some());
    }
}
