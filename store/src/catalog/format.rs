//! The version of the stored format, and how servers that are replaced one at a time reach the next.
//!
//! The installation stays in its format while an older server runs. After that, each site takes the new format
//! when it first needs it, so nothing rewrites every site.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use allot_model::refuse;
use bson::{DateTime, Document, doc};
use futures::future::BoxFuture;
use mongodb::{IndexModel, options::IndexOptions};

use super::{Catalog, lease::LEASE};
use crate::Result;
use crate::mongo::{DataKind, ELECTION_WAIT};

type Migration = for<'a> fn(&'a Catalog) -> BoxFuture<'a, Result<()>>;

/// The step at index n takes the data from format n to n + 1; format 0 is an empty MongoDB. Several servers
/// may run a step at once, one may die in the middle of it, and older ones go on serving.
const MIGRATIONS: &[Migration] =
    &[|catalog| Box::pin(catalog.create()), |catalog| Box::pin(catalog.create_format_2())];

/// The newest format that this release writes.
pub const FORMAT_VERSION: i32 = MIGRATIONS.len() as i32;

impl Catalog {
    /// Creates the collections and indexes that this release needs. Fails if the data is from a newer release.
    pub(crate) async fn migrate(&self) -> Result<()> {
        let stored = self.format().await?;
        if stored > FORMAT_VERSION {
            refuse!(
                BadInput,
                "The data is in format {stored}, and this release knows formats up to {FORMAT_VERSION}. \
                 Run a newer release."
            );
        }
        for migration in &MIGRATIONS[stored.unsigned_abs() as usize..] {
            migration(self).await?;
        }
        if stored < FORMAT_VERSION && !self.has_older_server(LEASE + ELECTION_WAIT).await? {
            self.advance_format().await?;
        }
        Ok(())
    }

    /// Waits until no server of an older release is left, and then raises the stored format.
    pub(crate) async fn await_older_servers(&self) {
        let step = async || {
            // An older server that was cut off together with this one gets time to come back.
            let epoch = self.lease.wait(ELECTION_WAIT).await?;
            tokio::time::sleep(LEASE).await;
            if !self.has_older_server(LEASE).await? && self.lease.held() == Some(epoch) {
                self.advance_format().await?;
            }
            Result::<()>::Ok(())
        };
        while self.format.load(Relaxed) < FORMAT_VERSION {
            if let Err(error) = step().await {
                tracing::warn!(%error, "could not look for servers of an older release");
            }
        }
    }

    /// The newest format that every server reads.
    pub(crate) async fn format(&self) -> Result<i32> {
        if self.format.load(Relaxed) < FORMAT_VERSION {
            let meta = self.meta();
            let stored = self.cluster.read(|| meta.find_one(doc! {"_id": "format"})).await?;
            self.format.fetch_max(stored.map_or(Ok(0), |format| format.get_i32("version"))?, Relaxed);
        }
        Ok(self.format.load(Relaxed))
    }

    /// Whether no older server is left.
    pub(crate) async fn is_upgraded(&self) -> Result<bool> {
        Ok(self.format().await? >= FORMAT_VERSION)
    }

    /// When the last server of format 1 had gone. None if there never was one.
    pub(crate) async fn upgraded_at(&self) -> Result<Option<DateTime>> {
        let meta = self.meta();
        let stored = self.cluster.read(|| meta.find_one(doc! {"_id": "format"})).await?;
        Ok(stored.and_then(|format| format.get_datetime("upgraded").ok().copied()))
    }

    /// As [`Self::is_upgraded`], but it may be a few seconds late.
    pub(crate) fn is_known_upgraded(&self) -> bool {
        self.format.load(Relaxed) >= FORMAT_VERSION
    }

    /// Refuses a `feature` that an older server would mishandle, while one runs.
    pub(crate) async fn require_upgraded(&self, feature: &str) -> Result<()> {
        if !self.is_upgraded().await? {
            refuse!(
                Unavailable,
                "{feature} needs every server to run this release, and an older one still runs. Nothing was done. \
                 Try again once the upgrade has ended."
            );
        }
        Ok(())
    }

    async fn has_older_server(&self, heard_within: Duration) -> Result<bool> {
        let is_recent = doc! {"$lte": [{"$subtract": ["$$NOW", "$at"]}, heard_within.as_millis() as i64]};
        let older = doc! {"format": {"$not": {"$gte": FORMAT_VERSION}}, "$expr": is_recent};
        Ok(self.servers.find_one(older).await?.is_some())
    }

    async fn advance_format(&self) -> Result<()> {
        let upgraded = doc! {"$cond": [{"$eq": ["$version", 1]}, "$$NOW", "$upgraded"]};
        let advance =
            doc! {"$set": {"version": {"$max": ["$version", FORMAT_VERSION]}, "upgraded": upgraded}};
        self.meta().update_one(doc! {"_id": "format"}, vec![advance]).upsert(true).await?;
        self.format.fetch_max(FORMAT_VERSION, Relaxed);
        tracing::info!(format = FORMAT_VERSION, "advanced the stored format");
        Ok(())
    }

    fn meta(&self) -> mongodb::Collection<Document> {
        self.database.collection("meta")
    }

    /// Reports expire a month after the date in the field `since`.
    async fn create_reports(&self, name: &str, since: &str) -> Result<()> {
        let expiring = IndexOptions::builder().expire_after(Duration::from_hours(30 * 24)).build();
        let indexes =
            vec![index(doc! {since: 1}, expiring), index(doc! {"site": 1}, IndexOptions::default())];
        Ok(self.cluster.physical("catalog".into(), name.into()).build_indexes(indexes).await?)
    }

    async fn create_format_2(&self) -> Result<()> {
        for (name, since) in [("failures", "at"), ("rollouts", "ended"), ("conflicts", "at")] {
            self.create_reports(name, since).await?;
        }
        for kind in [DataKind::Inbox, DataKind::Splits] {
            self.activity(kind).prepare(kind.indexes(), false).await?;
        }
        let linked = doc! {"definitions.link.template": {"$exists": true}};
        let by_template = doc! {"definitions.link.template": 1, "_id": 1, "definitions.link.percentile": 1};
        let expiring =
            index(doc! {"expires": 1}, IndexOptions::builder().expire_after(Duration::ZERO).build());
        for (name, index) in [
            (
                "rollouts",
                index(doc! {"running": 1}, IndexOptions::builder().sparse(true).unique(true).build()),
            ),
            ("salts", expiring),
            (
                self.sites.name(),
                index(by_template, IndexOptions::builder().partial_filter_expression(linked).build()),
            ),
        ] {
            self.cluster.physical("catalog".into(), name.into()).build_indexes(vec![index]).await?;
        }
        Ok(())
    }

    async fn create(&self) -> Result<()> {
        let physical = |name: &str| self.cluster.physical("catalog".into(), name.into());
        for name in [self.servers.name(), self.notices.name()] {
            let expiring = IndexOptions::builder().expire_after(Duration::from_secs(600)).build();
            physical(name).build_indexes(vec![index(doc! {"at": 1}, expiring)]).await?;
        }
        let rare = ["jobs.due", "stage"]
            .map(|key| index(doc! {key: 1}, IndexOptions::builder().sparse(true).build()));
        let places = ["placement.cluster", "placement.pool"]
            .map(|place| index(doc! {place: 1, "_id": 1}, IndexOptions::default()));
        physical(self.sites.name()).build_indexes([rare, places].concat()).await?;
        self.create_reports("relocations", "ended").await
    }
}

pub(crate) fn index(keys: Document, options: IndexOptions) -> IndexModel {
    IndexModel::builder().keys(keys).options(options).build()
}
