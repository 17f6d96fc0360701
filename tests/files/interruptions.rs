use futures::future::select_all;
use futures::stream;
use reqwest::{Body, Method};

use super::{count, import};
use crate::app::{Answer, TestApp, eventually};

#[tokio::test]
async fn an_import_that_has_begun_to_store_outlasts_its_client() {
    let admin = TestApp::shared().await.site().await.admin();
    import(&admin, "numbers", "", "n\n0\n").await;
    let request = admin.request(Method::POST, "/collections/numbers/import?append=true");
    let file = format!("n\n{}", "1\n".repeat(8000));
    let response = request.header("accept", "application/x-ndjson").body(file).send().await.unwrap();
    eventually("some items are stored", async || count(&admin, "numbers").await != 1).await;

    drop(response);

    eventually("all are stored", async || count(&admin, "numbers").await == 8001).await;
}

#[tokio::test]
async fn an_unread_export_holds_up_no_change_and_a_partial_one_breaks() {
    let admin = TestApp::shared().await.site().await.admin();
    // More than the connection's buffers hold.
    let file = format!("text\n{}", format!("{}\n", "x".repeat(400_000)).repeat(30));
    assert_eq!(import(&admin, "pages", "", file).await.status, 200);
    let export = admin.request(Method::GET, "/collections/pages/export").send().await.unwrap();

    admin.query(r#"mutation { removeCollection(name: "pages") }"#).await.data();

    assert_eq!(export.status(), 200);
    assert!(export.bytes().await.is_err());
}

#[tokio::test]
async fn a_server_that_holds_sixteen_files_refuses_another() {
    let app = TestApp::start().await;
    let mut uploads = Vec::new();
    for _ in 0..17 {
        let request = app.site().await.admin().request(Method::POST, "/collections/numbers/import");
        let endless = Body::wrap_stream(stream::pending::<std::io::Result<Vec<u8>>>());
        uploads.push(Box::pin(Answer::to(request.body(endless))));
    }

    let (first, ..) = select_all(uploads).await;

    assert_eq!((first.status, first.code()), (503, "UNAVAILABLE"));
}
