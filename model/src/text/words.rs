//! Cuts text into the words that are searched.
//!
//! Where a script has no spaces, each two neighbouring characters are a word. A dictionary would cut a query and the
//! sentence that holds it in different places, and so miss it.

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, LineBreak};
use icu_properties::{CodePointMapData, CodePointSetData};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::language::Language;

const MAX_WORD_CHARS: usize = 64;
/// Unicode counts the last two as letters.
const APOSTROPHES: [char; 4] = ['\'', '’', 'ʼ', 'ʻ'];

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// Also has what else a query may be: `dont` for "don't", and each single character of a script with no spaces.
    Item,
    Query,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Spaced,
    Unspaced,
    Separator,
}

/// In lower case, and with their accents, which stemmers need.
pub fn words(text: &str, language: &Language, side: Side) -> Vec<String> {
    let seen = text.chars().filter(|c| !CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(*c));
    // Once normalised, ™ and ¹ would join the word before them.
    let apart = seen.map(|c| match CodePointMapData::<GeneralCategory>::new().get(c) {
        GeneralCategory::OtherSymbol | GeneralCategory::OtherNumber => ' ',
        _ => c,
    });
    let text = language.lower_case(&apart.nfkc().collect::<String>());
    let elided = text
        .split_whitespace()
        .filter(|word| side == Side::Item && word.trim_matches(APOSTROPHES).contains(APOSTROPHES));
    let joined = elided.flat_map(|word| cut(&word.replace(APOSTROPHES, ""), Side::Query));
    cut(&text, side).into_iter().chain(joined).collect()
}

fn cut(text: &str, side: Side) -> Vec<String> {
    let mut words = Vec::new();
    for (kind, run) in &text.graphemes(true).chunk_by(|grapheme| kind(grapheme)) {
        match kind {
            Kind::Spaced => words.push(run.flat_map(str::chars).take(MAX_WORD_CHARS).collect()),
            Kind::Unspaced => {
                let run = run.map(|one| String::from_iter(one.chars().take(MAX_WORD_CHARS))).collect_vec();
                words.extend(run.windows(2).map(<[_]>::concat));
                if side == Side::Item || run.len() == 1 {
                    words.extend(run);
                }
            }
            Kind::Separator => {}
        }
    }
    words
}

pub fn is_spaced(word: &str) -> bool {
    kind(word) == Kind::Spaced
}

fn kind(grapheme: &str) -> Kind {
    let Some(first) = grapheme.chars().next().filter(|c| c.is_alphanumeric() && !APOSTROPHES.contains(c))
    else {
        return Kind::Separator;
    };
    match CodePointMapData::<LineBreak>::new().get(first) {
        // Korean has spaces, but joins its particles to its words.
        LineBreak::Ideographic
        | LineBreak::ConditionalJapaneseStarter
        | LineBreak::Nonstarter
        | LineBreak::ComplexContext
        | LineBreak::H2
        | LineBreak::H3 => Kind::Unspaced,
        _ => Kind::Spaced,
    }
}
