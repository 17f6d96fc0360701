//! What a filter and an order mean, in the plainest code: the reference for `random_queries`.

use std::cmp::Ordering;

use serde_json::Value;

/// In the order that Node's `Intl.Collator` gives them.
pub const TEXTS: [&str; 13] = ["", "\u{ffee}", "😀", "$b", "a", "A", "a.*", "ab", "é", "Éa", "SS", "ß", "sß"];

/// Each field's name starts with a letter that tells its type: `r` refers to another of the items, and `vr` is its
/// reverse. The strings of `d` and `g` are numbers. `s` is ALPHABETIC, `c` is CASELESS and `x` is BINARY.
pub struct Model(pub Vec<Value>);

impl Model {
    /// Each group's key, count, least and greatest value of `measured`. `by` may name a year or a month.
    pub fn groups(&self, filter: &Value, by: &str, measured: &str) -> Value {
        let (field, period) = by.split_once('.').unwrap_or((by, ""));
        let label = |value: &Value| match period {
            "year" => value.as_str().unwrap()[..4].into(),
            "month" => value.as_str().unwrap()[..7].into(),
            _ => value.clone(),
        };
        let keys_of = |item: &Value| match Vec::from_iter(elements(&item[field]).iter().map(label)) {
            keys if keys.is_empty() => vec![Value::Null],
            keys => keys,
        };
        let items = Vec::from_iter(self.0.iter().filter(|item| self.matches(item, filter)));
        let mut keys = Vec::from_iter(items.iter().flat_map(|item| keys_of(item)));
        keys.sort_by(|a, b| compare(field, a, b));
        keys.dedup();
        let group = |key: Value| {
            let members = Vec::from_iter(items.iter().filter(|item| keys_of(item).contains(&key)));
            let values = || members.iter().flat_map(|item| elements(&item[measured]));
            let (min, max) = (
                values().min_by(|a, b| compare(measured, a, b)),
                values().max_by(|a, b| compare(measured, a, b)),
            );
            serde_json::json!({"key": {by: key}, "count": members.len(), "min": min, "max": max})
        };
        keys.into_iter().map(group).collect()
    }

    /// The ids of the matching items, sorted by (field, is descending).
    pub fn list(&self, filter: &Value, order: &[(String, bool)]) -> Vec<String> {
        let mut items = Vec::from_iter(self.0.iter().filter(|item| self.matches(item, filter)));
        let by_id = ("_id".to_owned(), order.last().unwrap().1);
        items.sort_by(|a, b| {
            order.iter().chain([&by_id]).fold(Ordering::Equal, |so_far, (field, descending)| {
                let ordering = compare(field, &a[field], &b[field]);
                so_far.then(if *descending { ordering.reverse() } else { ordering })
            })
        });
        items.iter().map(|item| item["_id"].as_str().unwrap().to_owned()).collect()
    }

    fn matches(&self, item: &Value, filter: &Value) -> bool {
        logic(filter, &|field, condition| match field.split_at(1) {
            ("r", _) => self.refers(&item[field], condition),
            ("v", reference) => {
                let mut referrers =
                    self.0.iter().filter(|other| elements(&other[reference]).contains(&item["_id"]));
                referrers.any(|referrer| self.matches(referrer, condition))
            }
            _ => meets(field, &item[field], condition),
        })
    }

    /// What is said of `_id` alone is said of the stored ids. The whole is said of one item that they name.
    fn refers(&self, ids: &Value, filter: &Value) -> bool {
        if is_on_ids(filter) {
            return logic(filter, &|field, condition| meets(field, ids, condition));
        }
        match &conjuncts(filter)[..] {
            [only] if only["_or"].is_array() => {
                elements(&only["_or"]).iter().any(|part| self.refers(ids, part))
            }
            parts => {
                let mut targets = self.0.iter().filter(|target| elements(ids).contains(&target["_id"]));
                parts.iter().filter(|part| is_on_ids(part)).all(|part| self.refers(ids, part))
                    && targets.any(|target| self.matches(target, filter))
            }
        }
    }
}

fn logic(filter: &Value, leaf: &impl Fn(&str, &Value) -> bool) -> bool {
    filter.as_object().unwrap().iter().all(|(field, condition)| match field.as_str() {
        "_and" => elements(condition).iter().all(|filter| logic(filter, leaf)),
        "_or" => elements(condition).iter().any(|filter| logic(filter, leaf)),
        "_not" => !logic(condition, leaf),
        _ => leaf(field, condition),
    })
}

fn is_on_ids(filter: &Value) -> bool {
    filter.as_object().unwrap().iter().all(|(field, condition)| match field.as_str() {
        "_and" | "_or" | "_not" => elements(condition).iter().all(is_on_ids),
        _ => field == "_id",
    })
}

fn conjuncts(filter: &Value) -> Vec<Value> {
    let members = filter.as_object().unwrap().iter().flat_map(|(field, condition)| match field.as_str() {
        "_and" => elements(condition).iter().flat_map(conjuncts).collect(),
        _ => vec![serde_json::json!({field: condition})],
    });
    members.collect()
}

/// Four tests are of a list as a whole. One of its elements must pass all the others.
fn meets(field: &str, value: &Value, tests: &Value) -> bool {
    let is_of_whole = |test: &str| ["ne", "notIn", "hasAll", "isNull"].contains(&test);
    let (of_whole, of_one): (Vec<_>, Vec<_>) =
        tests.as_object().unwrap().iter().partition(|(test, _)| is_of_whole(test));
    let all = |tests: &[(&String, &Value)], value| {
        tests.iter().all(|(test, operand)| passes(field, value, test, operand))
    };
    all(&of_whole, value)
        && (of_one.is_empty() || elements(value).iter().any(|element| all(&of_one, element)))
}

fn passes(field: &str, value: &Value, test: &str, operand: &Value) -> bool {
    let any = |operand: &Value, holds: fn(Ordering) -> bool| {
        elements(value).iter().any(|element| holds(compare(field, element, operand)))
    };
    let text = |holds: fn(&str, &str) -> bool| {
        let lower = |text: &Value| caseless(text).replace('é', "e");
        elements(value).iter().any(|element| holds(&lower(element), &lower(operand)))
    };
    match test {
        "eq" | "in" if field.starts_with('c') => elements(operand)
            .iter()
            .any(|operand| elements(value).iter().any(|it| caseless(it) == caseless(operand))),
        "eq" | "in" => elements(operand).iter().any(|operand| any(operand, Ordering::is_eq)),
        "ne" | "notIn" => !passes(field, value, "in", operand),
        "hasAll" => elements(operand).iter().all(|operand| passes(field, value, "eq", operand)),
        "gt" => any(operand, Ordering::is_gt),
        "gte" => any(operand, Ordering::is_ge),
        "lt" => any(operand, Ordering::is_lt),
        "lte" => any(operand, Ordering::is_le),
        "contains" => text(|text, part| text.contains(part)),
        "startsWith" => text(|text, part| text.starts_with(part)),
        "endsWith" => text(|text, part| text.ends_with(part)),
        "isNull" => *operand == value.is_null(),
        _ => panic!("no such operator: {test}"),
    }
}

fn caseless(text: &Value) -> String {
    text.as_str().unwrap().to_lowercase().replace('ß', "ss")
}

/// Whether two items would collide in a unique key.
pub fn collide(a: &Value, b: &Value, key: &[String]) -> bool {
    key.iter().all(|field| !b[field].is_null() && passes(field, &a[field], "eq", &b[field]))
}

fn compare(field: &str, a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::String(a), Value::String(b)) if field.starts_with(['s', 'c']) => {
            TEXTS.iter().position(|text| text == a).cmp(&TEXTS.iter().position(|text| text == b))
        }
        (Value::String(a), Value::String(b)) if field.starts_with('g') => {
            a.parse::<i64>().unwrap().cmp(&b.parse().unwrap())
        }
        (Value::String(a), Value::String(b)) if field.starts_with('d') => {
            a.parse::<f64>().unwrap().total_cmp(&b.parse().unwrap())
        }
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Number(a), Value::Number(b)) => a.as_f64().unwrap().total_cmp(&b.as_f64().unwrap()),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        _ => b.is_null().cmp(&a.is_null()),
    }
}

fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(elements) => elements,
        one => std::slice::from_ref(one),
    }
}
