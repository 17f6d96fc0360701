//! Looks inside an app's MongoDB.

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::{Client, Collection, Database};

use super::{TestApp, eventually};

impl TestApp {
    pub async fn mongo(&self) -> Client {
        Client::with_uri_str(&self.uri).await.unwrap()
    }

    /// Has MongoDB fail or delay commands, as its `failCommand` describes; or with None, no longer. It needs an app
    /// that is [alone](Self::alone).
    pub async fn sabotage(&self, how: Option<Document>) {
        let mode = if how.is_some() { "alwaysOn" } else { "off" };
        let failpoint =
            doc! {"configureFailPoint": "failCommand", "mode": mode, "data": how.unwrap_or_default()};
        self.mongo().await.database("admin").run_command(failpoint).await.unwrap();
    }

    /// The items of the app's first pool.
    pub async fn pooled_items(&self) -> Collection<Document> {
        self.mongo().await.database(&format!("{}_shared", self.database)).collection("default-1@items")
    }

    /// Waits until no site has a job that is due.
    pub async fn at_rest(&self) {
        let sites = self
            .mongo()
            .await
            .database(&format!("{}_catalog", self.database))
            .collection::<Document>("sites");
        let due = || doc! {"jobs.due": {"$lte": bson::DateTime::now()}};
        eventually("no job is left", async || sites.find_one(due()).await.unwrap().is_none()).await;
    }

    /// Each MongoDB database that the app has made.
    pub async fn databases(&self) -> Vec<Database> {
        let (client, prefix) = (self.mongo().await, format!("{}_", self.database));
        let names = client.list_database_names().await.unwrap();
        names.iter().filter(|name| name.starts_with(&prefix)).map(|name| client.database(name)).collect()
    }

    /// Each physical collection that the app has made.
    pub async fn physical_collections(&self) -> Vec<Collection<Document>> {
        let mut collections = Vec::new();
        for database in self.databases().await {
            let names = database.list_collection_names().await.unwrap();
            let own = names.iter().filter(|name| !name.starts_with("system."));
            collections.extend(own.map(|name| database.collection(name)));
        }
        collections
    }

    /// As [`Self::stored_anywhere`], without sites' activity, whose parcels and splits look like any metric's.
    pub async fn stored(&self, filter: Document) -> Vec<(String, Document)> {
        let mut found = self.stored_anywhere(filter).await;
        found.retain(|(place, _)| !place.contains("_catalog.activity@"));
        found
    }

    /// The documents that match, wherever they lie, each with its `database.collection`.
    pub async fn stored_anywhere(&self, filter: Document) -> Vec<(String, Document)> {
        let mut found = Vec::new();
        for collection in self.physical_collections().await {
            let documents: Vec<_> =
                collection.find(filter.clone()).await.unwrap().try_collect().await.unwrap();
            found
                .extend(documents.into_iter().map(|document| (collection.namespace().to_string(), document)));
        }
        found
    }

    /// The profiler's entries (`ns`, `command`, `docsExamined`…) for what the app asked of MongoDB during
    /// `work`, background work included but for the catalog's. It needs an app of the test's own.
    pub async fn commands_during(&self, work: impl Future) -> Vec<Document> {
        let mut databases = self.databases().await;
        databases.retain(|database| !database.name().ends_with("_catalog"));
        for database in &databases {
            database.collection::<Document>("system.profile").drop().await.unwrap();
            database.run_command(doc! {"profile": 2}).await.unwrap();
        }
        work.await;
        let mut entries = Vec::new();
        for database in &databases {
            database.run_command(doc! {"profile": 0}).await.unwrap();
            let profile = database.collection::<Document>("system.profile");
            let ours: Vec<_> =
                profile.find(doc! {"appName": "allot"}).await.unwrap().try_collect().await.unwrap();
            entries.extend(ours);
        }
        entries
    }
}
