//! The JSON Schema for a file of definitions says what the API's input types do.

use serde_json::{Map, Value, json};

use crate::app::TestApp;
use crate::collections::ask;

const TYPES: &str = "{ __schema { types { name description enumValues { name } inputFields {
    name description defaultValue type { kind name ofType { kind name ofType { kind name ofType { kind name ofType { name } } } } }
} } } }";

/// `WRITE_SCHEMA=1` writes it anew.
#[tokio::test]
async fn the_served_schema_is_that_of_the_input_types() {
    let app = TestApp::shared().await;
    let types = ask(&app.site().await.admin(), TYPES).await["types"].take();
    let mut defined = Map::new();
    let domains =
        json!({"description": "As `trackTraffic` takes them.", "type": "array", "items": {"type": "string"}});
    let traffic =
        json!({"type": "object", "additionalProperties": false, "properties": {"domains": domains}});
    let mut list = |name: &str| json!({"type": "array", "items": schema_of(&json!({"name": name}), &types, &mut defined)});
    let properties = json!({"$schema": {"type": "string"}, "collections": list("CollectionInput"), "metrics": list("MetricInput"), "traffic": traffic});
    defined["FieldInput"]["properties"]["was"] =
        json!({"description": "Its present name, if it is to be renamed.", "type": "string"});
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#", "title": "An Allot site's definitions",
        "type": "object", "additionalProperties": false, "properties": properties, "definitions": defined,
    });

    if std::env::var_os("WRITE_SCHEMA").is_some() {
        return std::fs::write("definitions.schema.json", format!("{schema:#}\n")).unwrap();
    }
    assert_eq!(app.nobody().get("/definitions.schema.json").await.body, schema);
}

fn schema_of(reference: &Value, types: &Value, defined: &mut Map<String, Value>) -> Value {
    let name = match (reference["kind"].as_str(), reference["name"].as_str().unwrap_or_default()) {
        (Some("NON_NULL"), _) => return schema_of(&reference["ofType"], types, defined),
        (Some("LIST"), _) => {
            return json!({"type": "array", "items": schema_of(&reference["ofType"], types, defined)});
        }
        (_, "String") => return json!({"type": "string"}),
        (_, "Int") => return json!({"type": "integer"}),
        (_, "Boolean") => return json!({"type": "boolean"}),
        (_, "Decimal") => return json!({"type": ["string", "number"]}),
        (_, "JSON") => return json!({}),
        (_, name) => name,
    };
    let named = types.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    if let Some(values) = named["enumValues"].as_array() {
        return json!({"enum": Vec::from_iter(values.iter().map(|value| &value["name"]))});
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for field in named["inputFields"].as_array().unwrap() {
        let mut property = schema_of(&field["type"], types, defined);
        property["description"] = field["description"].clone();
        properties.insert(field["name"].as_str().unwrap().into(), property);
        required.extend(
            (field["type"]["kind"] == "NON_NULL" && field["defaultValue"].is_null()).then(|| &field["name"]),
        );
    }
    let object = json!({"type": "object", "additionalProperties": false, "required": required, "properties": properties});
    defined.insert(name.into(), object);
    json!({"$ref": format!("#/definitions/{name}")})
}
