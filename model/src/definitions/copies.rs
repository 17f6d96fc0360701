//! What items store for the sake of queries, beside their values, and so whether a change must rewrite them.

use foldhash::HashSet;

use super::collection::Collection;
use super::field::{Field, FieldKey, OnRemove};
use super::slots::IndexSlot;
use crate::text::Form;

#[derive(Eq, Hash, PartialEq)]
enum Copy {
    /// A slot is never kept for other contents.
    Slot(IndexSlot),
    Pairs(FieldKey, Form),
    Form(FieldKey, Form),
    SearchEntries(i32),
    /// One of MongoDB's, by its name and the forms that it is on.
    Index(String, Vec<Form>),
}

impl Collection {
    /// The forms that a field's value is stored in, beside its own.
    pub(crate) fn forms_of(&self, field: &Field) -> impl Iterator<Item = Form> + use<> {
        let text = (field.is_html() && self.search_revision.is_none()).then_some(Form::Text);
        [field.equality(), field.order()].into_iter().chain(text).filter(|form| *form != Form::Value)
    }

    fn copies(&self) -> HashSet<Copy> {
        let mut copies: HashSet<_> = self.slots().map(Copy::Slot).collect();
        for field in &self.fields {
            copies.extend(field.is_paired().then(|| Copy::Pairs(field.key, field.equality())));
            copies.extend(self.forms_of(field).map(|form| Copy::Form(field.key, form)));
        }
        for index in self.custom_indexes() {
            let forms = self.parts(index).into_iter().map(|part| part.form).collect();
            copies.insert(Copy::Index(index.name.clone(), forms));
        }
        copies.extend(self.search_revision.map(Copy::SearchEntries));
        copies
    }

    /// Whether an item that fits `old` may need checking or rewriting to fit this.
    pub fn asks_more_of_items_than(&self, old: &Self) -> bool {
        let is_stricter = |new: &Field| match old.field_by_key(new.key) {
            None => {
                old.source_of(new).is_some()
                    || new.required
                    || new.default.is_some()
                    || new.on_remove != OnRemove::Keep
            }
            Some(old) => {
                let has_lower_max = new.max.is_some() && (old.max.is_none() || new.max < old.max);
                let is_newly_tied = old.on_remove == OnRemove::Keep && new.on_remove != OnRemove::Keep;
                let has_new_rule = new.required && !old.required || new.rules.ask_more_than(&old.rules);
                new.min > old.min || has_lower_max || is_newly_tied || has_new_rule
            }
        };
        // No item has a value of a new field.
        let is_needed = |copy: &Copy| match copy {
            Copy::Pairs(key, _) | Copy::Form(key, _) => old.field_by_key(*key).is_some(),
            _ => true,
        };
        self.fields.iter().any(is_stricter) || self.copies().difference(&old.copies()).any(is_needed)
    }

    /// Whether a change is under way that its items must be brought to.
    pub fn is_being_refitted(&self) -> bool {
        self.next.as_ref().is_some_and(|next| next.asks_more_of_items_than(self))
    }

    /// Whether items written under this definition may hold values or copies that `new` has no use for.
    pub fn stores_more_than(&self, new: &Self) -> bool {
        self.enforced_fields().any(|old| new.field_by_key(old.key).is_none())
            || self.enforced().any(|old| !old.copies().is_subset(&new.copies()))
    }
}
