//! Anyone but an admin may add a reference only to an item that they can read. Otherwise they could put their own
//! items into the lists of another's.

use allot_model::{Field, FieldKey, Filter, elements, quoted};
use bson::Bson;
use foldhash::{HashMap, HashSet};

use super::{input::Input, patch::Patch};
use crate::{Error, Result, error, items::handle::Items};

impl Items {
    /// Turns each input that refers to an item which the caller cannot read into its refusal.
    pub(super) async fn check_references(&self, inputs: &mut [Result<Input>]) -> Result<()> {
        let given = inputs.iter().flatten().flat_map(Input::given_values);
        let unreadable = self.unreadable(given.collect()).await?;
        for result in inputs.iter_mut().filter(|_| !unreadable.is_empty()) {
            let mut given = result.iter().flat_map(Input::given_values);
            let refusal = given.find_map(|(key, value)| {
                let id =
                    ids(value).find(|id| unreadable.get(&key).is_some_and(|hidden| hidden.contains(*id)))?;
                Some(no_such_target(id).at(self.place(&self.collection.field_by_key(key)?.name)))
            });
            drop(given);
            if let Some(refusal) = refusal {
                *result = Err(refusal);
            }
        }
        Ok(())
    }

    /// The patch, which then refuses to add such a reference to an item that does not have it already.
    pub(super) async fn with_references_checked(&self, mut patch: Patch) -> Result<Patch> {
        let unreadable = self.unreadable(patch.added_values().collect()).await?;
        patch.forbid(unreadable);
        Ok(patch)
    }

    /// Refuses a filter that excludes items by a reference to a hidden item. It would not match that reference, and so
    /// exclude nothing.
    pub(crate) async fn require_exclusions_readable(&self, filter: &Filter) -> Result<()> {
        for (target, excluded) in filter.excluding_ids(false) {
            let excluded = Vec::from_iter(excluded.iter().filter_map(Bson::as_str));
            let found = self.related(target)?.get(&excluded).await?;
            let found: HashSet<_> = found.iter().map(|item| item.id()).collect();
            if let Some(id) = excluded.iter().find(|id| !found.contains(**id)) {
                return Err(no_such_target(id).at("The filter"));
            }
        }
        Ok(())
    }

    /// Of the ids in these values, by field, those that name no item for the caller.
    async fn unreadable(&self, values: Vec<(FieldKey, &Bson)>) -> Result<HashMap<FieldKey, HashSet<String>>> {
        let mut unreadable = HashMap::default();
        for Field { key, references, .. } in
            self.collection.fields.iter().filter(|_| !self.handle.caller().is_admin())
        {
            let Some(target) = references else { continue };
            let of_field = values.iter().filter(|(field, _)| field == key);
            let mut wanted: HashSet<_> = of_field.flat_map(|(_, value)| ids(value)).collect();
            if wanted.is_empty() {
                continue;
            }
            if wanted.len() > self.limits().max_returned_items {
                return Err(self.limits().too_many_items().into());
            }
            for found in self.related(target)?.get(&Vec::from_iter(wanted.iter().copied())).await? {
                wanted.remove(found.id());
            }
            unreadable
                .extend((!wanted.is_empty()).then(|| (*key, wanted.into_iter().map(String::from).collect())));
        }
        Ok(unreadable)
    }
}

pub(super) fn ids(value: &Bson) -> impl Iterator<Item = &str> {
    elements(value).iter().filter_map(Bson::as_str)
}

/// The same error is given for a hidden item as for one that does not exist.
pub(crate) fn no_such_target(id: &str) -> Error {
    error!(NotFound, "There is no item {} to refer to.", quoted(id))
}
