//! Puts the cache before one of a query's reads.

use allot_model::Item;
use serde::Serialize;

use super::{partition::Partition, read::Each};
use crate::Result;
use crate::mongo::{Fill, Lookup, Source};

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
        let Some(horizon) = self.horizon.as_deref().filter(|it| it.is_cached() && self.transaction.is_none())
        else {
            return Ok(Some(Missed { each, fill: None }));
        };
        let source =
            Source { cluster: &self.site.storage.cluster, physical: &self.physical, prefix: self.prefix() };
        match self.store.reads.look_up(source, question, horizon).await? {
            Lookup::Miss(fill) => Ok(Some(Missed { each, fill })),
            Lookup::Hit(entry) => {
                for item in &entry.items {
                    if !each(item.clone())? {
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
        let fill = self.fill.take().and_then(|fill| fill.with(&item));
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
