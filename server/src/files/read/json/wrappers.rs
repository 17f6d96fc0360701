//! Records that keep their fields in an object of their own, or their id in the key above them.

use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

/// An object's keys, each with its value as it was written.
pub type Members = Vec<(String, String)>;

struct Wrapper {
    /// The key that holds the fields.
    fields: &'static str,
    /// Another key, by which such a record is known.
    mark: &'static str,
    /// Keys that say nothing of the record.
    dropped: &'static [&'static str],
    omits_empty_values: bool,
}

const GEOJSON: Wrapper =
    Wrapper { fields: "properties", mark: "geometry", dropped: &["type"], omits_empty_values: false };
const AIRTABLE: Wrapper =
    Wrapper { fields: "fields", mark: "createdTime", dropped: &[], omits_empty_values: true };
const WEBFLOW: Wrapper = Wrapper { fields: "fieldData", mark: "id", dropped: &[], omits_empty_values: false };
const WIX: Wrapper = Wrapper {
    fields: "data",
    mark: "dataCollectionId",
    dropped: &["id", "dataCollectionId"],
    omits_empty_values: false,
};

pub fn member<'a>(members: &'a Members, name: &str) -> Option<&'a str> {
    members.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

/// Puts a record's fields beside its other keys. Returns whether a field that it lacks is empty, and not just unsaid.
pub fn unwrap(members: &mut Members) -> bool {
    let is_feature = member(members, "type") == Some("\"Feature\"");
    let found =
        [AIRTABLE, WEBFLOW, WIX].into_iter().chain(is_feature.then_some(GEOJSON)).find_map(|wrapper| {
            let fields = member(members, wrapper.mark).and(member(members, wrapper.fields))?;
            let fields: Option<IndexMap<String, Box<RawValue>>> = serde_json::from_str(fields).ok()?;
            Some((wrapper, fields.unwrap_or_default()))
        });
    let Some((wrapper, fields)) = found else { return false };
    members.retain(|(key, _)| key != wrapper.fields && !wrapper.dropped.contains(&key.as_str()));
    let outer = members.len();
    for (name, value) in fields {
        let is_taken = members[..outer].iter().any(|(key, _)| *key == name);
        members.push((
            if is_taken { format!("{}.{name}", wrapper.fields) } else { name },
            value.get().to_owned(),
        ));
    }
    wrapper.omits_empty_values
}

/// The key that a record stands under is its id, unless it has an `_id`.
pub fn add_key(members: &mut Members, key: &str) {
    let written = Value::from(key).to_string();
    members.retain(|(name, value)| {
        !(matches!(name.as_str(), "id" | "_id") && (*value == written || value == key))
    });
    let name = if member(members, "_id").is_some() { "_key" } else { "_id" };
    members.insert(0, (name.to_owned(), written));
}
