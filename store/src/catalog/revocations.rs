//! The tokens that a site refuses by their role or their member.

use allot_model::{Caller, Role};
use bson::{Binary, spec::BinarySubtype};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

/// They take 4 MB of the site's record. Past this, the oldest is forgotten.
const MAX_MEMBERS: usize = 250_000;

/// A keyed hash of a member's id, and then a second.
type Entry = [u8; 16];
const HASH_BYTES: usize = 11;

/// Each time is the second since the epoch from which tokens are valid.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Revocations {
    roles: Vec<(Role, i64)>,
    members: Option<Members>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Members {
    key: Binary,
    /// Sorted, so that a request searches them without decoding.
    entries: Binary,
}

impl Revocations {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn valid_from(&self, caller: &Caller) -> Option<i64> {
        let by_role = self.roles.iter().find(|(role, _)| *role == caller.role).map(|(_, from)| *from);
        let by_member = self.members.as_ref().zip(caller.owner()).and_then(|(members, id)| {
            let at = members.position(&members.entry(id, 0)).ok()?;
            Some(second(&members.all()[at]))
        });
        by_role.max(by_member)
    }

    pub fn revoke_role(&mut self, role: Role, from: i64) {
        let earlier = self.roles.extract_if(.., |(revoked, _)| *revoked == role).next();
        self.roles.push((role, earlier.map_or(from, |(_, earlier)| earlier.max(from))));
    }

    pub fn revoke_member(&mut self, id: &str, from: i64) {
        let binary = |bytes| Binary { subtype: BinarySubtype::Generic, bytes };
        let first =
            || Members { key: binary(rand::random::<[u8; 32]>().into()), entries: binary(Vec::new()) };
        let members = self.members.get_or_insert_with(first);
        let (entry, mut entries) = (members.entry(id, from), members.all().to_vec());
        match members.position(&entry) {
            Ok(at) => entries[at] = entry,
            Err(at) => entries.insert(at, entry),
        }
        if entries.len() > MAX_MEMBERS {
            entries.remove((0..entries.len()).min_by_key(|at| second(&entries[*at])).unwrap_or_default());
        }
        members.entries.bytes = entries.into_flattened();
    }
}

impl Members {
    fn all(&self) -> &[Entry] {
        self.entries.bytes.as_chunks().0
    }

    fn entry(&self, id: &str, second: i64) -> Entry {
        let mac = Hmac::<Sha256>::new_from_slice(&self.key.bytes).expect("HMAC takes any key");
        let (hash, mut entry) =
            (mac.chain_update(id).finalize().into_bytes(), i128::from(second).to_be_bytes());
        entry[..HASH_BYTES].copy_from_slice(&hash[..HASH_BYTES]);
        entry
    }

    fn position(&self, entry: &Entry) -> Result<usize, usize> {
        self.all().binary_search_by(|it| it[..HASH_BYTES].cmp(&entry[..HASH_BYTES]))
    }
}

fn second(entry: &Entry) -> i64 {
    entry[HASH_BYTES..].iter().fold(0, |second, byte| second << 8 | i64::from(*byte))
}
