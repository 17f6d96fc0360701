//! The way in: takes a request through its stages, and remembers those that many requests share.

use std::sync::Arc;

use allot_model::Caller;
use allot_store::admission::Account;
use allot_store::metrics::Metrics;
use allot_store::site::{SiteHandle, Store};
use allot_store::{Lookups, Result, error};
use apollo_compiler::ast::OperationType;

use crate::cache::Cache;
use crate::check::{self, Document};
use crate::execute::Execution;
use crate::fixed::{self, FixedSchema};
use crate::operation::Operation;
use crate::types::{SchemaKey, Types};
use crate::{Request, Response, atomic};

/// The API that sites' tokens call.
pub struct Api {
    pub(crate) store: Arc<Store>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) fixed: FixedSchema,
    /// What a site with no collections has.
    fixed_types: Arc<Types>,
    types: Cache<SchemaKey, Types>,
    documents: Cache<(SchemaKey, Arc<str>), Document>,
}

impl Api {
    pub fn new(store: Arc<Store>, metrics: Arc<Metrics>) -> Self {
        let fixed = fixed::schema(metrics.clone());
        Self {
            fixed_types: Arc::new(Types::fixed(&fixed.sdl())),
            types: Cache::new(store.memory.schemas, |_, types| types.weight()),
            documents: Cache::new(store.memory.small_cache, |(_, query), _| check::weight(query)),
            store,
            metrics,
            fixed,
        }
    }

    /// Runs a query or a mutation of the caller's site.
    pub async fn execute(&self, caller: &Arc<Caller>, account: &Account, request: Request) -> Response {
        let queries_only = request.queries_only;
        match self.admit(caller, account, request).await {
            Ok((handle, operation)) => self.run(handle, operation, queries_only).await,
            Err(refusal) => refusal,
        }
    }

    /// The schema of the caller's site, as its role sees it.
    pub async fn sdl(&self, caller: &Arc<Caller>, account: &Account) -> Result<String> {
        let handle = self.store.handle(caller, account).await?;
        handle.admit()?;
        let types = self.types(&handle).await.map_err(|refusal| match &refusal.errors[..] {
            [failure, ..] => allot_store::Error::new(failure.code, &failure.message),
            [] => error!(Internal, "The site has no schema."),
        })?;
        let bytes = 200 * types.size.members;
        account.take(bytes).await?;
        account.compute(bytes, move || types.schema.to_string()).await
    }

    pub fn caches(&self) -> [(&'static str, &Lookups); 2] {
        [("schemas", &self.types.lookups), ("documents", &self.documents.lookups)]
    }

    pub(crate) async fn admit(
        &self,
        caller: &Arc<Caller>,
        account: &Account,
        request: Request,
    ) -> Result<(SiteHandle, Operation), Response> {
        let handle = self.store.handle(caller, account).await?;
        handle.admit()?;
        let operation = account.paced(self.prepare(&handle, request)).await?;
        Ok((handle, operation))
    }

    async fn types(&self, handle: &SiteHandle) -> Result<Arc<Types>, Response> {
        let (site, role) = (handle.site(), handle.caller().role);
        let (key, database) = (SchemaKey { shape: handle.view().shape, role }, handle.caller().database);
        if let Some(types) = self.types.get(&key).await {
            return Ok(types);
        }
        let (fixed, site, account) = (self.fixed_types.clone(), site.clone(), handle.account().clone());
        let build = async move {
            let memory =
                site.load.take_memory(fixed.weight_with_collections(site.view(database), role)).await?;
            Ok(account
                .compute(memory.amount(), move || fixed.with_collections(site.view(database), role, memory))
                .await?)
        };
        Box::pin(self.types.fill(key, build)).await
    }

    pub(crate) async fn prepare(&self, handle: &SiteHandle, request: Request) -> Result<Operation, Response> {
        let (account, types) = (handle.account(), self.types(handle).await?);
        check::size(&request.query, &self.store.limits)?;
        let (key, bytes) = ((types.key, request.query.clone()), check::weight(&request.query));
        account.take(bytes).await?;
        let document = match self.documents.get(&key).await {
            Some(document) => document,
            None => {
                let (types, query, store, account) =
                    (types.clone(), key.1.clone(), self.store.clone(), account.clone());
                let check = move || check::document(&query, &types, &store.limits);
                Box::pin(self.documents.fill(key, async move { account.compute(bytes, check).await? }))
                    .await?
            }
        };
        account.take(document.spread_bytes).await?;
        Ok(Operation::new(types, document, request, &self.store.limits, Some(account))?)
    }

    pub(crate) async fn run(&self, handle: SiteHandle, operation: Operation, queries_only: bool) -> Response {
        let account = handle.account().clone();
        let run = async move {
            match operation.kind {
                _ if let Some(refusal) = operation.refusal(queries_only) => refusal,
                OperationType::Mutation if operation.is_atomic => {
                    Box::pin(atomic::run(self, handle, operation)).await
                }
                OperationType::Mutation => Box::pin(Execution::new(self, handle).mutation(&operation)).await,
                _ => {
                    let query = || Execution::new(self, handle.clone()).query(&operation);
                    handle.account().retrying(query).await.unwrap_or_else(Response::from)
                }
            }
        };
        account.paced(Box::pin(run)).await
    }
}
