//! The text of HTML.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// These may lie inside a word. Any other element separates words.
const INLINE: &str = "a abbr b code del em font i ins mark rp rt ruby s small span strong sub sup u wbr";
const UNSEEN: &str = "iframe noembed noframes noscript rp rt script style template";

pub fn text(html: &str) -> String {
    let is_among = |names: &str, name: &[u8]| names.split(' ').any(|known| known.as_bytes() == name);
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut hidden_by) = (String::new(), None);
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let (name, opens) = match token {
            Token::StartTag(tag) => (tag.name, true),
            Token::EndTag(tag) => (tag.name, false),
            Token::String(part) if hidden_by.is_none() => {
                text.push_str(&String::from_utf8_lossy(&part));
                continue;
            }
            _ => continue,
        };
        if !is_among(INLINE, &name) {
            text.push(' ');
        }
        if opens && is_among(UNSEEN, &name) {
            hidden_by.get_or_insert(name);
        } else if !opens {
            // The parts of a ruby need no end tags.
            hidden_by.take_if(|hiding| *hiding == name || name.as_slice() == b"ruby");
        }
    }
    text
}
