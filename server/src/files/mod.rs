//! Files in and out.
//!
//! ```text
//! bytes → read (rows of cells) → survey (how to read each column) → import (items), or events
//! ```
//!
//! Nothing here holds more of a file than a batch of rows: each step reads the file again.

pub mod events;
pub mod export;
pub mod import;
pub mod read;
mod survey;
#[cfg(test)]
mod tests;

use allot_model::{Code, cells};
use allot_store::{Error, Result, error, task};
use futures::Stream;

/// What a reading of a file hands out, as a stream. It has a thread to itself, and stops if the stream is dropped.
pub fn stream<T: Send + 'static>(
    read: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()> + Send + 'static,
) -> impl Stream<Item = Result<T>> {
    let (sender, receiver) = tokio::sync::mpsc::channel(1);
    let abandoned = |_| error!(Aborted, "Nobody waits for the file's rows.");
    let reader =
        task::spawn_blocking(move || read(&mut |batch| sender.blocking_send(batch).map_err(abandoned)));
    futures::stream::try_unfold((receiver, reader), async |(mut receiver, reader)| {
        match receiver.recv().await {
            Some(batch) => Ok(Some((batch, (receiver, reader)))),
            None => reader.await?.map(|()| None),
        }
    })
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(Code::BadInput, message)
}

/// A suggested option's value, safe to paste into a shell.
fn argument(text: &str) -> String {
    let bare = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-=:./".contains(c));
    let shown: String = text.chars().filter(|c| !c.is_control()).take(200).collect();
    if bare { shown } else { format!("'{}'", shown.replace('\'', r"'\''")) }
}
