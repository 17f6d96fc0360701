//! Finds, before any of them is written, where some edits would break a reference that has an `onRemove`.

use allot_model::{Collection, Item, Tie, quoted, refuse};
use foldhash::HashMap;
use itertools::Itertools;

use super::preflight::{Phase, Preflight};
use crate::Result;
use crate::items::ties::Awaited;

/// Each may have a thousand dependents, whose ids are held meanwhile.
const REMOVALS_AT_ONCE: usize = 100;
/// What a dependent adds to its step beside its bytes, so that a step has a few thousand at most.
const DEPENDENT_BYTES: usize = 4 << 10;

/// By collection, the entry and the phase of each item that the write edits.
type Edited<'a> = HashMap<&'a str, HashMap<&'a str, (u32, Phase)>>;

/// What becomes of a dependent that is not edited by the write that removes its target.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unedited {
    /// Its `onRemove` applies.
    Follow,
    /// If it is in one of a copy's collections, the copy has promised to leave it alone, so the removal is refused.
    Keep,
    /// A restore leaves newer items alone, in any collection, so the removal is refused.
    KeepAll,
}

/// What the dependents of a plan's removals mean for its steps.
#[derive(Default)]
pub(super) struct Dependents {
    pub bytes: HashMap<u32, usize>,
    /// For an entry, those that refer to it and are removed too.
    pub removed_first: HashMap<u32, Vec<u32>>,
}

/// The preflights are those of one write, which is checked as it will be at its end.
pub(super) async fn check_ties(
    preflights: &[Preflight],
    unedited: Unedited,
) -> Result<(Vec<Dependents>, Awaited)> {
    let tied = preflights.iter().filter(|preflight| preflight.partition.is_tied());
    let edited: Edited<'_> =
        tied.map(|it| (&*it.partition.collection.key, it.plan.edits().collect())).collect();
    let (mut dependents, mut awaited) = (Vec::new(), Awaited::default());
    for preflight in preflights {
        let Preflight { partition, plan, links, .. } = preflight;
        let broken = partition.broken(&links.keys().cloned().collect()).await?;
        for (link, at) in links.iter().sorted_by_key(|(_, at)| **at) {
            match (edited.get(&*link.target).and_then(|edits| edits.get(&*link.id)), broken.contains(link)) {
                (Some((_, Phase::Remove)), _) | (None, true) => {
                    return Err(partition.no_target(link).at(format_args!("Item {}", quoted(plan.id(*at)))));
                }
                (Some(_), true) => awaited.add(&link.target, &link.id),
                (_, false) => {}
            }
        }
        dependents.push(check_removals(preflight, &edited, unedited, &mut awaited).await?);
    }
    Ok((dependents, awaited))
}

async fn check_removals(
    Preflight { partition, plan, given_up, .. }: &Preflight,
    edited: &Edited<'_>,
    unedited: Unedited,
    awaited: &mut Awaited,
) -> Result<Dependents> {
    let (mut found, limit) = (Dependents::default(), partition.store.limits.max_transaction_bytes);
    if partition.view().model.ties_to(&partition.collection).is_empty() {
        return Ok(found);
    }
    let edit = |collection: &Collection, id: &str| edited.get(&*collection.key)?.get(id);
    for (id, referrer) in given_up {
        if let Some((target, _)) = edit(&partition.collection, id) {
            found.removed_first.entry(*target).or_default().push(*referrer);
            awaited.add(&partition.collection.key, plan.id(*referrer));
        }
    }
    let removals = plan.edits().filter(|(_, (_, phase))| *phase == Phase::Remove);
    let (ids, entries): (Vec<_>, Vec<_>) = removals.map(|(id, (at, _))| (id, at)).unzip();
    for (ids, entries) in ids.chunks(REMOVALS_AT_ONCE).zip(entries.chunks(REMOVALS_AT_ONCE)) {
        let mut weigh = |root: usize, tie: &Tie, item: &Item| {
            if edit(&tie.from, item.id()).is_some() {
                awaited.add(&tie.from.key, item.id());
                return Ok(false);
            }
            let advice = match unedited {
                Unedited::Keep if edited.contains_key(&*tie.from.key) => {
                    Some("Change that item in the target, or use overwrite")
                }
                Unedited::KeepAll => Some("Restore or remove that item first, or give ids"),
                _ => None,
            };
            if let Some(advice) = advice {
                let [removed, kept] = [(&partition.collection, ids[root]), (&tie.from, item.id())]
                    .map(|(of, id)| format!("{}/{id}", of.name));
                refuse!(
                    Conflict,
                    "It would remove {}, and leave {}, which depends on it. {advice}.",
                    quoted(&removed),
                    quoted(&kept)
                );
            }
            let bytes = found.bytes.entry(entries[root]).or_default();
            *bytes += DEPENDENT_BYTES + item.size();
            if *bytes > limit {
                let id = quoted(ids[root]);
                refuse!(
                    LimitExceeded,
                    "The items that depend on {id} take over {limit} bytes. Remove or change them first."
                );
            }
            Ok(true)
        };
        partition.visit_dependents(ids, &mut weigh).await?;
    }
    Ok(found)
}

/// Puts each collection after those that it is tied to, as far as they form no circle.
pub(crate) fn targets_first(collections: Vec<&Collection>) -> Vec<&Collection> {
    let position = |name| collections.iter().position(|collection| collection.name == name);
    let targets = |collection: &'_ &Collection| {
        collection
            .tied_fields()
            .filter_map(|(_, target)| position(target.to_owned()))
            .map(|at| at as u32)
            .collect()
    };
    let earlier = (0..).zip(collections.iter().map(targets)).collect();
    in_order(collections.len(), earlier).into_iter().map(|at| collections[at as usize]).collect()
}

/// The numbers below `count`, each after those that are to be `earlier` than it.
pub(super) fn in_order(count: usize, mut earlier: HashMap<u32, Vec<u32>>) -> Vec<u32> {
    let (mut order, mut is_met) = (Vec::with_capacity(count), vec![false; count]);
    for start in 0..count as u32 {
        let mut meet = |at: &u32| !std::mem::replace(&mut is_met[*at as usize], true);
        let mut path = Vec::from_iter(Some(start).filter(&mut meet));
        while let Some(last) = path.last() {
            match earlier.get_mut(last).and_then(Vec::pop) {
                Some(next) => path.extend(Some(next).filter(&mut meet)),
                None => order.extend(path.pop()),
            }
        }
    }
    order
}
