//! A request's body, on its way to a temporary file.

use std::time::Duration;

use allot_model::refuse;
use allot_store::{Error, Result};
use axum::body::{Body, HttpBody};
use futures::StreamExt;
use indicatif::HumanBytes;
use tokio::{io::AsyncWriteExt, time::timeout};

/// The file and its length.
pub async fn receive(body: Body, max_bytes: u64, max_wait: Duration) -> Result<(std::fs::File, u64)> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(Error::internal)?);
    let (announced, mut chunks, mut length) = (body.size_hint().lower(), body.into_data_stream(), 0);
    loop {
        if announced.max(length) > max_bytes {
            refuse!(LimitExceeded, "An imported file may take {}. Split it.", HumanBytes(max_bytes));
        }
        match timeout(max_wait, chunks.next()).await {
            Ok(Some(Ok(chunk))) => {
                length += chunk.len() as u64;
                file.write_all(&chunk).await.map_err(Error::internal)?;
            }
            Ok(None) => break,
            Ok(Some(Err(_))) | Err(_) => {
                refuse!(BadInput, "The upload broke off after {length} bytes, and nothing was stored.")
            }
        }
    }
    file.flush().await.map_err(Error::internal)?;
    Ok((file.into_std().await, length))
}
