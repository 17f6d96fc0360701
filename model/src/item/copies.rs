//! What a stored item holds beside its values, for indexes and for comparing text.

use std::collections::BTreeMap;

use bson::{Bson, Document, RawBsonRef};
use itertools::Itertools;

use super::column::{FORMS, PAIRS, Place, pair};
use super::value::{elements, identity};
use super::{draft::Draft, stored::Item};
use crate::definitions::{Collection, CompoundIndex, FieldKey};
use crate::{Result, text::Form};

/// The copies of fields that were added after this server last heard of the collection, which it cannot make.
#[derive(Clone, Debug, Default)]
pub struct NewerCopies {
    pairs: Vec<Bson>,
    forms: Document,
}

impl NewerCopies {
    pub(super) fn of(item: &Item, collection: &Collection) -> Result<Self> {
        let pairs = item.stored().get_array(PAIRS).into_iter().flatten().flatten();
        let is_newer = |pair: &RawBsonRef<'_>| {
            pair.as_document().and_then(|pair| pair.get_i32("k").ok()) > Some(collection.last_field.0)
        };
        let mut forms = Document::new();
        for (name, value) in item.stored().get_document(FORMS).into_iter().flatten().flatten() {
            if Form::field_of(name.as_str()) > Some(collection.last_field) {
                forms.insert(name.as_str(), Bson::try_from(value)?);
            }
        }
        Ok(Self { pairs: pairs.filter(is_newer).map(Bson::try_from).try_collect()?, forms })
    }
}

/// What a key's slot holds. MongoDB compares such documents member by member, and puts the shorter one first.
pub fn key_value(values: impl IntoIterator<Item = Bson>) -> Bson {
    Document::from_iter(values.into_iter().enumerate().map(|(at, value)| (at.to_string(), value))).into()
}

impl Draft {
    /// The slots, the forms of text, and the pairs with the search entries. While the definition changes, those of both.
    pub(super) fn copies(&self, collection: &Collection) -> Document {
        let (mut slots, mut forms, mut pairs) = (BTreeMap::new(), Document::new(), Vec::new());
        pairs.extend(self.owner.iter().map(|owner| Bson::from(pair(FieldKey::OWNER, owner))));
        for definition in collection.enforced() {
            for field in &definition.fields {
                let Some(value) = self.values.get(&field.key) else {
                    slots.extend(field.slot.filter(|slot| !slot.is_unique()).map(|slot| (slot, Bson::Null)));
                    continue;
                };
                for form in definition.forms_of(field) {
                    forms.extend(form.name(field.key).map(|name| (name, form.of(value))));
                }
                let stored =
                    |form: Form| form.name(field.key).and_then(|name| forms.get(name)).unwrap_or(value);
                if let Some(slot) = field.slot {
                    slots.insert(
                        slot,
                        stored(if slot.is_unique() { field.equality() } else { field.order() }).clone(),
                    );
                }
                if field.is_paired() {
                    let values = elements(stored(field.equality())).iter();
                    pairs.extend(values.map(|value| pair(field.key, value).into()));
                }
            }
            slots.extend(definition.keys().filter_map(|key| Some((key.slot?, self.in_key(definition, key)))));
        }
        let searches = collection.enforced().dedup_by(|old, new| old.search_revision == new.search_revision);
        let entries = searches.flat_map(|definition| definition.search_entries(&self.values)).map(Bson::from);
        let pairs = pairs
            .into_iter()
            .unique_by(identity)
            .chain(self.newer.pairs.clone())
            .chain(entries)
            .collect_vec();
        forms.extend(self.newer.forms.clone());

        let mut copies =
            Document::from_iter(slots.into_iter().map(|(slot, value)| (slot.to_string(), value)));
        copies.extend((!forms.is_empty()).then(|| (FORMS.to_owned(), forms.into())));
        copies.extend((!pairs.is_empty()).then(|| (PAIRS.to_owned(), pairs.into())));
        copies
    }

    /// An item that lacks a value of a unique key must be listed, but collide with none. So its id follows its values.
    fn in_key(&self, collection: &Collection, key: &CompoundIndex) -> Bson {
        let parts = collection.parts(key).into_iter();
        let mut values = parts.map(|part| part.form.of(&self.at(&part.column.place))).collect_vec();
        if key.unique && values.contains(&Bson::Null) {
            values.push(self.id.as_str().into());
        }
        key_value(values)
    }

    fn at(&self, place: &Place) -> Bson {
        match place {
            Place::Id => self.id.as_str().into(),
            Place::Created => self.created.into(),
            Place::Updated => self.updated.into(),
            Place::Revision => self.revision.into(),
            Place::Owner | Place::OwnerSeenBy(_) => self.owner.clone().into(),
            Place::Field(key) => self.values.get(key).cloned().into(),
        }
    }
}
