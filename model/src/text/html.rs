//! The text of HTML.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// These may lie inside a word. Any other element separates words.
const INLINE: [&str; 16] = [
    "a", "abbr", "b", "code", "del", "em", "i", "ins", "mark", "s", "small", "span", "strong", "sub", "u",
    "wbr",
];
const UNSEEN: [&str; 2] = ["script", "style"];

pub fn text(html: &str) -> String {
    let is_among = |names: &[&str], name: &[u8]| names.iter().any(|known| known.as_bytes() == name);
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut is_seen) = (String::new(), true);
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let (name, opens) = match token {
            Token::StartTag(tag) => (tag.name, true),
            Token::EndTag(tag) => (tag.name, false),
            Token::String(part) if is_seen => {
                text.push_str(&String::from_utf8_lossy(&part));
                continue;
            }
            _ => continue,
        };
        is_seen = !(opens && is_among(&UNSEEN, &name));
        if !is_among(&INLINE, &name) {
            text.push(' ');
        }
    }
    text
}
