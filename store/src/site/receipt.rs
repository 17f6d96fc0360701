//! The answers to mutations that had a key, which make it safe to send one again.

use std::time::Duration;

use allot_model::{Role, refuse};
use bson::{RawBinaryRef, RawDocumentBuf, doc, rawdoc, spec::BinarySubtype};
use futures::TryStreamExt;
use sha2::{Digest, Sha256};

use super::{handle::SiteHandle, lock::JobLock, transaction::Transaction, version::Site};
use crate::mongo::{DataKind, Section, clock};
use crate::{Result, error};

const KEPT_FOR: Duration = Duration::from_hours(24);
/// All visitors share their keys, so each must be too long to guess. This is 128 bits in base64.
const MIN_VISITOR_KEY_CHARS: usize = 22;
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// Each so many bytes of a visitor's stored answer count as one more item towards the rates.
const VISITOR_BYTES_PER_ITEM: usize = 4 << 10;

/// Where the answer for one key is stored.
#[derive(Clone)]
pub struct Receipt {
    handle: SiteHandle,
    id: String,
    /// A hash of the document and the variables.
    request: [u8; 32],
}

impl SiteHandle {
    pub async fn receipt(&self, key: &str, request: [u8; 32]) -> Result<Receipt> {
        let caller = self.caller();
        if key.is_empty() {
            refuse!(
                BadInput,
                "The key of @atomic is empty. Give each mutation a key of its own, such as a UUID."
            );
        }
        if caller.role == Role::Visitor && key.chars().count() < MIN_VISITOR_KEY_CHARS {
            refuse!(
                BadInput,
                "A visitor's key needs {MIN_VISITOR_KEY_CHARS} characters or more, so that no other visitor has \
                 it. Use a random UUID."
            );
        }
        self.upgrade("A key for @atomic").await?;
        let owner = serde_json::json!([caller.database, caller.role, caller.subject, key]);
        let id = Section::Receipts.id(&self.site().key, &hex::encode(Sha256::digest(owner.to_string())));
        Ok(Receipt { handle: self.clone(), id, request })
    }
}

/// Erases a member's answers, and those that name the member. Their keys stay used.
pub(crate) async fn forget_answers(lock: &JobLock, site: &Site, member: &str) -> Result<()> {
    let (ledger, name) = (&site.storage[DataKind::Ledger], serde_json::Value::from(member).to_string());
    let mut receipts = ledger.find(Section::Receipts.after(&site.key, None)).await?;
    while let Some(stored) = receipts.try_next().await? {
        lock.check()?;
        let is_named =
            stored.get_binary("answer").is_ok_and(|it| String::from_utf8_lossy(it.bytes).contains(&name));
        if is_named || stored.get_str("by")? == member {
            let forget = doc! {"$set": {"by": ""}, "$unset": {"answer": 1}};
            ledger.update_one(doc! {"_id": stored.get_str("_id")?}, forget).await?;
        }
    }
    Ok(())
}

impl Receipt {
    /// Whether [`Self::claim`] is bound to find the key used.
    pub async fn is_used(&self) -> Result<bool> {
        let storage = &self.handle.site().storage;
        Ok(storage
            .cluster
            .read(|| storage[DataKind::Ledger].find_one(self.current()).projection(doc! {"_id": 1}))
            .await?
            .is_some())
    }

    /// MongoDB deletes what has expired only once a minute.
    fn current(&self) -> bson::Document {
        doc! {"_id": &self.id, "expires": {"$gt": clock::date()}}
    }

    /// Returns the stored answer, if the key has been used. Otherwise it writes the key, so that a duplicate request
    /// conflicts with this transaction and waits for it.
    pub async fn claim(&self, transaction: &Transaction) -> Result<Option<Vec<u8>>> {
        let ledger = &transaction.site().storage[DataKind::Ledger];
        let Some(stored) =
            ledger.find_one(self.current()).session(&mut *transaction.session().await?).await?
        else {
            return self.store(transaction, self.document(&[])).await.map(|()| None);
        };
        if stored.get_binary("request")?.bytes != self.request {
            refuse!(Conflict, "This key was used for another document or other variables. Use a new key.");
        }
        let erased = |_| {
            error!(Conflict, "This mutation was carried out already. Its answer was erased with a member.")
        };
        Ok(Some(stored.get_binary("answer").map_err(erased)?.bytes.to_vec()))
    }

    pub async fn keep(&self, transaction: &Transaction, answer: &[u8]) -> Result<()> {
        if answer.len() > MAX_ANSWER_BYTES {
            refuse!(
                LimitExceeded,
                "A mutation with a key may answer with {MAX_ANSWER_BYTES} bytes, which are stored. Select less."
            );
        }
        // A mutation that writes no item would otherwise store its answer at no cost to its caller.
        let role = self.handle.caller().role;
        let for_length = if role == Role::Visitor { answer.len() / VISITOR_BYTES_PER_ITEM } else { 0 };
        self.handle.admit_items(
            transaction.uncounted(usize::from(transaction.has_written_no_item()) + for_length),
        )?;
        let stored = self.document(answer);
        // An admin must be able to free a full site.
        if role != Role::Admin {
            self.handle.site().check_spare_quota(stored.as_bytes().len() as u64, role).await?;
        }
        self.store(transaction, stored).await
    }

    fn document(&self, answer: &[u8]) -> RawDocumentBuf {
        let binary = |bytes| {
            bson::RawBson::from(bson::RawBsonRef::from(RawBinaryRef {
                subtype: BinarySubtype::Generic,
                bytes,
            }))
        };
        rawdoc! {
            "_id": self.id.as_str(),
            "by": self.handle.caller().owner().unwrap_or_default(),
            "request": binary(&self.request),
            "answer": binary(answer),
            "expires": clock::date_in(KEPT_FOR),
        }
    }

    async fn store(&self, transaction: &Transaction, stored: RawDocumentBuf) -> Result<()> {
        let replace = transaction.site().storage[DataKind::Ledger]
            .replace_one(doc! {"_id": &self.id}, stored)
            .upsert(true);
        replace.session(&mut *transaction.session().await?).await?;
        Ok(())
    }
}
