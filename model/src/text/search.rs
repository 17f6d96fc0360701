//! The entries that an item has in its collection's search index, and the terms that a query looks up there.
//!
//! An entry is `<revision of the index> <term> <impact>`, so MongoDB's index holds each term's best items first. A
//! term's impact is its weighted count, divided by a power of the item's length. That orders items much as BM25 does,
//! but needs no mean length, which would change with every write.

use std::collections::BTreeMap;
use std::ops::Range;

use bson::Bson;
use foldhash::HashMap;
use itertools::Itertools;
use rust_stemmers::Stemmer;

use super::words::{Side, is_spaced, words};
use super::{Form, fold};
use crate::definitions::{Collection, FieldKey};
use crate::item::elements;

/// BM25's b.
const LENGTH_POWER: f64 = 0.75;
/// An impact is one character: this one for 1, and so many less for each factor of e.
const IMPACT_OF_ONE: f64 = 1024.0;
const IMPACT_STEPS: f64 = 64.0;
/// Further words are left out.
const MAX_QUERY_WORDS: usize = 64;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum SearchMode {
    All,
    Any,
}

/// What some entries begin with.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Term(String);

#[derive(Clone, Debug)]
pub struct Query {
    pub words: Vec<QueryWord>,
    pub mode: SearchMode,
}

#[derive(Clone, Debug)]
pub struct QueryWord {
    /// The word itself, and then its stem if that differs.
    pub terms: Vec<Term>,
    /// Whether the first term is also a prefix.
    pub is_prefix: bool,
}

impl Term {
    /// An entry's term and impact.
    pub fn of_entry(entry: &str) -> Option<(Self, f64)> {
        let (term, impact) = entry.rsplit_once(' ')?;
        let steps = IMPACT_OF_ONE - f64::from(u32::from(impact.chars().next()?));
        Some((Self(term.to_owned()), (steps / IMPACT_STEPS).exp()))
    }

    fn entry(&self, impact: f64) -> String {
        let code = (IMPACT_OF_ONE - IMPACT_STEPS * impact.ln()).round().clamp(128.0, 2047.0);
        format!("{} {}", self.0, char::from_u32(code as u32).unwrap_or_default())
    }

    pub fn entries(&self) -> Range<String> {
        format!("{} ", self.0)..format!("{}!", self.0)
    }

    /// The entries of all the terms that begin with this one.
    pub fn entries_as_prefix(&self) -> Range<String> {
        format!("{} ", self.0)..format!("{}{}", self.0, char::MAX)
    }
}

/// A word is found as it is written too, since one that is typed without its accents may have another stem.
fn terms(word: &str, stemmer: Option<&Stemmer>, revision: i32) -> impl Iterator<Item = Term> {
    let stem = stemmer.map(|stemmer| fold(&stemmer.stem(word)));
    let spellings = [fold(word)].into_iter().chain(stem).dedup().filter(|term| !term.is_empty());
    spellings.map(move |term| Term(format!("{revision} {term}")))
}

impl Collection {
    /// Sorted. An item's length counts the searched fields alone, so it tells nothing of private ones.
    pub(crate) fn search_entries(&self, values: &BTreeMap<FieldKey, Bson>) -> Vec<String> {
        let Some(revision) = self.search_revision else { return Vec::new() };
        let words_in = |(key, weight, is_html)| {
            let texts = values.get(&key).into_iter().flat_map(elements).filter_map(Bson::as_str);
            let form = if is_html { Form::Text } else { Form::Value };
            (
                weight,
                texts.flat_map(|text| words(&form.of_text(text), &self.language, Side::Item)).collect_vec(),
            )
        };
        let (fields, mut by_word) =
            (self.searched().map(words_in).collect_vec(), HashMap::<_, f64>::default());
        let in_all: usize = fields.iter().map(|(_, words)| words.len()).sum();
        for (weight, words) in fields {
            // Between the field's length and the item's, so that a long text does not bury its own title.
            let impact = f64::from(weight) / ((words.len() * in_all) as f64).sqrt().powf(LENGTH_POWER);
            words.into_iter().for_each(|word| *by_word.entry(word).or_default() += impact);
        }
        let (stemmer, mut by_term) = (self.language.stemmer(), BTreeMap::<_, f64>::new());
        // In order, so that the same item always gives the same sums.
        for (word, impact) in by_word.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
            terms(&word, stemmer.as_ref(), revision)
                .for_each(|term| *by_term.entry(term.0).or_default() += impact);
        }
        by_term.into_iter().map(|(term, impact)| Term(term).entry(impact)).collect()
    }

    /// None if the collection has no search index.
    pub(crate) fn query(&self, text: &str, mode: SearchMode) -> Option<Query> {
        let revision = self.search_revision?;
        let (words, stemmer) = (words(text, &self.language, Side::Query), self.language.stemmer());
        let word = |word: &String| QueryWord {
            terms: terms(word, stemmer.as_ref(), revision).collect(),
            // Where it also comes earlier, it is whole.
            is_prefix: is_spaced(word) && words.iter().position(|it| it == word) == Some(words.len() - 1),
        };
        let words = words.iter().unique().map(word).filter(|word| !word.terms.is_empty());
        Some(Query { words: words.take(MAX_QUERY_WORDS).collect(), mode })
    }
}
