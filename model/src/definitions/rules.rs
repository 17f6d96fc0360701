//! What makes a collection's definition valid.

use foldhash::HashMap;
use itertools::Itertools;

use super::collection::Collection;
use super::field::{Field, FieldType, IndexKind, OnRemove};
use super::{Definitions, Redefinition};
use crate::caller::{Access, Role};
use crate::limits::Limits;
use crate::permissions::Bindings;
use crate::{Result, quoted, refuse};

const MAX_NAME_LENGTH: usize = 64;
const MAX_PATTERNS: usize = 16;
const MAX_SEARCH_WEIGHT: i32 = 10;

/// The limits on a site's definitions. Shared storage allows fewer indexes.
#[derive(Clone, Copy)]
pub struct DefinitionLimits<'a> {
    pub limits: &'a Limits,
    pub is_shared: bool,
    /// False while a server of format 1 runs. Then a new field's defaults are those that it knows.
    pub is_upgraded: bool,
}

/// Whether a collection or a field may have this name.
pub fn is_legal_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn check_name(name: &str) -> Result<()> {
    if !is_legal_name(name) {
        refuse!(
            BadInput,
            "{} is not a legal name: a letter, then letters, digits and underscores, {MAX_NAME_LENGTH} at most.",
            quoted(name)
        );
    }
    Ok(())
}

fn check_field_name(name: &str) -> Result<()> {
    if name == "id" {
        refuse!(BadInput, "No field can be named id, since client caches key on it. Every item has an _id.");
    }
    check_name(name)
}

fn check_label(label: Option<&String>, limits: &Limits) -> Result<()> {
    if label.is_some_and(|label| label.len() > limits.max_name_bytes) {
        refuse!(LimitExceeded, "A label may have {} bytes.", limits.max_name_bytes);
    }
    Ok(())
}

impl Definitions {
    /// Checks the collections that a redefinition has put in, and all that concerns several.
    pub(super) fn check_all(&self, redefinition: &Redefinition, allowed: DefinitionLimits<'_>) -> Result<()> {
        for collection in redefinition.collections().filter_map(|it| self.collection_by_key(&it.key)) {
            self.check(collection, allowed)?;
        }
        for collection in self.collections.iter().filter(|_| !redefinition.removed.is_empty()) {
            for field in collection.enforced_fields() {
                if let Some(target) = field.references.as_ref().filter(|it| self.collection(it).is_err()) {
                    let place =
                        if collection.draft || field.draft { ", a draft in the sandbox," } else { "" };
                    refuse!(
                        BadInput,
                        "{}.{}{place} refers to {target}. Remove that field first.",
                        collection.name,
                        field.name
                    );
                }
            }
        }
        self.check_field_names_differ()?;
        self.check_grants(allowed.limits)
    }

    pub(super) fn check(&self, collection: &Collection, allowed: DefinitionLimits<'_>) -> Result<()> {
        let (name, limits) = (&collection.name, allowed.limits);
        check_name(name)?;
        check_label(collection.label.as_ref(), limits)?;
        if collection.fields.len() > limits.max_fields {
            refuse!(LimitExceeded, "A collection may have {} fields.", limits.max_fields);
        }
        if collection.permissions.insert == Access::Owner {
            refuse!(
                BadInput,
                "{name}: insert cannot be OWNER, since a new item has no owner yet. Use MEMBER."
            );
        }
        if collection.fields.iter().filter(|field| field.rules.pattern.is_some()).count() > MAX_PATTERNS {
            refuse!(LimitExceeded, "A collection may have {MAX_PATTERNS} fields with a pattern.");
        }
        for field in &collection.fields {
            check_field_name(&field.name)?;
            self.check_field(field, collection, limits)
                .map_err(|error| error.at(format_args!("{name}.{}", field.name)))?;
        }
        if !collection.indexes.iter().all(|index| collection.has_fields_of(index)) {
            refuse!(BadInput, "{name}: A key has a field that is not there.");
        }
        collection.check_indexes(allowed)?;
        collection
            .parse_visible(Bindings::Samples, limits)
            .map_err(|error| error.at(format_args!("{name}: permissions.visible")))?;
        Ok(())
    }

    fn check_field(&self, field: &Field, collection: &Collection, limits: &Limits) -> Result<()> {
        check_label(field.label.as_ref(), limits)?;
        match (field.kind, &field.references) {
            (FieldType::Reference, None) => refuse!(BadInput, "A REFERENCE needs `references`."),
            (FieldType::Reference, Some(target)) if self.collection(target).is_err() => {
                refuse!(BadInput, "It refers to {}, and there is no such collection yet.", quoted(target))
            }
            (FieldType::Reference, _) => {
                field.reverse.iter().try_for_each(|reverse| check_field_name(reverse))?
            }
            (_, None) if field.reverse.is_none() && field.on_remove == OnRemove::Keep => {}
            _ => refuse!(BadInput, "Only a REFERENCE can have `references`, `reverse` or `onRemove`."),
        }
        if field.required && field.on_remove == OnRemove::Clear {
            refuse!(BadInput, "It is required, so its onRemove cannot be CLEAR.");
        }
        match field.search_weight {
            Some(_) if field.kind != FieldType::String || field.private => {
                refuse!(BadInput, "Only a STRING that is not private can have a searchWeight.")
            }
            None | Some(1..=MAX_SEARCH_WEIGHT) => {}
            Some(weight) => refuse!(BadInput, "A searchWeight is 1 to {MAX_SEARCH_WEIGHT}, not {weight}."),
        }
        match field.index {
            IndexKind::Sorted | IndexKind::Unique if field.kind == FieldType::Json => {
                refuse!(BadInput, "JSON cannot be indexed.")
            }
            IndexKind::Unique if field.list => refuse!(BadInput, "A list cannot be UNIQUE."),
            _ => {}
        }
        match (&field.min, &field.max) {
            (None, None) => {}
            _ if !field.kind.is_number() && field.kind != FieldType::String => {
                refuse!(BadInput, "Only numbers and strings can have a min or a max.")
            }
            (Some(min), Some(max)) if min > max => {
                refuse!(BadInput, "Its min, {min}, is above its max, {max}.")
            }
            _ => {}
        }
        if (field.rules.format.is_some() || field.rules.pattern.is_some()) && field.kind != FieldType::String
        {
            refuse!(BadInput, "Only a STRING can have a format or a pattern.");
        }
        if let Some(pattern) = &field.rules.pattern {
            pattern.check([]).map_err(|error| error.at("pattern"))?;
        }
        for choice in field.rules.choices().into_iter().flatten() {
            let checked = field.parse(choice, limits).and_then(|choice| field.check_each(&choice));
            checked.map_err(|error| error.at("oneOf"))?;
        }
        if field.default.is_some() {
            let checked = field.default_value(limits).and_then(|default| field.check(Some(&default)));
            checked.map_err(|error| error.at("default"))?;
        } else if field.required
            && !field.is_writable_by(Role::Member)
            && collection.permissions.insert.admits(Role::Member)
        {
            refuse!(
                BadInput,
                "It is required, and some who may insert cannot write it, so it needs a default."
            );
        }
        Ok(())
    }

    /// A collection's own fields share their names with the reverse fields that others add to it.
    fn check_field_names_differ(&self) -> Result<()> {
        let mut taken = HashMap::default();
        for collection in &self.collections {
            let shown =
                collection.fields.iter().flat_map(|field| names_taken(collection, field)).collect_vec();
            let next = collection
                .next
                .iter()
                .flat_map(|next| &next.fields)
                .flat_map(|it| names_taken(collection, it));
            for (place, is_draft) in
                shown.iter().copied().chain(next.filter(|it| shown.iter().all(|old| old.0 != it.0)))
            {
                if let Some(was_draft) = taken.insert(place, is_draft) {
                    let hint = if was_draft || is_draft { " One is a draft in the sandbox." } else { "" };
                    refuse!(AlreadyExists, "{} would have two fields named {}.{hint}", place.0, place.1);
                }
            }
        }
        Ok(())
    }
}

/// The (collection, field name) pairs that a field uses: its own, and its reverse field's. Each says if it is a draft.
fn names_taken<'a>(
    collection: &'a Collection,
    field: &'a Field,
) -> impl Iterator<Item = ((&'a String, &'a String), bool)> {
    let names = [(&collection.name, &field.name)]
        .into_iter()
        .chain(field.references.as_ref().zip(field.reverse.as_ref()));
    names.map(|name| (name, collection.draft || field.draft))
}
