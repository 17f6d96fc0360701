//! Turns what is asked of a site's definitions into what they will be. Every change of a collection comes this way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::declared_metric::NewMetric;
use super::input::{CollectionChanges, NewCollection};
use super::{Collection, DefinitionLimits, Definitions, OnRemove, TemplateLink, Traffic};
use crate::{Database, Limits, Model, Result, refuse};

/// Who changes a site's definitions, and within which limits.
#[derive(Clone, Copy)]
pub struct Definer<'a> {
    pub database: Database,
    /// The site's.
    pub zone: &'a str,
    pub allowed: DefinitionLimits<'a>,
}

/// What is asked, by names. Removals come first, so that a name can be used again.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub remove: Vec<String>,
    pub create: Vec<NewCollection>,
    pub change: Vec<(String, CollectionChanges)>,
    pub remove_metrics: Vec<String>,
    pub metrics: Vec<NewMetric>,
    pub traffic: Option<Traffic>,
}

/// A checked change to a site's definitions, which is made whole or not at all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Redefinition {
    /// Their keys.
    pub removed: Vec<String>,
    pub created: Vec<Collection>,
    /// While the change is under way, these are in their collections' `next` instead.
    pub changed: Vec<Collection>,
    pub removed_metrics: Vec<String>,
    pub metrics: Vec<NewMetric>,
    pub traffic: Option<Traffic>,
    pub link: Option<TemplateLink>,
}

impl Definer<'_> {
    /// A server of format 1 would take a draft for live.
    pub fn drafts(self) -> bool {
        self.database == Database::Sandbox && self.allowed.is_upgraded
    }
}

impl Redefinition {
    pub fn collections(&self) -> impl Iterator<Item = &Collection> {
        self.created.iter().chain(&self.changed)
    }

    /// Whether a server of format 1 could finish it.
    pub fn is_one_change(&self) -> bool {
        let others =
            self.removed.len() + self.created.len() + self.removed_metrics.len() + self.metrics.len();
        self.changed.len() == 1 && others == 0 && self.traffic.is_none() && self.link.is_none()
    }

    /// Whether it brings a setting that a server of format 1 would drop.
    pub fn needs_format_2(&self) -> bool {
        self.collections().any(Collection::needs_format_2)
            || self.metrics.iter().any(NewMetric::needs_format_2)
            || self.traffic.as_ref().is_some_and(|traffic| !traffic.is_off())
    }

    /// Whether it can be shown at once, since no stored item needs to be looked at, and no other change is under way.
    pub fn is_immediate(&self, current: &Definitions) -> bool {
        self.changed.iter().all(|new| {
            current
                .collection_by_key(&new.key)
                .is_some_and(|old| old.next.is_none() && !new.asks_more_of_items_than(old))
        })
    }
}

impl Definitions {
    pub fn resolve(&self, wanted: &Wanted, definer: Definer<'_>) -> Result<Redefinition> {
        let (mut next, mut removed, mut edits) = (self.clone(), Vec::new(), Vec::new());
        for name in &wanted.remove {
            let collection = next.collection(name)?.clone();
            definer.may_remove(&collection)?;
            next.remove(&collection.key);
            removed.push(collection.key.clone());
        }
        for input in &wanted.create {
            let blank = next.blank(&input.name, definer)?;
            edits.push((
                next.put(blank),
                CollectionChanges { add_fields: input.fields.clone(), ..input.settings() },
            ));
        }
        for (name, changes) in &wanted.change {
            let current = self.collection(name)?;
            definer.may_change(current, changes)?;
            edits.push((current.clone(), changes.clone()));
        }
        for (current, changes) in &edits {
            next.put(current.changed(changes, definer)?);
        }
        next.grant_all(&edits, definer.allowed)?;
        let collections = edits.iter().filter_map(|(current, _)| next.collection_by_key(&current.key));
        let mut created = Vec::from_iter(collections.map(|collection| Collection::clone(collection)));
        let redefinition = Redefinition {
            changed: created.split_off(wanted.create.len()),
            created,
            removed,
            removed_metrics: wanted.remove_metrics.clone(),
            metrics: wanted.metrics.clone(),
            traffic: wanted.traffic.clone().filter(|traffic| *traffic != self.traffic),
            link: None,
        };
        self.require_targets_exist(&redefinition)?;
        self.after(&redefinition, definer.allowed).and(Ok(redefinition))
    }

    /// These definitions as a redefinition leaves them. It is checked again, since they may have changed meanwhile.
    pub fn after(&self, redefinition: &Redefinition, allowed: DefinitionLimits<'_>) -> Result<Self> {
        let mut next = self.clone();
        redefinition.removed.iter().for_each(|key| next.remove(key));
        for created in &redefinition.created {
            if next.key_for(&created.name, allowed.limits)? != created.key {
                refuse!(
                    Conflict,
                    "{} was created and removed by someone else meanwhile. Try again.",
                    created.name
                );
            }
            next.put(created.clone());
        }
        redefinition.changed.iter().for_each(|changed| _ = next.put(changed.clone()));
        next.check_all(redefinition, allowed)?;
        if next.has_drafts() {
            let live = next.live().check_all(redefinition, allowed);
            live.map_err(|error| error.at("Live does not have the sandbox's drafts"))?;
        }
        if let Some(traffic) = &redefinition.traffic {
            next.track(traffic, allowed)?;
        }
        redefinition.removed_metrics.iter().try_for_each(|name| next.remove_metric(name).map(drop))?;
        for metric in &redefinition.metrics {
            let change = metric.change_of(next.metrics.get_in(Database::Live, &metric.name));
            let planned = next.metrics.planned(change, Database::Live, allowed);
            next.metrics.put(planned.map_err(|error| error.at(format_args!("metrics.{}", metric.name)))?);
        }
        next.link = redefinition.link.clone().or(next.link);
        Ok(next)
    }

    fn remove(&mut self, key: &str) {
        for removed in self.collections.extract_if(.., |collection| collection.key == key) {
            *self.removed_collections.entry(removed.name.clone()).or_default() += 1;
        }
        self.webhooks.iter_mut().for_each(|webhook| webhook.collections.retain(|it| it != key));
    }

    fn blank(&self, name: &str, definer: Definer<'_>) -> Result<Collection> {
        let key = self.key_for(name, definer.allowed.limits)?;
        Ok(Collection { name: name.to_owned(), key, draft: definer.drafts(), ..Collection::default() })
    }

    /// For a new collection.
    fn key_for(&self, name: &str, limits: &Limits) -> Result<String> {
        if let Some(other) = self.collections.iter().find(|other| other.name.eq_ignore_ascii_case(name)) {
            let as_draft =
                if other.draft { ", as a draft in the sandbox. Publish or remove that" } else { "" };
            refuse!(AlreadyExists, "There is a collection {} already{as_draft}.", other.name);
        }
        if self.collections.len() >= limits.max_collections {
            refuse!(LimitExceeded, "A site may have {} collections.", limits.max_collections);
        }
        Ok(self
            .removed_collections
            .get(name)
            .map_or(name.to_owned(), |count| format!("{name}~{}", count + 1)))
    }

    /// Grants may go through any collection, as it will be.
    fn grant_all(
        &mut self,
        edits: &[(Arc<Collection>, CollectionChanges)],
        allowed: DefinitionLimits<'_>,
    ) -> Result<()> {
        let granted =
            edits.iter().filter_map(|(it, changes)| Some((&it.name, changes.permissions.grants.as_ref()?)));
        if granted.clone().any(|(_, inputs)| !inputs.is_empty()) {
            // A wrong field is then reported as that, and not as a wrong grant.
            edits.iter().try_for_each(|(it, _)| self.check(self.collection(&it.name)?, allowed))?;
        }
        let mut model = None;
        for (name, inputs) in granted {
            let mut collection = Collection::clone(self.collection(name)?);
            collection.permissions.grants = match inputs.is_empty() {
                true => Vec::new(),
                false => model
                    .get_or_insert_with(|| Model::new(self, allowed.limits))
                    .new_grants(&collection, inputs)?,
            };
            self.put(collection);
        }
        Ok(())
    }

    /// Stored items are brought to a change before its new collections exist.
    fn require_targets_exist(&self, redefinition: &Redefinition) -> Result<()> {
        for collection in redefinition.changed.iter().filter(|it| !it.draft) {
            let is_filled =
                |it: &&super::Field| it.default.is_some() || it.formerly.iter().any(|former| !former.draft);
            let tied = collection.fields.iter().filter(|it| it.on_remove != OnRemove::Keep).filter(is_filled);
            for (field, target) in tied.filter_map(|field| Some((field, field.references.as_ref()?))) {
                if redefinition.created.iter().any(|created| created.name == *target) {
                    let (collection, field) = (&collection.name, &field.name);
                    refuse!(
                        BadInput,
                        "{collection}.{field} must name items of {target}. Create and fill {target} first."
                    );
                }
            }
        }
        Ok(())
    }
}
