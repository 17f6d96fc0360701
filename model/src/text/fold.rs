//! Takes out of text what people do not type into a search box: letter case, accents and the shape of quotes.
//!
//! Each character is folded alone, which lets [`super::Needle`] spell the same comparison for MongoDB.

use std::ops::RangeInclusive;

use icu_casemap::CaseMapper;
use unicode_normalization::char::{decompose_canonical, decompose_compatible};

/// The soft hyphen, and the marks that writers often leave out. The vowel signs of Thai or Hindi are not among them.
pub(super) const ACCENTS: [RangeInclusive<char>; 9] = [
    '\u{ad}'..='\u{ad}',
    '\u{300}'..='\u{36f}',
    '\u{591}'..='\u{5bd}',
    '\u{5c1}'..='\u{5c2}',
    '\u{64b}'..='\u{655}',
    '\u{1ab0}'..='\u{1aff}',
    '\u{1dc0}'..='\u{1dff}',
    '\u{20d0}'..='\u{20ff}',
    '\u{fe20}'..='\u{fe2f}',
];

pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    text.chars().for_each(|c| fold_char(c, &mut folded));
    folded
}

pub(super) fn fold_char(c: char, folded: &mut String) {
    let push = |part: char| match CaseMapper::new().simple_fold(part) {
        _ if ACCENTS.iter().any(|accents| accents.contains(&part)) => {}
        // Unicode does not take these apart.
        'ß' => folded.push_str("ss"),
        'æ' => folded.push_str("ae"),
        'œ' => folded.push_str("oe"),
        'þ' => folded.push_str("th"),
        'ĳ' => folded.push_str("ij"),
        'đ' | 'ð' => folded.push('d'),
        'ħ' => folded.push('h'),
        'ı' => folded.push('i'),
        'ł' => folded.push('l'),
        'ø' => folded.push('o'),
        'ŧ' => folded.push('t'),
        '‘' | '’' | '‚' | '‛' | '‹' | '›' | 'ʼ' | '´' | '′' => folded.push('\''),
        '“' | '”' | '„' | '‟' | '«' | '»' | '″' => folded.push('"'),
        '\u{a0}' | '\u{202f}' | '\u{3000}' => folded.push(' '),
        plain => folded.push(plain),
    };
    match c {
        // Latin ligatures, and wide and narrow forms.
        '\u{fb00}'..='\u{fb06}' | '\u{ff00}'..='\u{ffef}' => decompose_compatible(c, push),
        _ => decompose_canonical(c, push),
    }
}
