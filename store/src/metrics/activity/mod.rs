//! What each site has done on each day, to bill from: a metric whose one segment names the figure.
//!
//! Its inbox and splits lie in the catalog and not with the site, so that it fills no quota, and no restore takes it
//! back.

mod writer;

use std::time::Duration;

use allot_model::{Database, DayRange, SetKey};
use bson::{RawDocumentBuf, doc, rawdoc};
use futures::TryStreamExt;
use mongodb::options::ReadConcern;
use rand::seq::SliceRandom;

pub(crate) use self::writer::ActivityWriter;
use super::fold::{BUDGET, Fold, METRICS_PER_FOLD};
use super::inbox::{self, Kinds, ParcelKey};
use super::layout::{Capacity, Contents, Event, MetricPrefix, MonthKey, Parcel, within};
use crate::Result;
use crate::admission::Activity;
use crate::catalog::{Catalog, Lineage};
use crate::mongo::{DataKind, PhysicalCollection, clock};

/// How long a removed site's activity may still come, from a server that was cut off.
const ERASE_AGAIN_AFTER: Duration = Duration::from_hours(24);
const BY_FIGURE: SetKey = SetKey(1);

pub struct ActivityLog {
    inbox: PhysicalCollection,
    splits: PhysicalCollection,
}

impl ActivityLog {
    pub fn new(catalog: &Catalog) -> Self {
        let [inbox, splits] = [DataKind::Inbox, DataKind::Splits].map(|kind| catalog.activity(kind));
        Self { inbox, splits }
    }

    /// Folds the sites that have waited long enough, and erases the removed ones. One failure does not stop the rest.
    pub(crate) async fn fold_due(&self) -> Result<()> {
        let (mut due, mut outcome) = (Vec::new(), Ok(()));
        for waiting in inbox::due(&self.inbox, clock::date()).await? {
            match inbox::is_tombstone(&waiting.last_id) {
                true => outcome = outcome.and(self.bury(&waiting.last_id).await),
                false => due.push(waiting.metric()?),
            }
        }
        // Every server does this, so each goes in an order of its own.
        due.shuffle(&mut rand::rng());
        for metrics in due.chunks(METRICS_PER_FOLD) {
            let capacities = metrics.iter().map(|it| (it.clone(), Capacity::for_month(4))).collect();
            let (inbox, splits) = (&self.inbox, &self.splits);
            let fold = Fold { inbox, splits, metrics, budget: BUDGET, max_bytes: usize::MAX, capacities };
            outcome = outcome.and(fold.run().await.map(drop));
        }
        outcome
    }

    pub async fn sum(&self, site: Lineage, range: DayRange) -> Result<Activity> {
        let metric = prefix(site);
        let folded = doc! {"$match": {"_id": within(metric.ids(format_args!("{}_", BY_FIGURE.0)))}};
        let pipeline = [
            doc! {"$match": inbox::pending(&[metric], Kinds::PARCELS)},
            doc! {"$unionWith": {"coll": self.splits.name(), "pipeline": [folded]}},
        ];
        let query = self.inbox.aggregate(pipeline).read_concern(ReadConcern::snapshot());
        let (mut found, mut sum) = (query.with_type::<RawDocumentBuf>().await?, Activity::default());
        let mut add = |name: &str, count: u64| {
            figures(&mut sum).into_iter().filter(|it| it.0 == name).for_each(|(_, figure)| *figure += count);
        };
        while let Some(document) = found.try_next().await? {
            if let Some(MonthKey { month, .. }) = MonthKey::of_id(document.get_str("_id")?) {
                let Contents { counters, names, .. } = Contents::read(&document)?;
                let counts = counters.days(range.days_of(month)).flat_map(|(_, day)| day.counts());
                counts.for_each(|(index, count)| add(names.get(index), count));
                continue;
            }
            for Event { moment, count, segments, .. } in inbox::unpack::<Parcel>(&document)?.events {
                if range.days_of(moment.month).contains(moment.day) {
                    segments.iter().flatten().for_each(|name| add(name, count.into()));
                }
            }
        }
        Ok(sum)
    }

    /// Servers may still hold some of the site's activity, so a tombstone has it erased once more, later.
    pub(crate) async fn forget_site(&self, site: Lineage) -> Result<()> {
        let (metric, due) = (prefix(site), clock::date_in(ERASE_AGAIN_AFTER));
        self.inbox.insert_one(rawdoc! {"_id": ParcelKey::Tombstone.id(&metric), "pending": due}).await?;
        self.erase(metric).await
    }

    async fn bury(&self, tombstone: &str) -> Result<()> {
        self.erase(inbox::metric(tombstone)?).await?;
        self.inbox.delete_one(doc! {"_id": tombstone}).await?;
        Ok(())
    }

    /// The parcels first, so that no fold can follow.
    async fn erase(&self, metric: MetricPrefix) -> Result<()> {
        let splits = doc! {"_id": within(metric.ids(""))};
        self.inbox.delete_many(inbox::pending(&[metric], Kinds::PARCELS)).await?;
        self.splits.delete_many(splits).await?;
        Ok(())
    }
}

/// The metric covers both of the site's databases.
fn prefix(site: Lineage) -> MetricPrefix {
    MetricPrefix::new(&site.to_string(), Database::Live, 0)
}

fn figures(activity: &mut Activity) -> [(&'static str, &mut u64); 4] {
    let Activity { requests, items_written, events, bytes_sent } = activity;
    [("requests", requests), ("items", items_written), ("events", events), ("bytes", bytes_sent)]
}
