//! Random definitions, items, filters, orders and page sizes answer as the model does, indexed or not, and a filter
//! means the same in a list, a write, `visible` and a subscription.

use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::model::{Model, TEXTS, collide};
use super::{alter, ids, only, save, things};
use crate::app::Caller;
use crate::sites::shop::{move_to, operate};

const ITEMS: usize = 30;

struct Field {
    name: String,
    kind: &'static str,
    is_list: bool,
    /// Few, so that they tie.
    values: Vec<Value>,
}

struct Dice {
    random: StdRng,
    fields: Vec<Field>,
    /// Whether its filters are such as every use takes: with no empty operand, and of a reference only `_id`.
    is_strict: bool,
}

impl Dice {
    fn new(seed: u64) -> Self {
        let kinds = [
            ('s', "STRING", json!(TEXTS)),
            ('c', "STRING", json!(TEXTS)),
            ('x', "STRING", json!(TEXTS)),
            ('i', "INT", json!([-3, 0, 1, 2, 2147483647])),
            ('g', "BIGINT", json!(["-9007199254740993", "0", "10", "9007199254740992", "9007199254740993"])),
            ('f', "FLOAT", json!([-1.5, 0.0, 0.1, 2.0, 1e300])),
            ('d', "DECIMAL", json!(["-0.5", "0", "0.1", "9", "10"])),
            ('b', "BOOLEAN", json!([true, false])),
            ('y', "DATE", json!(["0999-01-01", "1999-12-31", "2024-02-29"])),
            (
                't',
                "DATETIME",
                json!(["1969-12-31T23:59:59.999Z", "1970-01-01T00:00:00.000Z", "2026-03-15T14:10:00.000Z"]),
            ),
            ('r', "REFERENCE", json!(["1", "2", "10", "17", "gone"])),
        ];
        let mut random = StdRng::seed_from_u64(seed);
        let field = |at| {
            // Every other seed has a reference, and each has a text.
            let (letter, kind, values) = match at {
                3 if seed % 2 == 1 => &kinds[10],
                _ if at == seed / 3 % 3 => &kinds[seed as usize % 3],
                _ => kinds.choose(&mut random).unwrap(),
            };
            let values = values.as_array().unwrap().clone();
            Field { name: format!("{letter}{at}"), kind, is_list: at > 1 && random.random_bool(0.5), values }
        };
        Self { fields: (0..4).map(field).collect(), random, is_strict: false }
    }

    fn definition(&self, index: &str) -> String {
        let mut fields = self.fields.iter().map(|Field { name, kind, is_list, .. }| {
            let target = match &name[..1] {
                "r" => format!(r#"references: "things", reverse: "v{name}""#),
                "c" => "collation: CASELESS".into(),
                "x" => "collation: BINARY".into(),
                _ => String::new(),
            };
            format!(r#"{{name: "{name}", type: {kind}, list: {is_list}, index: {index}, {target}}}"#)
        });
        fields.join(" ")
    }

    fn value(&mut self, at: usize, is_list: bool) -> Value {
        match is_list {
            true => (0..self.random.random_range(0..4)).map(|_| self.value(at, false)).collect(),
            false => self.fields[at].values.choose(&mut self.random).unwrap().clone(),
        }
    }

    fn item(&mut self, id: usize) -> Value {
        let created = format!("2026-01-0{}T00:00:00.000Z", self.random.random_range(1..5));
        let mut item = json!({"_id": id.to_string(), "_createdDate": created});
        for at in 0..self.fields.len() {
            if self.random.random_bool(0.75) {
                let value = self.value(at, self.fields[at].is_list);
                item[&self.fields[at].name] = value;
            }
        }
        item
    }

    fn filter(&mut self, depth: u32) -> Value {
        let at = self.random.random_range(0..self.fields.len());
        let (name, kind) = (self.fields[at].name.clone(), self.fields[at].kind);
        match self.random.random_range(if depth < 3 { 0 } else { 3 }..9) {
            0 => json!({"_and": [self.filter(depth + 1), self.filter(depth + 1)]}),
            1 => json!({"_or": [self.filter(depth + 1), self.filter(depth + 1)]}),
            2 => json!({"_not": self.filter(depth + 1)}),
            choice if kind == "REFERENCE" && (self.is_strict || choice > 6) => {
                json!({name: self.on_ids(at, depth + 1)})
            }
            3 | 4 if kind == "REFERENCE" && depth < 3 => json!({format!("v{name}"): self.filter(depth + 1)}),
            _ if kind == "REFERENCE" && depth < 3 => json!({name: self.filter(depth + 1)}),
            choice if choice == 3 || kind == "REFERENCE" => {
                let test = *["gt", "lte", "ne", "eq"].choose(&mut self.random).unwrap();
                json!({"_id": {test: self.random.random_range(0..ITEMS).to_string()}})
            }
            _ => json!({name: self.tests(at)}),
        }
    }

    fn on_ids(&mut self, at: usize, depth: u32) -> Value {
        match self.random.random_range(if depth < 3 { 0 } else { 3 }..9) {
            0 => json!({"_and": [self.on_ids(at, depth + 1), self.on_ids(at, depth + 1)]}),
            1 => json!({"_or": [self.on_ids(at, depth + 1), self.on_ids(at, depth + 1)]}),
            2 => json!({"_not": self.on_ids(at, depth + 1)}),
            _ => json!({"_id": self.tests(at)}),
        }
    }

    fn tests(&mut self, at: usize) -> Value {
        loop {
            let tests = self.any_tests(at);
            if !self.is_strict || tests.as_object().unwrap().values().all(|it| *it != "" && *it != json!([]))
            {
                return tests;
            }
        }
    }

    fn any_tests(&mut self, at: usize) -> Value {
        let all = [
            "eq",
            "ne",
            "isNull",
            "in",
            "notIn",
            "gt",
            "gte",
            "lt",
            "lte",
            "hasAll",
            "contains",
            "startsWith",
            "endsWith",
        ];
        let offered = match self.fields[at].kind {
            "BOOLEAN" => &all[..3],
            "STRING" => &all[..],
            "REFERENCE" => &all[..9],
            _ => &all[..10],
        };
        let count = self.random.random_range(1..4);
        let test = |_| match *offered.choose(&mut self.random).unwrap() {
            test @ "isNull" => (test, self.random.random_bool(0.5).into()),
            test @ ("in" | "notIn") => (test, self.value(at, true)),
            test @ "hasAll" => (test, json!([self.value(at, false), self.value(at, false)])),
            test => (test, self.value(at, false)),
        };
        (0..count).map(test).collect()
    }

    /// The first two fields are no lists.
    fn key(&self) -> Vec<String> {
        self.fields[..2].iter().map(|field| field.name.clone()).collect()
    }

    /// What the key is for: equality on its first field, and order or a test on the last.
    fn query_of_key(&mut self) -> (Value, Vec<(String, bool)>) {
        let first = match self.random.random_bool(0.7) {
            true => json!({"eq": self.value(0, false)}),
            false => json!({"in": self.value(0, true)}),
        };
        let test = |dice: &Self, at: usize, tests: Value| {
            let Field { name, kind, .. } = &dice.fields[at];
            json!({name: if *kind == "REFERENCE" { json!({"_id": tests}) } else { tests }})
        };
        let first = if self.fields[0].kind == "BOOLEAN" { json!({"eq": true}) } else { first };
        let last = self.random.random_bool(0.5).then(|| self.tests(1));
        let tests = [test(self, 0, first)].into_iter().chain(last.map(|last| test(self, 1, last)));
        let by = if self.fields[1].kind == "REFERENCE" { "_id" } else { &self.fields[1].name };
        (json!({"_and": Vec::from_iter(tests)}), vec![(by.to_owned(), self.random.random_bool(0.5))])
    }

    /// A field or a period to group by, and a field to measure.
    fn grouping(&mut self) -> (String, String) {
        let is_plain = |field: &&Field| !["FLOAT", "REFERENCE"].contains(&field.kind);
        let fields = Vec::from_iter(self.fields.iter().filter(is_plain));
        let by = fields.choose(&mut self.random).unwrap();
        let period = if by.kind.starts_with("DATE") {
            ["", ".year", ".month"].choose(&mut self.random).unwrap()
        } else {
            ""
        };
        let measured =
            fields.iter().filter(|field| !field.is_list).map(|field| &*field.name).chain(["_createdDate"]);
        (format!("{}{period}", by.name), measured.collect_vec().choose(&mut self.random).unwrap().to_string())
    }

    fn order(&mut self) -> Vec<(String, bool)> {
        let sortable = self.fields.iter().filter(|field| !field.is_list && field.kind != "REFERENCE");
        let names = Vec::from_iter(sortable.map(|field| field.name.as_str()).chain(["_id", "_createdDate"]));
        let count = self.random.random_range(1..3);
        let names = Vec::from_iter(names.sample(&mut self.random, count));
        names.iter().map(|name| (name.to_string(), self.random.random_bool(0.5))).collect()
    }
}

/// Every page, forward or backward. Each must give the same `totalCount`, that of them all.
async fn page_through(admin: &Caller, mut variables: Value, size: usize, backward: bool) -> Vec<String> {
    let query = "query($filter: Things_Filter, $order: [Things_Order!], $first: Int, $after: String, $last: Int, $before: String) {
        things_list(filter: $filter, orderBy: $order, first: $first, after: $after, last: $last, before: $before) {
            totalCount nodes { _id } pageInfo { hasNextPage hasPreviousPage startCursor endCursor } } }";
    let [count, from, more, end] = match backward {
        true => ["last", "before", "hasPreviousPage", "startCursor"],
        false => ["first", "after", "hasNextPage", "endCursor"],
    };
    variables[count] = size.into();
    let mut all = Vec::new();
    loop {
        let page = only(admin.query_with(query, variables.clone()).await.data());
        all = if backward { [ids(&page), all] } else { [all, ids(&page)] }.concat();
        if page["pageInfo"][more] == false || all.len() > ITEMS {
            assert_eq!(page["totalCount"], all.len(), "{variables}");
            return all;
        }
        variables[from] = page["pageInfo"][end].clone();
    }
}

/// A site with the model's items, indexed in one way.
async fn indexed(dice: &Dice, index: &str, model: &Model) -> Caller {
    let site = things(&dice.definition(if index == "SORTED" { index } else { "NONE" }), "").await;
    save(&site.admin(), "things", model.0.clone()).await;
    let key = dice.key();
    match index {
        "a key" | "a unique key" => {
            alter(&site.admin(), &format!("keys: {{fields: {key:?}, unique: {}}}", index != "a key"))
                .await
                .data();
        }
        "a custom index" => {
            move_to(&site, "storage: DEDICATED").await;
            let keys = key.iter().map(|field| format!("{{field: {field:?}}}")).join(" ");
            operate(
                &site,
                &format!(
                    r#"createIndex(site: "{}", collection: "things", keys: [{keys}]) {{ name }}"#,
                    site.id
                ),
            )
            .await
            .data();
        }
        _ => {}
    }
    site.admin()
}

#[tokio::test]
async fn random_lists_answer_as_the_model_does() {
    const MEASURE: &str = "query($filter: Things_Filter, $by: String!, $of: String!) {
        groups: things_aggregate(filter: $filter, groupBy: [$by]) { key count min(field: $of) max(field: $of) }
        all: things_list(filter: $filter) { count: totalCount min(field: $of) max(field: $of) } }";
    for seed in 0..12 {
        let (mut dice, mut model) = (Dice::new(seed), Model(Vec::new()));
        let compound =
            ["a key", "a unique key", "a key", "a unique key", "a custom index"][seed as usize % 5];
        for id in 0..ITEMS {
            let item = dice.item(id);
            if compound != "a unique key" || !model.0.iter().any(|other| collide(other, &item, &dice.key())) {
                model.0.push(item);
            }
        }
        let mut admins = Vec::new();
        for index in ["NONE", "SORTED", compound] {
            admins.push((index, indexed(&dice, index, &model).await));
        }
        for round in 0..24 {
            let (filter, order) =
                if round % 3 == 0 { dice.query_of_key() } else { (dice.filter(0), dice.order()) };
            let (by, measured) = dice.grouping();
            let (size, backward) = (
                dice.random.random_range(1..if round % 3 == 0 { 3 } else { 12 }),
                dice.random.random_bool(0.5),
            );
            let keys = order.iter().map(|(field, down)| json!({field: if *down { "DESC" } else { "ASC" }}));
            let variables = json!({"filter": filter, "order": Vec::from_iter(keys)});
            for (index, admin) in &admins {
                let listed = page_through(admin, variables.clone(), size, backward).await;
                assert_eq!(
                    listed,
                    model.list(&filter, &order),
                    "seed {seed}, {index}, by {size}: {variables}"
                );
                let variables = json!({"filter": filter, "by": by, "of": measured});
                let measures = admin.query_with(MEASURE, variables.clone()).await.data();
                assert_eq!(
                    measures["groups"],
                    model.groups(&filter, &by, &measured),
                    "seed {seed}, {index}: {variables}"
                );
                let all = &model.groups(&filter, "nothing", &measured)[0];
                let all = json!({"count": listed.len(), "min": all["min"], "max": all["max"]});
                assert_eq!(measures["all"], all, "seed {seed}, {index}: {variables}");
            }
        }
    }
}

#[tokio::test]
async fn a_random_filter_picks_the_same_items_in_every_use() {
    const TOUCH: &str =
        "mutation($filter: Things_Filter) { things_updateMany(filter: $filter, set: {mark: 1}) }";
    const SHOW: &str = r#"mutation($filter: JSON) {
        updateCollection(name: "things", changes: {permissions: {visible: $filter}}) { name }
    }"#;
    const FOLLOW: &str =
        "subscription($filter: Things_Filter) { things_changes(filter: $filter) { itemId } }";
    for seed in 100..108 {
        let mut dice = Dice { is_strict: true, ..Dice::new(seed) };
        let model = Model((0..ITEMS).map(|id| dice.item(id)).collect());
        let fields =
            dice.definition(["NONE", "SORTED"][seed as usize / 2 % 2]) + r#"{name: "mark", type: INT}"#;
        let site = things(&fields, "read: ANYONE").await;
        let admin = site.admin();
        save(&admin, "things", model.0.clone()).await;
        for _ in 0..10 {
            let filter = dice.filter(0);
            let (expected, context) =
                (model.list(&filter, &[("_id".into(), false)]).join(" "), format!("seed {seed}: {filter}"));
            let variables = json!({"filter": filter, "order": {"_id": "ASC"}});
            assert_eq!(
                page_through(&admin, variables.clone(), ITEMS, false).await.join(" "),
                expected,
                "list, {context}"
            );

            admin.query_with(TOUCH, variables.clone()).await.data();
            assert_eq!(super::found(&admin, "filter: {mark: {eq: 1}}").await, expected, "write, {context}");

            admin.query_with(SHOW, variables.clone()).await.data();
            assert_eq!(super::found(&site.visitor(), "").await, expected, "visible, {context}");

            // Saving every item takes the marks off. The one that comes last ends the news.
            let (mut socket, mut heard) = (admin.socket().await, Vec::new());
            socket.subscribe_with(FOLLOW, json!({"filter": {"_or": [filter, {"_id": {"eq": "end"}}]}})).await;
            socket.settle().await;
            save(&admin, "things", model.0.clone()).await;
            admin.insert("things", json!({"_id": "end"})).await;
            while let id = socket.data().await["things_changes"]["itemId"].as_str().unwrap().to_owned()
                && id != "end"
            {
                heard.push(id);
            }
            super::ask(&admin, r#"mutation { things_remove(id: "end") { _id } }"#).await;
            assert_eq!(heard.iter().sorted().join(" "), expected, "subscription, {context}");
        }
    }
}
