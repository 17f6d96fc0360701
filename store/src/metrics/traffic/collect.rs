//! Takes what the tracker reports: checks it, finds who the visitor is, and puts it into the inbox.

use std::{net::IpAddr, sync::Arc};

use allot_model::{Moment, Page, TrafficMetric, refuse};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::visits::{PAUSE, View};
use crate::Result;
use crate::admission::Activity;
use crate::metrics::event::Rules;
use crate::metrics::fold::Load;
use crate::metrics::inbox::{self, ParcelKey};
use crate::metrics::layout::UserHasher;
use crate::metrics::record::EVENT_BYTES;
use crate::metrics::{Metrics, metric_prefix};
use crate::mongo::{DataKind, Usage, clock};
use crate::site::{Site, SiteHandle};

/// One call to `/collect`.
pub struct Hit {
    pub visitor: Visitor,
    /// Now, unless given.
    pub at: Option<Timestamp>,
    pub kind: HitKind,
}

pub enum Visitor {
    Named(String),
    /// Neither of these is stored.
    Nameless {
        address: IpAddr,
        user_agent: String,
    },
}

pub enum HitKind {
    /// Beside the page: the country, the device, the browser and the system.
    View(Page, [Option<String>; 4]),
    /// An event of any other metric, as `recordEvents` takes it.
    Event(Value),
    /// It counts only towards its client's rate.
    Robot,
}

impl Metrics {
    /// Once this returns, the view or the event is durable.
    pub async fn collect(
        self: &Arc<Self>,
        handle: &SiteHandle,
        Hit { visitor, at, kind }: Hit,
    ) -> Result<()> {
        let at = at.unwrap_or_else(clock::now);
        match kind {
            HitKind::Robot if handle.caller().is_admin() => Ok(()),
            HitKind::Robot => handle.account().count_events(1),
            HitKind::View(Page { path, source, campaign }, client) => {
                let segments = [Some(path), source, campaign].into_iter().chain(client).collect();
                self.collect_view(handle, &visitor, at, segments).await
            }
            HitKind::Event(mut event) => {
                let user = visitor.name_on(handle, Rules::of(handle).moment(at)?).await?;
                (event["user"], event["at"]) = (user.into(), json!(at));
                self.record(handle, &[event], None)
                    .await?
                    .rejected
                    .pop()
                    .map_or(Ok(()), |(_, error)| Err(error))
            }
        }
    }

    async fn collect_view(
        self: &Arc<Self>,
        handle: &SiteHandle,
        visitor: &Visitor,
        at: Timestamp,
        segments: Vec<Option<String>>,
    ) -> Result<()> {
        let metrics = [TrafficMetric::Pageviews, TrafficMetric::Visits];
        let [Some(pages), Some(visits)] =
            metrics.map(|which| handle.site().definitions.traffic_metric(which))
        else {
            refuse!(
                Forbidden,
                "The site does not track its traffic. An admin can turn that on with trackTraffic."
            );
        };
        let text: usize = segments.iter().flatten().map(String::len).sum();
        if !handle.caller().is_admin() {
            handle.account().count_events(1 + text / EVENT_BYTES)?;
        }
        let rules = Rules::of(handle);
        rules.require_short("page", segments[0].as_deref().unwrap_or_default())?;
        let moment = rules.kept_moment(at, pages)?;
        let nearby = [-PAUSE, PAUSE]
            .map(|shift| Timestamp::from_millisecond(at.as_millisecond() + shift).unwrap_or(at));
        let mut alias = None;
        for other in nearby.into_iter().filter_map(|time| Moment::of(time, &handle.site().zone).ok()) {
            if other.ordinal() != moment.ordinal() && matches!(visitor, Visitor::Nameless { .. }) {
                alias = Some(rules.user(&visitor.name_on(handle, other).await?));
            }
        }
        let view = View {
            at: at.as_millisecond(),
            moment,
            visitor: rules.user(&visitor.name_on(handle, moment).await?),
            alias,
            segments,
            arrived: clock::now().as_millisecond(),
            wait: self.visit_wait.as_millis() as i64,
        };

        let [of_pages, metric] = [pages, visits].map(|metric| metric_prefix(handle, metric));
        let document = inbox::packed(&ParcelKey::View.id(&metric), clock::date(), &view)?;
        let more = Usage { items: 0, bytes: document.as_bytes().len() as u64 };
        handle.site().check_quota(more, handle.caller().role).await?;
        self.folder.wait_for_folds(vec![&metric, &of_pages]).await;
        let (metrics, account) = (self.clone(), handle.account().clone());
        let append = async move |site: Arc<Site>| {
            let stored = metrics.inserts.submit(&site.storage[DataKind::Inbox], vec![document]).await;
            // After a failure the view may be there all the same.
            metrics.folder.fold_later(&metric, &site.placement.cluster, Load::of_views(1));
            stored.flatten().map(|_| account.bill(Activity { events: 1, ..Activity::default() }))
        };
        handle.write(append).await
    }
}

impl Visitor {
    /// What an event of this visitor has as its `user` on one day.
    async fn name_on(&self, handle: &SiteHandle, day: Moment) -> Result<String> {
        match self {
            Self::Named(name) => Ok(name.clone()),
            Self::Nameless { address, user_agent } => {
                let salt = handle.store().salts.of(handle.site().lineage, day.month.date(day.day)).await?;
                Ok(UserHasher::new(&salt.salt.bytes).hash(&format!("{address} {user_agent}")).to_string())
            }
        }
    }
}
