//! All that an app has in MongoDB, as one BSON document.

use bson::{Document, doc};
use futures::TryStreamExt;
use mongodb::{Client, IndexModel};
use serde::{Deserialize, Serialize};

use crate::app::TestApp;

#[derive(Deserialize, Serialize)]
pub struct Dump {
    collections: Vec<Physical>,
}

#[derive(Deserialize, Serialize)]
struct Physical {
    /// Without the URI's database name, which starts it.
    database: String,
    name: String,
    options: Document,
    indexes: Vec<IndexModel>,
    documents: Vec<Document>,
}

impl Dump {
    /// The app must have stopped writing.
    pub async fn of(app: &TestApp) -> Self {
        let mut collections = Vec::new();
        for database in app.databases().await {
            let listed: Vec<_> = database.list_collections().await.unwrap().try_collect().await.unwrap();
            for listed in listed {
                let collection = database.collection::<Document>(&listed.name);
                collections.push(Physical {
                    database: database.name()[app.database.len()..].to_owned(),
                    name: listed.name,
                    options: bson::serialize_to_document(&listed.options).unwrap(),
                    indexes: collection.list_indexes().await.unwrap().try_collect().await.unwrap(),
                    documents: collection.find(doc! {}).await.unwrap().try_collect().await.unwrap(),
                });
            }
        }
        Self { collections }
    }

    pub async fn load(self, client: &Client, prefix: &str) {
        for Physical { database, name, options, mut indexes, documents } in self.collections {
            let database = client.database(&format!("{prefix}{database}"));
            let mut create = doc! {"create": &name};
            create.extend(options);
            database.run_command(create).await.unwrap();
            let collection = database.collection::<Document>(&name);
            indexes.retain(|index| index.keys != doc! {"_id": 1});
            if !indexes.is_empty() {
                collection.create_indexes(indexes).await.unwrap();
            }
            if !documents.is_empty() {
                collection.insert_many(documents).await.unwrap();
            }
        }
    }

    /// How many documents have `field`, in the collections whose names end so.
    pub fn count(&self, ending: &str, field: &str) -> usize {
        let named =
            self.collections.iter().filter(|it| it.database != "_catalog" && it.name.ends_with(ending));
        named.flat_map(|collection| &collection.documents).filter(|found| found.contains_key(field)).count()
    }
}
