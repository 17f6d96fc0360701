//! The collection that an import goes into, and what the import adds to its definition.

use std::sync::Arc;

use allot_model::{Collection, CollectionChanges, Database, ImportKey, NewCollection, NewField, refuse};

use itertools::Itertools;

use crate::catalog::SiteRecord;
use crate::operations::define::{add_collection, definition_limits, plan_collection};
use crate::site::SiteHandle;
use crate::{Error, Result, error};

pub struct ImportTarget {
    pub name: String,
    /// The collection that the file's columns were matched to, if there is one.
    pub existing: Option<Arc<Collection>>,
    pub new_fields: Vec<NewField>,
    pub key: Option<RowKey>,
    /// Whether a row replaces its whole item, rather than the fields that it has.
    pub replaces: bool,
}

/// How rows find their items.
#[derive(Clone, Debug, PartialEq)]
pub enum RowKey {
    /// By the ids in the column with this header. `is_named` if an option named it.
    Id { header: String, is_named: bool },
    /// By the values of the fields of these names.
    Fields(Vec<String>),
}

impl ImportTarget {
    /// The collection as it will be.
    pub(super) fn plan(&self, handle: &SiteHandle) -> Result<Arc<Collection>> {
        match &self.existing {
            None => plan_collection(handle, &self.new_collection()),
            Some(existing) if self.new_fields.is_empty() => Ok(existing.clone()),
            Some(existing) => Ok(self.extended(existing, handle, handle.site())?.into()),
        }
    }

    pub(super) fn require_unchanged(&self, handle: &SiteHandle, site: &SiteRecord) -> Result<()> {
        let is_same = site.key == handle.site().key
            && site.definitions.collection(&self.name).ok() == self.existing.as_ref();
        if is_same { Ok(()) } else { Err(self.overtaken()) }
    }

    /// Adds the collection or its new fields to the record. Returns whether there was anything to add.
    pub(super) fn define(
        &self,
        planned: &Collection,
        handle: &SiteHandle,
        record: &mut SiteRecord,
    ) -> Result<bool> {
        self.require_unchanged(handle, record)?;
        let defined = match &self.existing {
            None => add_collection(handle, record, &self.new_collection(), planned)?,
            Some(_) if self.new_fields.is_empty() => return Ok(false),
            Some(existing) => {
                let extended = self.extended(existing, handle, record)?;
                record.definitions.put(extended)
            }
        };
        if *defined == *planned { Ok(true) } else { Err(self.overtaken()) }
    }

    /// Has the collection remember its first key, or an id column that is named for live. Returns whether that is news.
    pub(super) fn remember_key(&self, database: Database, record: &mut SiteRecord) -> Result<bool> {
        let collection = record.definitions.collection(&self.name)?;
        let (key, overrides) = match &self.key {
            Some(RowKey::Id { header, is_named }) if header != "_id" => {
                (ImportKey::Id(header.clone()), *is_named && database == Database::Live)
            }
            Some(RowKey::Fields(names)) => {
                let keys = names.iter().map(|name| collection.field(name).map(|field| field.key));
                (ImportKey::Fields(keys.try_collect()?), false)
            }
            _ => return Ok(false),
        };
        let is_news = collection.import_key.as_ref().is_none_or(|known| overrides && *known != key)
            && collection.next.is_none();
        if is_news {
            let remembering = Collection { import_key: Some(key), ..Collection::clone(collection) };
            record.definitions.put(remembering);
        }
        Ok(is_news)
    }

    fn new_collection(&self) -> NewCollection {
        NewCollection { name: self.name.clone(), fields: self.new_fields.clone(), ..Default::default() }
    }

    fn extended(&self, existing: &Collection, handle: &SiteHandle, site: &SiteRecord) -> Result<Collection> {
        if existing.next.is_some() {
            refuse!(Conflict, "{} is being changed. Import again when that has ended.", self.name);
        }
        let changes = CollectionChanges { add_fields: self.new_fields.clone(), ..Default::default() };
        Ok(site.definitions.changed_collection(existing, &changes, definition_limits(handle, site))?)
    }

    fn overtaken(&self) -> Error {
        let name = &self.name;
        error!(Conflict, "The definition of {name} changed meanwhile, and nothing was stored. Import again.")
    }
}
