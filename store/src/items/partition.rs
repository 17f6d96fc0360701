//! One collection's items in one database, where they lie now.

use std::{sync::Arc, time::Duration};

use allot_model::{Collection, Database, Draft, Item, Prefix, Role};
use jiff::Timestamp;

use crate::Result;
use crate::admission::Account;
use crate::mongo::{DataKind, Horizon, PhysicalCollection, clock};
use crate::site::{Site, Store, Transaction, View};

/// Where one collection's items lie. It applies no permissions: [`super::Items`] does that.
#[derive(Clone)]
pub(crate) struct Partition {
    pub store: Arc<Store>,
    pub site: Arc<Site>,
    pub database: Database,
    pub collection: Arc<Collection>,
    pub physical: PhysicalCollection,
    pub transaction: Option<Transaction>,
    /// How long MongoDB may work on one command.
    pub time_limit: Option<Duration>,
    /// Whether writes that would take the site past a quota are refused.
    pub has_quota: bool,
    /// The request that is charged for the work, and its caller's role. A job has no account, and counts as an admin.
    pub account: Option<Account>,
    pub role: Role,
    /// The `sub` that the history names for its writes.
    pub by: Option<String>,
    /// The member that its writes erase.
    pub forgets: Option<String>,
    pub made_at: Timestamp,
    /// Set for a query, whose reads the cache or a near member may answer.
    pub horizon: Option<Arc<Horizon>>,
}

impl Partition {
    pub fn new(store: Arc<Store>, site: Arc<Site>, database: Database, collection: Arc<Collection>) -> Self {
        let physical = site.storage.items(database, &collection.key);
        Self {
            store,
            site,
            database,
            collection,
            physical,
            transaction: None,
            time_limit: None,
            has_quota: true,
            account: None,
            role: Role::Admin,
            by: None,
            forgets: None,
            made_at: clock::now(),
            horizon: None,
        }
    }

    /// The collection of this key, as it is defined and lies for a transaction.
    pub fn within(
        store: &Arc<Store>,
        transaction: Transaction,
        database: Database,
        key: &str,
        by: Option<String>,
    ) -> Result<Self> {
        let site = transaction.site().clone();
        let collection = site.collection_in(database, key)?;
        Ok(Self {
            transaction: Some(transaction),
            by,
            ..Self::new(store.clone(), site, database, collection)
        })
    }

    /// Reads what the site stores beside these items. The cache hears of no writes there.
    pub(super) fn of_kind(&self, kind: DataKind) -> Self {
        Self { physical: self.site.storage[kind].clone(), horizon: None, ..self.clone() }
    }

    pub fn view(&self) -> &View {
        self.site.view(self.database)
    }

    pub fn prefix(&self) -> Prefix<'_> {
        Prefix { site: &self.site.key, database: self.database, collection: &self.collection.key }
    }

    /// The stored form of a draft that keeps every rule, written by a caller of this role.
    pub fn item(&self, mut draft: Draft, role: Role) -> Result<Item> {
        draft.conform(&self.collection, role, &self.store.limits)?;
        Ok(draft.into_item(self.prefix(), &self.collection, &self.store.limits)?)
    }
}
