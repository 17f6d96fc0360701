//! Relay's ids, each of which names a collection and one of its items.

use allot_model::is_legal_name;
use apollo_compiler::Name;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::field::type_name;

pub const INTERFACE: &str = "Node";

pub struct NodeId {
    pub collection: String,
    pub item: String,
}

impl NodeId {
    pub fn encode(collection: &str, item: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(format!("{collection}:{item}"))
    }

    pub fn decode(id: &str) -> Option<Self> {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(id).ok()?).ok()?;
        let (collection, item) = text.split_once(':').filter(|(collection, _)| is_legal_name(collection))?;
        Some(Self { collection: collection.to_owned(), item: item.to_owned() })
    }

    pub fn type_name(&self) -> Name {
        type_name("T_Item", &self.collection)
    }
}
