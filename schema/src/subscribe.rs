//! Operations that come over a WebSocket, where a subscription can have many answers.

use std::sync::Arc;

use allot_store::{
    Caller, Code, Error, Result, Visit,
    items::{Feed, Filter, Items, Purpose, Write},
};
use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};

use crate::{
    Api, Failure, Request, Response,
    clock::Clock,
    operation::{Operation, Selected},
    output::Output,
    plan::ChangePlan,
    root::Root,
    types::Audience,
};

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
        let (visit, operation) = match self.admit(caller, request.clone()).await {
            Ok(admitted) => admitted,
            Err(failures) => return stream::iter([Response::refused(failures)]).boxed(),
        };
        if !operation.kind.is_subscription() {
            // A task, so that the visit ends even while the socket is not reading its answers.
            let answer = tokio::spawn(async move {
                let _place = place;
                api.run_for_site(visit, operation, false).await
            });
            return stream::once(async { answer.await.unwrap_or_else(|panic| Error::from(panic).into()) })
                .boxed();
        }
        match Clock::new(&self.store, Some(&visit)).time(start(&visit, &operation)).await {
            Ok((filter, feed)) => Subscription { api, request, operation, filter, feed }.into_stream(),
            Err(error) => stream::iter([error.into()]).boxed(),
        }
    }
}

/// It holds no visit, and so no plan, while it waits: a change to the site would wait with it.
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
                    Err(failures) => (Response::refused(failures), None),
                })
            }
            .remote_handle();
            // A task, as for a query: the site's other requests may wait for what a step holds.
            tokio::spawn(step);
            outcome
        };
        stream::unfold(Some(self), step).boxed()
    }

    async fn next(&mut self) -> Result<Response, Vec<Failure>> {
        loop {
            let (visit, write) = self.feed.next().await.map_err(|error| vec![error.into()])?;
            let audience = Audience::Site { shape: visit.site().shape, role: visit.caller().role };
            if audience != self.operation.types.audience {
                let types = Box::pin(self.api.types(&visit)).await?;
                self.operation = Box::pin(self.api.prepare(types, self.request.clone())).await?;
                self.filter = filter(&visit, &self.operation).map_err(|error| vec![error.into()])?;
            }
            let Some(write) = write else { continue };
            let answer =
                Box::pin(Clock::new(&self.api.store, Some(&visit)).time(self.answer(&visit, &write))).await;
            if let Some(answer) = answer.map_err(|error| vec![error.into()])? {
                return Ok(answer);
            }
        }
    }

    async fn answer(&self, visit: &Visit, write: &Write) -> Result<Option<Response>> {
        let (items, root) = followed(visit, &self.operation)?;
        let Some(change) = items.change(write, &self.filter).await? else { return Ok(None) };
        let answer = ChangePlan::new(&items, root)?.answer(change).await?;
        let mut output = Output::new(&self.operation, visit.limits());
        output.try_root(root, answer)?;
        Ok(Some(output.finish()))
    }
}

async fn start(visit: &Visit, operation: &Operation) -> Result<(Filter, Feed)> {
    Ok((filter(visit, operation)?, followed(visit, operation)?.0.feed().await?))
}

/// It also tries the selection, so that a mistake in that is told at once.
fn filter(visit: &Visit, operation: &Operation) -> Result<Filter> {
    let (items, root) = followed(visit, operation)?;
    ChangePlan::new(&items, root)?;
    items.filter(root.arguments.get("filter"), None, Purpose::Subscription)
}

fn followed<'a>(visit: &Visit, operation: &'a Operation) -> Result<(Items, &'a Selected)> {
    if let [root] = &operation.roots[..]
        && let Root::Generated { collection, .. } = Root::of(root.name())
    {
        return Ok((visit.items(collection)?, root));
    }
    Err(Code::GraphqlValidationFailed
        .because("A subscription selects the changes of exactly one collection."))
}
