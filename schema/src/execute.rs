//! Runs an operation's root fields: a query's side by side, and a mutation's in turn.

use allot_store::{Error, Result, error, items::Items, site::Cached, site::SiteHandle};
use futures::future::join_all;

use crate::fixed::{self, MetricReads};
use crate::operation::{Operation, Selected};
use crate::output::{Answer, Output};
use crate::plan::{self, Fetched};
use crate::root::{Root, Verb};
use crate::time_limit::TimeLimit;
use crate::{Api, Response, derived, introspect};

pub struct Execution<'a> {
    api: &'a Api,
    handle: SiteHandle,
    fetched: Fetched,
    metric_reads: MetricReads,
}

impl<'a> Execution<'a> {
    pub fn new(api: &'a Api, handle: SiteHandle) -> Self {
        Self { api, handle, fetched: Fetched::default(), metric_reads: MetricReads::default() }
    }

    pub async fn query(self, operation: &Operation) -> Response {
        self.handle.begin_query(operation.is_fresh);
        let cached = match operation.roots.iter().all(is_of_items) {
            true => self.handle.cached_answer(&operation.roots).await,
            false => Ok(Cached::Missing(None)),
        };
        let keeper = match cached {
            Ok(Cached::Missing(keeper)) => keeper,
            Ok(Cached::Answer(json)) => return Response { data: Some(json), ..Response::default() },
            Err(error) => return error.into(),
        };
        let response = Box::pin(self.read(operation)).await;
        if let (Some(keeper), Some(json), []) = (keeper, &response.data, &response.errors[..]) {
            keeper.keep(json);
        }
        response
    }

    async fn read(&self, operation: &Operation) -> Response {
        let timed = async |root| (root, self.time_limit().of(root).time(self.answer(operation, root)).await);
        let answers = join_all(operation.roots.iter().map(|root| timed(root))).await;
        let mut output = Output::new(operation, self.handle.limits(), self.handle.account());
        output.roots(answers).await;
        output.finish()
    }

    pub async fn mutation(mut self, operation: &Operation) -> Response {
        let mut output = Output::new(operation, &self.api.store.limits, self.handle.account());
        let mut time_limit = self.time_limit();
        let mut site_may_have_changed = false;
        for root in &operation.roots {
            if root.is_type_name() {
                output.root(root, &Ok(introspect::type_name(operation)));
                continue;
            }
            let is_timed = is_timed(root);
            let answer = async {
                if output.has_errors() {
                    return Err(not_run());
                }
                if site_may_have_changed || self.handle.is_released() {
                    self.handle = self.handle.renew().await?;
                }
                self.answer(operation, root).await
            };
            let answer = if is_timed { time_limit.time(answer).await } else { answer.await };
            output.roots(vec![(root, answer)]).await;
            site_may_have_changed = Root::of(root.name()).is_fixed();
        }
        output.finish()
    }

    async fn answer(&self, operation: &Operation, root: &Selected) -> Result<Answer> {
        let Self { api, handle, .. } = self;
        match Root::of(root.name()) {
            Root::Introspection => Box::pin(introspect::run(operation, root, handle.account())).await,
            Root::Generated { collection, verb } => {
                plan::run(Items::new(handle, collection)?, verb, root, &self.fetched).await
            }
            Root::Node => Box::pin(plan::node(handle, root, &self.fetched)).await,
            Root::Record => Box::pin(plan::record(&api.metrics, handle, root, None)).await,
            Root::Derived => {
                let data = fixed::data(handle.clone(), self.metric_reads.clone());
                Ok(Box::pin(derived::run(&api.fixed, operation.kind, root, data)).await)
            }
        }
    }

    fn time_limit(&self) -> TimeLimit<'a> {
        TimeLimit::new(&self.api.store, Some(&self.handle))
    }
}

fn is_of_items(root: &Selected) -> bool {
    root.is_type_name() || Root::of(root.name()).is_of_items()
}

/// Definition changes, copies and writes by a filter take as long as the site's data demands.
fn is_timed(mutation: &Selected) -> bool {
    !matches!(
        Root::of(mutation.name()),
        Root::Derived | Root::Generated { verb: Verb::UpdateMany | Verb::RemoveMany, .. }
    )
}

pub fn not_run() -> Error {
    error!(Aborted, "It did not run, because a field before it failed.")
}
