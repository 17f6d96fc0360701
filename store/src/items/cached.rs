//! Puts the cache before one of a query's reads.

use allot_model::Item;
use serde::Serialize;

use super::{partition::Partition, read::Each};
use crate::Result;
use crate::mongo::{Fill, Horizon, Lookup, Question, Source};

/// A read that MongoDB must answer. Each item goes through [`Self::pass`], and then comes [`Self::finish`].
pub(super) struct Missed<'a, 'e> {
    each: Each<'e>,
    fill: Option<Fill<'a>>,
}

impl Partition {
    /// Hands the cache's answer to `each`, or else returns what takes MongoDB's.
    pub(super) async fn cached<'a, 'e>(
        &'a self,
        question: impl Serialize,
        each: Each<'e>,
    ) -> Result<Option<Missed<'a, 'e>>> {
        #[derive(Serialize)]
        struct Whole<T> {
            parts: T,
        }
        let (cache, prefix) = (&self.store.reads, self.prefix());
        let is_cached =
            |horizon: &&Horizon| cache.is_on() && horizon.is_cached() && self.transaction.is_none();
        let Some(horizon) = self.horizon.as_deref().filter(is_cached) else {
            return Ok(Some(Missed { each, fill: None }));
        };
        let parts = (self.physical.identity(), prefix.site, prefix.database, prefix.collection, question);
        let (cluster, text) = (&*self.site.storage.cluster, bson::serialize_to_vec(&Whole { parts })?);
        // Later than a whole answer, which may make this one needless.
        match cache.look_up(Question { cluster, site: prefix.site, text, kept_after: 2 }, horizon).await {
            Lookup::Miss(fill) => {
                let fill = fill.and_then(|fill| fill.of(&Source { physical: &self.physical, prefix }));
                Ok(Some(Missed { each, fill }))
            }
            Lookup::Hit(entry) => {
                for stored in &entry.parts {
                    if !each(Item::shared(stored.clone()))? {
                        break;
                    }
                }
                Ok(None)
            }
        }
    }
}

impl Missed<'_, '_> {
    pub fn pass(&mut self, item: Item) -> Result<bool> {
        let fill = self.fill.take().and_then(|fill| fill.with(item.stored().as_bytes()));
        let goes_on = (self.each)(item)?;
        self.fill = fill.filter(|_| goes_on);
        Ok(goes_on)
    }

    pub fn finish(self) {
        if let Some(fill) = self.fill {
            fill.finish();
        }
    }
}
