//! What removing some items does to those that refer to them.

use std::sync::Arc;

use allot_model::{
    Cell, Collection, Column, Condition, Draft, FieldKey, Item, OnRemove, Role, Test, Tie, quoted, refuse,
};
use bson::Bson;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::links::Awaited;
use crate::items::{Edit, query::IndexPlan, write::Read};
use crate::items::{partition::Partition, read::BATCH_ITEMS};
use crate::{Error, Result, error, mongo::clock};

const MAX_DEPENDENTS: usize = 1000;

/// Is told of each dependent: the position of the removed item that it goes back to, how it is tied, and the dependent
/// itself. It returns false for one that the same write deals with anyway.
type EachDependent<'a> = &'a mut (dyn FnMut(usize, &Tie, &Item) -> Result<bool> + Send);

/// By collection, the ids that go, each with the position of the removed item that it goes back to.
type Gone = HashMap<String, HashMap<String, usize>>;

impl Partition {
    /// Removes or clears the dependents of items that the transaction has removed.
    pub(super) async fn follow_removal(&self, ids: &[&str], awaited: &Awaited) -> Result<()> {
        let (mut found, mut bytes) = (IndexMap::<_, (Arc<Collection>, HashMap<_, _>)>::new(), 0);
        let mut keep = |_, tie: &Tie, item: &Item| {
            if awaited.has(&tie.from.key, item.id()) {
                return Ok(false);
            }
            bytes += item.size();
            self.transaction.iter().try_for_each(|transaction| transaction.check_size(bytes))?;
            self.account.iter().try_for_each(|account| account.hold(3 * item.size()))?;
            let (_, items) =
                found.entry(tie.from.name.clone()).or_insert((tie.from.clone(), HashMap::default()));
            items.insert(item.id().to_owned(), item.clone());
            Ok(true)
        };
        let gone = self.visit_dependents(ids, &mut keep).await?;
        for (name, (collection, items)) in found {
            let from = self.beside(collection);
            let edit = |(id, old): (String, Item)| {
                let stays = !gone.get(&name).is_some_and(|gone| gone.contains_key(&id));
                Result::<_>::Ok(Edit {
                    new: stays.then(|| from.cleared(&old, &gone)).transpose()?,
                    old: Some(old),
                })
            };
            let edits: Vec<_> = items.into_iter().map(edit).try_collect()?;
            from.send_edits(&edits, Read::Within).await?;
        }
        Ok(())
    }

    /// Refuses a removal that RESTRICT forbids, or that has too many dependents. It writes nothing.
    pub(crate) async fn visit_dependents(&self, ids: &[&str], each: EachDependent<'_>) -> Result<Gone> {
        let (model, name) = (&self.view().model, &self.collection.name);
        let removed: HashMap<_, _> = ids.iter().map(|id| id.to_string()).zip(0..).collect();
        let mut gone = Gone::from_iter([(name.clone(), removed.clone())]);
        let (mut counts, mut counted) = (vec![0; ids.len()], HashSet::default());
        let mut visit = |root: usize, tie: &Tie, item: &Item| {
            if !each(root, tie, item)? {
                return Ok(false);
            }
            if tie.on_remove == OnRemove::Restrict {
                return Err(self.restricted(ids[root], tie, item));
            }
            counts[root] += usize::from(counted.insert((tie.from.key.clone(), item.id().to_owned())));
            if counts[root] > MAX_DEPENDENTS {
                let id = quoted(ids[root]);
                refuse!(
                    LimitExceeded,
                    "Over {MAX_DEPENDENTS} items depend on {id} of {name}. Remove or change them first."
                );
            }
            Ok(true)
        };
        // All that goes is found first, since such an item needs no clearing and restricts nothing.
        let (mut levels, mut done) = (vec![(self.collection.clone(), removed)], 0);
        while let Some((collection, targets)) = levels.get(done).cloned() {
            for tie in model.ties_to(&collection).iter().filter(|tie| tie.on_remove == OnRemove::Cascade) {
                let (gone, mut more) = (gone.entry(tie.from.name.clone()).or_default(), HashMap::default());
                let mut follow = |root, item: &Item| {
                    if !gone.contains_key(item.id()) && visit(root, tie, item)? {
                        gone.insert(item.id().to_owned(), root);
                        more.insert(item.id().to_owned(), root);
                    }
                    Ok(())
                };
                self.referrers(tie, &targets, &mut follow).await?;
                levels.extend((!more.is_empty()).then(|| (tie.from.clone(), more)));
            }
            done += 1;
        }
        for (collection, targets) in &gone {
            for tie in model
                .ties_to(model.collection(collection)?)
                .iter()
                .filter(|it| it.on_remove != OnRemove::Cascade)
            {
                let goes =
                    |item: &Item| gone.get(&tie.from.name).is_some_and(|ids| ids.contains_key(item.id()));
                let mut staying =
                    |root, item: &Item| if goes(item) { Ok(()) } else { visit(root, tie, item).map(drop) };
                self.referrers(tie, targets, &mut staying).await?;
            }
        }
        Ok(gone)
    }

    /// Gives each item that refers to one of the targets, hidden or not, with that target's number.
    async fn referrers(
        &self,
        tie: &Tie,
        targets: &HashMap<String, usize>,
        each: &mut (dyn FnMut(usize, &Item) -> Result<()> + Send),
    ) -> Result<()> {
        // A slot may still be being filled.
        let (from, column) =
            (self.beside(tie.from.clone()), Column { slot: None, ..Column::of(&tie.reference) });
        let mut tell = |item: Item| {
            let root =
                item.row().cell(&column).into_iter().flat_map(Cell::ids).find_map(|id| targets.get(id));
            root.map_or(Ok(()), |root| each(*root, &item)).and(Ok(true))
        };
        for ids in targets.keys().map(Bson::from).collect_vec().chunks(BATCH_ITEMS) {
            let plan = IndexPlan::choose(
                &from,
                Condition::Test(column.clone(), Test::In(ids.to_vec().into())),
                None,
            );
            let options = FindOptions::builder().batch_size(MAX_DEPENDENTS as u32 + 1).build();
            from.find(plan.filter(), plan.hint(), options, &mut tell).await?;
        }
        Ok(())
    }

    /// The item without its references to what is gone. No other rule is checked, since none can stop a removal.
    fn cleared(&self, old: &Item, gone: &Gone) -> Result<Item> {
        let mut draft = Draft::of(old, &self.collection)?;
        let clearing = self.collection.tied_fields().filter(|(field, _)| field.on_remove == OnRemove::Clear);
        for (key, gone) in clearing.filter_map(|(field, target)| Some((field.key, gone.get(target)?))) {
            remove_ids(&mut draft, key, |id| id.as_str().is_some_and(|id| gone.contains_key(id)));
        }
        draft.bump_revision(draft.revision);
        draft.updated = clock::date();
        Ok(draft.stamped(self.prefix(), &self.collection, rand::random())?)
    }

    /// Only an admin is told which item it is, since it may be hidden.
    fn restricted(&self, id: &str, tie: &Tie, dependent: &Item) -> Error {
        let (from, field) = (&tie.from.name, &tie.reference.name);
        let by = match self.role {
            Role::Admin => format!("{from}.{field} of the item {} depends", quoted(dependent.id())),
            _ => "other items depend".to_owned(),
        };
        error!(
            Conflict,
            "The item {} of {} cannot be removed while {by} on it.",
            quoted(id),
            self.collection.name
        )
    }
}

fn remove_ids(draft: &mut Draft, key: FieldKey, is_gone: impl Fn(&Bson) -> bool) {
    match draft.values.get_mut(&key) {
        Some(Bson::Array(ids)) => ids.retain(|id| !is_gone(id)),
        Some(id) if is_gone(id) => draft.set(key, Bson::Null),
        _ => {}
    }
}
