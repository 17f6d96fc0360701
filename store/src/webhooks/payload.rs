//! What is sent for a message, signed as Standard Webhooks says.

use std::collections::BTreeMap;

use allot_model::{Cell, ChangeKind, Collection, Column, Draft, Item, Limits, Webhook, time};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

use crate::items::journal::Message;
use crate::{Error, Result, mongo::clock};

pub(super) struct Payload {
    pub id: String,
    pub timestamp: i64,
    pub body: Vec<u8>,
}

#[derive(Serialize)]
struct Body<'a> {
    #[serde(rename = "type")]
    kind: String,
    timestamp: String,
    data: Data<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    site: &'a str,
    collection: &'a str,
    item_id: Option<&'a str>,
    item: Option<Values<'a>>,
    previous: Option<Values<'a>>,
}

type Values<'a> = BTreeMap<&'a str, Option<Cell<'a>>>;

impl Payload {
    /// `name` is the message's. Its fields have the names that they have now.
    pub fn new(
        message: &Message,
        name: &str,
        site: &str,
        collection: &Collection,
        limits: &Limits,
    ) -> Result<Self> {
        let is_told = |_: &&Item| !message.is_forgotten;
        let shown =
            |stored| Draft::of_earlier(&Item::new(stored), message.last_field, collection, limits)?.0.shown();
        let (old, new) =
            (message.old.clone().map(shown).transpose()?, message.new.clone().map(shown).transpose()?);
        let (old, new) = (old.as_ref(), new.as_ref());
        let body = Body {
            kind: format!("{}.{}", collection.name, ChangeKind::of(old, new)),
            timestamp: time::display(message.at.timestamp_millis()).to_string(),
            data: Data {
                site,
                collection: &collection.name,
                item_id: new.or(old).map(Item::id),
                item: new.filter(is_told).map(|item| values(item, collection)),
                previous: old.filter(is_told).map(|item| values(item, collection)),
            },
        };
        let body = serde_json::to_vec(&body).map_err(Error::internal)?;
        Ok(Self { id: format!("msg_{name}"), timestamp: clock::now().as_second(), body })
    }

    pub fn signature(&self, webhook: &Webhook) -> String {
        let mut mac = Hmac::<Sha256>::new_from_slice(&webhook.signing_key.bytes).expect("HMAC takes any key");
        mac.update(format!("{}.{}.", self.id, self.timestamp).as_bytes());
        mac.update(&self.body);
        format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
    }
}

fn values<'a>(item: &'a Item, collection: &'a Collection) -> Values<'a> {
    let system = [
        ("_id", Column::ID),
        ("_createdDate", Column::CREATED),
        ("_updatedDate", Column::UPDATED),
        ("_owner", Column::OWNER),
        ("_revision", Column::REVISION),
    ];
    let (row, own) = (item.row(), collection.fields.iter().map(|field| (&*field.name, Column::of(field))));
    system.into_iter().chain(own).map(|(name, column)| (name, row.cell(&column))).collect()
}
