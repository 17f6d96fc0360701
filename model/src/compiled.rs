//! A site's collections, compiled once for each version of its definitions.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::Value;

use crate::Result;
use crate::caller::Role;
use crate::definitions::{Collection, Definitions, Field, OnRemove, no_such_collection};
use crate::filter::Filter;
use crate::limits::Limits;
use crate::permissions::{Bindings, Request, is_bound};

/// Answers what every request asks: what a name means, how collections are related, and what a role may see.
#[derive(Default)]
pub struct Model {
    collections: IndexMap<String, Compiled, RandomState>,
}

struct Compiled {
    definition: Arc<Collection>,
    /// None if it depends on the request. An error if the server's limits have been lowered since the rule was defined,
    /// and then only admins can read.
    visible: Option<Result<Filter>>,
    /// Each grant's `where`, with names.
    grant_filters: Vec<Result<Option<Value>>>,
    /// The references to this collection that have a `reverse`: the positions of their collections and fields.
    referrers: Vec<(usize, usize)>,
    ties: Vec<Tie>,
}

/// A reference whose `onRemove` is not KEEP, as the collection that it refers to sees it.
pub struct Tie {
    pub from: Arc<Collection>,
    pub reference: Field,
    pub on_remove: OnRemove,
}

/// A field that lists the items of `from` whose `reference` names the item that has the field.
pub struct ReverseField<'a> {
    pub name: &'a str,
    pub from: &'a Collection,
    pub reference: &'a Field,
}

impl Model {
    pub fn new(definitions: &Definitions, limits: &Limits) -> Self {
        let mut collections = IndexMap::default();
        for definition in definitions.collections.iter().cloned() {
            let is_fixed =
                definition.permissions.visible.as_ref().is_none_or(|visible| !is_bound(&visible.0));
            let visible = is_fixed.then(|| definition.parse_visible(Bindings::Samples, limits));
            let compiled = Compiled {
                definition,
                visible,
                grant_filters: Vec::new(),
                referrers: Vec::new(),
                ties: Vec::new(),
            };
            collections.insert(compiled.definition.name.clone(), compiled);
        }
        for (from, collection) in definitions.collections.iter().enumerate() {
            for (at, field) in
                collection.fields.iter().enumerate().filter(|(_, field)| field.reverse.is_some())
            {
                if let Some(target) = field.references.as_ref().and_then(|name| collections.get_mut(name)) {
                    target.referrers.push((from, at));
                }
            }
            for (reference, target) in collection.tied_fields() {
                // A rule that may yet be refused must remove and clear nothing.
                let is_shown = collection.field_by_key(reference.key) == Some(reference);
                let on_remove = if is_shown { reference.on_remove } else { OnRemove::Restrict };
                if let Some(target) = collections.get_mut(target) {
                    target.ties.push(Tie {
                        from: collection.clone(),
                        reference: reference.clone(),
                        on_remove,
                    });
                }
            }
        }
        let mut model = Self { collections };
        for (at, collection) in definitions.collections.iter().enumerate() {
            let filters = collection.permissions.grants.iter().map(|grant| grant.filter.as_ref());
            let named =
                filters.map(|filter| filter.map(|it| model.with_names(collection, &it.0)).transpose());
            model.collections[at].grant_filters = named.collect();
        }
        model
    }

    pub fn collection(&self, name: &str) -> Result<&Arc<Collection>> {
        Ok(&self.compiled(name)?.definition)
    }

    /// The collections that a role may read or write in some way, in the order of their creation.
    pub fn collections(&self, role: Role) -> impl Iterator<Item = &Arc<Collection>> {
        self.collections.values().map(|it| &it.definition).filter(move |it| it.is_usable_by(role))
    }

    /// Whether a role may see a field. To see a reference, it must be able to read the collection referred to.
    pub fn shows(&self, field: &Field, role: Role) -> bool {
        let is_readable = |target: &String| self.collection(target).is_ok_and(|it| it.is_readable_by(role));
        role == Role::Admin || !field.private && field.references.as_ref().is_none_or(is_readable)
    }

    /// The fields that a role may see.
    pub fn fields<'a>(&self, collection: &'a Collection, role: Role) -> impl Iterator<Item = &'a Field> {
        collection.fields_in_order().filter(move |field| self.shows(field, role))
    }

    /// The reverse fields that a role may see.
    pub fn reverse_fields(
        &self,
        collection: &Collection,
        role: Role,
    ) -> impl Iterator<Item = ReverseField<'_>> {
        let referrers = self.collections.get(&collection.name).into_iter().flat_map(|it| &it.referrers);
        referrers.filter_map(move |&(from, at)| {
            let from = &*self.collections[from].definition;
            let reference = &from.fields[at];
            let name = reference.reverse.as_deref()?;
            (from.is_readable_by(role) && self.shows(reference, role)).then_some(ReverseField {
                name,
                from,
                reference,
            })
        })
    }

    pub fn ties_to(&self, collection: &Collection) -> &[Tie] {
        self.collections.get(&collection.name).map_or(&[], |it| &it.ties)
    }

    /// Roughly the most memory that it takes beside the definitions, in bytes.
    pub fn weight(&self) -> usize {
        let visible = self.collections.values().flat_map(|it| it.visible.iter().flatten());
        let grants = self.collections.values().flat_map(|it| it.grant_filters.iter().flatten().flatten());
        // A parsed filter is kept twice, and takes many times its text.
        visible.map(|rule| 256 + rule.pattern_bytes()).chain(grants.map(|it| 40 * it.to_string().len())).sum()
    }

    /// A claim that is missing or of the wrong type hides every item.
    pub(crate) fn visible(&self, collection: &Collection, request: Request<'_>) -> Result<Filter> {
        let bound =
            || Ok(collection.parse_visible(Bindings::Of(request), request.limits).unwrap_or(Filter::NOTHING));
        self.compiled(&collection.name)?.visible.clone().unwrap_or_else(bound)
    }

    pub(crate) fn named_filter(&self, collection: &Collection, grant: usize) -> Result<Option<&Value>> {
        self.compiled(&collection.name)?.grant_filters[grant]
            .as_ref()
            .map(Option::as_ref)
            .map_err(Clone::clone)
    }

    fn compiled(&self, name: &str) -> Result<&Compiled> {
        self.collections.get(name).ok_or_else(|| no_such_collection(name))
    }
}
