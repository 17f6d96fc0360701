//! What an item was when a site's two databases last had it alike. A copy tells by it which of them has changed.
//!
//! It is a hash of each value, and not one of the whole item, so that adding or removing a field changes no item.

use std::collections::BTreeMap;

use allot_model::{Collection, FieldKey, Item, Limits, Place};
use bson::{Binary, RawBsonRef, RawDocument, RawDocumentBuf, raw::cstr, rawdoc, spec::BinarySubtype};
use sha2::{Digest, Sha256};

use crate::Result;

const CREATED: FieldKey = FieldKey(-1);

/// A hash of each field's value. The owner and the date of creation count as fields; the date of the last write does
/// not.
#[derive(Clone, PartialEq)]
pub(super) struct Hashes(BTreeMap<FieldKey, [u8; 8]>);

#[derive(PartialEq)]
pub(super) struct Baseline {
    hashes: Hashes,
    /// The collection's last field when the baseline was stored. Later fields have no hash in it.
    last_field: FieldKey,
}

impl Hashes {
    pub fn of(item: &Item, collection: &Collection) -> Self {
        let row = item.row();
        let fields = collection.fields.iter().map(|field| (field.key, Place::Field(field.key)));
        let places = fields.chain([(FieldKey::OWNER, Place::Owner), (CREATED, Place::Created)]);
        Self(places.filter_map(|(key, place)| Some((key, hash(row.at(&place)?)))).collect())
    }

    pub fn differ_only_in_creation(&self, other: &Self) -> bool {
        self.0.range(FieldKey::OWNER..).eq(other.0.range(FieldKey::OWNER..))
    }
}

impl Baseline {
    pub fn new(hashes: Hashes, collection: &Collection) -> Self {
        Self { hashes, last_field: collection.last_settled_field() }
    }

    pub fn read(stored: &RawDocument) -> Result<Self> {
        let entries = stored.get_binary("hashes")?.bytes.as_chunks::<12>().0.iter().map(|entry| {
            let key = i32::from_be_bytes(std::array::from_fn(|at| entry[at]));
            (FieldKey(key), std::array::from_fn(|at| entry[4 + at]))
        });
        Ok(Self { hashes: Hashes(entries.collect()), last_field: FieldKey(stored.get_i32("lastField")?) })
    }

    pub fn stored(&self, id: String) -> RawDocumentBuf {
        let bytes = self.hashes.0.iter().flat_map(|(key, hash)| key.0.to_be_bytes().into_iter().chain(*hash));
        let hashes = Binary { subtype: BinarySubtype::Generic, bytes: bytes.collect() };
        rawdoc! {"_id": id, "lastField": self.last_field.0, "hashes": hashes}
    }

    /// Whether one database's item has been changed since. `other` is the other database's.
    pub fn was_changed(
        &self,
        item: &Hashes,
        other: Option<&Hashes>,
        collection: &Collection,
        limits: &Limits,
    ) -> bool {
        let differs = |key: &FieldKey| item.0.get(key) != self.hashes.0.get(key);
        let mut fields = collection.fields.iter();
        [FieldKey::OWNER, CREATED].iter().any(differs)
            || fields.any(|field| {
                if field.key <= self.last_field {
                    return differs(&field.key);
                }
                // A field that was added after the baseline started with its first default in both databases.
                let default = field
                    .first_default_value(limits)
                    .ok()
                    .and_then(|value| bson::RawBson::try_from(value).ok());
                let default = default
                    .filter(|value| *value != bson::RawBson::Null)
                    .map(|value| hash(value.as_raw_bson_ref()));
                let value = item.0.get(&field.key);
                value != default.as_ref() && other.is_none_or(|other| other.0.get(&field.key) != value)
            })
    }
}

fn hash(value: RawBsonRef<'_>) -> [u8; 8] {
    let mut typed = RawDocumentBuf::new();
    typed.append(cstr!(""), value);
    let digest = Sha256::digest(typed.as_bytes());
    std::array::from_fn(|at| digest[at])
}
