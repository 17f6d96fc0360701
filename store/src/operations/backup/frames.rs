//! The bytes of a backup: a signature, then frames.
//!
//! A frame is a BSON document, followed by the SHA-256 of the frame before's digest and that document. So
//! damage is found before anything is done with it, and frames cannot be dropped or swapped.

use allot_model::refuse;
use bson::{RawBsonRef, RawDocument};
use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Frame;
use crate::{Error, Result, error};

pub(super) const SIGNATURE: &[u8; 16] = b"Allot backup v1\n";
/// Above MongoDB's largest document, with a chunk's ids.
const MAX_FRAME_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Chain([u8; 32]);

impl Chain {
    pub fn encode(&mut self, frame: &Frame) -> Result<Bytes> {
        let mut bytes = bson::serialize_to_vec(frame)?;
        self.extend(&bytes);
        bytes.extend(self.0);
        Ok(bytes.into())
    }

    fn extend(&mut self, document: &[u8]) {
        self.0 = Sha256::new().chain_update(self.0).chain_update(document).finalize().into();
    }
}

pub(super) struct Reader<R> {
    input: R,
    chain: Chain,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub async fn open(mut input: R) -> Result<Self> {
        let mut signature = [0; SIGNATURE.len()];
        if input.read_exact(&mut signature).await.is_err() || signature != *SIGNATURE {
            refuse!(
                BadInput,
                "This is not a backup that this release can read. `allot site backup` makes one."
            );
        }
        Ok(Self { input, chain: Chain::default() })
    }

    pub async fn next(&mut self) -> Result<Frame> {
        let length = self.input.read_u32_le().await.map_err(cut_off)?;
        if !(5..=MAX_FRAME_BYTES).contains(&(length as usize)) {
            return Err(damaged());
        }
        let (mut document, mut digest) = (Vec::from(length.to_le_bytes()), [0; 32]);
        document.resize(length as usize, 0);
        self.input.read_exact(&mut document[4..]).await.map_err(cut_off)?;
        self.input.read_exact(&mut digest).await.map_err(cut_off)?;
        self.chain.extend(&document);
        if digest != self.chain.0 {
            return Err(damaged());
        }
        let frame = RawDocument::from_bytes(&document).and_then(well_formed);
        frame.and_then(|()| bson::deserialize_from_slice(&document)).map_err(|_| damaged())
    }

    pub async fn require_end(mut self) -> Result<()> {
        if self.input.read(&mut [0]).await.map_err(cut_off)? > 0 { Err(damaged()) } else { Ok(()) }
    }
}

/// Checks the BSON at every depth, since a restore stores a chunk's documents without parsing them.
fn well_formed(frame: &RawDocument) -> bson::error::Result<()> {
    let mut unread = vec![frame];
    while let Some(document) = unread.pop() {
        for entry in document {
            match entry?.1 {
                RawBsonRef::Document(inner) => unread.push(inner),
                RawBsonRef::Array(inner) => unread.push(RawDocument::from_bytes(inner.as_bytes())?),
                _ => {}
            }
        }
    }
    Ok(())
}

fn cut_off(_: std::io::Error) -> Error {
    error!(BadInput, "The backup is cut off before its end. Nothing was restored.")
}

pub(super) fn damaged() -> Error {
    error!(BadInput, "The backup is damaged: its contents do not match their checksum. Nothing was restored.")
}
