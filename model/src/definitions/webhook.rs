//! A site's webhooks.

use base64::{Engine, prelude::BASE64_STANDARD};
use bson::oid::ObjectId;
use derive_more::Display;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Definitions;
use crate::{Reachable, Result, error, quoted, refuse};

const MAX_WEBHOOKS: usize = 10;
const MAX_NAME_CHARS: usize = 64;

/// What a write did to an item.
#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum ChangeKind {
    Inserted,
    Updated,
    Removed,
}

impl ChangeKind {
    pub const ALL: [Self; 3] = [Self::Inserted, Self::Updated, Self::Removed];

    pub fn of<T>(old: Option<T>, new: Option<T>) -> Self {
        match (old, new) {
            (None, _) => Self::Inserted,
            (Some(_), Some(_)) => Self::Updated,
            (Some(_), None) => Self::Removed,
        }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Names its messages in stored ids, so that a successor of the same name gets none of them.
    pub key: ObjectId,
    pub name: String,
    pub url: String,
    /// Their keys.
    pub collections: Vec<String>,
    pub on: Vec<ChangeKind>,
    pub signing_key: bson::Binary,
    /// A restored site's webhooks send nothing until they are told to.
    pub is_paused: bool,
}

#[derive(Clone)]
pub struct NewWebhook {
    pub name: String,
    pub url: String,
    pub collections: Vec<String>,
    pub on: Option<Vec<ChangeKind>>,
}

impl Webhook {
    /// The signing key, as the libraries for Standard Webhooks take it.
    pub fn secret(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(&self.signing_key.bytes))
    }

    pub fn wants(&self, collection_key: &str, kind: ChangeKind) -> bool {
        self.on.contains(&kind) && self.collections.iter().any(|key| key == collection_key)
    }
}

impl Definitions {
    pub fn webhook_mut(&mut self, name: &str) -> Result<&mut Webhook> {
        let found = self.webhooks.iter_mut().find(|webhook| webhook.name == name);
        found.ok_or_else(|| error!(NotFound, "There is no webhook {}.", quoted(name)))
    }

    pub fn webhook_by_key(&self, key: ObjectId) -> Option<&Webhook> {
        self.webhooks.iter().find(|webhook| webhook.key == key)
    }

    /// Adds a webhook, or changes the one of that name, which keeps its secret and its messages.
    pub fn define_webhook(&mut self, input: &NewWebhook, reachable: &Reachable) -> Result<Webhook> {
        let NewWebhook { name, url, collections, on } = input.clone();
        if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS {
            refuse!(BadInput, "A webhook's name has 1 to {MAX_NAME_CHARS} characters.");
        }
        reachable.url(&url).map_err(|error| error.at("url"))?;
        let live = self.live();
        let keys = collections.iter().unique().map(|name| live.collection(name).map(|it| it.key.clone()));
        let collections: Vec<_> = keys.try_collect()?;
        let on = on.unwrap_or(ChangeKind::ALL.into()).into_iter().unique().collect_vec();
        if collections.is_empty() || on.is_empty() {
            refuse!(BadInput, "With an empty collections or on, nothing would be sent.");
        }
        if let Ok(webhook) = self.webhook_mut(&name) {
            (webhook.url, webhook.collections, webhook.on) = (url, collections, on);
            return Ok(webhook.clone());
        }
        if self.webhooks.len() >= MAX_WEBHOOKS {
            refuse!(LimitExceeded, "A site may have {MAX_WEBHOOKS} webhooks.");
        }
        let bytes = rand::random::<[u8; 32]>().into();
        let signing_key = bson::Binary { subtype: bson::spec::BinarySubtype::Generic, bytes };
        let webhook =
            Webhook { key: ObjectId::new(), name, url, collections, on, signing_key, is_paused: false };
        self.webhooks.push(webhook.clone());
        Ok(webhook)
    }
}
