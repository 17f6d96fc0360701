//! Operations that come over a WebSocket, where a subscription can have many answers.

use std::sync::Arc;

use allot_model::{Caller, Filter, Purpose};
use allot_store::items::{Feed, Items};
use allot_store::mongo::Write;
use allot_store::site::SiteHandle;
use allot_store::{Error, Result, error, task};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};

use crate::operation::{Operation, Selected};
use crate::output::Output;
use crate::plan::ChangePlan;
use crate::root::Root;
use crate::time_limit::TimeLimit;
use crate::types::SchemaKey;
use crate::{Api, Request, Response};

impl Api {
    /// Once this returns, a subscription hears of every later write. A query or a mutation has one answer.
    /// An answer with no `data` is an error, and the last. `place` is kept while a query or a mutation runs, but
    /// not while a subscription waits.
    pub async fn subscribe(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        request: Request,
        place: impl Send + 'static,
    ) -> BoxStream<'static, Response> {
        let api = self.clone();
        let (handle, operation) = match self.admit(caller, request.clone()).await {
            Ok(admitted) => admitted,
            Err(refusal) => return stream::iter([refusal]).boxed(),
        };
        if !operation.kind.is_subscription() {
            // In its own task, so that the handle is dropped even while the socket is not reading its answers.
            let answer = task::spawn(async move {
                let _place = place;
                api.run(handle, operation, false).await
            });
            return stream::once(async { answer.await.unwrap_or_else(|panic| Error::from(panic).into()) })
                .boxed();
        }
        match TimeLimit::new(&self.store, Some(&handle)).time(start(&handle, &operation)).await {
            Ok((filter, feed)) => Subscription { api, request, operation, filter, feed }.into_stream(),
            Err(error) => stream::iter([error.into()]).boxed(),
        }
    }
}

/// It holds no handle, and so no plan, while it waits for a write. A handle would delay changes to the site.
struct Subscription {
    api: Arc<Api>,
    request: Request,
    operation: Operation,
    filter: Filter,
    feed: Feed,
}

impl Subscription {
    fn into_stream(self) -> BoxStream<'static, Response> {
        let step = |subscription: Option<Self>| {
            let (step, outcome) = async {
                let mut subscription = subscription?;
                Some(match subscription.next().await {
                    Ok(answer) => (answer, Some(subscription)),
                    Err(refusal) => (refusal, None),
                })
            }
            .remote_handle();
            // A task, as for a query: the site's other requests may wait for what a step holds.
            task::spawn(step);
            outcome
        };
        stream::unfold(Some(self), step).boxed()
    }

    async fn next(&mut self) -> Result<Response, Response> {
        loop {
            let (handle, write) = self.feed.next().await?;
            let key = SchemaKey { shape: handle.site().shape, role: handle.caller().role };
            if key != self.operation.types.key {
                let types = Box::pin(self.api.types(&handle)).await?;
                self.operation = Box::pin(self.api.prepare(types, self.request.clone())).await?;
                self.filter = filter(&handle, &self.operation)?;
            }
            let Some(write) = write else { continue };
            let answer =
                Box::pin(TimeLimit::new(&self.api.store, Some(&handle)).time(self.answer(&handle, &write)))
                    .await;
            if let Some(answer) = answer? {
                return Ok(answer);
            }
        }
    }

    async fn answer(&self, handle: &SiteHandle, write: &Write) -> Result<Option<Response>> {
        let (items, root) = followed(handle, &self.operation)?;
        let Some(change) = items.change(write, &self.filter).await? else { return Ok(None) };
        let answer = ChangePlan::new(&items, root)?.answer(change).await?;
        let mut output = Output::new(&self.operation, handle.limits());
        output.try_root(root, answer)?;
        Ok(Some(output.finish()))
    }
}

async fn start(handle: &SiteHandle, operation: &Operation) -> Result<(Filter, Feed)> {
    Ok((filter(handle, operation)?, followed(handle, operation)?.0.feed().await?))
}

/// It also tries the selection, so that a mistake in that is told at once.
fn filter(handle: &SiteHandle, operation: &Operation) -> Result<Filter> {
    let (items, root) = followed(handle, operation)?;
    ChangePlan::new(&items, root)?;
    items.filter(root.arguments.get("filter"), None, Purpose::Subscription)
}

fn followed<'a>(handle: &SiteHandle, operation: &'a Operation) -> Result<(Items, &'a Selected)> {
    if let [root] = &operation.roots[..]
        && let Root::Generated { collection, .. } = Root::of(root.name())
    {
        return Ok((Items::new(handle, collection)?, root));
    }
    Err(error!(GraphqlValidationFailed, "A subscription selects the changes of exactly one collection."))
}
