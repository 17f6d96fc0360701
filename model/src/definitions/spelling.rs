//! How a file of definitions spells what is stored in another way.

/// Enums, or options or lists of them, in capitals as GraphQL has them.
pub(crate) mod upper {
    use itertools::Itertools;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, de::Error};
    use serde_json::Value;

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        recased(serde_json::json!(value), str::to_uppercase).serialize(to)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        serde_json::from_value(recased(Value::deserialize(from)?, str::to_lowercase)).map_err(|fault| {
            // The names of the variants stand between backticks.
            let case =
                |(at, part): (usize, &str)| if at % 2 == 1 { part.to_uppercase() } else { part.into() };
            D::Error::custom(fault.to_string().split('`').enumerate().map(case).join("`"))
        })
    }

    fn recased(json: Value, case: fn(&str) -> String) -> Value {
        match json {
            Value::String(name) => case(&name).into(),
            Value::Array(names) => names.into_iter().map(|name| recased(name, case)).collect(),
            other => other,
        }
    }
}

/// A decimal may be a number as well as a string.
pub(super) fn decimal<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<crate::Decimal>, D::Error> {
    let json = <Option<serde_json::Value> as serde::Deserialize>::deserialize(from)?;
    json.as_ref().map(crate::Decimal::from_json).transpose().map_err(serde::de::Error::custom)
}
