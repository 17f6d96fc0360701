//! One join: page views leave the inbox and become events and open visits together, or not at all.

use std::collections::HashMap;
use std::time::Duration;

use allot_model::{Database, TrafficMetric};
use bson::{DateTime, RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::ClientSession;

use super::visits::{View, Visit, Visits};
use crate::Result;
use crate::metrics::fold::Load;
use crate::metrics::inbox::{self, Kinds, ParcelKey};
use crate::metrics::layout::{Event, MetricPrefix, Parcel};
use crate::mongo::{DataKind, PhysicalCollection, clock};
use crate::site::{JobLock, Site};

/// A join takes on no further site once it has read this much of open visits.
const MAX_OPEN_BYTES: usize = 8 << 20;

/// Metrics of visits that share an inbox, each with its site.
pub struct Join<'a> {
    pub metrics: Vec<(&'a MetricPrefix, &'a Site)>,
    /// The visits to close although they might go on.
    pub closes: &'a (dyn Fn(&Visit) -> bool + Sync),
    /// How long sweeps leave the new events alone.
    pub fold_delay: Duration,
    pub max_views: usize,
}

#[derive(Default)]
pub struct Joined {
    /// The views that each metric had waiting, and has no longer.
    pub taken: HashMap<MetricPrefix, Load>,
    /// Whether that was every view acknowledged before the join began.
    pub all: bool,
    /// What now waits for the metrics of page views.
    pub page_views: Vec<(MetricPrefix, Load)>,
}

#[derive(Default)]
struct Writes {
    deleted: Vec<String>,
    inserted: Vec<RawDocumentBuf>,
}

impl Join<'_> {
    /// Safe to run again after any failure. `None` if another server is joining the same views.
    pub async fn run(&self) -> Result<Option<Joined>> {
        let Some((_, site)) = self.metrics.first() else {
            return Ok(Some(Joined { all: true, ..Joined::default() }));
        };
        let physical = &site.storage[DataKind::Inbox];
        let mut session = inbox::begin(physical).await?;
        let outcome = match self.within(physical, &mut session).await {
            Err(error) if error.transient => Ok(None),
            outcome => outcome.map(Some),
        };
        inbox::end(session, outcome).await
    }

    async fn within(&self, physical: &PhysicalCollection, session: &mut ClientSession) -> Result<Joined> {
        let mut joined = Joined::default();
        let (mut open, prefixes) = self.open_visits(physical, session).await?;
        let (mut views, mut bytes, mut count) = (HashMap::<_, Vec<_>>::new(), 0, 0);
        let mut cursor =
            inbox::first_reply(physical, &prefixes, Kinds::VIEWS, self.max_views, session).await?;
        while cursor.advance(session).await? {
            let (document, id) = (cursor.current(), cursor.current().get_str("_id")?);
            (bytes, count) = (bytes + document.as_bytes().len(), count + 1);
            views.entry(inbox::metric(id)?).or_default().push((id.to_owned(), inbox::unpack(document)?));
        }
        let is_whole = inbox::is_whole_reply(count, self.max_views, bytes);
        joined.all = is_whole && prefixes.len() == self.metrics.len();

        let mut writes = Writes::default();
        for &(metric, site) in &self.metrics[..prefixes.len()] {
            let (open, views) =
                (open.remove(metric).unwrap_or_default(), views.remove(metric).unwrap_or_default());
            joined.taken.insert(metric.clone(), Load::of_views(views.len()));
            joined.page_views.extend(self.join_site(metric, site, open, views, is_whole, &mut writes)?);
            tokio::task::yield_now().await;
        }
        if !writes.deleted.is_empty() {
            physical.delete_many(doc! {"_id": {"$in": writes.deleted}}).session(&mut *session).await?;
        }
        if !writes.inserted.is_empty() {
            physical.insert_many(writes.inserted).session(session).await?;
        }
        Ok(joined)
    }

    /// Also returns the metrics that this join takes on, which are the first ones.
    async fn open_visits(
        &self,
        physical: &PhysicalCollection,
        session: &mut ClientSession,
    ) -> Result<(HashMap<MetricPrefix, Vec<RawDocumentBuf>>, Vec<MetricPrefix>)> {
        let mut prefixes = self.metrics.iter().map(|(metric, _)| (*metric).clone()).collect_vec();
        let sizes = inbox::weights(physical, &prefixes, Kinds::OPEN_VISITS, session).await?;
        let mut bytes = 0;
        prefixes.retain(|metric| {
            let is_taken = bytes < MAX_OPEN_BYTES;
            bytes += sizes.get(metric).into_iter().flatten().map(|(_, bytes)| bytes).sum::<usize>();
            is_taken
        });
        let ids =
            prefixes.iter().filter_map(|metric| sizes.get(metric)).flatten().map(|(id, _)| id).collect_vec();
        let mut open = HashMap::<_, Vec<_>>::new();
        for document in inbox::read(physical, &ids, session).await? {
            open.entry(inbox::metric(document.get_str("_id")?)?).or_default().push(document);
        }
        Ok((open, prefixes))
    }

    /// Every join of a site that changes anything writes its first document of open visits, so two of them conflict.
    fn join_site(
        &self,
        metric: &MetricPrefix,
        site: &Site,
        open: Vec<RawDocumentBuf>,
        views: Vec<(String, View)>,
        has_all_views: bool,
        writes: &mut Writes,
    ) -> Result<Option<(MetricPrefix, Load)>> {
        let mut visits = Visits::default();
        open.iter().try_for_each(|document| inbox::unpack(document).map(|stored| visits.extend(stored)))?;
        let (ids, mut views): (Vec<_>, Vec<_>) = views.into_iter().unzip();
        views.sort_by_key(|view| view.at);
        let latest = views.last().map(|view| view.at);
        let page_views = views.into_iter().map(|view| visits.add(view)).collect_vec();
        let mut closed = visits.close(self.closes);
        closed.extend(latest.into_iter().flat_map(|latest| visits.close_surplus(latest)));
        if has_all_views {
            closed.extend(visits.close_expired(clock::now().as_millisecond()));
        }
        if ids.is_empty() && closed.is_empty() {
            return Ok(None);
        }

        writes.deleted.extend(ids);
        writes.deleted.extend(open.iter().filter_map(|document| document.get_str("_id").ok()).map_into());
        let [of_pages, of_visits] = [TrafficMetric::Pageviews, TrafficMetric::Visits]
            .map(|which| site.definitions.traffic_metric(which));
        let sets = of_visits.map(|it| it.segment_sets()).unwrap_or_default();
        let due = DateTime::from_millis(visits.due().unwrap_or_default());
        for (number, stored) in visits.into_stored(&sets).iter().enumerate() {
            let document = inbox::packed(&ParcelKey::OpenVisits(number).id(metric), due, stored)?;
            let bytes = document.as_bytes().len();
            writes.inserted.push(inbox::with_weight(document, bytes));
        }
        let mut enqueue = |metric: &MetricPrefix, sets, events: Vec<Event>| {
            let mut load = Load::default();
            for parcel in Parcel::divide(sets, events) {
                let id = ParcelKey::None.id(metric);
                writes.inserted.push(inbox::packed(&id, clock::date_in(self.fold_delay), &parcel)?);
                load += Load::of(&parcel);
            }
            Ok((load.events > 0).then(|| (metric.clone(), load)))
        };
        enqueue(metric, sets, closed)?;
        of_pages.map_or(Ok(None), |it| enqueue(&metric.sibling(it.key), it.segment_sets(), page_views))
    }
}

/// Joins a database's waiting views and closes some visits, so that a job finds them all as ordinary events.
pub async fn settle(
    lock: &JobLock,
    database: Database,
    closes: &(dyn Fn(&Visit) -> bool + Sync),
) -> Result<()> {
    let site = lock.current_site().await?;
    let Some(visits) = site.definitions.traffic_metric(TrafficMetric::Visits) else { return Ok(()) };
    let metric = MetricPrefix::new(&site.key, database, visits.key);
    let join = Join {
        metrics: vec![(&metric, &site)],
        closes,
        fold_delay: Duration::ZERO,
        max_views: inbox::MAX_REPLY,
    };
    while !join.run().await?.is_some_and(|joined| joined.all) {
        lock.check()?;
    }
    Ok(())
}
