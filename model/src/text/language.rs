//! A collection's language, which orders its texts and stems their words.

use std::sync::Arc;

use icu_casemap::CaseMapper;
use icu_collator::{Collator, options::CollatorOptions};
use icu_locale::{Locale, LocaleCanonicalizer};
use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};

use crate::{Result, quoted, refuse};

/// The version of ICU4X, and of its data. Keys of two versions cannot be compared, so a release that takes another must
/// migrate the stored ones. Equality and uniqueness do not use them.
const SORT_KEY_VERSION: &str = "icu24";
/// Texts that agree in so many characters tie.
const SORTED_CHARS: usize = 256;
const MAX_TAG_BYTES: usize = 64;

/// A BCP 47 tag, or none for Unicode's common order.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Language(Option<Arc<str>>);

impl Language {
    pub fn parse(tag: Option<&str>) -> Result<Self> {
        let Some(tag) = tag else { return Ok(Self(None)) };
        match Locale::try_from_str(tag) {
            Ok(mut locale) if tag.len() <= MAX_TAG_BYTES => {
                // Or `swe` would be taken for a language with no order of its own.
                LocaleCanonicalizer::new_common().canonicalize(&mut locale);
                Ok(Self(Some(locale.to_string().into())))
            }
            _ => refuse!(BadInput, "language: {} is no BCP 47 tag, such as de or pt-BR.", quoted(tag)),
        }
    }

    pub fn tag(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// Each byte of ICU's key is one character, since MongoDB sorts binary data by its length first.
    pub(super) fn sort_key(&self, text: &str) -> String {
        let collator = Collator::try_new(self.locale().into(), CollatorOptions::default())
            .expect("a language with no order of its own falls back to the common one");
        let end = text.char_indices().nth(SORTED_CHARS).map_or(text.len(), |(at, _)| at);
        let mut key = Vec::with_capacity(end + 16);
        let Ok(()) = collator.write_sort_key_to(&text[..end], &mut key);
        key.into_iter().map(char::from).collect()
    }

    pub(super) fn name_of_sort_keys(&self) -> String {
        format!("{SORT_KEY_VERSION}{}", self.tag().unwrap_or_default())
    }

    pub(super) fn lower_case(&self, text: &str) -> String {
        CaseMapper::new().lowercase_to_string(text, &self.locale().id).into_owned()
    }

    pub(super) fn stemmer(&self) -> Option<Stemmer> {
        Some(Stemmer::create(match self.locale().id.language.as_str() {
            "ar" => Algorithm::Arabic,
            "da" => Algorithm::Danish,
            "de" => Algorithm::German,
            "el" => Algorithm::Greek,
            "en" => Algorithm::English,
            "es" => Algorithm::Spanish,
            "fi" => Algorithm::Finnish,
            "fr" => Algorithm::French,
            "hu" => Algorithm::Hungarian,
            "it" => Algorithm::Italian,
            "nb" | "nn" | "no" => Algorithm::Norwegian,
            "nl" => Algorithm::Dutch,
            "pt" => Algorithm::Portuguese,
            "ro" => Algorithm::Romanian,
            "ru" => Algorithm::Russian,
            "sv" => Algorithm::Swedish,
            "ta" => Algorithm::Tamil,
            "tr" => Algorithm::Turkish,
            _ => return None,
        }))
    }

    fn locale(&self) -> Locale {
        self.tag().and_then(|tag| tag.parse().ok()).unwrap_or(Locale::UNKNOWN)
    }
}
