//! What a filter and an order mean, in the plainest code: the reference for `random_queries`.

use std::cmp::Ordering;

use serde_json::Value;

/// Each field's name starts with a letter that tells its type: `r` refers to another of the items, and the
/// strings of `d` and `g` are numbers.
pub struct Model(pub Vec<Value>);

impl Model {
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
        filter.as_object().unwrap().iter().all(|(field, condition)| match field.as_str() {
            "_and" => elements(condition).iter().all(|filter| self.matches(item, filter)),
            "_or" => elements(condition).iter().any(|filter| self.matches(item, filter)),
            "_not" => !self.matches(item, condition),
            _ if field.starts_with('r') => {
                let mut targets =
                    self.0.iter().filter(|target| elements(&item[field]).contains(&target["_id"]));
                targets.any(|target| self.matches(target, condition))
            }
            _ => condition
                .as_object()
                .unwrap()
                .iter()
                .all(|(test, operand)| passes(field, &item[field], test, operand)),
        })
    }
}

fn passes(field: &str, value: &Value, test: &str, operand: &Value) -> bool {
    let any = |operand: &Value, holds: fn(Ordering) -> bool| {
        elements(value).iter().any(|element| holds(compare(field, element, operand)))
    };
    let text = |holds: fn(&str, &str) -> bool| {
        let lower = |text: &Value| text.as_str().unwrap().to_lowercase();
        elements(value).iter().any(|element| holds(&lower(element), &lower(operand)))
    };
    match test {
        "eq" | "in" => elements(operand).iter().any(|operand| any(operand, Ordering::is_eq)),
        "ne" | "notIn" => !passes(field, value, "in", operand),
        "hasAll" => elements(operand).iter().all(|operand| any(operand, Ordering::is_eq)),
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

fn compare(field: &str, a: &Value, b: &Value) -> Ordering {
    match (a, b) {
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
