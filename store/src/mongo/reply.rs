//! Reads the items in a cursor's reply without copying them.

use allot_model::Item;
use bson::RawBsonRef;
use bytes::Bytes;
use mongodb::raw_batch_cursor::RawBatch;

use crate::{Error, Result};

struct Reply(RawBatch);

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        self.0.as_raw_document().as_bytes()
    }
}

pub(crate) fn items_in(batch: RawBatch) -> Result<Vec<Item>> {
    let place = |stored: bson::error::Result<RawBsonRef<'_>>| {
        let stored = stored?.as_document().ok_or_else(|| Error::internal("a cursor gave no document"))?;
        let start = stored.as_bytes().as_ptr().addr() - batch.as_raw_document().as_bytes().as_ptr().addr();
        Ok(start..start + stored.as_bytes().len())
    };
    let places = batch.doc_slices()?.into_iter().map(place).collect::<Result<Vec<_>>>()?;
    let reply = Bytes::from_owner(Reply(batch));
    Ok(places.into_iter().map(|place| Item::shared(reply.slice(place))).collect())
}
