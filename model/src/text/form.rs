//! The forms that a text is compared in. MongoDB cannot work them out, so an item stores them beside its values.

use bson::Bson;
use icu_casemap::CaseMapper;
use unicode_normalization::UnicodeNormalization;

use super::{html, language::Language};
use crate::definitions::FieldKey;

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub enum Form {
    /// The value as it is.
    #[default]
    Value,
    Caseless,
    /// A key whose bytes sort as a dictionary of the language does.
    Order(Language),
    /// What a reader sees of HTML.
    Text,
}

impl Form {
    pub fn of_text(&self, text: &str) -> String {
        match self {
            Self::Value => text.to_owned(),
            Self::Caseless => CaseMapper::new().fold_string(&text.nfd().collect::<String>()).nfc().collect(),
            Self::Order(language) => language.sort_key(text),
            Self::Text => html::text(text),
        }
    }

    /// Of a value, or of each element of a list.
    pub fn of(&self, value: &Bson) -> Bson {
        match value {
            Bson::String(text) => self.of_text(text).into(),
            Bson::Array(elements) => elements.iter().map(|element| self.of(element)).collect(),
            other => other.clone(),
        }
    }

    /// What an item stores a field's value in this form under. None for the value itself.
    pub(crate) fn name(&self, field: FieldKey) -> Option<String> {
        match self {
            Self::Value => None,
            Self::Caseless => Some(format!("{field}-i")),
            Self::Order(language) => Some(format!("{field}-{}", language.name_of_sort_keys())),
            Self::Text => Some(format!("{field}-t")),
        }
    }

    /// The reverse of [`Self::name`].
    pub(crate) fn field_of(name: &str) -> Option<FieldKey> {
        FieldKey::parse(name.split_once('-')?.0)
    }
}
