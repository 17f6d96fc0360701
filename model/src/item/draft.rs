//! An item taken apart to be changed, the rules that it must keep, and its stored form.

use std::collections::BTreeMap;

use bson::{Bson, DateTime, Document, RawDocumentBuf, doc};

use super::column::Place;
use super::copies::NewerCopies;
use super::prefix::Prefix;
use super::stored::{INSERTED, Item};
use super::value::identity;
use crate::caller::Role;
use crate::definitions::{Collection, Field, FieldKey, FormerType};
use crate::limits::{Limits, MAX_STORED_ITEM_BYTES};
use crate::{Error, Result, refuse};

#[derive(Clone, Debug)]
pub struct Draft {
    pub id: String,
    pub created: DateTime,
    pub updated: DateTime,
    /// When the item really came into its database. An admin can give any `created`, and a copy keeps that.
    pub inserted: DateTime,
    pub owner: Option<String>,
    pub revision: i32,
    /// A null is absent.
    pub values: BTreeMap<FieldKey, Bson>,
    pub newer: NewerCopies,
}

impl Draft {
    /// Drops the values of removed fields.
    pub fn of(item: &Item, collection: &Collection) -> Result<Self> {
        let row = item.row();
        let date = |place| row.at(place).and_then(|date| date.as_datetime()).unwrap_or(DateTime::MIN);
        let defined: foldhash::HashSet<_> = collection.enforced_fields().map(|field| field.key).collect();
        let mut values = BTreeMap::new();
        for key in row.field_keys().filter(|key| *key > collection.last_field || defined.contains(key)) {
            values.extend(
                row.at(&Place::Field(key)).map(Bson::try_from).transpose()?.map(|value| (key, value)),
            );
        }
        Ok(Self {
            id: item.id().to_owned(),
            created: date(&Place::Created),
            updated: date(&Place::Updated),
            inserted: item.inserted(),
            owner: row.at(&Place::Owner).and_then(|owner| owner.as_str()).map(str::to_owned),
            revision: row.at(&Place::Revision).and_then(|revision| revision.as_i32()).unwrap_or(1),
            newer: NewerCopies::of(item, collection)?,
            values,
        })
    }

    /// For an item that was put aside while `last_field` was the last. Later fields get what the stored items got. A value
    /// that does not convert to its field's present type is left out, and the second part says why.
    pub fn of_earlier(
        item: &Item,
        last_field: FieldKey,
        collection: &Collection,
        limits: &Limits,
    ) -> Result<(Self, Result<()>)> {
        let (mut draft, row, mut is_whole) = (Self::of(item, collection)?, item.row(), Ok(()));
        for field in collection.fields.iter().filter(|field| field.key > last_field) {
            let stored = |(at, former): (usize, &FormerType)| Some((at, row.at(&Place::Field(former.key))?));
            let value = match field.formerly.iter().enumerate().rev().find_map(stored) {
                _ if draft.values.contains_key(&field.key) => continue,
                Some((since, value)) => field.converted(value.try_into()?, since, limits),
                None if field.formerly.first().is_some_and(|first| first.key <= last_field) => continue,
                None => field.first_default_value(limits),
            };
            match value {
                Ok(value) => draft.set(field.key, value),
                Err(error) => is_whole = Err(error.at(format_args!("{}.{}", collection.name, field.name))),
            }
        }
        Ok((draft, is_whole))
    }

    /// The item as the API shows it, with no site and no copies for indexes.
    pub fn shown(self) -> Result<Item> {
        let key = doc! {"_id": &self.id};
        Ok(Item::new(self.into_document(key, 0).try_into()?))
    }

    pub fn set(&mut self, key: FieldKey, value: Bson) {
        match value {
            Bson::Null => self.values.remove(&key),
            value => self.values.insert(key, value),
        };
    }

    /// Whether both have the same values, owner and date of creation.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_alike = |(a, b): (&Bson, &Bson)| a == b || identity(a) == identity(b);
        (&self.owner, self.created) == (&other.owner, other.created)
            && self.values.keys().eq(other.values.keys())
            && self.values.values().zip(other.values.values()).all(is_alike)
    }

    /// Call this for a caller's write, and not for one that only updates the copies for indexes.
    pub fn bump_revision(&mut self, revision: i32) {
        self.revision = revision.saturating_add(1);
    }

    /// Gives fields that are being added their values, and refuses an item that breaks a rule.
    pub fn conform(&mut self, collection: &Collection, role: Role, limits: &Limits) -> Result<()> {
        match self.fit(collection, limits) {
            Err((field, _)) if field.private && role != Role::Admin => {
                refuse!(Conflict, "The definition of {} is being changed. Try again.", collection.name)
            }
            fitted => {
                fitted.map_err(|(field, error)| error.at(format_args!("{}.{}", collection.name, field.name)))
            }
        }
    }

    /// As [`Self::conform`]. An error comes with the field that it is about.
    pub fn fit<'a>(&mut self, collection: &'a Collection, limits: &Limits) -> Result<(), (&'a Field, Error)> {
        for field in collection.fields_being_added() {
            let value = match collection.source_of(field) {
                Some(source) => field.converted(
                    self.values.get(&source.key).cloned().into(),
                    field.formerly.len() - 1,
                    limits,
                ),
                None if self.values.contains_key(&field.key) => continue,
                None => field.default_value(limits),
            };
            // The value may be a secret under either definition.
            let private = collection.source_of(field).filter(|source| source.private);
            self.set(field.key, value.map_err(|error| (private.unwrap_or(field), error))?);
        }
        collection
            .enforced_fields()
            .try_for_each(|field| field.check(self.values.get(&field.key)).map_err(|it| (field, it)))
    }

    /// The stored form, with a new stamp.
    pub fn into_item(self, prefix: Prefix<'_>, collection: &Collection, limits: &Limits) -> Result<Item> {
        let item = self.stamped(prefix, collection, rand::random())?;
        let (values, limit) = (item.stored().get_document("f")?, limits.max_item_bytes);
        if values.as_bytes().len() > limit {
            // Public and private values each have the whole limit, or a refusal would reveal the size of the private
            // ones.
            let mut private = RawDocumentBuf::new();
            for (key, value) in values.iter().flatten() {
                let field = FieldKey::parse(key.as_str()).and_then(|key| collection.field_by_key(key));
                if field.is_none_or(|field| field.private) {
                    private.append(key, value);
                }
            }
            let private = private.as_bytes().len() - RawDocumentBuf::new().as_bytes().len();
            if values.as_bytes().len() - private > limit || private > limit {
                refuse!(LimitExceeded, "An item may have {limit} bytes, and this one has more.");
            }
        }
        if item.size() > MAX_STORED_ITEM_BYTES {
            refuse!(
                LimitExceeded,
                "With its copies for indexes an item may take {MAX_STORED_ITEM_BYTES} bytes, and this one takes more."
            );
        }
        Ok(item)
    }

    pub fn stamped(self, prefix: Prefix<'_>, collection: &Collection, stamp: i64) -> Result<Item> {
        let (copies, key) = (self.copies(collection), prefix.key(&self.id));
        let mut stored = self.into_document(key, stamp);
        stored.extend(copies);
        Ok(Item::new(RawDocumentBuf::try_from(stored)?))
    }

    /// The stored form, without the copies for indexes.
    pub fn into_document(self, key: Document, stamp: i64) -> Document {
        let mut stored = doc! {
            "_id": key,
            "_createdDate": self.created,
            "_updatedDate": self.updated,
            "_revision": self.revision,
        };
        stored.extend(self.owner.map(|owner| ("_owner".to_owned(), owner.into())));
        stored.extend((self.inserted != self.created).then(|| (INSERTED.to_owned(), self.inserted.into())));
        stored.insert("w", stamp);
        stored.insert(
            "f",
            Document::from_iter(self.values.into_iter().map(|(key, value)| (key.to_string(), value))),
        );
        stored
    }
}
