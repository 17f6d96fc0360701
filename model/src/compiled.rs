//! A site's collections, compiled once for each version of its definitions.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::Result;
use crate::caller::Role;
use crate::definitions::{Collection, Definitions, Field, OnRemove, no_such_collection};
use crate::filter::Condition;
use crate::limits::Limits;

/// Answers what every request asks: what a name means, how collections are related, and what a role may see.
#[derive(Default)]
pub struct Model {
    collections: IndexMap<String, Compiled, RandomState>,
}

struct Compiled {
    definition: Arc<Collection>,
    /// An error if the server's limits have been lowered since the rule was defined. Then only admins can read.
    visible: Result<Condition>,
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
            let visible = definition.parse_visible(limits);
            let compiled = Compiled { definition, visible, referrers: Vec::new(), ties: Vec::new() };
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
        Self { collections }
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
        collection.fields.iter().filter(move |field| self.shows(field, role))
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
        self.collections.values().flat_map(|it| &it.visible).map(|rule| 256 + rule.pattern_bytes()).sum()
    }

    pub fn visible(&self, collection: &Collection) -> Result<Condition> {
        self.compiled(&collection.name)?.visible.clone()
    }

    fn compiled(&self, name: &str) -> Result<&Compiled> {
        self.collections.get(name).ok_or_else(|| no_such_collection(name))
    }
}
