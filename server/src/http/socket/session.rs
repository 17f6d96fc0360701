//! One client's operations, for as long as its token and its site allow.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::IpAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use allot_model::{Caller, Code, LongNumbers};
use allot_schema::Response;
use allot_store::Error;
use allot_store::admission::{Account, Client};
use bytes::Bytes;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll, Stream, StreamExt};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::message::{self, Close, Incoming, Kind};
use super::wire::Wire;
use crate::http::parameters::{self, Parameters};
use crate::http::{App, bearer};
use crate::telemetry::note_site;
use crate::tokens::Verified;

const INIT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ID_BYTES: usize = 200;

pub async fn run(app: &App, wire: &mut Wire, address: IpAddr) -> Close {
    let closing = &wire.connection.closing.clone();
    let serve = async {
        let init = timeout(INIT_TIMEOUT.min(app.settings.capacity.stall()), Box::pin(await_init(app, wire)));
        let late = |_| Close::new(Close::TIMED_OUT, "Connection initialisation timeout");
        let token = closing.run_until_cancelled(init).await.ok_or_else(stopping)?.map_err(late)??;
        let caller = bearer::of_site(token.bearer.clone())?;
        note_site(&caller.site);
        wire.connection.belongs_to(Client::of(&caller, address));
        let (open, results) = (HashMap::new(), SelectAll::new());
        Session { app, wire, token, caller, open, results }.serve(closing).await
    };
    let Err(close) = serve.await;
    close
}

fn stopping() -> Close {
    Close::new(Close::GOING_AWAY, "The server is stopping. Connect again.")
}

/// Waits for `connection_init`, and acknowledges it if its token opens a site.
async fn await_init(app: &App, wire: &mut Wire) -> Result<Verified, Close> {
    loop {
        let Some(text) = wire.receive().await? else {
            wire.ping().await?;
            continue;
        };
        let account = wire.connection.account();
        let (Incoming { kind, payload, .. }, _) = parse(app, text, &account).await?;
        match kind {
            Kind::ConnectionInit => {
                let mut members = payload.0.as_object().into_iter().flatten();
                let authorization = members.find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
                let token = bearer::verify(app, authorization.and_then(|(_, value)| value.as_str())).await?;
                app.store.handle(&bearer::of_site(token.bearer.clone())?, &account).await?;
                wire.send(message::plain("connection_ack")).await?;
                return Ok(token);
            }
            Kind::Ping => wire.send(message::plain("pong")).await?,
            Kind::Pong => {}
            Kind::Subscribe | Kind::Complete => return Err(Close::new(Close::UNAUTHORIZED, "Unauthorized")),
        }
    }
}

async fn parse(app: &App, text: Bytes, account: &Account) -> Result<(Incoming, LongNumbers), Error> {
    parameters::parse(app, text, account).await.map_err(|refusal| refusal.error)
}

struct Session<'a> {
    app: &'a App,
    wire: &'a mut Wire,
    token: Verified,
    caller: Arc<Caller>,
    open: HashMap<Arc<str>, Operation>,
    /// Each operation's results under its id, and None after the last.
    results: SelectAll<BoxStream<'a, (Arc<str>, Option<Response>)>>,
}

struct Operation {
    handle: AbortHandle,
    /// A subscription, whose results have no last.
    endless: bool,
}

impl Session<'_> {
    async fn serve(mut self, closing: &CancellationToken) -> Result<Infallible, Close> {
        let mut closing = pin!(closing.cancelled());
        let mut expiry = pin!(sleep(self.token.time_left()));
        let mut until_refused =
            pin!(until_refused(self.app, self.caller.clone(), self.wire.connection.account()));
        loop {
            tokio::select! {
                () = &mut closing => return Box::pin(self.finish()).await,
                error = &mut until_refused => return Err(error.into()),
                () = &mut expiry => self.token.check()?,
                Some((id, result)) = self.results.next() => self.deliver(&id, result).await?,
                received = self.wire.receive() => {
                    self.token.check()?;
                    match received? {
                        Some(text) => Box::pin(self.handle_message(text)).await?,
                        None => self.wire.ping().await?,
                    }
                    // Many messages may be buffered, and other connections must not wait for all of them.
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// Lets open queries and mutations answer. A subscription gets no `complete`, so its client starts it again.
    async fn finish(&mut self) -> Result<Infallible, Close> {
        self.open
            .values()
            .filter(|operation| operation.endless)
            .for_each(|operation| operation.handle.abort());
        while let Some((id, result)) = self.results.next().await {
            self.deliver(&id, result).await?;
        }
        Err(stopping())
    }

    async fn handle_message(&mut self, text: Bytes) -> Result<(), Close> {
        let account = self.wire.connection.account();
        let (Incoming { kind, id, payload }, long_numbers) =
            match parse(self.app, text.clone(), &account).await {
                // A lack of memory ends one operation, and not the socket.
                Err(error)
                    if error.code == Code::Unavailable
                        && let Some(id) = message::id_of(&text).filter(|id| id.len() <= MAX_ID_BYTES) =>
                {
                    return self.deliver(&id, Some(error.into())).await;
                }
                parsed => parsed?,
            };
        drop(text);
        match (kind, id.filter(|id| id.len() <= MAX_ID_BYTES)) {
            (Kind::Subscribe, Some(id)) => self.begin(id.into(), payload.0, long_numbers, account).await,
            (Kind::Complete, Some(id)) => {
                self.end(&id);
                Ok(())
            }
            (Kind::Subscribe | Kind::Complete, None) => Err(Close::new(
                Close::BAD_REQUEST,
                format!("The message needs an id of up to {MAX_ID_BYTES} bytes."),
            )),
            (Kind::ConnectionInit, _) => {
                Err(Close::new(Close::SECOND_INIT, "Too many initialisation requests"))
            }
            (Kind::Ping, _) => self.wire.send(message::plain("pong")).await,
            (Kind::Pong, _) => Ok(()),
        }
    }

    async fn begin(
        &mut self,
        id: Arc<str>,
        payload: Value,
        long_numbers: LongNumbers,
        account: Account,
    ) -> Result<(), Close> {
        if self.open.contains_key(&id) {
            return Err(Close::new(Close::DUPLICATE_ID, format!("Subscriber for {id} already exists")));
        }
        let mut parameters = Parameters::deserialize(payload).map_err(|cause| {
            Close::new(Close::BAD_REQUEST, format!("The payload is not a request: {cause}."))
        })?;
        parameters.long_numbers = long_numbers;
        let results = match self.admit(parameters, &account) {
            Ok(request) => Box::pin(self.app.api.subscribe(&self.caller, account, request)).await,
            Err(error) => return self.deliver(&id, Some(error.into())).await,
        };
        let endless = results.size_hint().1.is_none();
        let panicked = |_| Error::internal("a panic").into();
        let results =
            AssertUnwindSafe(results).catch_unwind().map(move |result| result.unwrap_or_else(panicked));
        let (results, handle) = stream::abortable(results.map(Some).chain(stream::iter([None])));
        self.open.insert(id.clone(), Operation { handle, endless });
        self.results.push(results.map(move |result| (id.clone(), result)).boxed());
        Ok(())
    }

    fn admit(&self, parameters: Parameters, account: &Account) -> Result<allot_schema::Request, Error> {
        let limit = self.app.settings.capacity.max_socket_operations;
        if self.open.len() >= limit {
            let message =
                format!("A socket may have {limit} operations open at once (max-socket-operations).");
            return Err(Error::new(Code::LimitExceeded, message));
        }
        account.start()?;
        parameters.into_request(self.app, &self.caller.site).map_err(|refusal| refusal.error)
    }

    async fn deliver(&mut self, id: &str, result: Option<Response>) -> Result<(), Close> {
        self.token.check()?;
        let errors = result.iter().flat_map(|answer| &answer.errors);
        errors.for_each(|failure| self.app.telemetry.gauges.count_error(failure.code));
        let message = match result {
            Some(answer) if answer.data.is_some() => return self.wire.send(message::next(id, answer)).await,
            Some(refused) => message::error(id, &refused.errors),
            None => message::complete(id),
        };
        self.end(id);
        self.wire.send(message).await
    }

    fn end(&mut self, id: &str) {
        if let Some(operation) = self.open.remove(id) {
            operation.handle.abort();
        }
    }
}

/// Resolves when the site is suspended or removed, or has revoked the caller's token.
async fn until_refused(app: &App, caller: Arc<Caller>, account: Account) -> Error {
    loop {
        let site = Box::pin(app.store.handle(&caller, &account)).await.map(|handle| handle.site().clone());
        match site {
            Ok(site) => site.outdated().await,
            Err(error) => return error,
        }
    }
}
