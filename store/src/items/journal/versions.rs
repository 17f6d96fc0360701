//! An item's earlier versions as they are stored. Each is named by when it was replaced, so names sort by time.

use allot_model::{Draft, FieldKey, Item};
use bson::{DateTime, RawDocument, RawDocumentBuf, raw::cstr, rawdoc};
use jiff::Timestamp;

use super::is_change;
use crate::Result;
use crate::items::{Edit, Partition};
use crate::mongo::{DataKind, Section, clock};

/// What an item was until some write.
pub struct Version {
    pub name: String,
    pub id: String,
    pub until: DateTime,
    pub by: Option<String>,
    pub is_removal: bool,
    /// None says that there was no such item, until a restore brought it back.
    pub(crate) was: Option<Draft>,
    /// Why `was` lacks a value, if one does not convert to its field's present type.
    pub(crate) is_whole: Result<()>,
    /// When the item that it is about was inserted. Another item may have had its id before, or have it later.
    pub(crate) inserted: DateTime,
}

/// Sorts just before the names of the versions that were replaced after an instant's millisecond.
pub(crate) fn names_after(instant: Timestamp) -> String {
    format!("{:011x}", instant.as_millisecond() + 1)
}

impl Partition {
    pub(super) fn leaves_version(&self, old: Option<&Item>, new: Option<&Item>) -> bool {
        old.is_some() && self.collection.history.days > 0 && is_change(old, new) && !self.is_forgotten(old)
    }

    /// The documents to store in the history with some edits.
    pub(in crate::items) async fn versions_of(&self, edits: &[Edit]) -> Result<Vec<RawDocumentBuf>> {
        let kept = edits.iter().filter(|edit| self.leaves_version(edit.old.as_ref(), edit.new.as_ref()));
        self.stored_versions(kept.collect()).await
    }

    /// Notes that the items which a restore brings back were gone until now, so that the restore can be undone.
    pub(in crate::items) async fn note_absences(&self, edits: &[Edit]) -> Result<()> {
        let returning = edits.iter().filter(|edit| edit.old.is_none() && self.collection.history.days > 0);
        self.insert_beside(DataKind::History, self.stored_versions(returning.collect()).await?).await
    }

    async fn stored_versions(&self, edits: Vec<&Edit>) -> Result<Vec<RawDocumentBuf>> {
        if edits.is_empty() || !self.store.keeps_history(&self.site).await? {
            return Ok(Vec::new());
        }
        let (now, batch) = (clock::now(), rand::random::<u32>());
        let stored = |(at, edit): (usize, &Edit)| {
            // So that no restore goes back to the middle of a transaction.
            let until = self.time_of(edit, now);
            let until = self.transaction.as_ref().map_or(until, |transaction| transaction.first_time(until));
            let name = format!("{until:011x}{:013x}{batch:08x}{at:04x}", now.as_microsecond());
            let until = DateTime::from_millis(until);
            let mut stored = rawdoc! {
                "_id": self.version_section().id(&self.site.key, &name),
                "item": edit.item().id(),
                "until": until,
                "expires": until.saturating_add_duration(self.collection.history.duration().unsigned_abs()),
                "removed": edit.new.is_none(),
                "lastField": self.collection.last_settled_field().0,
            };
            self.by.iter().for_each(|by| stored.append(cstr!("by"), by.as_str()));
            match &edit.old {
                Some(old) => stored.append(cstr!("was"), old.bare()),
                None => stored.append(cstr!("inserted"), edit.item().inserted()),
            }
            stored
        };
        Ok(edits.into_iter().enumerate().map(stored).collect())
    }

    /// The millisecond of an edit. That is the new `_updatedDate`, unless an admin or a copy gave one.
    pub(super) fn time_of(&self, edit: &Edit, now: Timestamp) -> i64 {
        let updated = edit.new.as_ref().and_then(|new| new.stored().get_datetime("_updatedDate").ok());
        let lately = self.made_at.as_millisecond()..=now.as_millisecond();
        updated.map(DateTime::timestamp_millis).filter(|it| lately.contains(it)).unwrap_or(*lately.end())
    }

    pub(in crate::items) fn read_version(&self, stored: &RawDocument) -> Result<Version> {
        let (last_field, limits) = (FieldKey(stored.get_i32("lastField")?), &self.store.limits);
        let was = stored.get_document("was").ok().map(|was| Item::new(was.to_owned()));
        let earlier = was.as_ref().map(|was| Draft::of_earlier(was, last_field, &self.collection, limits));
        let (draft, is_whole) = earlier.transpose()?.unzip();
        Ok(Version {
            is_whole: is_whole.unwrap_or(Ok(())).map_err(Into::into),
            inserted: was
                .as_ref()
                .map_or_else(|| stored.get_datetime("inserted"), |was| Ok(was.inserted()))?,
            name: self.version_section().name(&self.site.key, stored.get_str("_id")?).to_owned(),
            id: stored.get_str("item")?.to_owned(),
            until: stored.get_datetime("until")?,
            by: stored.get_str("by").ok().map(str::to_owned),
            is_removal: stored.get_bool("removed")?,
            was: draft,
        })
    }

    /// The same partition, but its queries go to the history.
    pub(in crate::items) fn in_history(&self) -> Self {
        self.of_kind(DataKind::History)
    }

    pub(in crate::items) fn version_section(&self) -> Section<'_> {
        Section::Versions(self.database, &self.collection.key)
    }
}
