//! The examples of docs/metrics.md, in order. Its `fetch` is sent as a visitor's page would send it.

use serde_json::Value;

use crate::app::{TestApp, docs};

#[tokio::test]
async fn the_guide_leads_from_a_page_view_to_a_dashboard() {
    let (site, page) = (TestApp::shared().await.site().await, docs::read("docs/metrics.md"));
    let blocks = docs::blocks(&page);
    let (examples, rest) = blocks.as_chunks();
    assert!(examples.len() >= 5 && rest.is_empty(), "each example is followed by its answer");

    for [(language, example), (_, shown)] in examples {
        let answer = if *language == "js" {
            let body = example.split_once("JSON.stringify(").unwrap().1.rsplit_once("),").unwrap().0;
            let body: Value = serde_json::from_str(body).unwrap();
            site.visitor().query_with(body["query"].as_str().unwrap(), body["variables"].clone()).await
        } else {
            site.admin().query(example).await
        };
        assert_eq!(answer.data(), serde_json::from_str::<Value>(shown).unwrap(), "{example}");
    }
}
