//! Reads a `User-Agent`.

use std::sync::{Arc, LazyLock};

use allot_store::{Result, admission::Account};
use moka::sync::Cache;
use woothee::{parser::Parser, woothee::VALUE_UNKNOWN};

/// Browsers send far less. The rest of a longer one is not looked at.
const MAX_BYTES: usize = 512;
/// The first agent compiles the lists, which takes about as long as parsing so many bytes.
const PARSING_BYTES: usize = 1 << 20;

/// Broad patterns, such as "bot" and the names of HTTP libraries. `iscrawl` has the current list of known robots.
static ROBOTS: LazyLock<isbot::Bots> = LazyLock::new(isbot::Bots::default);

#[derive(Debug, Default, PartialEq)]
pub struct Agent {
    pub is_robot: bool,
    pub device: Option<String>,
    pub browser: Option<String>,
    pub os: Option<String>,
}

/// Remembers the agents that it has read.
pub struct Agents(Cache<String, Arc<Agent>>);

impl Agents {
    pub fn new(cache_bytes: usize) -> Self {
        Self(Cache::new((cache_bytes / (2 * MAX_BYTES)) as u64))
    }

    pub async fn read(&self, text: &str, account: &Account) -> Result<Arc<Agent>> {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        if let Some(known) = self.0.get(text) {
            return Ok(known);
        }
        let (known, text) = (self.0.clone(), text.to_owned());
        account.compute(PARSING_BYTES, move || known.get_with_by_ref(&text, || Agent::of(&text).into())).await
    }
}

impl Agent {
    fn of(text: &str) -> Self {
        if text.is_empty() || ROBOTS.is_bot(text) || iscrawl::crawler_info(text).is_some() {
            return Self { is_robot: true, ..Self::default() };
        }
        let has = |word| text.contains(word);
        // Phones say "Mobi", as iPads used to, and Android's tablets do not.
        let device = match has("iPad") || has("Tablet") || has("Android") && !has("Mobi") {
            true => "tablet",
            false if has("Mobi") => "mobile",
            false => "desktop",
        };
        // uap-core knows more browsers, but its patterns take 150 MB once they are compiled.
        let (browser, os) = Parser::new().parse(text).map(|parsed| (parsed.name, parsed.os)).unzip();
        let os = os.map(|os| match os {
            "iPhone" | "iPad" | "iPod" => "iOS",
            "Mac OSX" => "macOS",
            _ if os.starts_with("Windows") => "Windows",
            _ => os,
        });
        let [browser, os] =
            [browser, os].map(|name| name.filter(|it| *it != VALUE_UNKNOWN).map(String::from));
        Self { is_robot: false, device: Some(device.into()), browser, os }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn browsers_are_named_and_robots_are_known() {
        let (webkit, chrome) = ("AppleWebKit/537.36 (KHTML, like Gecko)", "Chrome/131.0.0.0");
        let safari = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1 Mobile/15E148 Safari/604.1";
        for (rest, expected) in [
            (
                format!("(Windows NT 10.0; Win64; x64) {webkit} {chrome} Safari/537.36"),
                "desktop Chrome Windows",
            ),
            (
                format!("(Windows NT 10.0) {webkit} {chrome} Safari/537.36 Edg/131.0.0.0"),
                "desktop Edge Windows",
            ),
            (
                format!("(Linux; Android 10; K) {webkit} {chrome} Mobile Safari/537.36"),
                "mobile Chrome Android",
            ),
            (format!("(Linux; Android 10; K) {webkit} {chrome} Safari/537.36"), "tablet Chrome Android"),
            (format!("(iPhone; CPU iPhone OS 18_1 like Mac OS X) {safari}"), "mobile Safari iOS"),
            (format!("(iPad; CPU OS 18_1 like Mac OS X) {safari}"), "tablet Safari iOS"),
            ("(X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0".into(), "desktop Firefox Linux"),
            ("(compatible; Googlebot/2.1; +http://www.google.com/bot.html)".into(), ""),
            (format!("{webkit}; compatible; ChatGPT-User/1.0"), ""),
            (format!("(X11; Linux x86_64) {webkit} Headless{chrome} Safari/537.36"), ""),
        ] {
            let Agent { is_robot, device, browser, os } = Agent::of(&format!("Mozilla/5.0 {rest}"));

            let named = itertools::join([device, browser, os].iter().flatten(), " ");
            assert_eq!((named.as_str(), is_robot), (expected, expected.is_empty()), "{rest}");
        }
        assert!(["", "curl/8.5.0", "python-requests/2.32"].iter().all(|text| Agent::of(text).is_robot));
    }
}
