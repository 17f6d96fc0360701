//! Runs an aggregation on the items that match.

use allot_model::{Column, Item, Place, Reference, refuse};
use bson::{Bson, Document, bson, doc};
use foldhash::HashMap;

use super::{Aggregation, Group, Key, sortable};
use crate::items::query::{index_plan::IndexPlan, matching::Matching, page::pairs, references::Scope};
use crate::{Result, mongo::indexes};

impl Matching {
    pub async fn aggregate(&self, aggregation: &Aggregation) -> Result<Vec<Group>> {
        let partition = self.items.partition();
        let plan = self.plan(&partition, None);
        let mut pipeline = vec![doc! {"$match": plan.filter()}];
        for (at, key) in aggregation.keys.iter().enumerate() {
            pipeline.push(doc! {"$set": {format!("g{at}"): self.key_as_seen(key).await?}});
            if key.column.list {
                pipeline
                    .push(doc! {"$unwind": {"path": format!("$g{at}"), "preserveNullAndEmptyArrays": true}});
            }
        }
        let key = |at| (format!("g{at}"), bson!({"$ifNull": [format!("$g{at}"), null]}));
        pipeline
            .extend(aggregation.grouping(Document::from_iter((0..aggregation.keys.len()).map(key)).into()));
        let limit = aggregation.size.unwrap_or(self.items.limits().max_page_items);
        pipeline.extend(aggregation.selection(limit));
        let mut groups = self.groups(pipeline, &plan, limit).await?;
        if groups.is_empty()
            && aggregation.keys.is_empty()
            && self.measure(&Aggregation::default()).await?.0.is_empty()
        {
            groups.extend(aggregation.empty_group());
        }
        if groups.len() > limit && aggregation.size.is_none() {
            refuse!(
                LimitExceeded,
                "There are more than {limit} groups. Page through them with first and offset."
            );
        }
        groups.truncate(limit);
        Ok(groups)
    }

    /// The figures of all the items together.
    pub async fn measure(&self, aggregation: &Aggregation) -> Result<Group> {
        let partition = self.items.partition();
        let plan = self.plan(&partition, None);
        let pipeline = [doc! {"$match": plan.filter()}].into_iter().chain(aggregation.grouping(Bson::Null));
        Ok(self.groups(pipeline.collect(), &plan, 1).await?.pop().unwrap_or_default())
    }

    /// For each parent, the figures of the items whose `reference` names it. It is one command for all of them.
    pub async fn measure_under(
        &self,
        reference: &Column,
        parents: &[&str],
        aggregation: &Aggregation,
    ) -> Result<Vec<Group>> {
        let plan = self.plan_by_pair();
        let of_parents = doc! {indexes::BY_PAIR: {"$in": pairs(reference, parents)?}};
        let mut pipeline = vec![
            doc! {"$match": {"$and": [plan.filter(), &of_parents]}},
            doc! {"$unwind": "$r"},
            doc! {"$match": of_parents},
        ];
        pipeline.extend(aggregation.grouping("$r.v".into()));
        let mut by_parent = HashMap::default();
        for group in self.groups(pipeline, &plan, 1).await? {
            by_parent.insert(group.0.get_str("_id")?.to_owned(), group);
        }
        Ok(parents.iter().map(|parent| by_parent.remove(*parent).unwrap_or_default()).collect())
    }

    async fn groups(
        &self,
        pipeline: Vec<Document>,
        plan: &IndexPlan<'_>,
        expected: usize,
    ) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        let mut keep = |group: Item| {
            self.items.handle.spend(group.size())?;
            groups.push(Group(group.stored().to_owned()));
            Ok(true)
        };
        self.items
            .partition()
            .aggregate(pipeline, Some(plan.hint()), expected, &mut keep)
            .await
            .and(Ok(groups))
    }

    /// A column's value or period, or a list's different ones, without the ids that are hidden from the caller.
    async fn key_as_seen(&self, Key { name, column, period }: &Key) -> Result<Bson> {
        let stored = format!("${}", column.path());
        match period {
            Some(period) if column.list => {
                let starts =
                    doc! {"input": stored, "as": "time", "in": period.start_of("$$time", column.kind)};
                return Ok(bson!({"$setUnion": [{"$map": starts}]}));
            }
            Some(period) => return Ok(period.start_of(&stored, column.kind)),
            None => {}
        }
        let target = self.items.collection.fields.iter().find(|field| field.name == *name);
        let target = target.and_then(|field| field.references.as_ref()).map(|name| self.items.related(name));
        let stored = sortable(column);
        let shown = match (&column.place, target.transpose()?) {
            (Place::OwnerSeenBy(caller), _) => Some(Vec::from_iter(caller.as_deref().map(Bson::from))),
            (_, Some(target)) if !target.viewer().readable(&target.collection)?.is_everything() => {
                let (near, target) = (column.clone(), target.collection.name.clone());
                let readable = Reference { near, target, far: Column::ID, filter: Box::default() };
                Some(self.items.look_up(&readable, Scope::of(self.condition.clone()), &mut 0).await?.ids)
            }
            _ => None,
        };
        Ok(match (shown, column.list) {
            (None, false) => stored,
            (None, true) => bson!({"$setUnion": [stored]}),
            (Some(shown), false) => bson!({"$cond": [{"$in": [&stored, {"$literal": shown}]}, stored, null]}),
            (Some(shown), true) => bson!({"$setIntersection": [stored, {"$literal": shown}]}),
        })
    }
}
