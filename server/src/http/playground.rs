//! The page at `/` and the tracker at `/t.js`, served from the binary.

use std::{io::Read, sync::Arc, sync::OnceLock};

use axum::Router;
use axum::http::header::*;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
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
        let unpacked = Arc::new(OnceLock::new());
        router.route(&path, get(async move |headers| asset.serve(headers, &unpacked)))
    })
}

impl Asset {
    /// `unpacked` is shared by all requests, so that asking for an asset many times over takes no memory.
    fn serve(&self, request: HeaderMap, unpacked: &OnceLock<Bytes>) -> Response {
        // A gzip file ends with the checksum and the length of its contents.
        let tag = format!("W/\"{}\"", hex::encode(&self.gzipped[self.gzipped.len() - 8..]));
        let headers = [
            (CONTENT_TYPE, self.media_type()),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // Every page of every site loads the tracker.
            (CACHE_CONTROL, if self.path == "t.js" { "max-age=86400" } else { "no-cache" }),
            (VARY, "accept-encoding"),
            (ETAG, &tag),
        ];
        if request.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        if Accepts::of(&request).gzip {
            return (headers, [(CONTENT_ENCODING, "gzip")], self.gzipped).into_response();
        }
        let unpack = || {
            let mut bytes = Vec::new();
            GzDecoder::new(self.gzipped).read_to_end(&mut bytes).expect("the assets are gzipped");
            bytes.into()
        };
        (headers, unpacked.get_or_init(unpack).clone()).into_response()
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
