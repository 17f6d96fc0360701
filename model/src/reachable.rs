//! Which addresses a webhook may reach. Its URL is a tenant's text, and the server stands inside a private network.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

use crate::{Result, quoted, refuse};

const MAX_URL_BYTES: usize = 2000;

/// The ranges in IANA's special-purpose registries that lead to no public host, and the address of Azure's host agent.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
                  192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
                  224.0.0.0/3 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split(' ').map(|range| range.parse().expect("it is a range")).collect()
});

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Webhooks")]
pub struct Reachable {
    /// Addresses that webhooks may reach although they are not public. These may use http
    #[arg(long, env = "ALLOT_WEBHOOK_ALLOW", value_delimiter = ',', value_name = "CIDR", value_parser = network)]
    webhook_allow: Vec<IpNet>,
}

impl Reachable {
    pub fn admits(&self, address: IpAddr, is_https: bool) -> bool {
        let address = match address {
            // NAT64 passes these on to the IPv4 address at their end.
            IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from_bits(v6.to_bits() as u32).into()
            }
            _ => address.to_canonical(),
        };
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        is_in(&self.webhook_allow) || is_https && !is_in(&NOT_PUBLIC)
    }

    /// Refuses a URL that could only lead to other addresses. A name's addresses must be checked at each connection.
    pub fn url(&self, text: &str) -> Result<Url> {
        if text.len() > MAX_URL_BYTES {
            refuse!(LimitExceeded, "It may have {MAX_URL_BYTES} bytes.");
        }
        let Some(url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            refuse!(BadInput, "{} is not a web address such as https://example.com/hook.", quoted(text));
        };
        let is_https = url.scheme() == "https";
        let may_be_admitted = match url.host() {
            Some(Host::Ipv4(address)) => self.admits(address.into(), is_https),
            Some(Host::Ipv6(address)) => self.admits(address.into(), is_https),
            _ => is_https && url.domain() != Some("localhost") || !self.webhook_allow.is_empty(),
        };
        if !may_be_admitted {
            refuse!(
                BadInput,
                "A webhook may reach only public addresses, by https, and those in the server's --webhook-allow."
            );
        }
        Ok(url)
    }
}

/// Reads a setting that is a range of addresses, or one address.
pub fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .or(Err("give a range, as in 10.0.0.0/8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_only_public_https_addresses_pass() {
        let reachable = Reachable::default();
        let public =
            "example.com/hook 93.184.215.14 172.32.0.1:8443 100.128.0.1 [2606:4700::1] [64:ff9b::5db8:d70e]";
        for host in public.split(' ') {
            assert!(reachable.url(&format!("https://{host}")).is_ok(), "{host}");
            assert!(reachable.url(&format!("http://{host}")).is_err(), "{host}");
        }
        let others = "localhost 127.0.0.1 127.1 0x7f000001 2130706433 017700000001 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 \
                      169.254.169.254 100.100.100.200 198.19.0.1 224.0.0.1 255.255.255.255 example.com@127.0.0.1 [::] [::1] \
                      [::ffff:10.0.0.1] [::7f00:1] [64:ff9b::a00:1] [64:ff9b:1::1] [2002:a00:1::] [2001::1] [fd00:ec2::254] \
                      [fe80::1] [ff02::1]";
        for host in others.split(' ') {
            assert!(reachable.url(&format!("https://{host}")).is_err(), "{host}");
        }
        for text in ["", "example.com", "file:///etc/hosts", "ftp://example.com"] {
            assert!(reachable.url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_allowed_range_passes_with_either_scheme_and_opens_nothing_else() {
        let reachable = Reachable { webhook_allow: vec![network("10.1.0.0/16").unwrap()] };
        let admits = |address: &str| {
            [false, true].map(|is_https| reachable.admits(address.parse().unwrap(), is_https))
        };
        assert_eq!(["10.1.2.3", "::ffff:10.1.2.3"].map(admits), [[true, true]; 2]);
        assert_eq!(["10.2.0.1", "93.184.215.14"].map(admits), [[false, false], [false, true]]);
    }
}
