//! The page at `/`, served from the binary.

use std::{io::Read, sync::Arc};

use allot_store::Error;
use axum::Router;
use axum::http::header::*;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use flate2::read::GzDecoder;

use super::{App, answer::Accepts};

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      font-src 'self' data:; worker-src 'self' blob:; frame-ancestors 'none'";

struct Asset {
    path: &'static str,
    gzipped: &'static [u8],
}

const ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/playground.rs"));

pub fn routes() -> Router<Arc<App>> {
    ASSETS.iter().fold(Router::new(), |router, asset| {
        let path = format!("/{}", asset.path.strip_suffix("index.html").unwrap_or(asset.path));
        router.route(&path, get(move |headers| asset.serve(headers)))
    })
}

impl Asset {
    async fn serve(&'static self, request: HeaderMap) -> Response {
        // A gzip file ends with the checksum and the length of its contents.
        let tag = format!("W/\"{}\"", hex::encode(&self.gzipped[self.gzipped.len() - 8..]));
        let headers = [
            (CONTENT_TYPE, self.media_type()),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
            (VARY, "accept-encoding"),
            (ETAG, &tag),
        ];
        if request.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        if Accepts::of(&request).gzip {
            return (headers, [(CONTENT_ENCODING, "gzip")], self.gzipped).into_response();
        }
        // Unpacked as it is sent, so that asking for it many times over takes no memory.
        let mut decoder = GzDecoder::new(self.gzipped);
        let chunks = std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            let read = decoder.by_ref().take(32 << 10).read_to_end(&mut chunk).map_err(Error::internal);
            read.map(|bytes| (bytes > 0).then_some(chunk)).transpose()
        });
        (headers, axum::body::Body::from_stream(futures::stream::iter(chunks))).into_response()
    }

    fn media_type(&self) -> &'static str {
        match self.path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("ttf") => "font/ttf",
            _ => "text/plain; charset=utf-8",
        }
    }
}
