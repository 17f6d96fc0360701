//! Operations that come over a WebSocket, where a subscription can have many answers.

use std::sync::Arc;

use allot_store::{
    Caller, Code, Error, Result, Visit,
    items::{Feed, Write},
};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

use crate::{
    Api, Failure, Request, Response, clock::Clock, execute::Party, operation::Operation, output::Output,
    plan::ChangePlan, root::Root, types::Audience,
};

impl Api {
    /// Once this returns, a subscription hears of every later write. A query or a mutation has one answer.
    /// An answer with no `data` is an error, and the last.
    pub async fn subscribe(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        request: Request,
    ) -> BoxStream<'static, Response> {
        let api = self.clone();
        let (visit, operation) = match self.admit(caller, request.clone()).await {
            Ok(admitted) => admitted,
            Err(failures) => return stream::iter([Response::refused(failures)]).boxed(),
        };
        if !operation.kind.is_subscription() {
            // A task, so that the visit ends even while the socket is not reading its answers.
            let answer = tokio::spawn(async move { api.run(Party::Site(visit), operation, false).await });
            return stream::once(async { answer.await.unwrap_or_else(|panic| Error::from(panic).into()) })
                .boxed();
        }
        match Clock::new(&self.store, Some(&visit)).time(feed(&visit, &operation)).await {
            Ok(feed) => Subscription { api, request, operation, feed }.into_stream(),
            Err(error) => stream::iter([error.into()]).boxed(),
        }
    }
}

/// It holds no visit, and so no plan, while it waits: a change to the site would wait with it.
struct Subscription {
    api: Arc<Api>,
    request: Request,
    operation: Operation,
    feed: Feed,
}

impl Subscription {
    fn into_stream(self) -> BoxStream<'static, Response> {
        let step = |subscription: Option<Self>| async {
            let mut subscription = subscription?;
            Some(match subscription.next().await {
                Ok(answer) => (answer, Some(subscription)),
                Err(failures) => (Response::refused(failures), None),
            })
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
        let Some(answer) = plan(visit, &self.operation)?.run(write).await? else { return Ok(None) };
        let mut output = Output::new(&self.operation, visit.limits());
        output.try_root(&self.operation.roots[0], answer)?;
        Ok(Some(output.finish()))
    }
}

async fn feed(visit: &Visit, operation: &Operation) -> Result<Feed> {
    let items = plan(visit, operation)?.items;
    items.feed().await
}

fn plan(visit: &Visit, operation: &Operation) -> Result<ChangePlan> {
    if let [root] = &operation.roots[..]
        && let Root::Generated { collection, .. } = Root::of(root.name())
    {
        return ChangePlan::new(visit.items(collection)?, root);
    }
    Err(Code::GraphqlValidationFailed
        .because("A subscription selects the changes of exactly one collection."))
}
