//! Real cursors, with the bytes inside them changed.

use base64::prelude::*;
use rand::prelude::*;
use serde_json::json;

use super::{fuzz, music_shop, mutate};

const PAGES: &str = "query($order: [Albums_Order!], $cursor: String) {
    albums_list(orderBy: $order, after: $cursor) { edges { cursor } }
    back: albums_list(orderBy: $order, before: $cursor, last: 2) { pageInfo { hasPreviousPage } }
}";

#[tokio::test]
async fn no_cursor_makes_the_server_fail() {
    let site = music_shop().await;
    let (visitor, mut seeds) = (site.visitor(), Vec::new());
    for order in
        [json!(null), json!([{"title": "ASC"}]), json!([{"price": "DESC"}, {"heard": "ASC"}, {"_id": "ASC"}])]
    {
        let page = visitor.query_with(PAGES, json!({"order": order})).await.data();
        for edge in page["albums_list"]["edges"].as_array().unwrap() {
            seeds.push((
                order.clone(),
                BASE64_URL_SAFE_NO_PAD.decode(edge["cursor"].as_str().unwrap()).unwrap(),
            ));
        }
    }

    fuzz(&site, 300, async |random| {
        let (order, mut cursor) = seeds.choose(random).unwrap().clone();
        for _ in 0..random.random_range(1..=2) {
            mutate::bytes(&mut cursor, random);
        }
        let variables = json!({"order": order, "cursor": BASE64_URL_SAFE_NO_PAD.encode(cursor)});
        (variables.to_string(), visitor.query_with(PAGES, variables).await)
    })
    .await;
}
