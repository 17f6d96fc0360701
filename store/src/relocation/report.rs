//! What an operator is told of a move.

use bson::{DateTime, Document, doc, oid::ObjectId};
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use crate::{Placement, Result, SiteRecord, Store};

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RelocationState {
    Copying,
    CatchingUp,
    Switching,
    Cleaning,
    Done,
    Cancelled,
    Failed,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Relocation {
    #[serde(rename = "_id")]
    pub id: ObjectId,
    pub site: String,
    pub from: Placement,
    pub to: Placement,
    pub state: RelocationState,
    /// Documents: items, splits and those of the inbox.
    pub copied: i64,
    pub total: i64,
    pub pause_ms: Option<i64>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    pub(super) failures: i32,
    /// The report expires some time after this.
    pub(super) ended: Option<DateTime>,
}

impl Store {
    pub async fn relocation(&self, id: &str) -> Result<Option<Relocation>> {
        let Ok(id) = ObjectId::parse_str(id) else { return Ok(None) };
        Ok(self.relocations().find_one(doc! {"_id": id}).await?)
    }

    /// How many moves, of all servers', have not ended.
    pub async fn relocations_under_way(&self) -> Result<u64> {
        Ok(self.relocations().count_documents(doc! {"ended": null}).await?)
    }

    pub(super) async fn report_new(&self, site: &SiteRecord, to: &Placement) -> Result<Relocation> {
        let relocation = Relocation {
            id: ObjectId::new(),
            site: site.id.clone(),
            from: site.placement.clone(),
            to: to.clone(),
            state: RelocationState::Copying,
            copied: 0,
            total: 0,
            pause_ms: None,
            error: None,
            failures: 0,
            ended: None,
        };
        self.relocations().insert_one(&relocation).await?;
        Ok(relocation)
    }

    /// Sets some of a report's fields, unless the move has ended.
    pub(super) async fn report(&self, id: ObjectId, fields: Document) -> Result<()> {
        self.relocations().update_one(doc! {"_id": id, "ended": null}, doc! {"$set": fields}).await?;
        Ok(())
    }

    pub(super) async fn report_state(&self, id: ObjectId, state: RelocationState) -> Result<()> {
        self.report(id, doc! {"state": bson::serialize_to_bson(&state)?}).await
    }

    pub(super) async fn report_end(&self, id: ObjectId, state: RelocationState) -> Result<()> {
        let mut fields = doc! {"state": bson::serialize_to_bson(&state)?, "ended": crate::clock::date()};
        if state != RelocationState::Failed {
            fields.insert("error", bson::Bson::Null);
        }
        self.report(id, fields).await
    }

    /// Returns how many attempts failed before this one.
    pub(super) async fn report_failure(&self, id: ObjectId, error: &str) -> Result<i32> {
        let count = doc! {"$set": {"error": error}, "$inc": {"failures": 1}};
        let before = self.relocations().find_one_and_update(doc! {"_id": id, "ended": null}, count).await?;
        Ok(before.map_or(0, |before| before.failures))
    }

    pub(super) async fn withdraw_report(&self, id: ObjectId) -> Result<()> {
        self.relocations().delete_one(doc! {"_id": id}).await?;
        Ok(())
    }

    pub(crate) async fn forget_relocations(&self, site: &str) -> Result<()> {
        self.relocations().delete_many(doc! {"site": site}).await?;
        Ok(())
    }

    fn relocations(&self) -> Collection<Relocation> {
        self.catalog.database.collection("relocations")
    }
}
