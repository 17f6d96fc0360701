//! Where a page view's country comes from.

use serde_json::json;

use super::{QUICK, TRACK, counted, counts, try_collect};
use crate::app::TestApp;

/// A MaxMind database of one node, in which the lower half of IPv4 is in Sweden and the rest is unknown.
fn database() -> Vec<u8> {
    let text = |text: &str| [&[0x40 | text.len() as u8], text.as_bytes()].concat();
    let map = |entries: &[(&str, Vec<u8>)]| {
        let packed = entries.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
        Vec::from_iter([0xE0 | entries.len() as u8].into_iter().chain(packed))
    };
    let metadata = map(&[
        ("binary_format_major_version", vec![0xA1, 2]),
        ("binary_format_minor_version", vec![0xA0]),
        ("build_epoch", vec![0x01, 0x02, 1]),
        ("database_type", text("Country")),
        ("description", map(&[])),
        ("ip_version", vec![0xA1, 4]),
        ("languages", vec![0x00, 0x04]),
        ("node_count", vec![0xC1, 1]),
        ("record_size", vec![0xA1, 24]),
    ]);
    let record = map(&[("country", map(&[("iso_code", text("SE"))]))]);
    [&[0, 0, 17, 0, 0, 1][..], &[0; 16], &record, b"\xAB\xCD\xEFMaxMind.com", &metadata].concat()
}

#[tokio::test]
async fn a_trusted_proxy_s_header_comes_first_and_then_the_database() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, database()).unwrap();
    let flags = [&QUICK[..], &["--country-header", "CF-IPCountry", "--geoip", file.path().to_str().unwrap()]]
        .concat();
    let site = TestApp::start_with(&flags).await.site_with(TRACK).await;
    let wary =
        TestApp::start_on(&site.app.uri, &[&flags[..], &["--trusted-proxy", "10.0.0.0/8"]].concat()).await;

    for (site, address, told) in [
        (&site, "100.64.0.1", "de"),
        (&site, "100.64.0.2", "XX"),
        (&site, "192.0.2.1", "<script>"),
        // This server sees 127.0.0.1 as the visitor.
        (&site.on(&wary), "192.0.2.2", "FR"),
    ] {
        let answer =
            try_collect(&site.visitor().from(address), json!({"url": "/"}), &[("cf-ipcountry", told)]).await;
        assert_eq!(answer.unwrap().status, 202);
    }
    counted(&site, 4).await;

    assert_eq!(counts(&site, "pageviews", "country").await, json!({"SE": 2, "DE": 1}));
}
