//! A field's arguments, as JSON that fits their types.

use std::sync::Arc;

use allot_model::refuse;
use allot_store::Result;
use apollo_compiler::Name;
use serde_json::{Map, Value};

/// An argument that was left out, or whose variable is unset, is absent. Its reader supplies the default.
#[derive(Default)]
pub struct Arguments {
    pub(super) given: Vec<(Name, Arc<Value>)>,
    /// (argument, a variable somewhere in it that is unset)
    pub(super) unset: Vec<(Name, Name)>,
}

impl Arguments {
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Value)> {
        self.given.iter().map(|(name, value)| (name, &**value))
    }

    /// None for null too.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(given, _)| *given == name).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    /// For an argument that decides which items a write touches, where dropping a part would widen it.
    pub fn whole(&self, name: &str) -> Result<Option<&Value>> {
        if let Some((_, variable)) = self.unset.iter().find(|(argument, _)| argument == name) {
            refuse!(BadInput, "{name} uses ${variable}, which is not set. A write drops no condition.");
        }
        Ok(self.get(name))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name)?.as_i64()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    pub fn object(&self, name: &str) -> Option<&Map<String, Value>> {
        self.get(name)?.as_object()
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
}
