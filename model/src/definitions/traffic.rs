//! Which sites' pages may report their views, and the two metrics that count them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Host;

use super::{DefinitionLimits, Definitions, MetricChange, MetricDefinition};
use crate::{Database, Result, error, quoted, refuse};

const MAX_DOMAINS: usize = 100;
const MAX_DOMAIN_BYTES: usize = 253;

/// With no domains, traffic is not tracked.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Traffic {
    pub domains: Vec<String>,
}

/// One of the metrics that `/collect` writes.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TrafficMetric {
    Pageviews,
    Visits,
}

impl Traffic {
    /// Puts domains into the form that a URL's host has: in lower case and Punycode.
    pub fn of(domains: &[String]) -> Result<Self> {
        if domains.len() > MAX_DOMAINS {
            refuse!(LimitExceeded, "A site may track {MAX_DOMAINS} domains. One covers its subdomains too.");
        }
        let is_name = |name: &str| {
            let is_label = |label: &str| {
                !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
            };
            name.len() <= MAX_DOMAIN_BYTES && name.split('.').all(is_label)
        };
        let parse = |text: &String| {
            let host = Host::parse(text.trim().trim_end_matches('.')).ok();
            let host = host.filter(|host| !matches!(host, Host::Domain(name) if !is_name(name)));
            host.map(|host| host.to_string()).ok_or_else(|| {
                error!(
                    BadInput,
                    "{} is not a domain. Give one such as example.com, with no scheme, port, path or `*`.",
                    quoted(text)
                )
            })
        };
        let domains: Vec<_> = domains.iter().map(parse).try_collect()?;
        Ok(Self { domains: domains.into_iter().sorted().dedup().collect() })
    }

    pub fn is_off(&self) -> bool {
        self.domains.is_empty()
    }

    /// Whether a URL's host is one of the domains, or below one.
    pub fn covers(&self, host: &str) -> bool {
        let mut rests =
            self.domains.iter().filter_map(|domain| host.trim_end_matches('.').strip_suffix(domain));
        rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// A site's domains, with those that its template has added since `base` and without those that it has removed.
    pub(super) fn inherit(&self, base: &Self, template: &Self) -> Self {
        let kept =
            self.domains.iter().filter(|it| template.domains.contains(it) || !base.domains.contains(it));
        let added = template.domains.iter().filter(|it| !base.domains.contains(it));
        Self { domains: kept.chain(added).cloned().collect() }
    }
}

impl TrafficMetric {
    /// In the order in which events have them. Page views lack the last.
    const SEGMENTS: [&str; 8] =
        ["page", "source", "campaign", "country", "device", "browser", "os", "bounced"];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn segments(self) -> Vec<String> {
        Self::SEGMENTS[..7 + usize::from(self == Self::Visits)].iter().copied().map_into().collect()
    }

    /// All the segments together answer any question. Without `page` there are far fewer values to read. Without `source`
    /// and `campaign` too, nobody can send so many that a month fills up.
    fn definition(self) -> MetricChange {
        let segments = self.segments();
        MetricChange {
            name: self.name().into(),
            combinations: Some([3, 1, 0].map(|first| segments[first..].to_vec()).into()),
            users_by: Some(segments[..1].to_vec()),
            users_by_combination: Some(true),
            segments: Some(segments),
            ..MetricChange::default()
        }
    }
}

impl Definitions {
    pub fn traffic_metric(&self, which: TrafficMetric) -> Option<&MetricDefinition> {
        self.metrics.iter().map(AsRef::as_ref).find(|metric| metric.traffic == Some(which))
    }

    /// Defines the metrics that are missing. Turning the tracking off leaves them.
    pub(super) fn track(&mut self, traffic: &Traffic, allowed: DefinitionLimits<'_>) -> Result<()> {
        self.traffic = Traffic::of(&traffic.domains).map_err(|error| error.at("domains"))?;
        for which in
            [TrafficMetric::Pageviews, TrafficMetric::Visits].into_iter().filter(|_| !traffic.is_off())
        {
            match self.metrics.get(which.name()) {
                Some(metric) if metric.traffic.is_some() => {}
                Some(metric) => refuse!(
                    Conflict,
                    "Tracking needs the name {}, and the site has another metric of that name. Remove that first.",
                    quoted(&metric.name)
                ),
                None => {
                    let metric = self.metrics.planned(which.definition(), Database::Live, allowed)?;
                    self.metrics.put(metric.written_by_collect(which));
                }
            }
        }
        Ok(())
    }

    /// Whether there was such a metric.
    pub fn remove_metric(&mut self, name: &str) -> Result<bool> {
        if !self.traffic.is_off() && self.metrics.get(name).is_some_and(|metric| metric.traffic.is_some()) {
            refuse!(
                Conflict,
                "{} counts the site's traffic. Turn that off first, with trackTraffic(domains: []).",
                quoted(name)
            );
        }
        Ok(self.metrics.remove(name).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_covers_itself_and_what_is_below_it() {
        let traffic =
            Traffic::of(&["Example.com.".into(), "bücher.example".into(), "127.0.0.1".into()]).unwrap();

        for host in ["example.com", "www.example.com", "example.com.", "xn--bcher-kva.example", "127.0.0.1"] {
            assert!(traffic.covers(host), "{host}");
        }
        for host in ["badexample.com", "example.com.evil.example", "com", ""] {
            assert!(!traffic.covers(host), "{host}");
        }
        for text in ["https://example.com", "example.com/blog", "*.example.com", "localhost:3000", "", ".com"]
        {
            assert!(Traffic::of(&[text.into()]).is_err(), "{text}");
        }
    }
}
