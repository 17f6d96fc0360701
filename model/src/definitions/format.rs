//! The kinds of text that a field can be held to.

use email_address::{EmailAddress, Options};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Result, quoted, refuse};

const MAX_EMAIL_BYTES: usize = 254;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Email,
    Url,
    Slug,
    Html,
}

impl Format {
    pub fn check(self, text: &str) -> Result<()> {
        let is_one_word = || !text.contains(|c: char| c.is_whitespace() || c.is_control());
        let is_right = match self {
            Self::Email => text.len() <= MAX_EMAIL_BYTES && is_one_word() && is_email(text),
            Self::Url => is_one_word() && is_web_address(text),
            Self::Slug => text.split('-').all(|word| {
                !word.is_empty()
                    && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            }),
            Self::Html => true,
        };
        if !is_right {
            refuse!(BadInput, "{} is not {}.", quoted(text), self.description());
        }
        Ok(())
    }

    /// What a value is, to follow "is".
    pub fn description(self) -> &'static str {
        match self {
            Self::Email => "an email address, such as ann@example.com",
            Self::Url => "a web address that starts with http:// or https://",
            Self::Slug => "a slug: words of a to z and 0 to 9, joined by hyphens",
            Self::Html => "HTML",
        }
    }
}

fn is_email(text: &str) -> bool {
    let usual = Options::default().with_required_tld().without_display_text().without_domain_literal();
    !text.starts_with('"') && EmailAddress::parse_with_options(text, usual).is_ok()
}

/// A parser alone would also take `http:example.com`, which a browser reads as a relative link.
fn is_web_address(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
        && !rest.starts_with(['/', '\\'])
        && Url::parse(text).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_takes_what_people_mean_by_it() {
        let cases: [(_, &[&str], &[&str]); 3] = [
            (
                Format::Email,
                &["ann@example.com", "Ann.Lee+shop@mail.example.co.uk", "jörg@münchen.example"],
                &[
                    "",
                    "ann",
                    "ann@example",
                    "a@b@example.com",
                    " ann@example.com",
                    "Ann <a@example.com>",
                    "a..b@example.com",
                    "a@example.com\n",
                    "\"a\"@example.com",
                ],
            ),
            (
                Format::Url,
                &["https://example.com", "HTTP://example.com:8080/a?b=c#d", "https://münchen.example/straße"],
                &[
                    "",
                    "example.com",
                    "javascript://%0Aalert(1)",
                    "ftp://example.com",
                    "http:example.com",
                    "https://",
                    "https:///a",
                    "https://example.com/a b",
                ],
            ),
            (Format::Slug, &["a", "top-10-teas"], &["", "Top", "a--b", "-a", "a-", "a_b", "a b", "ä"]),
        ];
        for (format, right, wrong) in cases {
            right.iter().for_each(|text| format.check(text).unwrap());
            wrong.iter().for_each(|text| assert!(format.check(text).is_err(), "{text:?}"));
        }
    }
}
