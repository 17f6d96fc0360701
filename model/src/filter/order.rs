//! The order of a list, and cursors into it.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bson::{Bson, RawArrayBuf, RawBsonRef, RawDocument, spec::ElementType};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::definitions::FieldType;
use crate::item::{Column, Prefix, Row};
use crate::{Result, error};

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[default]
    Asc,
    Desc,
}

impl Direction {
    pub fn sign(self) -> i32 {
        if self == Self::Asc { 1 } else { -1 }
    }
}

/// A total order: its last key is `_id`.
#[derive(Clone, Debug)]
pub struct Order {
    pub keys: Vec<(Column, Direction)>,
    /// The best match of a search first. The one key then stands for an item's rank, which only [`Self::cursor_at`] knows.
    pub is_by_rank: bool,
    /// Ties a cursor to the collection and the order that gave it.
    fingerprint: [u8; 6],
}

/// An item's values of an order's keys.
#[derive(Clone, Debug)]
pub struct Position(pub Vec<Bson>);

impl Order {
    pub fn by_rank(prefix: Prefix<'_>) -> Self {
        Self { is_by_rank: true, ..Self::of(prefix, vec![(Column::REVISION, Direction::Asc)]) }
    }

    pub fn cursor_at(&self, rank: i32) -> String {
        self.encode([RawBsonRef::Int32(rank)])
    }

    /// With no keys, newest first.
    pub fn new(prefix: Prefix<'_>, given: Vec<(Column, Direction)>) -> Self {
        let mut keys: Vec<(Column, Direction)> = Vec::new();
        let given = if given.is_empty() { vec![(Column::CREATED, Direction::Desc)] } else { given };
        let tie_breaker = (Column::ID, given[given.len() - 1].1);
        for key in given.into_iter().chain([tie_breaker]) {
            if keys.iter().all(|(earlier, _)| *earlier != key.0 && *earlier != Column::ID) {
                keys.push(key);
            }
        }
        Self::of(prefix, keys)
    }

    fn of(prefix: Prefix<'_>, keys: Vec<(Column, Direction)>) -> Self {
        let mut hasher = Sha256::new();
        for part in [prefix.site, prefix.database.as_str(), prefix.collection] {
            hasher.update(part);
            hasher.update([0]);
        }
        for (column, direction) in &keys {
            hasher.update(&*column.path());
            hasher.update([*direction as u8]);
        }
        let digest = hasher.finalize();
        Self { keys, is_by_rank: false, fingerprint: std::array::from_fn(|at| digest[at]) }
    }

    pub fn reversed(&self) -> Self {
        let flip = |direction| if direction == Direction::Asc { Direction::Desc } else { Direction::Asc };
        let keys = self.keys.iter().map(|(column, direction)| (column.clone(), flip(*direction)));
        Self { keys: keys.collect(), ..*self }
    }

    /// A cursor holds only what its caller can read of the item.
    pub fn cursor(&self, row: &Row<'_>) -> String {
        self.encode(
            self.keys.iter().map(|(column, _)| row.cell(column).map_or(RawBsonRef::Null, |it| it.stored)),
        )
    }

    fn encode<'a>(&self, values: impl IntoIterator<Item = RawBsonRef<'a>>) -> String {
        URL_SAFE_NO_PAD.encode([&self.fingerprint, RawArrayBuf::from_iter(values).as_bytes()].concat())
    }

    pub fn position(&self, cursor: &str) -> Result<Position> {
        self.decode(cursor).ok_or_else(|| {
            error!(BadInput, "The cursor is not one that this collection gave for this orderBy.")
        })
    }

    fn decode(&self, cursor: &str) -> Option<Position> {
        let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
        let mut values =
            RawDocument::from_bytes(bytes.strip_prefix(&self.fingerprint)?).ok()?.iter_elements();
        let position = self.keys.iter().map(|(column, _)| {
            // The type is checked before the value is read, since a client can put anything here.
            let element = values.next()?.ok()?;
            let is_null = element.element_type() == ElementType::Null && *column != Column::ID;
            (is_null || element.element_type() == stored_type(column.kind)).then_some(())?;
            Bson::try_from(element.value().ok()?).ok()
        });
        position.collect::<Option<_>>().map(Position)
    }
}

fn stored_type(kind: FieldType) -> ElementType {
    match kind {
        FieldType::Int => ElementType::Int32,
        FieldType::BigInt => ElementType::Int64,
        FieldType::Float => ElementType::Double,
        FieldType::Decimal => ElementType::Decimal128,
        FieldType::Boolean => ElementType::Boolean,
        FieldType::DateTime => ElementType::DateTime,
        FieldType::String | FieldType::Date | FieldType::Reference | FieldType::Json => ElementType::String,
    }
}
