//! The examples of the manual's pages on collections.

use crate::app::{TestApp, docs::run_examples};

#[tokio::test]
async fn the_examples_answer_as_shown() {
    let site = TestApp::shared().await.site().await;

    for page in [
        "docs/collections.md",
        "docs/querying.md",
        "docs/text.md",
        "docs/relations.md",
        "docs/permissions.md",
    ] {
        run_examples(page, &site).await;
    }
}
