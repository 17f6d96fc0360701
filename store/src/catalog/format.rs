//! The version of the stored format, and the steps from each version to the next.

use std::time::Duration;

use bson::{Document, doc};
use futures::future::BoxFuture;
use mongodb::{IndexModel, options::IndexOptions};

use super::Catalog;
use crate::{Result, refuse};

type Migration = for<'a> fn(&'a Catalog) -> BoxFuture<'a, Result<()>>;

/// The step at index n takes the data from format n to n + 1; format 0 is an empty MongoDB. Several servers
/// may run a step at once, and one may die in the middle of it.
const MIGRATIONS: &[Migration] = &[|catalog| Box::pin(catalog.create())];

/// The format that this release writes.
pub const FORMAT_VERSION: i32 = MIGRATIONS.len() as i32;

impl Catalog {
    /// Brings the stored format up to this release's, and refuses a newer one.
    pub(crate) async fn migrate(&self) -> Result<()> {
        let meta = self.database.collection::<Document>("meta");
        let stored = meta.find_one(doc! {"_id": "format"}).await?;
        let stored = stored.map_or(Ok(0), |format| format.get_i32("version"))?;
        if stored > FORMAT_VERSION {
            refuse!(
                BadInput,
                "The data is in format {stored}, and this release knows formats up to {FORMAT_VERSION}. \
                 Run a newer release."
            );
        }
        for (migration, reached) in MIGRATIONS.iter().zip(1..).filter(|(_, reached)| *reached > stored) {
            migration(self).await?;
            meta.update_one(doc! {"_id": "format"}, doc! {"$max": {"version": reached}}).upsert(true).await?;
        }
        Ok(())
    }

    async fn create(&self) -> Result<()> {
        let index = |keys, options| IndexModel::builder().keys(keys).options(options).build();
        let expiring = || IndexOptions::builder().expire_after(Duration::from_secs(600)).build();
        self.servers.create_index(index(doc! {"at": 1}, expiring())).await?;
        self.notices.create_index(index(doc! {"at": 1}, expiring())).await?;
        for rare in ["jobs.due", "stage"] {
            self.sites
                .create_index(index(doc! {rare: 1}, IndexOptions::builder().sparse(true).build()))
                .await?;
        }
        let (relocations, month) =
            (self.database.collection::<Document>("relocations"), Duration::from_hours(30 * 24));
        relocations
            .create_index(index(doc! {"ended": 1}, IndexOptions::builder().expire_after(month).build()))
            .await?;
        relocations.create_index(index(doc! {"site": 1}, IndexOptions::default())).await?;
        for place in ["placement.cluster", "placement.pool"] {
            self.sites.create_index(index(doc! {place: 1, "_id": 1}, IndexOptions::default())).await?;
        }
        Ok(())
    }
}
