//! The collection that an import goes into, and what the import adds to its definition.

use std::sync::Arc;

use allot_model::{
    Collection, CollectionChanges, Database, ImportKey, NewCollection, NewField, Redefinition, Wanted, refuse,
};

use itertools::Itertools;

use crate::catalog::SiteRecord;
use crate::operations::define::{resolve, shown};
use crate::operations::redefine::Prepared;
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
        let (site, redefinition) = (handle.site(), self.redefinition(handle, handle.site())?);
        let collection = redefinition.collections().next();
        shown(
            handle,
            &collection.map_or(site.definitions.clone(), |it| site.definitions.with(it)),
            &self.name,
        )
    }

    pub(super) fn require_unchanged(&self, handle: &SiteHandle, site: &SiteRecord) -> Result<()> {
        let present = site
            .definitions
            .collection(&self.name)
            .ok()
            .and_then(|it| it.in_database(handle.caller().database));
        if site.key == handle.site().key && present == self.existing { Ok(()) } else { Err(self.overtaken()) }
    }

    /// Adds the collection or its new fields to the record. Returns whether there was anything to add.
    pub(super) fn define(
        &self,
        planned: &Collection,
        handle: &SiteHandle,
        prepared: &Prepared<'_>,
        record: &mut SiteRecord,
    ) -> Result<bool> {
        self.require_unchanged(handle, record)?;
        if self.existing.is_some() && self.new_fields.is_empty() {
            return Ok(false);
        }
        prepared.show(handle.store(), record, &|site| self.redefinition(handle, site))?;
        if *shown(handle, &record.definitions, &self.name)? == *planned {
            Ok(true)
        } else {
            Err(self.overtaken())
        }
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

    pub(super) fn redefinition(&self, handle: &SiteHandle, site: &SiteRecord) -> Result<Redefinition> {
        let (name, fields, mut wanted) = (self.name.clone(), self.new_fields.clone(), Wanted::default());
        match &self.existing {
            None => wanted.create.push(NewCollection { name, fields, ..Default::default() }),
            Some(_) if fields.is_empty() => return Ok(Redefinition::default()),
            Some(existing) if existing.next.is_some() => {
                refuse!(Conflict, "{name} is being changed. Import again when that has ended.")
            }
            Some(_) => {
                wanted.change.push((name, CollectionChanges { add_fields: fields, ..Default::default() }))
            }
        }
        resolve(handle, site, &wanted)
    }

    pub(super) fn overtaken(&self) -> Error {
        let name = &self.name;
        error!(Conflict, "The definition of {name} changed meanwhile, and nothing was stored. Import again.")
    }
}
