//! Random writes among items that refer to each other leave what a plain model of `onRemove` leaves.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{ask, things};

const FIELDS: [&str; 2] = ["one", "many"];

/// Each item's ids in the two fields, and each field's `onRemove`.
#[derive(Default)]
struct Model {
    items: BTreeMap<u32, [Vec<u32>; 2]>,
    rules: [&'static str; 2],
}

impl Model {
    fn save(&mut self, id: u32, references: [Vec<u32>; 2]) -> Option<&'static str> {
        let is_broken = |(ids, rule): (&Vec<u32>, &str)| {
            rule != "KEEP" && ids.iter().any(|target| *target != id && !self.items.contains_key(target))
        };
        if references.iter().zip(self.rules).any(is_broken) {
            return Some("NOT_FOUND");
        }
        self.items.insert(id, references);
        None
    }

    fn remove(&mut self, ids: &[u32]) -> Option<&'static str> {
        let mut gone = BTreeSet::from_iter(ids.iter().copied().filter(|id| self.items.contains_key(id)));
        while let Some(dependent) = self.dependent(&gone, "CASCADE") {
            gone.insert(dependent);
        }
        if self.dependent(&gone, "RESTRICT").is_some() {
            return Some("CONFLICT");
        }
        self.items.retain(|id, _| !gone.contains(id));
        for (ids, rule) in
            self.items.values_mut().flat_map(|references| references.iter_mut().zip(self.rules))
        {
            ids.retain(|id| rule != "CLEAR" || !gone.contains(id));
        }
        None
    }

    fn dependent(&self, gone: &BTreeSet<u32>, by: &str) -> Option<u32> {
        let depends = |(ids, rule): (&Vec<u32>, &str)| rule == by && ids.iter().any(|id| gone.contains(id));
        let mut staying = self.items.iter().filter(|(id, _)| !gone.contains(id));
        staying.find(|(_, references)| references.iter().zip(self.rules).any(depends)).map(|(id, _)| *id)
    }

    /// As the groups of `_aggregate` show them, which have the stored ids even if they name no item.
    fn stored(&self, field: usize) -> Value {
        let pairs = self.items.iter().flat_map(|(id, references)| {
            let targets = references[field].iter().sorted().dedup().map(|target| json!(target.to_string()));
            targets
                .pad_using(1, |_| Value::Null)
                .map(move |target| json!({"key": {"_id": id.to_string(), FIELDS[field]: target}}))
        });
        pairs.collect()
    }
}

#[tokio::test]
async fn random_removals_leave_what_the_model_does() {
    let rules = ["KEEP", "RESTRICT", "CLEAR", "CASCADE"];
    let mut refusals = BTreeSet::new();
    for (seed, (one, many)) in rules.into_iter().cartesian_product(rules).enumerate().skip(1) {
        let (mut random, mut model) =
            (StdRng::seed_from_u64(seed as u64), Model { rules: [one, many], ..Model::default() });
        let index = ["NONE", "SORTED"][seed % 2];
        let fields = format!(
            r#"{{name: "one", type: REFERENCE, references: "things", onRemove: {one}, index: {index}}}
            {{name: "many", type: REFERENCE, references: "things", onRemove: {many}, list: true}}"#
        );
        let admin = things(&fields, "").await.admin();
        for step in 0..30 {
            let known = model.items.keys().copied().chain([random.random_range(0..10)]).collect_vec();
            let (new, kind) = (random.random_range(0..10), random.random_range(0..8));
            let mut some = |most: usize| {
                let count = random.random_range(0..=most);
                Vec::from_iter((0..count).map(|_| *known.choose(&mut random).unwrap()))
            };
            let (write, refusal) = match (kind, some(1), some(3)) {
                (0, ids, _) if !ids.is_empty() => {
                    (format!("things_remove(id: {}) {{ _id }}", ids[0]), model.remove(&ids))
                }
                (1, _, ids) => {
                    (format!("things_removeMany(filter: {{_id: {{in: {ids:?}}}}})"), model.remove(&ids))
                }
                (_, one, many) => {
                    let item = format!("{{_id: {new}, one: {}, many: {many:?}}}", json!(one.first()));
                    (format!("things_save(item: {item}) {{ _id }}"), model.save(new, [one, many]))
                }
            };
            let answer = admin.query(&format!("mutation {} {{ {write} }}", ["", "@atomic"][step % 2])).await;

            assert_eq!(answer.codes().first().copied(), refusal, "{one} {many}: {write} {}", answer.text);
            refusals.extend(refusal);
            for (at, field) in FIELDS.iter().enumerate() {
                let stored =
                    ask(&admin, &format!(r#"{{ things_aggregate(groupBy: ["_id", "{field}"]) {{ key }} }}"#))
                        .await;
                assert_eq!(stored, model.stored(at), "{one} {many}: {write}");
            }
        }
    }
    assert_eq!(refusals.len(), 2);
}
