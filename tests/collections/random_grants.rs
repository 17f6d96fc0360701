//! Under random levels, grants, claims and items, each operation is answered or refused as a plain model says.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Map, Value, json};

use super::{ask, grants::teams, ids, only, save};

const FIELDS: &str = r#"{name: "n", type: INT} {name: "flag", type: INT, readOnly: true}"#;
const VERBS: [&str; 4] = ["READ", "INSERT", "UPDATE", "REMOVE"];

/// Whether an item meets it for a token's claims. None if a claim is missing or of the wrong type.
type Meaning = fn(&Value, &Value) -> Option<bool>;

fn by_claim(item: &Value, claims: &Value) -> Option<bool> {
    Some(claims["teams"].as_array()?.contains(&item["team"]))
}

fn by_seat(item: &Value, claims: &Value) -> Option<bool> {
    Some(claims["sub"].as_str()? == "ann" && item["team"] == "north")
}

fn by_level(item: &Value, claims: &Value) -> Option<bool> {
    let level = claims["app"]["level"].as_i64()?;
    Some(item["n"].as_i64().is_some_and(|n| n <= level))
}

fn filters() -> Vec<(Value, Meaning)> {
    let (claim, level) = (
        json!({"team": {"_id": {"in": {"claim": "teams"}}}}),
        json!({"n": {"lte": {"claim": "/app/level"}}}),
    );
    let seat = json!({"team": {"seats": {"member": {"eq": {"claim": "sub"}}}}});
    vec![
        (Value::Null, |_, _| Some(true)),
        (json!({"flag": {"ne": 1}}), |item, _| Some(item["flag"] != 1)),
        (json!({"_not": level}), |item, claims| by_level(item, claims).map(|it| !it)),
        (level.clone(), by_level),
        (json!({"_not": claim}), |item, claims| by_claim(item, claims).map(|it| !it)),
        (claim, by_claim),
        (json!({"_not": seat}), |item, claims| by_seat(item, claims).map(|it| !it)),
        (json!({"_or": [seat, level]}), |item, claims| {
            Some(by_seat(item, claims)? | by_level(item, claims)?)
        }),
        (seat, by_seat),
    ]
}

struct Rule {
    input: Value,
    meaning: Meaning,
    is_level: bool,
}

impl Rule {
    fn applies(&self, verb: &str, item: &Value, claims: &Value) -> Option<()> {
        let Self { input, .. } = self;
        let is_member = claims["role"][0] == "member";
        let is_admitted = match input["to"].as_str()? {
            "ANYONE" => true,
            "MEMBER" => is_member,
            "OWNER" => is_member && item["_owner"] == claims["sub"],
            _ => false,
        };
        let has_role = input["role"].is_null() || is_member && claims["role"][1] == input["role"];
        let holds = self.is_level && verb == "INSERT" || (self.meaning)(item, claims)?;
        if input["set"]["n"].is_object() {
            claims["app"]["level"].as_i64()?;
        }
        (input["can"].as_array()?.contains(&verb.into()) && is_admitted && has_role && holds).then_some(())
    }

    fn takes(&self, field: &str) -> bool {
        self.input["fields"].as_array().map_or(field != "flag", |fields| fields.contains(&field.into()))
    }
}

struct Model {
    rules: Vec<Rule>,
    items: BTreeMap<String, Value>,
}

impl Model {
    fn may(&self, verb: &str, item: &Value, claims: &Value) -> bool {
        self.rules.iter().any(|rule| rule.applies(verb, item, claims).is_some())
    }

    fn ids(&self, verbs: &[&str], claims: &Value) -> Vec<String> {
        let permitted =
            self.items.iter().filter(|(_, item)| verbs.iter().all(|verb| self.may(verb, item, claims)));
        permitted.map(|(id, _)| id.clone()).collect()
    }

    fn written(
        &self,
        verb: &str,
        old: &Value,
        given: &Map<String, Value>,
        claims: &Value,
    ) -> Result<Value, &'static str> {
        let by = |rule: &Rule| {
            let mut new = old.as_object()?.clone();
            new.extend(given.clone());
            new.extend(rule.input["set"].as_object().cloned().unwrap_or_default());
            if new["n"].is_object() {
                new["n"] = claims["app"]["level"].clone();
            }
            let new = Value::from(new);
            let fits_before = verb == "INSERT" || rule.applies(verb, old, claims).is_some();
            let fits_after = rule.is_level && verb == "UPDATE" || rule.applies(verb, &new, claims).is_some();
            (fits_before && fits_after && given.keys().all(|field| rule.takes(field))).then_some(new)
        };
        self.rules.iter().find_map(by).ok_or("FORBIDDEN")
    }

    /// The items that an operation changes, each with what it becomes. A new one has an empty id.
    fn outcome(
        &self,
        operation: &str,
        id: &str,
        given: &Map<String, Value>,
        claims: &Value,
    ) -> Result<Vec<(String, Value)>, &'static str> {
        let update =
            |id: String| self.written("UPDATE", &self.items[&id], given, claims).map(|new| (id, new));
        let is_seen = self.ids(&["READ"], claims).iter().any(|seen| seen == id);
        match operation {
            "insert" => {
                let owner = if claims["role"][0] == "member" { &claims["sub"] } else { &Value::Null };
                let blank = json!({"_owner": owner, "team": null, "n": null, "flag": null});
                Ok(vec![(String::new(), self.written("INSERT", &blank, given, claims)?)])
            }
            "update" if is_seen => Ok(vec![update(id.to_owned())?]),
            "update" => Err("NOT_FOUND"),
            "updateMany" => self.ids(&["READ", "UPDATE"], claims).into_iter().map(update).collect(),
            "remove" if !is_seen => Ok(Vec::new()),
            "remove" if self.may("REMOVE", &self.items[id], claims) => Ok(vec![(id.to_owned(), Value::Null)]),
            "remove" => Err("FORBIDDEN"),
            _ => Ok(self
                .ids(&["READ", "REMOVE"], claims)
                .into_iter()
                .filter(|id| self.items[id]["n"] == 0)
                .map(|id| (id, Value::Null))
                .collect()),
        }
    }
}

struct Dice(StdRng);

impl Dice {
    fn one(&mut self, of: Value) -> Value {
        of.as_array().unwrap().choose(&mut self.0).unwrap().clone()
    }

    fn values(&mut self) -> Map<String, Value> {
        let all =
            [("team", json!(["north", "south", null])), ("n", json!([0, 1, 2])), ("flag", json!([0, 1]))];
        all.into_iter().map(|(name, of)| (name.to_owned(), self.one(of))).collect()
    }

    fn claims(&mut self) -> Value {
        let role = self.one(json!([
            ["visitor"],
            ["member"],
            ["member"],
            ["member", "editor"],
            ["visitor", "editor"]
        ]));
        let sub =
            self.one(if role[0] == "member" { json!(["ann", "ann", "bob"]) } else { json!([null, "ann"]) });
        let teams = self.one(json!([["north"], ["north", "south"], [], null, {"in": "north"}]));
        json!({"role": role, "sub": sub, "teams": teams, "app": {"level": self.one(json!([0, 1, 1, null, "1"]))}})
    }

    /// The rules, and the permissions that stand for them.
    fn rules(&mut self) -> (Vec<Rule>, Value) {
        let (visible, meaning) = filters()[..6].choose(&mut self.0).unwrap().clone();
        let (mut rules, mut permissions) = (Vec::new(), json!({"visible": visible, "grants": []}));
        for verb in VERBS {
            let to = self.one(json!([
                "ADMIN",
                "ADMIN",
                "ANYONE",
                if verb == "INSERT" { "MEMBER" } else { "OWNER" }
            ]));
            permissions[verb.to_lowercase()] = to.clone();
            rules.push(Rule { input: json!({"to": to, "can": [verb]}), meaning, is_level: true });
        }
        for _ in 0..4 {
            let (filter, meaning) = filters().choose(&mut self.0).unwrap().clone();
            let can = self.one(json!([
                ["READ"],
                ["READ", "UPDATE"],
                ["INSERT", "UPDATE"],
                ["READ", "REMOVE"],
                VERBS
            ]));
            let (to, role) = (
                self.one(json!(["ANYONE", "MEMBER", "MEMBER", "OWNER"])),
                self.one(json!([null, null, null, "editor"])),
            );
            let mut input = json!({"to": to, "role": role, "can": can, "where": filter});
            if can.as_array().unwrap().contains(&"UPDATE".into()) {
                input["fields"] = self.one(json!([null, null, ["n"], ["team", "n", "flag"]]));
                input["set"] = self
                    .one(json!([null, null, {"flag": 0}, {"team": "north"}, {"n": {"claim": "/app/level"}}]));
            }
            permissions["grants"].as_array_mut().unwrap().push(input.clone());
            rules.push(Rule { input, meaning, is_level: false });
        }
        (rules, permissions)
    }
}

fn write(operation: &str, id: &str, given: &Map<String, Value>) -> String {
    let given = format!("{{{}}}", given.iter().map(|(name, value)| format!("{name}: {value}")).join(", "));
    match operation {
        "insert" => format!("things_insert(item: {given}) {{ _id }}"),
        "update" => format!("things_update(id: {id:?}, set: {given}) {{ _id }}"),
        "updateMany" => format!("things_updateMany(all: true, set: {given})"),
        "remove" => format!("things_remove(id: {id:?}) {{ _id }}"),
        _ => "things_removeMany(filter: {n: {eq: 0}})".to_owned(),
    }
}

#[tokio::test]
async fn random_operations_under_random_grants_fare_as_in_the_model() {
    const PERMIT: &str = r#"mutation($it: PermissionsInput) { updateCollection(name: "things", changes: {permissions: $it}) { name } }"#;
    const STORED: &str = "{ things_list(first: 100) { nodes { _id _owner team { _id } n flag } } }";
    let (site, mut seen) = (teams(FIELDS).await, BTreeSet::new());
    let admin = site.admin();
    for seed in 0..20 {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let (rules, permissions) = dice.rules();
        admin.query_with(PERMIT, json!({"it": permissions})).await.data();
        ask(&admin, "mutation { things_removeMany(all: true) }").await;
        let mut model = Model { rules, items: BTreeMap::new() };
        for id in 0..8 {
            let mut item = Value::from(dice.values());
            item["_owner"] = dice.one(json!(["ann", "bob", null]));
            model.items.insert(id.to_string(), item.clone());
            item["_id"] = id.into();
            save(&admin, "things", [item]).await;
        }
        for _ in 0..20 {
            let (claims, id) = (dice.claims(), dice.0.random_range(0..9).to_string());
            let operation = *["insert", "update", "update", "updateMany", "remove", "removeMany"]
                .choose(&mut dice.0)
                .unwrap();
            let count = dice.0.random_range(1..3);
            let given =
                Map::from_iter(dice.values().into_iter().collect_vec().sample(&mut dice.0, count).cloned());
            let write = format!(
                "mutation {} {{ {} }}",
                ["", "@atomic"].choose(&mut dice.0).unwrap(),
                write(operation, &id, &given)
            );
            let (caller, context) =
                (site.claiming(claims.clone()), format!("seed {seed}: {permissions} {claims} {write}"));

            let read = caller.query(&format!("{{ things_list(orderBy: {{_id: ASC}}) {{ nodes {{ _id }} }} things_get(id: {id:?}) {{ _id }} }}")).await;
            let readable = model.ids(&["READ"], &claims);
            if read.codes().first() == Some(&"GRAPHQL_VALIDATION_FAILED") {
                assert_eq!(readable, [""; 0], "{context}");
            } else {
                let got = (ids(&read.data()["things_list"]), !read.data()["things_get"].is_null());
                assert_eq!(got, (readable.clone(), readable.contains(&id)), "{context}");
            }

            let (answer, expected) =
                (caller.query(&write).await, model.outcome(operation, &id, &given, &claims));
            match answer.codes().first() {
                // The role's schema lacks what no caller of the role could do.
                Some(&"GRAPHQL_VALIDATION_FAILED") => {
                    assert_eq!(expected.unwrap_or_default(), [], "{context}")
                }
                code => {
                    assert_eq!(code, expected.as_ref().err(), "{context} {}", answer.text);
                    seen.insert((
                        operation,
                        expected.as_ref().map(|changed| !changed.is_empty()).map_err(|code| *code),
                    ));
                    for (id, item) in expected.unwrap_or_default() {
                        let id = if id.is_empty() {
                            only(answer.data())["_id"].as_str().unwrap().to_owned()
                        } else {
                            id
                        };
                        if item.is_null() {
                            model.items.remove(&id)
                        } else {
                            model.items.insert(id, item)
                        };
                    }
                }
            }
            let stored = ask(&admin, STORED).await["nodes"].as_array().unwrap().iter().map(|it| {
                let item = json!({"_owner": it["_owner"], "team": it["team"]["_id"], "n": it["n"], "flag": it["flag"]});
                (it["_id"].as_str().unwrap().to_owned(), item)
            }).collect::<BTreeMap<_, _>>();
            assert_eq!(stored, model.items, "{context}");
        }
    }
    assert!(seen.len() >= 12, "only these outcomes came up: {seen:?}");
}
