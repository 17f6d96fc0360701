//! Random writes and restores, against a plain record of what the items were at each moment.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::history::{moment, restore};
use super::{ask, things};

type Items = BTreeMap<usize, i64>;

#[tokio::test]
async fn a_restore_gives_each_item_that_was_there_its_value_of_then() {
    for seed in 0..3 {
        let (admin, mut random) =
            (things(r#"{name: "n", type: INT}"#, "").await.admin(), StdRng::seed_from_u64(seed));
        // Each moment has the items, and those that a restore has brought back since as the first thing to befall them.
        let mut moments = Vec::<(_, Items, Vec<usize>)>::new();
        let (mut items, mut next_id) = (Items::new(), 0);
        for step in 0..40 {
            moments.push((moment().await, items.clone(), Vec::new()));
            let id = random.random_range(0..=next_id);
            match random.random_range(0..5) {
                0 => {
                    let at = random.random_range(0..moments.len());
                    let (as_of, were, returned) = moments[at].clone();
                    let before = items.clone();
                    items.retain(|id, _| !returned.contains(id));
                    items.extend(were);
                    let changed = (0..next_id).filter(|id| before.get(id) != items.get(id)).count();
                    let answer = restore(&admin, "things", as_of, "").await.data();
                    assert_eq!(answer["restoreItems"]["restored"], changed, "seed {seed}, step {step}");
                    for id in items.keys().filter(|id| !before.contains_key(id)) {
                        let since =
                            moments.iter_mut().rev().take_while(|(_, were, _)| !were.contains_key(id));
                        since.for_each(|(.., returned)| returned.push(*id));
                    }
                }
                _ if id == next_id => {
                    admin.insert("things", json!({"_id": id, "n": step})).await;
                    items.insert(id, step);
                    next_id += 1;
                }
                1 => {
                    admin.query(&format!("mutation {{ things_remove(id: {id}) {{ n }} }}")).await.data();
                    items.remove(&id);
                }
                2 => {
                    admin
                        .query("mutation { things_updateMany(all: true, increment: {n: 100}) }")
                        .await
                        .data();
                    items.values_mut().for_each(|n| *n += 100);
                }
                _ => {
                    admin
                        .query(&format!("mutation {{ things_update(id: {id}, set: {{n: {step}}}) {{ n }} }}"))
                        .await;
                    items.entry(id).and_modify(|n| *n = step);
                }
            }
            let listed = ask(&admin, "{ things_list { nodes { _id n } } }").await;
            let entry = |it: &serde_json::Value| {
                (it["_id"].as_str().unwrap().parse().unwrap(), it["n"].as_i64().unwrap())
            };
            assert_eq!(
                Items::from_iter(listed["nodes"].as_array().unwrap().iter().map(entry)),
                items,
                "seed {seed}, step {step}"
            );
        }
    }
}
