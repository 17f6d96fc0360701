//! Cuts text into the words that are searched.
//!
//! Where a script has no spaces, each two neighbouring characters are a word. A dictionary would cut a query and the
//! sentence that holds it in different places, and so miss it.

use icu_properties::{CodePointMapData, props::LineBreak};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

const MAX_WORD_CHARS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// Also has each single character of a script with no spaces, since a query may be one.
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
pub fn words(text: &str, side: Side) -> Vec<String> {
    let text = text.nfkc().filter(|c| *c != '\u{ad}').collect::<String>().to_lowercase();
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
    // The last of these is an apostrophe that Unicode counts as a letter.
    let Some(first) = grapheme.chars().next().filter(|c| c.is_alphanumeric() && *c != 'ʼ') else {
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
