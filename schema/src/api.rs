//! The way in: takes a request through its stages, and remembers those that many requests share.

use std::sync::Arc;

use allot_store::{Caller, Code, Result, Store, Visit};
use apollo_compiler::ast::OperationType;

use crate::{
    Failure, Request, Response, atomic,
    cache::Cache,
    check::{self, Document},
    execute::{Execution, Party},
    fixed::{self, FixedSchema},
    operation::Operation,
    operator::{self, OperatorSchema},
    types::{Audience, Types},
};

const TYPES_CACHE_BYTES: u32 = 96 << 20;
const DOCUMENTS_CACHE_BYTES: u32 = 32 << 20;

/// The site API and the operator API.
pub struct Api {
    pub(crate) store: Arc<Store>,
    pub(crate) fixed: FixedSchema,
    pub(crate) operator: OperatorSchema,
    /// What a site with no collections has.
    fixed_types: Arc<Types>,
    operator_types: Arc<Types>,
    types: Cache<Audience, Types>,
    documents: Cache<(Audience, Arc<str>), Document>,
}

impl Api {
    pub fn new(store: Arc<Store>) -> Self {
        let (fixed, operator) = (fixed::schema(), operator::schema(store.clone()));
        Self {
            fixed_types: Arc::new(Types::fixed(&fixed.sdl())),
            operator_types: Arc::new(Types::operator(&operator.sdl())),
            types: Cache::new(TYPES_CACHE_BYTES, |_, types| types.weight()),
            documents: Cache::new(DOCUMENTS_CACHE_BYTES, |(_, query), _| check::weight(query)),
            store,
            fixed,
            operator,
        }
    }

    /// Runs a query or a mutation of the caller's site.
    pub async fn execute(&self, caller: &Arc<Caller>, request: Request) -> Response {
        let queries_only = request.queries_only;
        match self.admit(caller, request).await {
            Ok((visit, operation)) => self.run_for_site(visit, operation, queries_only).await,
            Err(failures) => Response::refused(failures),
        }
    }

    /// Runs a request whose token is an operator's.
    pub async fn execute_operator(&self, request: Request) -> Response {
        let queries_only = request.queries_only;
        match self.prepare(self.operator_types.clone(), request).await {
            Ok(operation) => self.run(Party::Operator, operation, queries_only).await,
            Err(failures) => Response::refused(failures),
        }
    }

    /// The schema of the caller's site, as its role sees it.
    pub async fn sdl(&self, caller: &Arc<Caller>) -> Result<String> {
        let visit = self.store.visit(caller).await?;
        visit.admit()?;
        let types =
            self.types(&visit).await.map_err(|_| Code::Internal.because("The site has no schema."))?;
        Ok(tokio::task::spawn_blocking(move || types.schema.to_string()).await?)
    }

    /// (name, hits, misses) of each cache.
    pub fn cache_counts(&self) -> [(&'static str, u64, u64); 2] {
        [("schemas", self.types.counts()), ("documents", self.documents.counts())]
            .map(|(name, (hits, misses))| (name, hits, misses))
    }

    pub(crate) async fn admit(
        &self,
        caller: &Arc<Caller>,
        request: Request,
    ) -> Result<(Visit, Operation), Vec<Failure>> {
        let visit = self.store.visit(caller).await.and_then(|visit| visit.admit().map(|()| visit));
        let visit = visit.map_err(|error| vec![error.into()])?;
        let types = self.types(&visit).await?;
        let operation = visit.site().paced(self.prepare(types, request)).await?;
        Ok((visit, operation))
    }

    pub(crate) async fn types(&self, visit: &Visit) -> Result<Arc<Types>, Vec<Failure>> {
        let (site, role) = (visit.site(), visit.caller().role);
        let audience = Audience::Site { shape: site.shape, role };
        if let Some(types) = self.types.get(&audience).await {
            return Ok(types);
        }
        let (fixed, site) = (self.fixed_types.clone(), site.clone());
        self.types.fill(audience, move || Ok(fixed.with_collections(&site, role))).await
    }

    pub(crate) async fn prepare(
        &self,
        types: Arc<Types>,
        request: Request,
    ) -> Result<Operation, Vec<Failure>> {
        check::size(&request.query, &self.store.limits).map_err(|error| vec![error.into()])?;
        let key = (types.audience, request.query.clone());
        let document = match self.documents.get(&key).await {
            Some(document) => document,
            None => {
                let (types, query, store) = (types.clone(), key.1.clone(), self.store.clone());
                self.documents.fill(key, move || check::document(&query, &types, &store.limits)).await?
            }
        };
        Operation::new(types, document, request, &self.store.limits).map_err(|error| vec![error.into()])
    }

    pub(crate) async fn run_for_site(
        &self,
        visit: Visit,
        operation: Operation,
        queries_only: bool,
    ) -> Response {
        let site = visit.site().clone();
        site.paced(Box::pin(self.run(Party::Site(visit), operation, queries_only))).await
    }

    async fn run(&self, party: Party, operation: Operation, queries_only: bool) -> Response {
        match (operation.kind, party) {
            (OperationType::Query, party) => Execution::new(self, party).query(&operation).await,
            (OperationType::Mutation, _) if queries_only => {
                let refusal = Code::BadInput.because("A mutation cannot be sent by GET. Use POST.");
                Response { is_refused_mutation: true, ..refusal.into() }
            }
            (OperationType::Mutation, Party::Site(visit)) if operation.is_atomic => {
                Box::pin(atomic::run(&self.store, visit, operation)).await
            }
            (OperationType::Mutation, party) => {
                Box::pin(Execution::new(self, party).mutation(&operation)).await
            }
            (OperationType::Subscription, _) => Code::BadInput
                .because("A subscription needs a WebSocket, with the graphql-transport-ws protocol.")
                .into(),
        }
    }
}
