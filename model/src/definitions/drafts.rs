//! Drafts: the collections, fields and metrics that only the sandbox has, and what a sandbox token may change.

use std::sync::Arc;

use super::input::{CollectionChanges, FieldChange, NewField, PermissionChanges};
use super::{Collection, Definer, Definitions, IndexKind, OnRemove, Wanted};
use crate::{Database, Result, refuse};

impl Definitions {
    /// Whether live has other definitions than the sandbox.
    pub fn has_drafts(&self) -> bool {
        self.collections.iter().any(|it| it.has_drafts()) || self.metrics.iter().any(|metric| metric.draft)
    }

    /// The definitions that live has.
    pub fn live(&self) -> Self {
        let mut live = self.clone();
        live.collections = self.collections.iter().filter_map(|it| it.in_database(Database::Live)).collect();
        live.metrics.retain(|metric| !metric.draft);
        live
    }

    /// Publishes the drafts of the collections of these keys.
    pub fn publishing(&self, keys: &[String]) -> Wanted {
        let collections = keys.iter().filter_map(|key| self.collection_by_key(key));
        let publish = |collection: &Arc<Collection>| {
            let drafts = collection.fields.iter().filter(|field| field.draft || collection.draft);
            let change_fields =
                Vec::from_iter(drafts.map(|it| FieldChange { name: it.name.clone(), ..Default::default() }));
            let is_needed = collection.draft || !change_fields.is_empty();
            let changes = CollectionChanges { publishes: true, change_fields, ..Default::default() };
            is_needed.then(|| (collection.name.clone(), changes))
        };
        Wanted { change: collections.filter_map(publish).collect(), ..Wanted::default() }
    }
}

impl Collection {
    /// None if the database does not have it.
    pub fn in_database(self: &Arc<Self>, database: Database) -> Option<Arc<Self>> {
        match database {
            Database::Live if self.draft => None,
            Database::Live if self.has_drafts() => Some(self.without_drafts().into()),
            _ => Some(self.clone()),
        }
    }

    fn has_drafts(&self) -> bool {
        self.draft
            || self.enforced_fields().any(|it| it.draft || it.formerly.iter().any(|former| former.draft))
    }

    fn without_drafts(&self) -> Self {
        let mut live =
            Self { next: self.next.as_ref().map(|next| next.without_drafts().into()), ..self.clone() };
        live.fields.retain(|field| !field.draft);
        live.fields.iter_mut().for_each(|field| field.formerly.retain(|former| !former.draft));
        live
    }
}

impl Definer<'_> {
    pub(super) fn may_remove(self, collection: &Collection) -> Result<()> {
        if self.database == Database::Sandbox && !collection.draft {
            refuse!(
                Forbidden,
                "A sandbox token cannot remove {}, which live has too. Use a live one.",
                collection.name
            );
        }
        Ok(())
    }

    pub(super) fn may_change(self, collection: &Collection, changes: &CollectionChanges) -> Result<()> {
        if self.database == Database::Live || collection.draft {
            return Ok(());
        }
        let CollectionChanges { label, language, keys, history_days, permissions, .. } = changes;
        let has_settings = label.is_some() || language.is_some() || keys.is_some() || history_days.is_some();
        let mut touched =
            changes.change_fields.iter().map(|change| &change.name).chain(&changes.remove_fields);
        let touches_live = touched.any(|name| collection.field(name).is_ok_and(|field| !field.draft));
        // Without drafts, a new field is live's too.
        let fills_live = |field: &NewField| {
            field.required
                || field.default.is_some()
                || field.index != IndexKind::None
                || field.on_remove != OnRemove::Keep
        };
        // One search index serves all of a collection's fields.
        let is_searched = changes.add_fields.iter().any(|field| field.search_weight.is_some())
            || changes.change_fields.iter().any(|change| change.search_weight.flatten().is_some());
        if has_settings
            || *permissions != PermissionChanges::default()
            || touches_live
            || is_searched
            || !self.drafts() && changes.add_fields.iter().any(fills_live)
        {
            refuse!(
                Forbidden,
                "Live has {} too. A sandbox token can only add fields to it, with no searchWeight, and change or remove \
                 those. Use a live one.",
                collection.name
            );
        }
        Ok(())
    }
}
