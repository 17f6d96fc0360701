//! Automatic persisted queries: a client sends a query's hash, and its text only if the server asks.

use std::sync::Arc;

use allot_model::Limits;
use allot_store::{Lookups, error};
use moka::sync::Cache;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{answer::Refusal, parameters::malformed};

pub struct Queries {
    /// By site as well as hash, since a query's literals are its site's data.
    cache: Cache<(String, [u8; 32]), Arc<str>>,
    pub lookups: Lookups,
}

impl Queries {
    pub fn new(bytes: usize) -> Self {
        let cache =
            Cache::builder().max_capacity(bytes as u64).weigher(|_, text: &Arc<str>| 300 + text.len() as u32);
        Self { cache: cache.build(), lookups: Lookups::default() }
    }

    /// The text that the `persistedQuery` extension names. If the request has it too, it is remembered.
    pub fn resolve(
        &self,
        site: &str,
        extension: &Value,
        text: Option<Arc<str>>,
        limits: &Limits,
    ) -> Result<Arc<str>, Refusal> {
        let mut hash = [0; 32];
        let given = extension["sha256Hash"].as_str().unwrap_or_default();
        if extension["version"] != 1 || hex::decode_to_slice(given, &mut hash).is_err() {
            return Err(malformed("`persistedQuery` needs `version: 1` and a `sha256Hash` in hex.".into()));
        }
        let key = (site.to_owned(), hash);
        let Some(text) = text else {
            // Clients match on this very message.
            let missing = || error!(PersistedQueryNotFound, "PersistedQueryNotFound").into();
            return self.lookups.count(self.cache.get(&key)).ok_or_else(missing);
        };
        // A longer one is about to be refused.
        if text.len() <= limits.max_query_bytes {
            if Sha256::digest(text.as_bytes())[..] != hash {
                return Err(malformed("`sha256Hash` is not the hash of `query`.".into()));
            }
            self.cache.insert(key, text.clone());
        }
        Ok(text)
    }
}
