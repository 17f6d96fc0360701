//! Whatever fails during a change to many items or definitions, the site is then as it was before or as it should be
//! after, and takes the next change.

use std::time::{Duration, Instant};

use allot_mongod::Mongod;
use futures::future::join_all;
use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::app::{Answer, Link, Proxy, Site, TestApp, unique};
use crate::collections::{define, fill};
use crate::sites::backups::{backup, restore};
use crate::sites::shop::{operate, show};

/// More than one step of a bulk write takes.
const ITEMS: usize = 1_100;
const FIELDS: &str = r#"{name: "n", type: INT, max: 9}, {name: "code", type: STRING, index: UNIQUE}, {name: "old", type: INT}"#;

/// In each, `N` stands for 1, or for a number with which the last item breaks a rule.
#[derive(Clone, Copy, Debug)]
enum Change {
    /// A site's mutation.
    Mutation(&'static str),
    /// An operator's field.
    Operation(&'static str),
    Import(&'static str),
    Template,
    Restore,
}

const CHANGES: [Change; 17] = [
    Change::Mutation("{ things_updateMany(all: true, increment: {n: N}) }"),
    Change::Mutation("{ things_removeMany(filter: {n: {lt: 5}}) }"),
    Change::Mutation(
        r#"@atomic { things_updateMany(filter: {_id: {gt: "01000"}}, increment: {n: N})
            recordEvents(events: {metric: "m", at: "2024-01-09T00:00:00Z"}) { recorded } }"#,
    ),
    Change::Mutation(
        r#"{ things_saveMany(items: [{_id: "a", n: 1}, {_id: "b", n: NN0}], atomic: true) { applied } }"#,
    ),
    Change::Mutation(r#"{ copyItems(from: SANDBOX, to: LIVE, collections: "things") { copied } }"#),
    Change::Mutation(
        r#"{ copyItems(from: SANDBOX, to: LIVE, collections: "things", mode: REPLACE) { copied } }"#,
    ),
    Change::Mutation(
        r#"{ updateCollection(name: "things", changes: {
            addFields: {name: "new", type: INT, default: 7, index: SORTED}, changeFields: {name: "old", max: -N}
        }) { name } }"#,
    ),
    Change::Mutation(
        r#"{ updateCollection(name: "things", changes: {removeFields: "old", changeFields: {name: "n", index: SORTED}}) { name } }"#,
    ),
    Change::Mutation(r#"{ removeCollection(name: "things") }"#),
    Change::Mutation(r#"{ clearMetric(name: "m", from: "2024-01-02", to: "2024-01-03") }"#),
    Change::Mutation(r#"{ removeMetric(name: "m") }"#),
    Change::Import("things"),
    Change::Import("others"),
    Change::Operation("relocateSite(ID, to: {storage: DEDICATED}) { id }"),
    Change::Operation("removeSite(ID)"),
    Change::Template,
    Change::Restore,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Quota,
    BrokenRule,
    KilledServer,
    CutConnection,
}

/// A site to change, and the backup that it was made from.
struct Subject<'a> {
    change: Change,
    site: Site,
    origin: &'a (Site, Vec<u8>),
}

/// A site whose sandbox has changed, added and removed items since it was last like live.
async fn origin(app: &TestApp) -> (Site, Vec<u8>) {
    let site = app.site_with(&define("things", FIELDS, "")).await;
    let (live, sandbox) = (site.admin(), site.sandbox().admin());
    let last = |n| n == ITEMS - 1;
    fill(&live, "things", ITEMS, |n| json!({"n": if last(n) { 5 } else { 0 }, "code": format!("c{n}"), "old": if last(n) { -2 } else { -9 }})).await;
    live.query(r#"mutation { copyItems(from: LIVE, to: SANDBOX, collections: "things") { copied } }"#)
        .await
        .data();
    let edit = r#"mutation {
        things_updateMany(all: true, increment: {n: 2}) things_removeMany(filter: {_id: {lt: "00020"}})
        things_insertMany(items: [{_id: "x"}, {_id: "y", code: "y"}]) { applied }
    }"#;
    sandbox.query(edit).await.data();
    let event = |n: usize| json!({"metric": "m", "at": format!("2024-01-0{}T00:00:00Z", 1 + n % 4), "segments": {"s": n % 70}});
    let record = "mutation($events: [EventInput!]!) { recordEvents(events: $events) { recorded } }";
    live.query_with(record, json!({"events": (0..400).map(event).collect_vec()})).await.data();
    app.at_rest().await;
    let copy = backup(&site).await;
    (site, copy)
}

impl<'a> Subject<'a> {
    async fn new(change: Change, origin: &'a (Site, Vec<u8>)) -> Self {
        let site = origin.0.app.site_named(&unique("site"));
        if !matches!(change, Change::Template | Change::Restore) {
            assert_eq!(restore(&site, origin.1.clone()).await.status, 200);
        }
        Self { change, site, origin }
    }

    /// Whether the change has a rule to break, which it then will.
    async fn break_rule(&self) -> bool {
        match self.change {
            Change::Mutation(copy) if copy.contains("copyItems") => {
                let take = r#"mutation { things_insert(item: {_id: "z", code: "y"}) { _id } }"#;
                self.site.admin().query(take).await.is_ok()
            }
            Change::Mutation(mutation) => mutation.contains("N}") || mutation.contains("NN"),
            Change::Import(_) | Change::Restore => true,
            Change::Operation(_) | Change::Template => false,
        }
    }

    async fn fill_quota(&self) {
        if let Some(usage) = show(&self.site, "usage { items bytes }").await.get("usage") {
            let limits = format!(
                "updateSite(ID, limits: {{items: {}, bytes: {}}}) {{ id }}",
                usage["items"], usage["bytes"]
            );
            operate(&self.site, &limits).await.data();
        }
    }

    /// None if no answer came.
    async fn run(&self, breaks_rule: bool) -> Option<Answer> {
        let (Site { id, app, .. }, n) = (&self.site, if breaks_rule { "5" } else { "1" });
        let graphql = |query: String| json!({"query": format!("mutation {query}")});
        let operation = |field: String| {
            app.operator().request(Method::POST, "/graphql").json(&graphql(format!("{{ {field} }}")))
        };
        let request = match self.change {
            Change::Mutation(text) => {
                let text = text
                    .replace("NN0", if breaks_rule { "10" } else { "0" })
                    .replace("N}", &format!("{n}}}"));
                self.site.admin().request(Method::POST, "/graphql").json(&graphql(text))
            }
            Change::Operation(field) => operation(field.replace("(ID", &format!("(id: \"{id}\""))),
            Change::Template => operation(format!(
                r#"createSite(input: {{id: "{id}", template: "{}", templateItems: "things"}}) {{ id }}"#,
                self.origin.0.id
            )),
            Change::Import(collection) => {
                let id = |row| if breaks_rule && row == ITEMS - 1 { 500 } else { 500 + row };
                let rows = (0..ITEMS).map(|row| format!("{:05},3,{row}\n", id(row))).join("");
                let path = format!("/collections/{collection}/import?field=extra=int");
                self.site.admin().request(Method::POST, &path).body(format!("_id,n,extra\n{rows}"))
            }
            Change::Restore => {
                let whole = &self.origin.1;
                let file = whole[..whole.len() - usize::from(breaks_rule)].to_vec();
                app.operator().request(Method::POST, &format!("/sites/{id}/restore")).body(file)
            }
        };
        Answer::read(request.send().await.ok()?).await.ok()
    }

    async fn state(&self) -> Value {
        let mut state = vec![show(&self.site, "placement { storage }").await];
        for admin in [self.site.admin(), self.site.sandbox().admin()]
            .iter()
            .filter(|_| !state[0].is_null())
            .collect_vec()
        {
            let metric = r#"metric(name: "m", from: "2024-01-01", to: "2024-01-31") { total { count } breakdown(segment: "s", first: 99) { rows { value count } } }"#;
            let site = admin
                .query(&format!("{{ collections {{ name fields {{ name index max }} }} {metric} }}"))
                .await
                .data();
            for collection in site["collections"].as_array().unwrap() {
                let fields = collection["fields"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["name"].as_str().unwrap())
                    .join(" ");
                let page = |at| {
                    let name = collection["name"].as_str().unwrap();
                    format!(
                        "p{at}: {name}_list(orderBy: {{_id: ASC}}, first: 1000, offset: {at}) {{ nodes {{ _id _revision {fields} }} }}"
                    )
                };
                state.push(admin.query(&format!("{{ {} {} }}", page(0), page(1000))).await.data());
            }
            state.push(site);
        }
        state.into()
    }

    /// A site that is not there can be made, and one that is can be changed.
    async fn take_next_change(&self) {
        if show(&self.site, "id").await.is_null() {
            self.site.app.site_from(json!({"id": self.site.id})).await;
        }
        operate(&self.site, "updateSite(ID, limits: {items: null, bytes: null}) { id }").await.data();
        let admin = self.site.admin();
        admin.query(&define("next", "", "")).await.data();
        admin.insert("next", json!({"_id": "a"})).await;
        let alter = r#"mutation { updateCollection(name: "next", changes: {addFields: {name: "n", type: INT, default: 1}}) { name } }"#;
        admin.query(alter).await.data();
    }
}

fn is_done(answer: &Answer) -> bool {
    answer.status == 200 && answer.codes().is_empty() && !answer.text.contains(r#""applied":0"#)
}

#[tokio::test]
async fn every_change_of_many_things_is_whole_or_absent_after_a_failure() {
    let network = Proxy::to(Mongod::shared().address(), Link::Up).await;
    let flags = ["--fold-delay-ms", "0", "--max-request-ms", "120000"];
    let app = TestApp::start_on(&network.uri_for(&unique("test")), &flags).await;
    let origin = origin(&app).await;
    let subjects = async || {
        let mut subjects = Vec::new();
        for change in CHANGES {
            subjects.push(Subject::new(change, &origin).await);
        }
        subjects
    };
    let unharmed = subjects().await;
    let mut durations = join_all(unharmed.iter().map(async |subject| {
        let (began, answer) = (Instant::now(), subject.run(false).await.unwrap());
        assert!(is_done(&answer), "{:?}: {}", subject.change, answer.text);
        began.elapsed()
    }))
    .await;
    app.at_rest().await;
    let afters = join_all(unharmed.iter().map(Subject::state)).await;

    // Taken from the end.
    let mut faults =
        vec![Fault::KilledServer, Fault::CutConnection, Fault::KilledServer, Fault::BrokenRule, Fault::Quota];
    for seed in 0.. {
        let Some(fault) = faults.pop() else { break };
        let (mut random, subjects) = (StdRng::seed_from_u64(seed), subjects().await);
        let mut broken = Vec::new();
        for subject in &subjects {
            broken.push(fault == Fault::BrokenRule && subject.break_rule().await);
            if fault == Fault::Quota {
                subject.fill_quota().await;
            }
        }
        let befores = join_all(subjects.iter().map(Subject::state)).await;
        // Each change starts so that the fault comes at a random point of it.
        let leads =
            durations.iter().map(|duration| duration.mul_f64(random.random_range(0.1..0.7))).collect_vec();
        let moment = *leads.iter().max().unwrap();
        let changes = itertools::izip!(&subjects, &broken, leads).map(async |(subject, broken, lead)| {
            sleep(moment - lead).await;
            subject.run(*broken).await
        });
        let strike = async {
            sleep(moment).await;
            match fault {
                Fault::KilledServer => app.restart().await,
                Fault::CutConnection => {
                    for (link, milliseconds) in [(Link::Deaf, 200), (Link::Cut, 3_000), (Link::Up, 0)] {
                        network.set(link);
                        sleep(Duration::from_millis(milliseconds)).await;
                    }
                }
                Fault::Quota | Fault::BrokenRule => {}
            }
        };

        let (answers, ()) = tokio::join!(join_all(changes), strike);

        app.ready().await;
        app.at_rest().await;
        for (subject, answer, before, after, broken) in
            itertools::izip!(&subjects, &answers, befores, &afters, broken)
        {
            let (state, told) = (subject.state().await, answer.as_ref().map(|answer| &answer.text));
            let is_right = match answer {
                Some(answer) if is_done(answer) => !broken && state == *after,
                Some(_) if matches!(fault, Fault::Quota | Fault::BrokenRule) => state == before,
                _ => state == before || state == *after,
            };
            assert!(
                is_right,
                "{fault:?} with the seed {seed}, in {:?}, which was told {told:?}",
                subject.change
            );
        }
        join_all(subjects.iter().map(Subject::take_next_change)).await;
        if fault != Fault::CutConnection && answers.iter().all(|answer| answer.as_ref().is_some_and(is_done))
        {
            // The machine was busier when the changes were timed, so all were over before the kill.
            assert!(fault == Fault::KilledServer && seed < 9, "{fault:?} hit no change");
            durations.iter_mut().for_each(|duration| *duration /= 3);
            faults.push(fault);
        }
    }
}
