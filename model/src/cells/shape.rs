//! Field types as a file's columns have them.

use std::{fmt, ops::BitAnd, str::FromStr};

use crate::FieldType;
use itertools::Itertools;

const NAMES: [(FieldType, &str); 10] = [
    (FieldType::String, "string"),
    (FieldType::Int, "int"),
    (FieldType::BigInt, "bigint"),
    (FieldType::Float, "float"),
    (FieldType::Decimal, "decimal"),
    (FieldType::Boolean, "boolean"),
    (FieldType::Date, "date"),
    (FieldType::DateTime, "datetime"),
    (FieldType::Json, "json"),
    (FieldType::Reference, "reference"),
];

/// A set of field types: those that could hold a value, or every value of a column.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Types(u16);

impl Types {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u16::MAX);

    pub fn of(only: FieldType) -> Self {
        Self::NONE.with(only, true)
    }

    pub fn with(self, member: FieldType, included: bool) -> Self {
        Self(self.0 & !(1 << member as u16) | u16::from(included) << member as u16)
    }

    pub fn has(self, member: FieldType) -> bool {
        self.0 & 1 << member as u16 != 0
    }

    pub fn first(self, preferred: &[FieldType]) -> Option<FieldType> {
        preferred.iter().copied().find(|&member| self.has(member))
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// A type as `--field` spells it: `int`, `reference:albums`, `list:string`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Shape {
    pub of: FieldType,
    pub list: bool,
    pub references: Option<String>,
}

impl From<FieldType> for Shape {
    fn from(of: FieldType) -> Self {
        Self { of, list: false, references: None }
    }
}

impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let element = text.strip_prefix("list:").unwrap_or(text);
        let (name, references) =
            element.split_once(':').map_or((element, None), |(name, to)| (name, Some(to)));
        match NAMES.into_iter().find(|(_, known)| known.eq_ignore_ascii_case(name)) {
            Some((of, _)) if (of == FieldType::Reference) == references.is_some() => {
                Ok(Self { of, list: element != text, references: references.map(str::to_owned) })
            }
            _ => Err(format!(
                "{text:?} is not a type. The types are {}:COLLECTION, list:TYPE, and skip to leave a column out",
                NAMES.iter().map(|(_, name)| name).join(", ")
            )),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = NAMES.into_iter().find(|(of, _)| *of == self.of).map_or("", |(_, name)| name);
        write!(f, "{}{name}", if self.list { "list:" } else { "" })?;
        self.references.iter().try_for_each(|collection| write!(f, ":{collection}"))
    }
}
