//! Text to look for inside other text, with both [folded](super::fold).
//!
//! Items do not store their folded text. So MongoDB gets a regular expression that has, for each character of the
//! needle, all the characters that fold to it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use super::fold::{ACCENTS, fold, fold_char};
use crate::{Result, refuse};

/// MongoDB's limit.
const MAX_REGEX_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct Needle {
    folded: String,
    at_start: bool,
    at_end: bool,
    /// In PCRE2's syntax.
    pub regex: String,
}

/// A character that folds to `folded`, which has the character that it is listed under at `offset`.
struct Source {
    original: char,
    folded: Vec<char>,
    offset: usize,
}

static SOURCES: LazyLock<HashMap<char, Vec<Source>>> = LazyLock::new(|| {
    let (mut sources, mut folded) = (HashMap::<_, Vec<_>>::default(), String::new());
    // No character past these has a case or a decomposition.
    for original in '\0'..='\u{2fa1d}' {
        folded.clear();
        fold_char(original, &mut folded);
        for (offset, part) in folded.chars().enumerate().filter(|_| !folded.chars().eq([original])) {
            sources.entry(part).or_default().push(Source {
                original,
                folded: folded.chars().collect(),
                offset,
            });
        }
    }
    sources
});

impl Needle {
    pub fn new(text: &str, at_start: bool, at_end: bool) -> Result<Self> {
        let mut needle = Self { folded: fold(text), at_start, at_end, regex: String::new() };
        needle.regex = needle.spell();
        if needle.regex.len() > MAX_REGEX_BYTES {
            refuse!(
                LimitExceeded,
                "This text is too long to look for in all of its spellings. Use a part of it."
            );
        }
        Ok(needle)
    }

    pub fn is_in(&self, text: &str) -> bool {
        let text = fold(text);
        match (self.at_start, self.at_end) {
            (true, true) => text == self.folded,
            (true, false) => text.starts_with(&self.folded),
            (false, true) => text.ends_with(&self.folded),
            (false, false) => text.contains(&self.folded),
        }
    }

    /// A character such as ß stands for several of the needle's. It is captured, and the others are then skipped. Each
    /// class but the first is a subroutine, which keeps the expression short. With fewer characters in each class, `ssa` is
    /// `(?:[sS](?2)|([ß](?2)))(?(1)|(?3))(?4)(?(DEFINE)([accents]*+)([sS](?2))([aÄ](?2)))`.
    fn spell(&self) -> String {
        let needle = self.folded.chars().collect_vec();
        let classes = (0..needle.len()).map(|at| self.classes_at(&needle, at)).collect_vec();
        let accents = classes.iter().map(|by_length| by_length.len() - 1).sum::<usize>() + 1;
        let mut regex = if self.at_start { format!(r"\A(?{accents})") } else { String::new() };
        let (mut subroutines, mut capture_ends) = (IndexSet::new(), Vec::new());
        for (at, by_length) in classes.iter().enumerate() {
            let skips = capture_ends.iter().positions(|end| *end > at).collect_vec();
            let mut ways = by_length.iter().map(|(length, class)| {
                let class = format!("[{class}](?{accents})");
                let way = match at {
                    0 => class,
                    _ => format!("(?{})", accents + 1 + subroutines.insert_full(class).0),
                };
                capture_ends.extend((*length > 1).then_some(at + length));
                if *length > 1 { format!("({way})") } else { way }
            });
            let ways = if by_length.len() > 1 { format!("(?:{})", ways.join("|")) } else { ways.join("") };
            regex += &skips.iter().fold(ways, |ways, capture| format!("(?({})|{ways})", capture + 1));
        }
        let end = if self.at_end { r"\z" } else { "" };
        let accents = ACCENTS.iter().map(|range| format!("{}-{}", range.start(), range.end())).join("");
        format!(
            "{regex}{end}(?(DEFINE)([{accents}]*+){})",
            subroutines.iter().map(|it| format!("({it})")).join("")
        )
    }

    /// The characters that can stand at a place in the needle, by how many of its characters they stand for.
    fn classes_at(&self, needle: &[char], at: usize) -> BTreeMap<usize, String> {
        let escaped = |c: char| match c.is_ascii() && !c.is_ascii_alphanumeric() {
            true => format!(r"\x{:02x}", c as u8),
            false => c.to_string(),
        };
        let (mut classes, rest) = (BTreeMap::from([(1, escaped(needle[at]))]), &needle[at..]);
        for Source { original, folded, offset } in SOURCES.get(&needle[at]).into_iter().flatten() {
            // The needle may begin or end in the middle of a character.
            let (folded, may_begin) = (&folded[*offset..], *offset == 0 || at == 0 && !self.at_start);
            if may_begin && (rest.starts_with(folded) || !self.at_end && folded.starts_with(rest)) {
                classes.entry(folded.len().min(rest.len())).or_default().push_str(&escaped(*original));
            }
        }
        classes
    }
}
