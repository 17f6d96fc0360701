//! One query's use of the cache: how new its reads must be, and whether its whole answer can be given again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use allot_model::{Collection, Prefix, Role};
use parking_lot::Mutex;
use serde::Serialize;

use super::SiteHandle;
use crate::Result;
use crate::mongo::{Fill, Horizon, Lookup, Question, Source};

/// A longer question is not worth looking up.
const MAX_QUESTION_BYTES: usize = 4 << 10;
/// Room for what a response puts around its data.
const ENVELOPE_BYTES: usize = 16;

pub(crate) struct Query {
    pub horizon: Arc<Horizon>,
    /// Set once a rule has used a claim or the time, which another request need not share.
    pub(super) is_bound: AtomicBool,
    collections: Mutex<Vec<Arc<Collection>>>,
}

impl Query {
    pub(super) fn new(handle: &SiteHandle, is_fresh: bool) -> Self {
        let site = handle.site();
        let is_near =
            site.storage.cluster.near.is_some() && handle.caller().role == Role::Visitor && !is_fresh;
        let horizon = Arc::new(if is_near { Horizon::near(site.made) } else { Horizon::exact() });
        Self { horizon, is_bound: false.into(), collections: Mutex::default() }
    }

    /// Call it before any read of the collection's items.
    pub fn reads(&self, collection: &Arc<Collection>) {
        let mut collections = self.collections.lock();
        if collections.iter().all(|known| known.key != collection.key) {
            collections.push(collection.clone());
        }
    }
}

pub enum Cached<'a> {
    /// The JSON of the answer's data.
    Answer(Vec<u8>),
    /// With what takes the answer, if that is worth keeping.
    Missing(Option<Keeper<'a>>),
}

pub struct Keeper<'a> {
    handle: &'a SiteHandle,
    query: &'a Query,
    fill: Fill<'a>,
}

impl SiteHandle {
    /// For a query of nothing but items, before its first read. `fields` is all that it asks.
    pub async fn cached_answer(&self, fields: impl Serialize) -> Result<Cached<'_>> {
        let (site, caller, cache) = (self.site(), self.caller(), &self.store().reads);
        // Each member would need copies of their own, and together they would fill the site's share.
        let Some(query) = self.query().filter(|_| cache.is_on() && caller.role != Role::Member) else {
            return Ok(Cached::Missing(None));
        };
        let who = (caller.database, caller.role, caller.owner(), &caller.roles);
        // Each version of a site has its own answers, so a change of definitions applies at once.
        let Some(text) = short_json((&site.key, site.made, who, fields)) else {
            return Ok(Cached::Missing(None));
        };
        let question = Question { cluster: &site.storage.cluster, site: &site.key, text, kept_after: 1 };
        Ok(match cache.look_up(question, &query.horizon).await {
            Lookup::Miss(fill) => Cached::Missing(fill.map(|fill| Keeper { handle: self, query, fill })),
            Lookup::Hit(entry) => {
                let json = &entry.parts[0];
                self.account().hold(json.len())?;
                let mut copy = Vec::with_capacity(json.len() + ENVELOPE_BYTES);
                copy.extend_from_slice(json);
                Cached::Answer(copy)
            }
        })
    }
}

impl Keeper<'_> {
    /// `json` is the data of an answer that has no errors.
    pub fn keep(self, json: &[u8]) {
        let Some(fill) = self.fill.with(json).filter(|_| !self.query.is_bound.load(Relaxed)) else { return };
        let (site, database) = (self.handle.site(), self.handle.caller().database);
        let fill = self.query.collections.lock().iter().try_fold(fill, |fill, collection| {
            let prefix = Prefix { site: &site.key, database, collection: &collection.key };
            fill.of(&Source { physical: &site.storage.items(database, &collection.key), prefix })
        });
        if let Some(fill) = fill {
            fill.finish();
        }
    }
}

fn short_json(value: impl Serialize) -> Option<Vec<u8>> {
    let mut buffer = [0; MAX_QUESTION_BYTES];
    let mut rest = &mut buffer[..];
    serde_json::to_writer(&mut rest, &value).ok()?;
    let length = MAX_QUESTION_BYTES - rest.len();
    Some(buffer[..length].to_vec())
}
