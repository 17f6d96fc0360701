//! Runs an operation's root fields: a query's side by side, and a mutation's in turn.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use allot_store::{Code, Error, Result, Visit, refuse};
use futures::{FutureExt, future::join_all};

use crate::{
    Api, Response,
    clock::Clock,
    derived,
    fixed::{self, MetricReads},
    introspect,
    operation::{Operation, Selected},
    output::{Answer, Output},
    plan::{self, Fetched},
    root::Root,
};

/// Whose request it is.
pub enum Party {
    Site(Visit),
    Operator,
}

pub struct Execution<'a> {
    api: &'a Api,
    party: Party,
    fetched: Fetched,
    metric_reads: MetricReads,
}

impl<'a> Execution<'a> {
    pub fn new(api: &'a Api, party: Party) -> Self {
        Self { api, party, fetched: Fetched::default(), metric_reads: MetricReads::default() }
    }

    pub async fn query(self, operation: &Operation) -> Response {
        let (mut clock, mut _turn) = (self.clock(), None);
        if let (Party::Site(visit), true) = (&self.party, operation.is_wide()) {
            match clock.time(visit.wide_turn().map(Ok)).await {
                Ok(turn) => _turn = Some(turn),
                Err(error) => return error.into(),
            }
        }
        let timed = async |root| clock.clone().time(self.answer(operation, root)).await;
        let answers = join_all(operation.roots.iter().map(|root| timed(root))).await;
        let write = || {
            let mut output = Output::new(operation, &self.api.store.limits);
            for (root, answer) in operation.roots.iter().zip(answers) {
                output.root(root, answer);
            }
            output.finish()
        };
        if self.fetched.are_many() { tokio::task::block_in_place(write) } else { write() }
    }

    pub async fn mutation(mut self, operation: &Operation) -> Response {
        let mut output = Output::new(operation, &self.api.store.limits);
        let mut clock = self.clock();
        let mut site_may_have_changed = false;
        for root in &operation.roots {
            if root.is_type_name() {
                output.root(root, Ok(introspect::type_name(operation)));
                continue;
            }
            let is_timed = self.is_timed(root);
            let answer = async {
                if output.has_errors() {
                    refuse!(Aborted, "It did not run, because a field before it failed.");
                }
                if let (true, Party::Site(visit)) = (site_may_have_changed, &mut self.party) {
                    *visit = visit.renew().await?;
                }
                self.answer(operation, root).await
            };
            let answer = if is_timed { clock.time(answer).await } else { answer.await };
            output.root(root, answer);
            site_may_have_changed = Root::of(root.name()).is_fixed();
        }
        output.finish()
    }

    /// Runs a mutation in one transaction.
    pub async fn atomic(self, operation: Operation) -> Response {
        let fixed = operation.roots.iter().find(|root| Root::of(root.name()).is_fixed());
        let (Party::Site(visit), None) = (&self.party, fixed) else {
            let name = fixed.map_or("This", |root| root.name());
            let message = format!("{name} cannot run under @atomic, which is for writes of items alone.");
            return Code::BadInput.because(message).into();
        };
        let (operation, reached) = (Arc::new(operation), Arc::new(AtomicUsize::new(usize::MAX)));
        let attempt = {
            let (visit, operation, reached) = (visit.clone(), operation.clone(), reached.clone());
            move |transaction: allot_store::items::Transaction| {
                let (visit, operation, reached) = (visit.clone(), operation.clone(), reached.clone());
                async move {
                    let (mut output, fetched) = (Output::new(&operation, visit.limits()), Fetched::default());
                    for (at, root) in operation.roots.iter().enumerate() {
                        reached.store(at, Relaxed);
                        let answer = match Root::of(root.name()) {
                            Root::Generated { collection, verb } => {
                                let items = visit.items(collection)?.within(transaction.clone());
                                plan::run(items, verb, root, &fetched).await?
                            }
                            _ => introspect::run(&operation, root).await?,
                        };
                        output.try_root(root, answer)?;
                    }
                    reached.store(usize::MAX, Relaxed);
                    Ok(output.finish())
                }
            }
        };
        let committed = self.clock().time(visit.atomically(attempt)).await;
        committed.unwrap_or_else(|error| self.undone(&operation, &error, reached.load(Relaxed)))
    }

    /// The field at fault gets the error, and the others `ABORTED`. After a fault of the service nobody
    /// knows whether they were undone, so they all get the error.
    fn undone(&self, operation: &Operation, error: &Error, culprit: usize) -> Response {
        let mut output = Output::new(operation, &self.api.store.limits);
        let culprit = operation.roots.get(culprit).filter(|_| !error.code.is_fault()).map(Selected::key);
        for root in &operation.roots {
            if root.is_type_name() {
                output.root(root, Ok(introspect::type_name(operation)));
                continue;
            }
            let error = match culprit.filter(|culprit| *culprit != root.key()) {
                Some(culprit) => {
                    Code::Aborted.because(format!("It had no effect, because {culprit} failed."))
                }
                None => error.clone(),
            };
            output.root(root, Err(error));
        }
        output.finish()
    }

    async fn answer(&self, operation: &Operation, root: &Selected) -> Result<Answer> {
        match (Root::of(root.name()), &self.party) {
            (Root::Introspection, _) => Box::pin(introspect::run(operation, root)).await,
            (Root::Generated { collection, verb }, Party::Site(visit)) => {
                plan::run(visit.items(collection)?, verb, root, &self.fetched).await
            }
            (Root::Record, Party::Site(visit)) => Box::pin(plan::record(visit, root)).await,
            (Root::Derived, Party::Site(visit)) => {
                let data = fixed::data(visit.clone(), self.metric_reads.clone());
                Ok(Box::pin(derived::run(&self.api.fixed, operation.kind, root, data)).await)
            }
            (_, Party::Operator) => {
                Ok(Box::pin(derived::run(&self.api.operator, operation.kind, root, Default::default())).await)
            }
        }
    }

    fn clock(&self) -> Clock<'a> {
        let visit = if let Party::Site(visit) = &self.party { Some(visit) } else { None };
        Clock::new(&self.api.store, visit)
    }

    /// Definition changes and copies take as long as the site's data demands.
    fn is_timed(&self, mutation: &Selected) -> bool {
        matches!(self.party, Party::Site(_)) && !matches!(Root::of(mutation.name()), Root::Derived)
    }
}
