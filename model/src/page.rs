//! What a page view's address and referrer tell.

use url::Url;

use crate::{Result, Traffic, error, quoted, refuse};

/// A longer source or campaign is cut off, so that a strange link loses no view.
const MAX_LABEL_BYTES: usize = 200;

#[derive(Debug, PartialEq)]
pub struct Page {
    /// As the address has it, so percent-encoded.
    pub path: String,
    pub source: Option<String>,
    pub campaign: Option<String>,
}

impl Traffic {
    /// Refuses a page of another domain.
    pub fn page(&self, url: &str, referrer: Option<&str>) -> Result<Page> {
        let url = parse("url", url)?;
        self.require_own(&url)?;
        let referrer = referrer.filter(|it| !it.is_empty()).map(|it| parse("referrer", it)).transpose()?;
        let label = |text: &str| text[..text.floor_char_boundary(MAX_LABEL_BYTES)].to_owned();
        let parameter = |name: &str| {
            url.query_pairs().find(|(key, value)| key == name && !value.is_empty()).map(|(_, it)| label(&it))
        };
        let from = referrer.as_ref().and_then(Url::host_str).filter(|host| !self.covers(host));
        let from = from.map(|host| label(host.strip_prefix("www.").unwrap_or(host).trim_end_matches('.')));
        Ok(Page {
            path: url.path().into(),
            source: parameter("utm_source").or(from),
            campaign: parameter("utm_campaign"),
        })
    }

    pub fn require_own_origin(&self, origin: &str) -> Result<()> {
        self.require_own(&parse("Origin", origin)?)
    }

    fn require_own(&self, url: &Url) -> Result<()> {
        let Some(host) = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https")) else {
            refuse!(BadInput, "{} is not the address of a web page.", quoted(url.as_str()));
        };
        if !self.covers(host) {
            refuse!(
                Forbidden,
                "The site does not track the domain {}. An admin can add it with trackTraffic.",
                quoted(host)
            );
        }
        Ok(())
    }
}

fn parse(what: &str, text: &str) -> Result<Url> {
    Url::parse(text)
        .map_err(|_| error!(BadInput, "{what}: {} is not a whole address, with its https://.", quoted(text)))
}
