//! Operations that come over a WebSocket, where a subscription can have many answers.

use std::sync::Arc;

use allot_model::{Caller, Filter, Purpose};
use allot_store::admission::Account;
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
    /// An answer with no `data` is an error, and the last. An answer's memory stays charged until the stream is
    /// asked for the next one.
    pub async fn subscribe(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        account: Account,
        request: Request,
    ) -> BoxStream<'static, Response> {
        let api = self.clone();
        // The request is kept, to be prepared again when the site's schema changes.
        if let Err(refusal) = account.hold(account.used()) {
            return stream::iter([refusal.into()]).boxed();
        }
        let copy = account.paced(async { request.clone() }).await;
        let (handle, mut operation) = match self.admit(caller, &account, copy).await {
            Ok(admitted) => admitted,
            Err(refusal) => return stream::iter([refusal]).boxed(),
        };
        if !operation.kind.is_subscription() {
            // A query that follows a subscription's start must not miss what came before that.
            operation.is_fresh = true;
            // In its own task, so that the handle is dropped even while the socket is not reading its answers.
            let charged = account.clone();
            let answer =
                task::spawn(async move { sending(api.run(handle, operation, false).await, &charged) });
            let answer =
                stream::once(async { answer.await.unwrap_or_else(|panic| Error::from(panic).into()) });
            return answer
                .inspect(move |_| {
                    let _kept = &account;
                })
                .boxed();
        }
        match TimeLimit::new(&self.store, Some(&handle)).time(start(&handle, &operation)).await {
            Ok((filter, feed)) => {
                account.finish(account.used());
                Subscription { api, request, operation, filter, feed, delivery: None }.into_stream()
            }
            Err(error) => stream::iter([error.into()]).boxed(),
        }
    }
}

fn sending(answer: Response, account: &Account) -> Response {
    account.count_sent(answer.data.as_ref().map_or(0, Vec::len));
    account.finish(answer.data.as_ref().map_or(0, Vec::capacity));
    answer
}

/// It holds no handle, and so no plan, while it waits for a write. A handle would delay changes to the site.
struct Subscription {
    api: Arc<Api>,
    request: Request,
    operation: Operation,
    filter: Filter,
    feed: Feed,
    /// The account of the last answer.
    delivery: Option<Account>,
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
        self.delivery = None;
        loop {
            let (handle, write) = self.feed.next().await?;
            let account = handle.account();
            let key = SchemaKey { shape: handle.view().shape, role: handle.caller().role };
            if key != self.operation.types.key {
                self.operation =
                    Box::pin(account.paced(self.api.prepare(&handle, self.request.clone()))).await?;
                self.filter = filter(&handle, &self.operation)?;
            }
            let Some(write) = write else { continue };
            let subscription = &*self;
            let timed = || async {
                TimeLimit::new(&subscription.api.store, Some(&handle))
                    .time(subscription.answer(&handle, &write))
                    .await
            };
            if let Some(answer) = Box::pin(account.paced(account.retrying(timed))).await?? {
                self.delivery = Some(account.clone());
                return Ok(sending(answer, account));
            }
        }
    }

    async fn answer(&self, handle: &SiteHandle, write: &Write) -> Result<Option<Response>> {
        let (items, root) = followed(handle, &self.operation)?;
        let Some(change) = items.change(write, &self.filter).await? else { return Ok(None) };
        let answer = ChangePlan::new(&items, root)?.answer(change).await?;
        let mut output = Output::new(&self.operation, handle.limits(), handle.account());
        output.only_if_whole(root, answer).await?;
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
    items.filter(root.arguments.get("filter"), Purpose::Subscription)
}

fn followed<'a>(handle: &SiteHandle, operation: &'a Operation) -> Result<(Items, &'a Selected)> {
    if let [root] = &operation.roots[..]
        && let Root::Generated { collection, .. } = Root::of(root.name())
    {
        return Ok((Items::new(handle, collection)?, root));
    }
    Err(error!(GraphqlValidationFailed, "A subscription selects the changes of exactly one collection."))
}
