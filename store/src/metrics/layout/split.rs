//! The hashes that place and identify values and users.

use derive_more::Display;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// One of the 64 documents of a sheet's month.
#[derive(Clone, Copy, Debug, Display, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[display("{}", char::from(BASE64[usize::from(*_0)]))]
pub struct Split(u8);

impl Split {
    pub const COUNT: usize = BASE64.len();
    /// The split of the empty string, which names the one value of the empty segment set.
    pub const TOTALS: Self = Self(53);

    /// The first base64 character of the value's MD5, which is the digest's first six bits.
    pub fn of(value: &str) -> Self {
        Self(Md5::digest(value)[0] >> 2)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    /// The split whose character ends a document's id.
    pub fn of_id(id: &str) -> Option<Self> {
        Self::all().find(|split| id.as_bytes().last() == Some(&BASE64[usize::from(split.0)]))
    }
}

/// Stands for a value wherever its text is not needed. It is not MD5, whose collisions anyone can make.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ValueHash(pub(super) u64);

impl ValueHash {
    pub fn of(value: &str) -> Self {
        Self(u64::from_be_bytes(leading(&Sha256::digest(value))))
    }
}

/// All that is kept of a user. At 96 bits, two of a billion users collide once in 10^11 such sites.
#[derive(Clone, Copy, Debug, Deserialize, Display, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[display("{:024x}", self.number())]
pub struct UserHash(pub(super) [u8; 12]);

impl UserHash {
    /// Below 2^96, and in the order of the hashes.
    pub fn number(self) -> u128 {
        let mut bytes = [0; 16];
        bytes[4..].copy_from_slice(&self.0);
        u128::from_be_bytes(bytes)
    }

    pub fn split(self) -> Split {
        Split(self.0[0] >> 2)
    }

    /// Which sixteenth of its split holds the user.
    pub fn part(self) -> u8 {
        self.0[1] >> 4
    }
}

/// Keyed by the site, so that a hash cannot be matched with a guess or with another site's user.
pub struct UserHasher(Hmac<Sha256>);

impl UserHasher {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    pub fn hash(&self, user: &str) -> UserHash {
        UserHash(leading(&self.0.clone().chain_update(user).finalize().into_bytes()))
    }
}

fn leading<const N: usize>(digest: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| digest[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_is_the_first_base64_character_of_the_md5() {
        let splits = ["AT&T", "Verizon", "T-Mobile", "Žinutė", ""].map(|value| Split::of(value).to_string());

        assert_eq!(splits, ["t", "n", "7", "T", "1"]);
        assert_eq!(Split::of(""), Split::TOTALS);
    }
}
