//! Finds a visitor's country, in a proxy's header or a database.

use std::{net::IpAddr, path::PathBuf};

use anyhow::Context;
use axum::http::{HeaderMap, HeaderName};
use maxminddb::{PathElement::Key, Reader};

#[derive(clap::Args, Clone)]
#[group(id = "traffic")]
#[command(next_help_heading = "Traffic")]
pub struct Settings {
    /// The header in which a trusted proxy gives a visitor's country, such as CF-IPCountry
    #[arg(long, env = "ALLOT_COUNTRY_HEADER", value_name = "NAME")]
    country_header: Option<HeaderName>,
    /// A database of countries in MaxMind's format, for page views that come without that header
    #[arg(long, env = "ALLOT_GEOIP", value_name = "FILE")]
    geoip: Option<PathBuf>,
}

pub struct Countries {
    header: Option<HeaderName>,
    database: Option<Reader<Vec<u8>>>,
}

impl Countries {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let open = |path: &PathBuf| {
            Reader::open_readfile(path)
                .with_context(|| format!("--geoip: cannot read {} as a .mmdb file", path.display()))
        };
        Ok(Self {
            header: settings.country_header.clone(),
            database: settings.geoip.as_ref().map(open).transpose()?,
        })
    }

    /// `from_proxy` are the request's headers, if a trusted proxy sent it.
    pub fn of(&self, address: IpAddr, from_proxy: Option<&HeaderMap>) -> Option<String> {
        let told = || country_code(from_proxy?.get(self.header.as_ref()?)?.to_str().ok()?);
        let looked_up = || {
            let found = self.database.as_ref()?.lookup(address).ok()?;
            country_code(found.decode_path(&[Key("country"), Key("iso_code")]).ok()??)
        };
        told().or_else(looked_up)
    }
}

/// Two letters, as in ISO 3166. Proxies send XX or ZZ for an address that they do not know.
pub fn country_code(text: &str) -> Option<String> {
    let code = text.trim().to_ascii_uppercase();
    (code.len() == 2 && code.bytes().all(|it| it.is_ascii_uppercase()) && !["XX", "ZZ"].contains(&&*code))
        .then_some(code)
}
