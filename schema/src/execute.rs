//! Runs an operation's root fields: a query's side by side, and a mutation's in turn.

use allot_store::{Result, Visit, refuse};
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
    root::{Root, Verb},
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
                if let Party::Site(visit) = &mut self.party
                    && (site_may_have_changed || visit.has_ended())
                {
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

    async fn answer(&self, operation: &Operation, root: &Selected) -> Result<Answer> {
        match (Root::of(root.name()), &self.party) {
            (Root::Introspection, _) => Box::pin(introspect::run(operation, root)).await,
            (Root::Generated { collection, verb }, Party::Site(visit)) => {
                plan::run(visit.items(collection)?, verb, root, &self.fetched).await
            }
            (Root::Record, Party::Site(visit)) => Box::pin(plan::record(visit, root, None)).await,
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

    /// Definition changes, copies and writes by a filter take as long as the site's data demands.
    fn is_timed(&self, mutation: &Selected) -> bool {
        let is_long = matches!(
            Root::of(mutation.name()),
            Root::Derived | Root::Generated { verb: Verb::UpdateMany | Verb::RemoveMany, .. }
        );
        matches!(self.party, Party::Site(_)) && !is_long
    }
}
