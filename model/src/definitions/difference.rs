//! What differs between two sets of definitions of one site.

use itertools::Itertools;

use super::{ChangeKind, Collection, Definitions, MetricDefinition};
use crate::{Limits, Model};

#[derive(Clone, Debug)]
pub struct Difference {
    /// As `posts`, `posts.title`, `metrics.views` or `traffic`.
    pub path: String,
    pub kind: ChangeKind,
    /// What would be lost, if anything.
    pub erases: Option<&'static str>,
}

impl Definitions {
    /// Drafts do not count, so one that is published is new.
    pub fn differences_to(&self, new: &Self, limits: &Limits) -> Vec<Difference> {
        let (old, new, mut found) = (self.live(), new.live(), Vec::new());
        let models = [&old, &new].map(|definitions| Model::new(definitions, limits));
        for pair in pairs(&old.collections, &new.collections, |collection| collection.key.clone()) {
            match pair {
                (Some(old), Some(new)) => found.extend(of_collection(old, new, &models)),
                (old, new) => found.extend(difference(old, new, |it| it.name.clone(), "its items")),
            }
        }
        for pair in pairs(old.metrics.as_slice(), new.metrics.as_slice(), |metric| metric.key) {
            match pair {
                (Some(old), Some(new)) => found.extend(of_metric(old, new)),
                (old, new) => found.extend(difference(old, new, |it| metric_path(it), "its figures")),
            }
        }
        if old.traffic != new.traffic {
            let [old, new] = [&old.traffic, &new.traffic].map(|it| Some(it).filter(|it| !it.is_off()));
            found.push(Difference { path: "traffic".into(), kind: ChangeKind::of(old, new), erases: None });
        }
        found
    }
}

/// First what is gone, and then the new list in its order.
fn pairs<'a, T, K: Eq + std::hash::Hash>(
    old: &'a [T],
    new: &'a [T],
    key: impl Fn(&T) -> K,
) -> Vec<(Option<&'a T>, Option<&'a T>)> {
    let mut left: indexmap::IndexMap<_, _> = old.iter().map(|it| (key(it), it)).collect();
    let staying = new.iter().map(|it| (left.swap_remove(&key(it)), Some(it))).collect_vec();
    left.into_values().map(|gone| (Some(gone), None)).chain(staying).collect()
}

/// For a thing that only one side has.
fn difference<T>(
    old: Option<&T>,
    new: Option<&T>,
    path: impl Fn(&T) -> String,
    data: &'static str,
) -> Option<Difference> {
    Some(Difference { path: path(new.or(old)?), kind: ChangeKind::of(old, new), erases: old.and(Some(data)) })
}

fn of_collection(old: &Collection, new: &Collection, [was, is]: &[Model; 2]) -> Vec<Difference> {
    let updated = |path, erases| Difference { path, kind: ChangeKind::Updated, erases };
    let [before, after] = [(old, was), (new, is)].map(|(collection, model)| {
        let mut settings = collection.declared(model);
        settings.remove("fields");
        settings
    });
    let erases = (new.history.days < old.history.days).then_some("its older history");
    let mut found = Vec::from_iter((before != after).then(|| updated(new.name.clone(), erases)));
    let path = |field: &super::Field| format!("{}.{}", new.name, field.name);
    for pair in pairs(&old.fields, &new.fields, super::Field::origin) {
        found.extend(match pair {
            (Some(old), Some(new)) => (old.declared() != new.declared()).then(|| updated(path(new), None)),
            (old, new) => difference(old, new, path, "its values"),
        });
    }
    found
}

fn of_metric(old: &MetricDefinition, new: &MetricDefinition) -> Option<Difference> {
    let keeps_less = new.keep_months.unwrap_or(i32::MAX) < old.keep_months.unwrap_or(i32::MAX);
    let erases = keeps_less.then_some("its older months");
    (old.declared() != new.declared()).then(|| Difference {
        path: metric_path(new),
        kind: ChangeKind::Updated,
        erases,
    })
}

fn metric_path(metric: &MetricDefinition) -> String {
    format!("metrics.{}", metric.name)
}
