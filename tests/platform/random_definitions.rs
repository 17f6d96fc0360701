//! Random definitions applied over others, against a plain account of what becomes of the items.

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom, seq::SliceRandom};
use serde_json::{Value, json};

use super::{apply, items, pull};
use crate::app::{Caller, TestApp};
use crate::collections::save;

const TYPES: [&str; 4] = ["STRING", "INT", "DECIMAL", "BOOLEAN"];
const TEXTS: [&str; 6] = ["1", "1", "0", "2", "2.5", "x"];

/// Each collection's items, with all of their fields.
type Items = BTreeMap<String, Vec<Value>>;

#[tokio::test]
async fn applying_gives_exactly_the_new_definitions_or_changes_nothing() {
    let (app, mut applied) = (TestApp::shared().await, 0);
    for seed in 0..60 {
        let (admin, random) = (app.site().await.admin(), &mut StdRng::seed_from_u64(seed));
        let old = definitions(random, None);
        assert_eq!(apply(&admin, &old, "").await["applied"], true, "seed {seed}");
        let were = fill(&admin, &old, random).await;
        let (new, removals) = (definitions(random, Some(&old)), random.random_bool(0.8));
        let (expected, options) =
            (outcome(&old, &new, &were, removals), format!("allowRemovals: {removals}"));

        let foreseen = apply(&admin, &new, &format!("{options}, dryRun: true")).await;
        let plan = apply(&admin, &new, &options).await;

        let story = format!("seed {seed}: {old}\nto {new}\nwith {were:?}\ngave {plan}");
        let has_problem = each(&plan["changes"]).any(|change| change["problem"].is_string());
        assert_eq!(
            (&plan["applied"], has_problem),
            (&json!(expected.is_some()), expected.is_none()),
            "{story}"
        );
        assert_eq!(foreseen["changes"], plan["changes"], "{story}");
        applied += usize::from(expected.is_some());
        let (now, are) = expected.map_or((&old, were), |items| (&new, items));
        let pulled = pull(&admin).await;
        assert_eq!(in_order(&pulled), in_order(now), "{story}");
        assert_eq!(stored(&admin, now).await, are, "{story}");
        for again in [&pulled, now] {
            assert_eq!(apply(&admin, again, "").await, json!({"applied": true, "changes": []}), "{story}");
        }
        assert_eq!(pull(&admin).await, pulled, "{story}");
    }
    assert!((15..45).contains(&applied), "{applied} were applied, so one outcome is hardly tried");
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn named<'a>(list: &'a Value, name: &Value) -> Option<&'a Value> {
    each(list).find(|it| it["name"] == *name)
}

fn name(of: &Value) -> &str {
    of["name"].as_str().unwrap()
}

/// Like `old` in most things, if that is given.
fn definitions(random: &mut StdRng, old: Option<&Value>) -> Value {
    let mut collections = Vec::new();
    for name in ["posts", "tags", "pages"] {
        let was = old.and_then(|old| named(&old["collections"], &name.into()));
        if random.random_bool(if was.is_some() { 0.9 } else { 0.6 }) {
            let mut collection = json!({"name": name, "fields": fields(random, was)});
            for (setting, value) in [
                ("label", json!("A label")),
                ("permissions", json!({"read": "ANYONE"})),
                ("language", json!("sv")),
            ] {
                if random.random_bool(0.3) {
                    collection[setting] = value;
                }
            }
            collections.push(collection);
        }
    }
    collections.shuffle(random);
    json!({"collections": collections, "metrics": []})
}

fn fields(random: &mut StdRng, collection: Option<&Value>) -> Vec<Value> {
    let mut fields = Vec::new();
    for name in ["a", "b", "c", "d"] {
        let was = collection.and_then(|it| named(&it["fields"], &name.into()));
        let mut field = match was {
            Some(was) if random.random_bool(0.6) => was.clone(),
            _ if random.random_bool(0.75) => field(random, name),
            _ => continue,
        };
        if was.is_some() && random.random_bool(0.2) {
            (field["was"], field["name"]) = (name.into(), format!("{name}2").into());
        }
        fields.push(field);
    }
    fields.shuffle(random);
    fields
}

fn field(random: &mut StdRng, name: &str) -> Value {
    let mut field = json!({"name": name, "type": TYPES.choose(random)});
    let (is_list, index) = (random.random_bool(0.2), random.random_range(0..8));
    let settings = [
        (is_list, "list", json!(true)),
        (random.random_bool(0.1), "required", json!(true)),
        (random.random_bool(0.2), "private", json!(true)),
        (index == 0 && !is_list, "index", json!("UNIQUE")),
        (index == 1, "index", json!("SORTED")),
        (index > 5 && !is_list, "default", read("1", &field).unwrap()),
    ];
    settings.into_iter().filter(|it| it.0).for_each(|(_, setting, value)| field[setting] = value);
    field
}

/// What an import makes of a cell. None if it does not fit.
fn read(text: &str, field: &Value) -> Option<Value> {
    match (field["type"].as_str()?, text) {
        ("STRING", _) => Some(text.into()),
        ("INT", _) => text.parse::<i32>().ok().map(Value::from),
        ("DECIMAL", _) => text.parse::<f64>().is_ok().then(|| text.into()),
        (_, "1" | "true") => Some(true.into()),
        (_, "0" | "false") => Some(false.into()),
        _ => None,
    }
}

async fn fill(admin: &Caller, definitions: &Value, random: &mut StdRng) -> Items {
    for collection in each(&definitions["collections"]) {
        let mut items =
            Vec::from_iter((0..random.random_range(0..3)).map(|id| json!({"_id": id.to_string()})));
        for (at, field) in (0..items.len()).cartesian_product(each(&collection["fields"]).collect_vec()) {
            let is_set = field["required"] == true || random.random_bool(0.7);
            let mut value =
                || std::iter::repeat_with(|| read(TEXTS.choose(random).unwrap(), field)).flatten().next();
            items[at][name(field)] = match (field["list"] == true, field["index"] == "UNIQUE") {
                _ if !is_set => Value::Null,
                (true, _) => (0..=at).map(|_| value()).collect(),
                (_, true) => read(&at.to_string(), field).into(),
                _ => value().into(),
            };
        }
        if !items.is_empty() {
            save(admin, name(collection), items).await;
        }
    }
    stored(admin, definitions).await
}

async fn stored(admin: &Caller, definitions: &Value) -> Items {
    let mut all = Items::new();
    for collection in each(&definitions["collections"]) {
        let fields = each(&collection["fields"]).map(name).chain(["_id"]).join(" ");
        all.insert(
            name(collection).into(),
            each(&items(admin, name(collection), &fields).await).cloned().collect(),
        );
    }
    all
}

/// The items afterwards. None if there is a problem.
fn outcome(old: &Value, new: &Value, were: &Items, removals: bool) -> Option<Items> {
    let source = |field: &'_ Value| field.get("was").unwrap_or(&field["name"]).clone();
    for collection in each(&old["collections"]).filter(|_| !removals) {
        let kept =
            each(&named(&new["collections"], &collection["name"])?["fields"]).map(source).collect_vec();
        each(&collection["fields"]).all(|field| kept.contains(&field["name"])).then_some(())?;
    }
    let mut all = Items::new();
    for collection in each(&new["collections"]) {
        let were = were.get(name(collection)).cloned().unwrap_or_default();
        let mut items = were.iter().map(|item| json!({"_id": item["_id"]})).collect_vec();
        for field in each(&collection["fields"]) {
            let value = |item: &Value| {
                item.get(source(field).as_str()?)
                    .map_or(Some(field["default"].clone()), |it| converted(it, field))
            };
            let values: Vec<_> = were.iter().map(value).collect::<Option<_>>()?;
            let lacks = field["required"] == true && values.contains(&Value::Null);
            let repeats =
                field["index"] == "UNIQUE" && !values.iter().filter(|it| !it.is_null()).all_unique();
            (!lacks && !repeats).then_some(())?;
            items.iter_mut().zip(values).for_each(|(item, value)| item[name(field)] = value);
        }
        all.insert(name(collection).into(), items);
    }
    Some(all)
}

fn converted(value: &Value, field: &Value) -> Option<Value> {
    let elements = match value {
        Value::Null => return Some(Value::Null),
        Value::Array(elements) => elements.as_slice(),
        one => std::slice::from_ref(one),
    };
    let elements = elements.iter().map(|it| read(it.to_string().trim_matches('"'), field));
    if field["list"] == true { elements.collect() } else { elements.exactly_one().ok()? }
}

fn in_order(definitions: &Value) -> Vec<Value> {
    let mut collections = each(&definitions["collections"]).cloned().collect_vec();
    for fields in collections.iter_mut().filter_map(|it| it["fields"].as_array_mut()) {
        fields.iter_mut().for_each(|field| _ = field.as_object_mut().unwrap().remove("was"));
        fields.sort_by_key(|field| name(field).to_owned());
    }
    collections.into_iter().sorted_by_key(|it| name(it).to_owned()).collect()
}
