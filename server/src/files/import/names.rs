//! Field names for a file's columns.

use std::collections::HashSet;

use allot_model::is_legal_name;
use itertools::Itertools;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

const MAX_LENGTH: usize = 64;

/// A different legal name for each heading. A heading that is one already keeps it.
pub fn field_names(headings: &[&str]) -> Vec<String> {
    let mut taken = HashSet::from(["id".to_owned()]);
    let kept = headings
        .iter()
        .map(|&heading| is_legal_name(heading) && taken.insert(heading.to_owned()))
        .collect_vec();
    let name = |(index, (&heading, kept)): (usize, (&&str, bool))| {
        if kept {
            return heading.to_owned();
        }
        let stem = stem(heading).unwrap_or_else(|| format!("column_{}", index + 1));
        let mut candidates = (1..).map(|nth| {
            let suffix = if nth == 1 { String::new() } else { format!("_{nth}") };
            format!("{}{suffix}", stem[..stem.len().min(MAX_LENGTH - suffix.len())].trim_end_matches('_'))
        });
        candidates.find(|candidate| taken.insert(candidate.clone())).expect("the candidates have no end")
    };
    headings.iter().zip(kept).enumerate().map(name).collect()
}

/// `Prix (€) net` as `Prix_net`, and `Größe` as `Grosse`.
fn stem(heading: &str) -> Option<String> {
    let letters: String = heading.replace('ß', "ss").nfkd().filter(|&c| !is_combining_mark(c)).collect();
    let words = letters.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    Some(if words.chars().next()?.is_ascii_digit() { format!("column_{words}") } else { words })
}
