//! A request's body whose rest is read and thrown away, if its route answers without it.
//!
//! Hyper would close the connection. A client that is still sending then sees a broken pipe and not the refusal, and a
//! proxy may lose the next request that it sends there, which can be anyone's.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use allot_store::task;
use axum::body::Body;
use bytes::Bytes;
use futures::StreamExt;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use tokio::time::timeout;

/// A client that sends nothing for so long has stopped.
const MAX_PAUSE: Duration = Duration::from_secs(5);

pub struct Lingering {
    /// `None` only while it is dropped.
    body: Option<Incoming>,
    max_time: Duration,
}

impl Lingering {
    pub fn around(body: Incoming, max_time: Duration) -> Body {
        Body::new(Self { body: Some(body), max_time })
    }
}

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.body.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if let Some(rest) = self.body.take().filter(|body| !body.is_end_stream()) {
            task::spawn(timeout(self.max_time, discard(rest)));
        }
    }
}

async fn discard(body: Incoming) {
    let mut chunks = Body::new(body).into_data_stream();
    while let Ok(Some(Ok(_))) = timeout(MAX_PAUSE, chunks.next()).await {}
}
