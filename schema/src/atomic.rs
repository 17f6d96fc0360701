//! Runs a mutation in one transaction, and at most once for each key.

use std::{convert::Infallible, sync::Arc, sync::atomic::AtomicUsize, sync::atomic::Ordering::Relaxed};

use allot_model::Code;
use allot_store::admission::Account;
use allot_store::items::Items;
use allot_store::metrics::{Metrics, would_define};
use allot_store::site::{Receipt, SiteHandle, Store, Transaction};
use allot_store::{Error, Result, error};

use crate::operation::{Operation, Selected};
use crate::output::Output;
use crate::plan::{self, Fetched};
use crate::root::{Root, Verb};
use crate::time_limit::TimeLimit;
use crate::{Api, Response, introspect};

struct Atomic {
    metrics: Arc<Metrics>,
    operation: Operation,
    /// The position of the root field that is being worked on, if any is.
    reached: AtomicUsize,
}

pub async fn run(api: &Api, handle: SiteHandle, operation: Operation) -> Response {
    if let Some(root) = operation.roots.iter().find(|root| matches!(Root::of(root.name()), Root::Derived)) {
        let message =
            format!("{} cannot run under @atomic, which is for items and events alone.", root.name());
        return Error::new(Code::BadInput, message).into();
    }
    let atomic = Arc::new(Atomic { metrics: api.metrics.clone(), operation, reached: usize::MAX.into() });
    let account = handle.account().clone();
    let committed = TimeLimit::new(&api.store, Some(&handle)).time(atomic.clone().commit(handle)).await;
    committed.unwrap_or_else(|error| atomic.undone(&api.store, &account, &error))
}

impl Atomic {
    async fn commit(self: Arc<Self>, mut handle: SiteHandle) -> Result<Response> {
        let receipt = match &self.operation.key {
            Some((key, request)) => Some(handle.receipt(key, *request).await?),
            None => None,
        };
        // A duplicate gets the first answer even if its events would be refused by now.
        let must_prepare = match &receipt {
            _ if !self.operation.roots.iter().any(is_record) => false,
            Some(receipt) => !receipt.is_used().await?,
            None => true,
        };
        if must_prepare {
            handle = self.prepare(handle).await?;
        }
        let (atomic, within) = (self.clone(), handle.clone());
        let attempt = move |transaction| atomic.clone().attempt(within.clone(), receipt.clone(), transaction);
        handle.atomically(&self.named_items(), attempt).await
    }

    /// How many items it writes, apart from those that a filter finds.
    fn written_items(&self) -> usize {
        let of_root = |root: &Selected| match Root::of(root.name()) {
            Root::Generated { verb: Verb::InsertMany | Verb::SaveMany, .. } => {
                root.arguments.list("items").len()
            }
            Root::Generated { verb, .. } => usize::from(!matches!(verb, Verb::UpdateMany | Verb::RemoveMany)),
            _ => 0,
        };
        self.operation.roots.iter().map(of_root).sum()
    }

    /// The stored items that the mutation changes by their ids, each with its collection.
    fn named_items(&self) -> Vec<(&str, &str)> {
        let mut named = Vec::new();
        for root in &self.operation.roots {
            let Root::Generated { collection, verb } = Root::of(root.name()) else { continue };
            let arguments = &root.arguments;
            let saved = arguments.get("item").into_iter().chain(arguments.list("items"));
            let saved = saved.filter(|_| matches!(verb, Verb::Save | Verb::SaveMany));
            let ids = saved.filter_map(|item| item["_id"].as_str()).chain(arguments.text("id"));
            named.extend(ids.map(|id| (collection, id)));
        }
        named
    }

    /// No transaction undoes the metrics that an admin's events define. So before any is, the rest is tried and undone.
    async fn prepare(self: &Arc<Self>, mut handle: SiteHandle) -> Result<SiteHandle> {
        let mut defines = false;
        for root in self.roots().filter(|root| is_record(root)) {
            defines |= would_define(&handle, root.arguments.list("events"))?;
        }
        if defines {
            let (atomic, within) = (self.clone(), handle.clone());
            let attempt = move |transaction| atomic.clone().try_items(within.clone(), transaction);
            let Err(error) = handle.atomically(&self.named_items(), attempt).await;
            if error.code != Code::Aborted {
                return Err(error);
            }
        }
        for root in self.roots().filter(|root| is_record(root)) {
            handle = plan::prepare_record(&self.metrics, &handle, root).await?;
        }
        Ok(handle)
    }

    /// It ends with `ABORTED` if all went well.
    async fn try_items(self: Arc<Self>, handle: SiteHandle, transaction: Transaction) -> Result<Infallible> {
        for root in self.roots() {
            if let Root::Generated { collection, verb } = Root::of(root.name()) {
                let items = Items::new(&handle, collection)?.within(transaction.clone());
                drop(plan::run(items, verb, root, &Fetched::default()).await?);
            }
        }
        Err(error!(Aborted, "It was only tried."))
    }

    async fn attempt(
        self: Arc<Self>,
        handle: SiteHandle,
        receipt: Option<Receipt>,
        transaction: Transaction,
    ) -> Result<Response> {
        if let Some(receipt) = &receipt
            && let Some(first) = receipt.claim(&transaction).await?
        {
            return Ok(Response { data: Some(first), ..Response::default() });
        }
        transaction.admit_ahead(&handle, self.written_items())?;
        let (mut output, fetched) =
            (Output::new(&self.operation, handle.limits(), handle.account()), Fetched::default());
        for root in self.roots() {
            let answer = match Root::of(root.name()) {
                Root::Generated { collection, verb } => {
                    plan::run(
                        Items::new(&handle, collection)?.within(transaction.clone()),
                        verb,
                        root,
                        &fetched,
                    )
                    .await?
                }
                Root::Record => plan::record(&self.metrics, &handle, root, Some(&transaction)).await?,
                Root::Introspection | Root::Derived | Root::Node => {
                    introspect::run(&self.operation, root, handle.account()).await?
                }
            };
            output.only_if_whole(root, answer).await?;
        }
        let response = output.finish();
        if let Some((receipt, answer)) = receipt.zip(response.data.as_ref()) {
            receipt.keep(&transaction, answer).await?;
        }
        Ok(response)
    }

    /// The root fields, each noted as reached when it is taken.
    fn roots(&self) -> impl Iterator<Item = &Selected> + Send {
        (0..).map_while(|at| {
            self.reached.store(at, Relaxed);
            self.operation.roots.get(at)
        })
    }

    /// The field at fault gets the error, and the others `ABORTED`. After a fault of the service nobody
    /// knows whether they were undone, so they all get the error.
    fn undone(&self, store: &Store, account: &Account, error: &Error) -> Response {
        let (roots, mut output) =
            (&self.operation.roots, Output::new(&self.operation, &store.limits, account));
        let culprit =
            roots.get(self.reached.load(Relaxed)).filter(|_| !error.code.is_fault()).map(Selected::key);
        for root in roots {
            let answer = match culprit.filter(|culprit| *culprit != root.key()) {
                _ if root.is_type_name() => Ok(introspect::type_name(&self.operation)),
                Some(culprit) => Err(error!(Aborted, "It had no effect, because {culprit} failed.")),
                None => Err(error.clone()),
            };
            output.root(root, &answer);
        }
        // `__typename` cannot fail, and may be all that was selected.
        if !output.has_errors() {
            output.report(error.clone().into());
        }
        output.finish()
    }
}

fn is_record(root: &Selected) -> bool {
    matches!(Root::of(root.name()), Root::Record)
}
