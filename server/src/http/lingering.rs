//! A request's body whose rest is read and thrown away, if its route answers without it.
//!
//! Hyper would close the connection. A client that is still sending then sees a broken pipe and not the refusal, and a
//! proxy may lose the next request that it sends there, which can be anyone's.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use allot_store::task;
use axum::body::Body;
use bytes::Bytes;
use futures::StreamExt;
use hyper::body::{Body as HttpBody, Frame, Incoming, SizeHint};
use hyper::{Request, header::EXPECT};
use tokio::time::timeout;

use super::connection::Connection;

/// A client that sends nothing for so long has stopped.
const MAX_PAUSE: Duration = Duration::from_secs(5);

pub struct Lingering {
    /// `None` only while it is dropped.
    body: Option<Incoming>,
    /// The client waits for the `100 Continue` that the first read sends.
    is_held_back: bool,
    connection: Arc<Connection>,
}

impl Lingering {
    pub fn request(request: Request<Incoming>, connection: Arc<Connection>) -> Request<Body> {
        let is_held_back = request.headers().contains_key(EXPECT);
        request.map(|body| Body::new(Self { body: Some(body), is_held_back, connection }))
    }
}

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.is_held_back = false;
        self.body.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        let Some(rest) = self.body.take().filter(|body| !body.is_end_stream()) else { return };
        if self.is_held_back {
            // The body may never come, and the next request would be taken for it.
            self.connection.closing.cancel();
        } else {
            task::spawn(self.connection.closing.clone().run_until_cancelled_owned(discard(rest)));
        }
    }
}

async fn discard(body: Incoming) {
    let mut chunks = Body::new(body).into_data_stream();
    while let Ok(Some(Ok(_))) = timeout(MAX_PAUSE, chunks.next()).await {}
}
