//! One caller's handle on one collection.

use std::sync::Arc;

use allot_model::{
    Collection, Column, Direction, Filter, Item, Limits, Order, Parser, Prefix, Purpose, Search, SearchMode,
    Viewer, quoted, refuse,
};
use futures::FutureExt;
use serde_json::Value;

use super::partition::Partition;
use crate::Result;
use crate::site::{Site, SiteHandle, Transaction};

/// MongoDB sorts by at most 32 keys.
const MAX_ORDER_KEYS: usize = 16;

/// Adds the site's prefix and the caller's permissions to every read and write that is made through it.
#[derive(Clone)]
pub struct Items {
    pub(crate) handle: SiteHandle,
    pub(crate) collection: Arc<Collection>,
    pub(crate) transaction: Option<Transaction>,
    /// Whether MongoDB gives each command a request's time limit.
    pub(crate) is_timed: bool,
    /// Set to look up a grant's references, which the caller's permissions do not limit.
    pub(crate) sees_all: bool,
}

impl Items {
    pub fn new(handle: &SiteHandle, collection: &str) -> Result<Self> {
        let collection = handle.view().model.collection(collection)?.clone();
        Ok(Self { handle: handle.clone(), collection, transaction: None, is_timed: true, sees_all: false })
    }

    /// The same items, read and written through a transaction.
    pub fn within(self, transaction: Transaction) -> Self {
        Self { transaction: Some(transaction), ..self }
    }

    /// Another collection's items, for the same caller and in the same transaction.
    pub fn related(&self, collection: &str) -> Result<Self> {
        Ok(Self { collection: self.handle.view().model.collection(collection)?.clone(), ..self.clone() })
    }

    pub(crate) fn untimed(&self) -> Self {
        Self { is_timed: false, ..self.clone() }
    }

    pub(super) fn seeing_all(&self) -> Self {
        Self { sees_all: true, ..self.clone() }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub fn collection(&self) -> &Arc<Collection> {
        &self.collection
    }

    pub fn handle(&self) -> &SiteHandle {
        &self.handle
    }

    pub fn limits(&self) -> &Limits {
        self.handle.limits()
    }

    pub fn column(&self, name: &str) -> Result<Column> {
        Ok(self.viewer().column(&self.collection, name)?)
    }

    pub fn filter(&self, filter: Option<&Value>, purpose: Purpose) -> Result<Filter> {
        let mut parser = Parser::new(self.viewer(), self.limits(), purpose);
        let filter =
            Filter::all(filter.map(|json| parser.filter(&self.collection, json)).transpose()?.flatten());
        let further = filter.references().into_iter().map(|reference| reference.filter.pattern_bytes());
        self.handle.account().hold(filter.pattern_bytes() + further.sum::<usize>())?;
        Ok(filter)
    }

    pub fn search(&self, text: &str, mode: SearchMode) -> Result<Search> {
        let search =
            Parser::new(self.viewer(), self.limits(), Purpose::Read).search(&self.collection, text, mode)?;
        if let Search::Scan(condition) = &search {
            self.handle.account().hold(condition.pattern_bytes())?;
        }
        Ok(search)
    }

    /// With no keys, the best match first if there is a search by the index, and otherwise the newest.
    pub fn order(&self, keys: &[(&str, Direction)], search: Option<&Search>) -> Result<Order> {
        if keys.is_empty() && matches!(search, Some(Search::Indexed(_))) {
            return Ok(Order::by_rank(self.prefix()));
        }
        if keys.len() > MAX_ORDER_KEYS {
            refuse!(LimitExceeded, "orderBy may hold {MAX_ORDER_KEYS} keys.");
        }
        let key = |&(name, direction): &(&str, Direction)| match self.collection.is_sortable_by(name) {
            true => Ok((self.column(name)?, direction)),
            false => {
                refuse!(BadInput, "{} cannot be ordered by {}.", self.collection.name, quoted(name))
            }
        };
        Ok(Order::new(self.prefix(), keys.iter().map(key).collect::<Result<_>>()?))
    }

    /// The next batch of all the items, in the order of their ids. It is empty at the end.
    pub async fn scan(&self, after: Option<&str>) -> Result<Vec<Item>> {
        self.handle.require_admin("export items")?;
        self.partition().scan(after).await
    }

    pub(crate) fn viewer(&self) -> Viewer<'_> {
        let model = &self.handle.view().model;
        if self.sees_all { Viewer::admin(model) } else { Viewer::new(model, self.handle.request()) }
    }

    pub(crate) fn prefix(&self) -> Prefix<'_> {
        Prefix {
            site: &self.handle.site().key,
            database: self.handle.caller().database,
            collection: &self.collection.key,
        }
    }

    /// Where the items lie now.
    pub(crate) fn partition(&self) -> Partition {
        self.partition_at(
            self.transaction.as_ref().map_or_else(|| self.handle.placed(), |within| within.site().clone()),
        )
    }

    fn partition_at(&self, site: Arc<Site>) -> Partition {
        let (store, database) = (self.handle.store().clone(), self.handle.caller().database);
        let query = self.handle.query().inspect(|query| query.reads(&self.collection));
        Partition {
            transaction: self.transaction.clone(),
            time_limit: self.is_timed.then(|| self.limits().request_time()),
            account: Some(self.handle.account().clone()),
            role: self.handle.caller().role,
            by: self.handle.caller().subject.clone(),
            horizon: query.map(|query| query.horizon.clone()),
            ..Partition::new(store, site, database, self.collection.clone())
        }
    }

    /// Counts items that are about to be written against the caller's rate.
    pub(crate) fn admit(&self, count: usize) -> Result<()> {
        self.handle.admit_items(self.transaction.as_ref().map_or(count, |within| within.uncounted(count)))
    }

    /// In a transaction it is not yet known what will be stored, so [`SiteHandle::atomically`] does this.
    pub(crate) fn refund_unwritten<T>(
        &self,
        outcome: Result<T>,
        written: impl FnOnce(&T) -> usize,
    ) -> Result<T> {
        if self.transaction.is_some() { outcome } else { self.handle.refund_unwritten(outcome, written) }
    }

    /// Runs `work` on these items in a transaction, perhaps several times: the one that is open, or one of its own.
    pub(crate) async fn atomically<T, F>(&self, work: impl Fn(Self) -> F + Send + Sync + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        if self.transaction.is_some() {
            return Box::pin(work(self.clone())).await;
        }
        let items = self.clone();
        Box::pin(self.handle.atomically(&[], move |transaction| work(items.clone().within(transaction))))
            .await
    }

    /// Whether a removal under this filter must look its references up in its own transaction. Otherwise "remove it if
    /// nothing refers to it" could take along an item that has just come.
    pub(crate) fn decides_on_dependents(&self, filter: &Filter) -> bool {
        filter.has_reverse() && !self.handle.view().model.ties_to(&self.collection).is_empty()
    }

    /// As [`Self::write`], after this server's other writers of the item that `name` stands for.
    pub(crate) async fn write_in_turn<T, F>(
        &self,
        name: &str,
        work: impl FnOnce(Partition) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let locked = match self.transaction {
            None => Some(self.handle.lock_items(&[(&self.collection.name, name)]).await),
            Some(_) => None,
        };
        self.write(|partition| work(partition).inspect(|_| drop(locked))).await
    }

    /// Runs a write with a permit, or in the transaction, which has one already.
    pub(crate) async fn write<T, F>(&self, work: impl FnOnce(Partition) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        if self.transaction.is_some() {
            return Box::pin(work(self.partition())).await;
        }
        let items = self.clone();
        self.handle.write(move |site| work(items.partition_at(site))).await
    }
}
