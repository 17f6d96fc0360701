//! The schemas that are served.

use apollo_compiler::{Schema, schema::ExtendedType, validation::Valid};
use serde_json::json;

use super::{ask, define};
use crate::app::{Caller, TestApp};

const ALBUMS: &str = r#"{name: "title", type: STRING, required: true} {name: "price", type: DECIMAL, index: SORTED}
    {name: "tags", type: STRING, list: true} {name: "sequel", type: REFERENCE, references: "albums", reverse: "prequels"}"#;

async fn served(caller: &Caller) -> Valid<Schema> {
    Schema::parse_and_validate(caller.get("/schema.graphql").await.text, "served").unwrap()
}

/// One line for each field, argument and enum value, without descriptions.
fn outline(schema: &Schema) -> Vec<String> {
    let input = |value: &apollo_compiler::ast::InputValueDefinition| {
        let default = value.default_value.as_ref().map(|default| format!(" = {default}"));
        format!("{}: {}{}", value.name, value.ty, default.unwrap_or_default())
    };
    let mut lines = Vec::new();
    for (name, definition) in schema.types.iter().filter(|(_, definition)| !definition.is_built_in()) {
        let mut members = Vec::new();
        match definition {
            ExtendedType::Object(object) => {
                for field in object.fields.values() {
                    members.push(format!("{}: {}", field.name, field.ty));
                    members.extend(field.arguments.iter().map(|it| format!("{}({})", field.name, input(it))));
                }
            }
            ExtendedType::InputObject(object) => members.extend(object.fields.values().map(|it| input(it))),
            ExtendedType::Enum(choices) => members.extend(choices.values.keys().map(ToString::to_string)),
            _ => lines.push(name.to_string()),
        }
        lines.extend(members.iter().map(|member| format!("{name}.{member}")));
    }
    lines.sort();
    lines
}

#[tokio::test]
async fn an_admins_schema_is_the_released_one() {
    let site = TestApp::shared().await.site_with(&define("albums", ALBUMS, "")).await;

    let lines = outline(&*served(&site.admin()).await);

    insta::assert_snapshot!(lines.join("\n"));
}

#[tokio::test]
async fn another_role_is_shown_only_what_it_may_use() {
    let site = TestApp::shared().await.site_with(&define("staff", r#"{name: "pay", type: INT}"#, "")).await;
    let posts = r#"{name: "text", type: STRING, required: true} {name: "likes", type: INT, readOnly: true}
        {name: "note", type: STRING, private: true} {name: "editor", type: REFERENCE, references: "staff", reverse: "posts"}"#;
    site.admin().query(&define("posts", posts, "read: ANYONE, insert: MEMBER, update: OWNER")).await.data();
    site.admin().query(&define("messages", r#"{name: "text", type: STRING}"#, "insert: ANYONE")).await.data();

    for (role, caller) in [("visitor", site.visitor()), ("member", site.member("ann"))] {
        let mut lines = outline(&*served(&caller).await);
        lines.retain(|line| line.contains('_'));
        insta::assert_snapshot!(role, lines.join("\n"));
    }
}

#[tokio::test]
async fn awkward_names_and_labels_give_a_valid_schema() {
    let site = TestApp::shared().await.site().await;
    let (admin, label) = (site.admin(), json!("\"\"\" } \\ \u{0}\n #"));
    let fields = ["type", "on", "null", "true"]
        .map(|name| format!(r#"{{name: "{name}", type: INT, label: {label}}}"#));

    for name in ["a", "a_", "a_filter", "a_list", "a_Connection", "Query", "Subscription", "String", "T"] {
        let own = format!(r#"{{name: "own", type: REFERENCE, references: "{name}", reverse: "back"}}"#);
        admin.query(&define(name, &(fields.join(" ") + &own), "read: ANYONE")).await.data();
        admin.insert(name, json!({"_id": "1", "type": 1, "on": 2, "null": 3, "true": 4, "own": "1"})).await;
        let list = format!(
            "{{ {name}_list(filter: {{null: {{eq: 3}}}}) {{ nodes {{ on true back {{ totalCount }} }} }} }}"
        );
        assert_eq!(
            ask(&admin, &list).await["nodes"],
            json!([{"on": 2, "true": 4, "back": {"totalCount": 1}}])
        );
    }
    admin.query(&define("bare", "", "read: ANYONE, insert: ANYONE, update: ANYONE")).await.data();

    for caller in [admin, site.visitor()] {
        let described = served(&caller).await.type_field("A_Item", "on").unwrap().description.clone();
        assert_eq!(described.as_deref(), label.as_str());
    }
    assert_eq!(ask(&site.visitor(), "mutation { bare_insert { _revision } }").await, json!({"_revision": 1}));
}
