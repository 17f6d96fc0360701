//! Replaces each filter on a reference by the ids that it matches, starting from its narrower side.

use std::collections::VecDeque;

use allot_model::{
    Cell, Code, Collection, Column, Condition, FieldKey, Filter, Item, Matched, Place, Reference, Test,
    elements,
};
use bson::{Bson, doc};
use foldhash::HashSet;
use futures::future::BoxFuture;
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::index_plan::IndexPlan;
use crate::{Error, Result, error, items::handle::Items};

/// Keeps the ids that a filter's references match well inside MongoDB's 16 MB for a command.
const MAX_MATCHED_BYTES: usize = 8 << 20;
/// A side of a reference with no more items than this is narrow enough to start from.
const FEW_ITEMS: usize = 1000;
/// Whole items are fetched for so many ids, since gets share their commands.
const FEW_GETS: usize = 100;

/// The items for which a filter's answer must be right.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    stored: Condition,
    /// The ids in items that are at hand, or that a write may put into them.
    given: Vec<(Place, Bson)>,
}

impl Scope {
    pub fn of(stored: Condition) -> Self {
        Self { stored, given: Vec::new() }
    }

    pub fn of_items<'a>(items: impl IntoIterator<Item = &'a Item>, collection: &Collection) -> Self {
        let references = collection.fields.iter().filter(|field| field.references.is_some());
        let (columns, mut given) = (references.map(Column::of).chain([Column::ID]).collect_vec(), Vec::new());
        for row in items.into_iter().map(Item::row) {
            for column in &columns {
                given.extend(
                    row.cell(column)
                        .into_iter()
                        .flat_map(Cell::ids)
                        .map(|id| (column.place.clone(), id.into())),
                );
            }
        }
        Self { stored: Condition::NOTHING, given }
    }

    pub fn add_id(&mut self, id: &str) {
        self.given.push((Place::Id, id.into()));
    }

    pub fn add_values<'a>(
        &mut self,
        values: impl Iterator<Item = (FieldKey, &'a Bson)>,
        collection: &Collection,
    ) {
        for (key, value) in
            values.filter(|(key, _)| collection.field_by_key(*key).is_some_and(|it| it.references.is_some()))
        {
            self.given.extend(elements(value).iter().map(|id| (Place::Field(key), id.clone())));
        }
    }
}

#[derive(Clone, Copy)]
enum Side {
    /// The items that are being filtered.
    Near,
    /// Those at the other end of the reference.
    Far,
}

/// How much of a side is read before it counts as too wide.
#[derive(Clone, PartialEq)]
enum Reach {
    FewItems,
    AllowedIds,
    /// Only these ids are wanted, whatever else the items' lists have.
    Among(Vec<Bson>),
}

impl Items {
    pub(crate) async fn resolved(
        &self,
        filter: &Filter,
        scope: &Scope,
        bytes: &mut usize,
    ) -> Result<Condition> {
        if filter.references().is_empty() {
            return Ok(filter.resolve([])?);
        }
        // Each conjunct narrows this side for the others, so one that is too wide is tried again at the end.
        let mut known = filter.without_references();
        let conjuncts = filter.clone().into_conjuncts().into_iter().filter(|it| !it.references().is_empty());
        let mut waiting = VecDeque::from_iter(conjuncts.map(|conjunct| (conjunct, false)));
        while let Some((conjunct, is_retry)) = waiting.pop_front() {
            let within =
                Scope { stored: Condition::all([known.clone(), scope.stored.clone()]), ..scope.clone() };
            match self.looked_up(&conjunct, within, bytes).await {
                Err(error) if error.code == Code::LimitExceeded && !is_retry && !waiting.is_empty() => {
                    waiting.push_back((conjunct, true));
                }
                condition => known = Condition::all([known, condition?]),
            }
        }
        Ok(known)
    }

    async fn looked_up(&self, filter: &Filter, scope: Scope, bytes: &mut usize) -> Result<Condition> {
        let mut matched = Vec::new();
        for reference in filter.references() {
            matched.push(self.look_up(reference, scope.clone(), bytes).await?);
        }
        Ok(filter.resolve(matched)?)
    }

    /// Starts from whichever side proves narrow first.
    pub(super) fn look_up<'a>(
        &'a self,
        Reference { near, target, far, filter }: &'a Reference,
        Scope { stored, given }: Scope,
        bytes: &'a mut usize,
    ) -> BoxFuture<'a, Result<Matched>> {
        Box::pin(async move {
            let is_near_first = (stored.is_nothing() || IndexPlan::is_narrow(stored.clone()))
                && !IndexPlan::is_narrow(filter.without_references());
            let sides = if is_near_first { [Side::Near, Side::Far] } else { [Side::Far, Side::Near] };
            let (target, mut all_far) = (self.related(target)?, None);
            for (reach, side) in itertools::iproduct!([Reach::FewItems, Reach::AllowedIds], sides) {
                if let Side::Near = side {
                    let Some(mut among) = self.ids_in(near, stored.clone(), reach.clone(), bytes).await?
                    else {
                        continue;
                    };
                    among.extend(
                        given.iter().filter(|(place, _)| *place == near.place).map(|(_, id)| id.clone()),
                    );
                    let scope = Condition::Test(far.clone(), Test::In(among.clone().into()));
                    let condition = Condition::all([target.matching(filter, &scope).await?.condition, scope]);
                    let ids = target.ids_in(far, condition, Reach::Among(among.clone()), &mut 0).await?;
                    return Ok(Matched {
                        ids: ids.ok_or_else(|| self.too_wide(&target))?,
                        among: Some(among),
                    });
                }
                let condition = match &all_far {
                    Some(resolved) => resolved,
                    None => all_far
                        .insert(target.matching(filter, &Condition::default()).await.map(|it| it.condition)),
                };
                match condition.clone() {
                    // A reference further on may be narrow enough from the near side.
                    Err(error) if error.code == Code::LimitExceeded => {}
                    condition => {
                        if let Some(ids) = target.ids_in(far, condition?, reach, bytes).await? {
                            return Ok(Matched { ids, among: None });
                        }
                    }
                }
            }
            Err(self.too_wide(&target))
        })
    }

    /// The different ids that the matching items have in a column. None if they are out of reach.
    async fn ids_in(
        &self,
        column: &Column,
        condition: Condition,
        reach: Reach,
        bytes: &mut usize,
    ) -> Result<Option<Vec<Bson>>> {
        if condition.is_nothing() {
            return Ok(Some(Vec::new()));
        }
        if let [Condition::Test(tested, Test::In(ids))] = &condition.clone().into_conjuncts()[..]
            && [tested, column] == [&Column::ID; 2]
            && ids.len() <= FEW_GETS
            && self.sees_all
        {
            let found =
                Box::pin(self.get(&ids.iter().filter_map(Bson::as_str).dedup().collect_vec())).await?;
            return Ok(Some(found.iter().map(|item| item.id().into()).collect()));
        }
        let (partition, allowed) = (self.partition(), self.limits().max_reference_matches);
        let (plan, path) = (IndexPlan::choose(&partition, condition, None), format!("${}", column.path()));
        let most = match &reach {
            Reach::FewItems => FEW_ITEMS.min(allowed),
            Reach::AllowedIds => allowed,
            Reach::Among(ids) => ids.len(),
        };
        let (mut ids, mut read, mut total) = (HashSet::default(), 0, *bytes);
        let mut keep = |found: Item| {
            let cell = found.stored().get("_id")?.map(|stored| Cell { kind: column.kind, stored });
            for id in cell.into_iter().flat_map(Cell::ids) {
                if ids.insert(id.to_owned()) {
                    // Each is copied into a condition and into a command.
                    self.handle.account().hold(3 * (size_of::<Bson>() + id.len()))?;
                    total += id.len() + 32;
                }
            }
            read += 1;
            Ok(read.max(ids.len()) <= most && total <= MAX_MATCHED_BYTES)
        };
        let limit = most as i64 + 1;
        if reach == Reach::FewItems || column.place == Place::Id {
            let options = FindOptions::builder().projection(doc! {"_id": path}).limit(limit).build();
            partition.find(plan.filter(), plan.hint(), options, &mut keep).await?;
        } else {
            let mut pipeline =
                vec![doc! {"$match": plan.filter()}, doc! {"$unwind": &path}, doc! {"$group": {"_id": path}}];
            if let (Reach::Among(ids), true) = (reach, column.list) {
                pipeline.push(doc! {"$match": {"_id": {"$in": ids}}});
            }
            pipeline.push(doc! {"$limit": limit});
            partition.aggregate(pipeline, Some(plan.hint()), most, &mut keep).await?;
        }
        if read.max(ids.len()) > most || total > MAX_MATCHED_BYTES {
            return Ok(None);
        }
        *bytes = total;
        // In a fixed order, so that the cache knows the question again.
        Ok(Some(ids.into_iter().sorted_unstable().map(Bson::from).collect()))
    }

    fn too_wide(&self, target: &Self) -> Error {
        if self.sees_all {
            return error!(
                LimitExceeded,
                "A grant goes through a reference to too many items. Narrow the filter."
            );
        }
        error!(
            LimitExceeded,
            "A filter on a reference must leave at most {} items, with {} MiB of ids, on one of its sides. Narrow it, \
             in {} or in {}.",
            self.limits().max_reference_matches,
            MAX_MATCHED_BYTES >> 20,
            self.collection.name,
            target.collection.name
        )
    }
}
