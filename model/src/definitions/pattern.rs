//! A regular expression that a field's whole text must match.
//!
//! It runs on an automaton that is built as the text needs it, and that gives up at a fixed size. So a check reads the
//! text once, and does a bounded amount of other work, whatever the expression.

use std::sync::{Arc, LazyLock};

use derive_more::{Display, From};
use moka::sync::Cache;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind, util::syntax};
use serde::{Deserialize, Serialize};

use crate::{Result, error, quoted, refuse};

const MAX_SOURCE_BYTES: usize = 1000;
const MAX_COMPILED_BYTES: usize = 320 << 10;
/// Enough to go through all of a repetition such as `.{1,500}`, in any script.
const MAX_STATE_BYTES: usize = 2 << 20;

/// By their sources, and so shared by all the sites of one template.
static COMPILED: LazyLock<Cache<String, Arc<DFA>>> = LazyLock::new(|| {
    let weight =
        |source: &String, dfa: &Arc<DFA>| (2048 + source.len() + dfa.get_nfa().memory_usage()) as u32;
    Cache::builder().max_capacity(16 << 20).weigher(weight).build()
});

#[derive(Clone, Debug, Deserialize, Display, From, PartialEq, Serialize)]
pub struct Pattern(String);

impl Pattern {
    /// Refuses the first text that does not match, and with no texts only an expression that cannot be used.
    pub fn check<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let dfa = COMPILED.try_get_with_by_ref(&self.0, || self.compile()).map_err(Arc::unwrap_or_clone)?;
        let mut states = dfa.create_cache();
        for text in texts {
            match dfa.try_search_fwd(&mut states, &Input::new(text).anchored(Anchored::Yes)) {
                Ok(Some(longest)) if longest.offset() == text.len() => {}
                Ok(_) => {
                    refuse!(BadInput, "{} does not match the pattern {}.", quoted(text), quoted(&self.0))
                }
                Err(_) => refuse!(
                    LimitExceeded,
                    "Its pattern would take too long on this text. Simplify the pattern."
                ),
            }
        }
        Ok(())
    }

    fn compile(&self) -> Result<Arc<DFA>> {
        if self.0.len() > MAX_SOURCE_BYTES {
            refuse!(LimitExceeded, "It may have {MAX_SOURCE_BYTES} bytes.");
        }
        let expression = syntax::parse(&with_ascii_classes(&self.0)).map_err(|fault| {
            let fault = fault.to_string();
            let cause = fault.rsplit_once("error: ").map_or(&*fault, |(_, cause)| cause);
            error!(BadInput, "{} is not a regular expression: {cause}.", quoted(&self.0))
        })?;
        let too_large =
            || error!(LimitExceeded, "It repeats too much. Bound the length with min and max instead.");
        let bounded = thompson::Config::new()
            .nfa_size_limit(Some(MAX_COMPILED_BYTES))
            .which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new()
            .configure(bounded)
            .build_from_hir(&expression)
            .map_err(|_| too_large())?;
        let longest = DFA::config().match_kind(MatchKind::All);
        let bounded = longest.cache_capacity(MAX_STATE_BYTES).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(bounded).build_from_nfa(nfa);
        dfa.map(Arc::new).map_err(|_| error!(BadInput, r"Of word boundaries, only \b and \B can be used."))
    }
}

/// Gives `\d`, `\w` and `\b` the meanings that they have in JavaScript. Otherwise `\d{5}` would take `٠١٢٣٤`.
fn with_ascii_classes(source: &str) -> String {
    let (mut rewritten, mut chars) = (String::new(), source.chars());
    while let Some(c) = chars.next() {
        match (c, (c == '\\').then(|| chars.next()).flatten()) {
            (_, Some('d')) => rewritten += "[[:digit:]]",
            (_, Some('D')) => rewritten += "[[:^digit:]]",
            (_, Some('w')) => rewritten += "[[:word:]]",
            (_, Some('W')) => rewritten += "[[:^word:]]",
            (_, Some(edge @ ('b' | 'B'))) => rewritten += &format!(r"(?-u:\{edge})"),
            (c, escaped) => rewritten.extend([c].into_iter().chain(escaped)),
        }
    }
    rewritten
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::Code;

    fn check(pattern: &str, text: &str) -> Result<(), Code> {
        Pattern(pattern.into()).check([text]).map_err(|error| error.code)
    }

    #[test]
    fn the_whole_text_must_match() {
        let cases = [
            (r"\d{5}", "01067", "01067 "),
            (r"^\d{5}$", "01067", "01067\n"),
            (r"\d+", "7", "٧"),
            ("a|ab", "ab", "abb"),
            ("a+?", "aaa", ""),
            (r"[\w.-]{3,200}", "a_b.c", "äbc"),
            (r"\p{L}+( \p{L}+)*", "Jörg Łaś", "R2"),
            (r"(?i)\bsku\\d", r"SKU\d", "SKU1"),
            ("", "", "a"),
        ];
        for (pattern, right, wrong) in cases {
            assert_eq!(
                (check(pattern, right), check(pattern, wrong)),
                (Ok(()), Err(Code::BadInput)),
                "{pattern}"
            );
        }
    }

    #[test]
    fn no_pattern_takes_long() {
        let mut random = StdRng::seed_from_u64(1);
        let coins = String::from_iter((0..100_000).map(|_| if random.random() { 'a' } else { 'b' }));
        assert_eq!(check("(a+)+b", &"a".repeat(100_000)), Err(Code::BadInput));
        assert_eq!(check("[ab]*a[ab]{40}", &coins), Err(Code::LimitExceeded));
        assert_eq!(check("((a{100}){100}){100}", "a"), Err(Code::LimitExceeded));
        assert_eq!(check("[^<>]{0,500}", &"日本語の".repeat(125)), Ok(()));
        assert_eq!(check("[^<>]{0,2000}", ""), Err(Code::LimitExceeded));
        for unusable in ["(", r"\<a", "a)(b", r"(a)\1", "(?=a)a"] {
            assert_eq!(Pattern(unusable.into()).check([]).unwrap_err().code, Code::BadInput);
        }
    }
}
