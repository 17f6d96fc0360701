//! The way in: takes a request through its stages, and remembers those that many requests share.

use std::sync::Arc;

use allot_model::Caller;
use allot_store::metrics::Metrics;
use allot_store::site::{SiteHandle, Store};
use allot_store::{Lookups, Result, error, task};
use apollo_compiler::ast::OperationType;

use crate::cache::Cache;
use crate::check::{self, Document};
use crate::execute::Execution;
use crate::fixed::{self, FixedSchema};
use crate::operation::Operation;
use crate::types::{SchemaKey, Types};
use crate::{Request, Response, atomic};

const TYPES_CACHE_BYTES: u32 = 96 << 20;
const DOCUMENTS_CACHE_BYTES: u32 = 32 << 20;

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

            types: Cache::new(TYPES_CACHE_BYTES, |_, types| types.weight()),
            documents: Cache::new(DOCUMENTS_CACHE_BYTES, |(_, query), _| check::weight(query)),
            store,
            metrics,
            fixed,
        }
    }

    /// Runs a query or a mutation of the caller's site.
    pub async fn execute(&self, caller: &Arc<Caller>, request: Request) -> Response {
        let queries_only = request.queries_only;
        match self.admit(caller, request).await {
            Ok((handle, operation)) => self.run(handle, operation, queries_only).await,
            Err(refusal) => refusal,
        }
    }

    /// The schema of the caller's site, as its role sees it.
    pub async fn sdl(&self, caller: &Arc<Caller>) -> Result<String> {
        let handle = self.store.handle(caller).await?;
        handle.admit()?;
        let types = self.types(&handle).await.map_err(|_| error!(Internal, "The site has no schema."))?;
        Ok(task::spawn_blocking(move || types.schema.to_string()).await?)
    }

    pub fn caches(&self) -> [(&'static str, &Lookups); 2] {
        [("schemas", &self.types.lookups), ("documents", &self.documents.lookups)]
    }

    pub(crate) async fn admit(
        &self,
        caller: &Arc<Caller>,
        request: Request,
    ) -> Result<(SiteHandle, Operation), Response> {
        let handle = self.store.handle(caller).await?;
        handle.admit()?;
        let types = self.types(&handle).await?;
        let operation = handle.site().paced(self.prepare(types, request)).await?;
        Ok((handle, operation))
    }

    pub(crate) async fn types(&self, handle: &SiteHandle) -> Result<Arc<Types>, Response> {
        let (site, role) = (handle.site(), handle.caller().role);
        let key = SchemaKey { shape: site.shape, role };
        if let Some(types) = self.types.get(&key).await {
            return Ok(types);
        }
        let (fixed, site) = (self.fixed_types.clone(), site.clone());
        self.types.fill(key, move || Ok(fixed.with_collections(&site, role))).await
    }

    pub(crate) async fn prepare(&self, types: Arc<Types>, request: Request) -> Result<Operation, Response> {
        check::size(&request.query, &self.store.limits)?;
        let key = (types.key, request.query.clone());
        let document = match self.documents.get(&key).await {
            Some(document) => document,
            None => {
                let (types, query, store) = (types.clone(), key.1.clone(), self.store.clone());
                self.documents.fill(key, move || check::document(&query, &types, &store.limits)).await?
            }
        };
        Ok(Operation::new(types, document, request, &self.store.limits)?)
    }

    pub(crate) async fn run(&self, handle: SiteHandle, operation: Operation, queries_only: bool) -> Response {
        let site = handle.site().clone();
        let run = async move {
            match operation.kind {
                _ if let Some(refusal) = operation.refusal(queries_only) => refusal,
                OperationType::Mutation if operation.is_atomic => {
                    Box::pin(atomic::run(self, handle, operation)).await
                }
                OperationType::Mutation => Box::pin(Execution::new(self, handle).mutation(&operation)).await,
                _ => Execution::new(self, handle).query(&operation).await,
            }
        };
        site.paced(Box::pin(run)).await
    }
}
