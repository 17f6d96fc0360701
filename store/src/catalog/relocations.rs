//! What an operator is told of a move.

use bson::{DateTime, Document, doc, oid::ObjectId};
use mongodb::Collection;
use serde::{Deserialize, Serialize};

use super::{Catalog, record::SiteRecord};
use crate::Result;
use crate::mongo::{Placement, clock};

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

/// The reports on all servers' moves.
pub struct Relocations(Collection<Relocation>);

impl Relocations {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        Self(catalog.database.collection("relocations"))
    }

    pub async fn find(&self, id: &str) -> Result<Option<Relocation>> {
        let Ok(id) = ObjectId::parse_str(id) else { return Ok(None) };
        Ok(self.0.find_one(doc! {"_id": id}).await?)
    }

    /// How many moves, of all servers', have not ended.
    pub async fn count_under_way(&self) -> Result<u64> {
        Ok(self.0.count_documents(doc! {"ended": null}).await?)
    }

    pub(crate) async fn create(&self, site: &SiteRecord, to: &Placement) -> Result<Relocation> {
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
        self.0.insert_one(&relocation).await?;
        Ok(relocation)
    }

    /// Sets some of a report's fields, unless the move has ended.
    pub(crate) async fn update(&self, id: ObjectId, fields: Document) -> Result<()> {
        self.0.update_one(doc! {"_id": id, "ended": null}, doc! {"$set": fields}).await?;
        Ok(())
    }

    pub(crate) async fn set_state(&self, id: ObjectId, state: RelocationState) -> Result<()> {
        self.update(id, doc! {"state": bson::serialize_to_bson(&state)?}).await
    }

    pub(crate) async fn end(&self, id: ObjectId, state: RelocationState) -> Result<()> {
        let mut fields = doc! {"state": bson::serialize_to_bson(&state)?, "ended": clock::date()};
        if state != RelocationState::Failed {
            fields.insert("error", bson::Bson::Null);
        }
        self.update(id, fields).await
    }

    /// Returns how many attempts failed before this one.
    pub(crate) async fn count_failure(&self, id: ObjectId, error: &str) -> Result<i32> {
        let count = doc! {"$set": {"error": error}, "$inc": {"failures": 1}};
        let before = self.0.find_one_and_update(doc! {"_id": id, "ended": null}, count).await?;
        Ok(before.map_or(0, |before| before.failures))
    }

    pub(crate) async fn delete(&self, id: ObjectId) -> Result<()> {
        self.0.delete_one(doc! {"_id": id}).await?;
        Ok(())
    }

    pub(crate) async fn forget_site(&self, site: &str) -> Result<()> {
        self.0.delete_many(doc! {"site": site}).await?;
        Ok(())
    }

    /// The site's latest move, unless that has ended.
    pub async fn under_way(&self, site: &SiteRecord) -> Result<Option<Relocation>> {
        let cleaning = site.old_copies().filter(|left| left.outcome == RelocationState::Done).last();
        match site.current_move().map(|found| found.relocation).or(cleaning.map(|left| left.relocation)) {
            Some(id) => Ok(self.find(&id.to_hex()).await?.filter(|found| found.ended.is_none())),
            None => Ok(None),
        }
    }
}
