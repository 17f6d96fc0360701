//! A request's body, on its way to a temporary file.

use std::time::Duration;

use allot_model::refuse;
use allot_store::{Error, Result, task};
use axum::body::{Body, BodyDataStream, HttpBody};
use futures::StreamExt;
use indicatif::HumanBytes;
use tokio::{io::AsyncWriteExt, time::timeout};

pub struct Upload {
    announced: u64,
    /// None once all have come.
    chunks: Option<BodyDataStream>,
    max_wait: Duration,
}

impl Upload {
    pub fn new(body: Body, max_wait: Duration) -> Self {
        Self { announced: body.size_hint().lower(), chunks: Some(body.into_data_stream()), max_wait }
    }

    pub async fn receive(&mut self, max_bytes: u64) -> Result<(std::fs::File, u64)> {
        let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(Error::internal)?);
        let mut length = 0;
        while let Some(chunks) = &mut self.chunks {
            if self.announced.max(length) > max_bytes {
                refuse!(LimitExceeded, "An imported file may take {}. Split it.", HumanBytes(max_bytes));
            }
            match timeout(self.max_wait, chunks.next()).await {
                Ok(Some(Ok(chunk))) => {
                    length += chunk.len() as u64;
                    file.write_all(&chunk).await.map_err(Error::internal)?;
                }
                Ok(None) => self.chunks = None,
                Ok(Some(Err(_))) | Err(_) => {
                    refuse!(BadInput, "The upload broke off after {length} bytes, and nothing was stored.")
                }
            }
        }
        file.flush().await.map_err(Error::internal)?;
        Ok((file.into_std().await, length))
    }
}

/// A client that is still sending would otherwise see a broken connection, and not the refusal.
impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(chunks) = self.chunks.take() {
            task::spawn(timeout(self.max_wait, chunks.all(async |chunk| chunk.is_ok())));
        }
    }
}
