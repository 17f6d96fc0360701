use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use proptest::{collection, option, sample};
use serde_json::{Value, json};

use super::{count, import, items};
use crate::app::{Caller, Site, TestApp};

const TYPES: [&str; 10] =
    ["STRING", "INT", "BIGINT", "FLOAT", "DECIMAL", "BOOLEAN", "DATE", "DATETIME", "JSON", "REFERENCE"];
const AWKWARD: [&str; 24] = [
    "",
    " ",
    " padded ",
    "007",
    "=1+1",
    "+1",
    "-1",
    "-1+1",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "'",
    "'=1",
    "\"",
    "a,b;c",
    "a\r\nb\n",
    "[1]",
    "{}",
    "null",
    "TRUE",
    "1,5",
    "2026-01-01",
    "Žinutė 价格 👨‍🔬",
    "\u{feff}\0",
];

fn text() -> impl Strategy<Value = String> {
    prop_oneof![3 => sample::select(&AWKWARD[..]).prop_map(String::from), 1 => "(?s).{0,12}"]
}

fn value(of: &str) -> BoxedStrategy<Value> {
    let instant = (-2_000_000_000_000..4_000_000_000_000_i64)
        .prop_map(|at| jiff::Timestamp::from_millisecond(at).unwrap());
    match of {
        "STRING" => text().prop_map_into().boxed(),
        "INT" => any::<i32>().prop_map_into().boxed(),
        "BIGINT" => any::<i64>().prop_map(|number| number.to_string().into()).boxed(),
        "FLOAT" => {
            prop_oneof![any::<f64>(), any::<i8>().prop_map(f64::from)].prop_map(|x| (x + 0.0).into()).boxed()
        }
        "DECIMAL" => "-?[1-9][0-9]{0,13}(\\.[0-9]{1,14})?".prop_map_into().boxed(),
        "BOOLEAN" => any::<bool>().prop_map_into().boxed(),
        "DATE" => instant.prop_map(|at| at.to_string()[..10].into()).boxed(),
        "DATETIME" => instant.prop_map(|at| at.to_string().into()).boxed(),
        "REFERENCE" => "[0-9]".prop_map_into().boxed(),
        _ => {
            let scalar = prop_oneof![value("STRING"), value("INT"), value("FLOAT"), value("BOOLEAN")];
            let nested = scalar.prop_recursive(2, 8, 3, |inner| {
                let inner = option::weighted(0.9, inner).prop_map(Value::from).boxed();
                let key = prop_oneof![text(), Just("$serde_json::private::RawValue".to_owned())];
                let object = collection::vec((key, inner.clone()), 0..3).prop_map(Value::from_iter);
                prop_oneof![collection::vec(inner, 0..3).prop_map_into(), object]
            });
            nested.boxed()
        }
    }
}

/// Name, type and whether it is a list, for a field of each type and a list of each.
fn fields() -> impl Iterator<Item = (String, &'static str, bool)> {
    TYPES.into_iter().flat_map(|of| [(format!("one{of}"), of, false), (format!("many{of}"), of, true)])
}

/// The same items on every run.
fn random_items(count: usize) -> Vec<Value> {
    let mut runner = TestRunner::deterministic();
    let item = |id: usize| {
        let mut draw = |strategy: BoxedStrategy<Value>| strategy.new_tree(&mut runner).unwrap().current();
        let (created, updated) = (draw(value("DATETIME")), draw(value("DATETIME")));
        let owner = id.is_multiple_of(2).then(|| format!("={id}"));
        let mut item =
            json!({"_id": id.to_string(), "_owner": owner, "_createdDate": created, "_updatedDate": updated});
        for (name, of, list) in fields() {
            let filled =
                if list { collection::vec(value(of), 0..3).prop_map_into().boxed() } else { value(of) };
            item[name] = draw(option::weighted(0.8, filled).prop_map_into().boxed());
        }
        item
    };
    (0..count).map(item).collect()
}

async fn site_with_every_type() -> Site {
    let site = TestApp::shared().await.site().await;
    let field = |(name, of, list)| {
        let default = (name == "oneINT").then_some(5);
        json!({"name": name, "type": of, "list": list, "default": default, "references": (of == "REFERENCE").then_some("things")})
    };
    let input = json!({"name": "things", "fields": fields().map(field).collect::<Value>()});
    let create = "mutation($input: CollectionInput!) { createCollection(input: $input) { name } }";
    site.admin().query_with(create, json!({"input": input})).await.data();
    site
}

async fn save(admin: &Caller, things: &[Value]) {
    let save =
        "mutation($items: [Things_Input!]!) { things_saveMany(items: $items) { rejected { message } } }";
    let answer = admin.query_with(save, json!({"items": things})).await;
    assert_eq!(answer.data()["things_saveMany"]["rejected"], json!([]));
}

async fn things(admin: &Caller) -> Vec<Value> {
    let selected = fields().map(|(name, of, _)| if of == "REFERENCE" { name + " { _id }" } else { name });
    let selection =
        format!("_id _owner _createdDate _updatedDate {}", selected.collect::<Vec<_>>().join(" "));
    items(admin, "things", &selection).await.as_array().unwrap().clone()
}

#[tokio::test]
async fn an_imported_export_gives_the_same_items_of_every_type() {
    let original = site_with_every_type().await.admin();
    save(&original, &random_items(300)).await;
    let expected = things(&original).await;

    for format in ["csv", "jsonl"] {
        let file = original.get(&format!("/collections/things/export?format={format}")).await.text;
        let defined = site_with_every_type().await.admin();
        let blank = TestApp::shared().await.site().await.admin();
        let references = "field=oneREFERENCE=reference:things&field=manyREFERENCE=list:reference:things";
        for (copy, options) in [(defined, ""), (blank, references)] {
            let answer = import(&copy, "things", options, file.clone()).await;

            assert_eq!(answer.body["imported"], 300, "{format}: {}", answer.text);
            let copied = things(&copy).await;
            assert_eq!(copied.len(), 300);
            for (copied, expected) in copied.iter().zip(&expected) {
                assert_eq!(copied, expected, "{format}, with the options {options:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_spreadsheet_opens_an_export_with_its_accents_and_runs_no_formula() {
    let admin = site_with_every_type().await.admin();
    save(&admin, &AWKWARD.map(|text| json!({"_id": format!("={text}"), "oneSTRING": text}))).await;

    let export = admin.get("/collections/things/export").await;

    assert_eq!(export.header("content-type"), Some("text/csv; charset=utf-8"));
    assert!(export.text.starts_with("\u{feff}_id,oneSTRING,") && export.text.contains("Žinutė 价格"));
    let rows: Vec<_> =
        csv::Reader::from_reader(export.text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), AWKWARD.len());
    for cell in rows.iter().flatten().filter(|&cell| cell != "-1") {
        assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']) && !cell.starts_with('\t'), "{cell:?}");
    }
}

#[tokio::test]
async fn the_commands_carry_many_pages_from_live_to_the_sandbox() {
    let site = TestApp::shared().await.site().await;
    import(&site.admin(), "numbers", "", (0..2345).fold("n\n".to_owned(), |file, n| format!("{file}{n}\n")))
        .await;
    let place = ["--site", &site.id, "--collection", "numbers"];
    let file = tempfile::NamedTempFile::new().unwrap();

    let export = site.app.command(&[&["export", "--format", "jsonl"], &place[..]].concat()).await;
    std::fs::write(&file, export.output()).unwrap();
    let import = ["import", file.path().to_str().unwrap(), "--database", "sandbox"];
    let import = site.app.command(&[&import, &place[..]].concat()).await;

    assert_eq!(
        import.output(),
        "Imported 2,345 items into numbers.\n2,345 added, 0 changed and 0 unchanged, matched by \"_id\".\n  n  int\n"
    );
    assert_eq!(count(&site.sandbox().admin(), "numbers").await, 2345);
}
