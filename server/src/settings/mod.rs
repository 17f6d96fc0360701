//! Everything that `allot serve` and `allot dev` can be told, apart from where MongoDB is.

mod capacity;

use std::net::SocketAddr;

use allot_model::network;
use allot_store::{metrics, site};
use ipnet::IpNet;

use crate::{telemetry, tokens, traffic};

pub use self::capacity::{Capacity, DEFAULT_BODY_BYTES};

const PRIVATE_NETWORKS: [&str; 6] =
    ["127.0.0.0/8", "::1/128", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"];

// No `Debug`: it holds secrets.
#[derive(clap::Args, Clone)]
#[group(id = "server")]
#[command(next_help_heading = "Listening")]
pub struct Settings {
    /// The address of the site API and the console
    #[arg(long, env = "ALLOT_LISTEN", default_value = "127.0.0.1:4000", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// The address of the operator API, the probes and /metrics. Keep it off the internet
    #[arg(long, env = "ALLOT_OPERATOR_LISTEN", default_value = "127.0.0.1:4001", value_name = "ADDRESS")]
    pub operator_listen: SocketAddr,
    /// An origin whose pages may call the site API, such as https://example.com [default: any]
    #[arg(long, env = "ALLOT_CORS_ORIGIN", value_delimiter = ',', value_name = "ORIGIN", value_parser = origin)]
    pub cors_origin: Vec<String>,
    /// The addresses of proxies whose X-Forwarded-For is believed [default: loopback and private ranges]
    #[arg(long, env = "ALLOT_TRUSTED_PROXY", value_delimiter = ',', value_name = "CIDR", value_parser = network)]
    #[arg(default_values = PRIVATE_NETWORKS, hide_default_value = true)]
    pub trusted_proxy: Vec<IpNet>,
    /// Milliseconds to go on serving after SIGTERM, while /readyz turns load balancers away
    #[arg(long, env = "ALLOT_STOP_DELAY_MS", default_value_t = 0, value_name = "N")]
    pub stop_delay_ms: u64,
    #[command(flatten)]
    pub tokens: tokens::Settings,
    #[command(flatten)]
    pub telemetry: telemetry::Settings,
    #[command(flatten)]
    pub capacity: Capacity,
    #[command(flatten)]
    pub store: site::Settings,
    #[command(flatten)]
    pub metrics: metrics::Settings,
    #[command(flatten)]
    pub traffic: traffic::Settings,
}

/// Reads a setting into the form in which browsers send an origin.
fn origin(text: &str) -> Result<String, &'static str> {
    let url = reqwest::Url::parse(text).ok().filter(|url| url.path() == "/" && !text.contains('*'));
    let origin = url.map(|url| url.origin()).filter(|origin| origin.is_tuple());
    origin
        .map(|origin| origin.ascii_serialization())
        .ok_or("give a scheme and a host, as in https://example.com")
}
