//! Rollouts as they are stored: what each is to do, how far it has come, and its conflicts.

use allot_model::{Limits, TemplateLink, page_size};
use bson::{DateTime, Document, doc, oid::ObjectId};
use futures::TryStreamExt;
use mongodb::Collection;
use mongodb::options::{ReplaceOneModel, ReturnDocument};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{Catalog, record::SiteRecord};
use crate::mongo::{clock, mongo_code};
use crate::{Result, error};

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RolloutState {
    Running,
    Done,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutOptions {
    pub dry_run: bool,
    pub percent: i32,
    pub allow_removals: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rollout {
    #[serde(rename = "_id")]
    pub id: ObjectId,
    /// The template's id.
    pub site: String,
    /// What its sites are brought to.
    pub(crate) link: TemplateLink,
    pub options: RolloutOptions,
    pub state: RolloutState,
    pub total: i64,
    pub changed: i64,
    pub unchanged: i64,
    pub conflicted: i64,
    /// The id of the last site that has been counted.
    pub(crate) after: String,
    /// It is there while the rollout runs, and unique, so that a template has one at a time beside its dry runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) running: Option<String>,
    /// The report expires some time after this.
    pub(crate) ended: Option<DateTime>,
}

#[derive(Deserialize, Serialize)]
pub struct RolloutConflict {
    pub site: String,
    pub message: String,
    at: DateTime,
}

/// What became of one site: whether it was changed, or why it could not be.
pub(crate) type Outcome = Result<bool, String>;

pub struct Rollouts {
    rollouts: Collection<Rollout>,
    conflicts: Collection<RolloutConflict>,
    sites: Collection<SiteRecord>,
    /// Wakes this server's sweep.
    pub(crate) begun: Notify,
}

impl Rollouts {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let (rollouts, conflicts) =
            (catalog.database.collection("rollouts"), catalog.database.collection("conflicts"));
        Self { rollouts, conflicts, sites: catalog.sites.clone(), begun: Notify::new() }
    }

    pub(crate) async fn begin(
        &self,
        template: &str,
        link: TemplateLink,
        options: RolloutOptions,
    ) -> Result<Rollout> {
        let (id, total) =
            (ObjectId::new(), self.sites.count_documents(picked(&link, options)).await?.cast_signed());
        let rollout = Rollout {
            id,
            site: template.to_owned(),
            running: Some(if options.dry_run { id.to_hex() } else { link.template.clone() }),
            link,
            options,
            state: RolloutState::Running,
            total,
            changed: 0,
            unchanged: 0,
            conflicted: 0,
            after: String::new(),
            ended: None,
        };
        match self.rollouts.insert_one(&rollout).await {
            Err(error) if mongo_code::of(&error) == Some(mongo_code::DUPLICATE_KEY) => {
                let other = self.rollouts.find_one(doc! {"running": &rollout.running}).await?;
                let other = other.map(|it| format!(", {}", it.id)).unwrap_or_default();
                Err(error!(Conflict, "{template} has a rollout under way{other}. Wait for it, or cancel it."))
            }
            inserted => inserted.map(|_| self.begun.notify_one()).and(Ok(rollout)).map_err(Into::into),
        }
    }

    pub async fn find(&self, id: &str) -> Result<Option<Rollout>> {
        let Ok(id) = ObjectId::parse_str(id) else { return Ok(None) };
        Ok(self.rollouts.find_one(doc! {"_id": id}).await?)
    }

    pub(crate) async fn running(&self) -> Result<Vec<Rollout>> {
        Ok(self.rollouts.find(doc! {"running": {"$exists": true}}).await?.try_collect().await?)
    }

    /// The sites that are next.
    pub(crate) async fn page(&self, rollout: &Rollout, size: i64) -> Result<Vec<String>> {
        let mut filter = picked(&rollout.link, rollout.options);
        filter.insert("_id", doc! {"$gt": &rollout.after});
        let sites = self.sites.clone_with_type::<Document>();
        let found: Vec<_> = sites
            .find(filter)
            .projection(doc! {"_id": 1})
            .sort(doc! {"_id": 1})
            .limit(size)
            .await?
            .try_collect()
            .await?;
        found.iter().map(|site| Ok(site.get_str("_id")?.to_owned())).collect()
    }

    /// Counts a page, up to the site `last`. None if another server has counted it.
    pub(crate) async fn count(
        &self,
        rollout: &Rollout,
        last: &str,
        outcomes: Vec<(String, Outcome)>,
    ) -> Result<Option<Rollout>> {
        let (mut counts, mut conflicts) = ([0_i64; 2], Vec::new());
        for (site, outcome) in outcomes {
            match outcome {
                Ok(is_changed) => counts[usize::from(is_changed)] += 1,
                Err(message) => {
                    let model = ReplaceOneModel::builder().namespace(self.conflicts.namespace()).upsert(true);
                    let model = model.filter(doc! {"_id": format!("{}@{site}", rollout.id)});
                    let conflict =
                        bson::serialize_to_document(&RolloutConflict { site, message, at: clock::date() })?;
                    conflicts.push(model.replacement(conflict).build());
                }
            }
        }
        let counts =
            doc! {"unchanged": counts[0], "changed": counts[1], "conflicted": conflicts.len() as i64};
        if !conflicts.is_empty() {
            self.conflicts.client().bulk_write(conflicts).await?;
        }
        let uncounted = doc! {"_id": rollout.id, "after": &rollout.after};
        let count =
            self.rollouts.find_one_and_update(uncounted, doc! {"$inc": counts, "$set": {"after": last}});
        Ok(count.return_document(ReturnDocument::After).await?)
    }

    /// Does nothing to one that has ended. Sites may have come or gone meanwhile, so one that is done has their true total.
    pub async fn end(&self, id: ObjectId, state: RolloutState) -> Result<()> {
        let mut end =
            doc! {"state": bson::serialize_to_bson(&state)?, "ended": clock::date(), "running": "$$REMOVE"};
        if state == RolloutState::Done {
            end.insert("total", doc! {"$add": ["$changed", "$unchanged", "$conflicted"]});
        }
        self.rollouts.update_one(doc! {"_id": id, "ended": null}, vec![doc! {"$set": end}]).await?;
        Ok(())
    }

    /// In the order of their sites' ids.
    pub async fn conflicts(
        &self,
        id: ObjectId,
        first: Option<i64>,
        after: Option<&str>,
        limits: &Limits,
    ) -> Result<Vec<RolloutConflict>> {
        let first = page_size("first", first, 50, limits)?;
        let range =
            doc! {"_id": {"$gt": format!("{id}@{}", after.unwrap_or_default()), "$lt": format!("{id}A")}};
        let mut found: Vec<_> = self
            .conflicts
            .find(range)
            .sort(doc! {"_id": 1})
            .limit(first as i64 + 1)
            .await?
            .try_collect()
            .await?;
        found.truncate(first);
        Ok(found)
    }

    pub(crate) async fn forget_site(&self, id: &str) -> Result<()> {
        self.rollouts.delete_many(doc! {"site": id}).await?;
        self.conflicts.delete_many(doc! {"site": id}).await?;
        Ok(())
    }
}

fn picked(link: &TemplateLink, options: RolloutOptions) -> Document {
    doc! {"definitions.link.template": &link.template, "definitions.link.percentile": {"$lt": options.percent}}
}
