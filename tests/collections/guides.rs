//! The examples of the manual's pages on collections.

use crate::app::TestApp;
use crate::app::docs::{read, run_examples, run_examples_in};
use crate::webhooks::{ALLOW, Receiver};

#[tokio::test]
async fn the_examples_answer_as_shown() {
    let site = TestApp::shared().await.site().await;

    for page in [
        "docs/collections.md",
        "docs/querying.md",
        "docs/text.md",
        "docs/relations.md",
        "docs/permissions.md",
        "docs/history.md",
        "docs/webhooks.md",
    ] {
        run_examples(page, &site).await;
    }
}

#[tokio::test]
async fn each_guide_builds_its_site() {
    let (app, receiver) = (TestApp::start_with(&ALLOW).await, Receiver::start().await);
    run_examples("docs/guides/blog.md", &app.site().await).await;
    let shop = read("docs/guides/shop.md").replace("https://shop.example/hooks/orders", &receiver.url);

    run_examples_in("docs/guides/shop.md", &shop, &app.site().await).await;

    assert_eq!(receiver.takes(1).await[0]["data"]["item"]["total"], "25");
}

#[tokio::test]
async fn the_bookings_guide_leaves_no_overlap_under_racing_clients() {
    let site = TestApp::shared().await.site().await;
    run_examples("docs/guides/bookings.md", &site).await;
    let staff = [site.member("ann"), site.on(&site.app.another().await).member("ann")];
    let book = |first: usize| {
        let nights = (first..first + 3)
            .map(|day| format!(r#"{{berth: "a1", day: "2027-08-{day}", guest: "{first}"}}"#));
        format!(
            "mutation {{ nights_insertMany(atomic: true, items: [{}]) {{ applied }} }}",
            String::from_iter(nights)
        )
    };
    let calls = Vec::from_iter((0..24).map(|racer| book(10 + racer % 12)));

    let answers =
        futures::future::join_all(calls.iter().zip(staff.iter().cycle()).map(|(call, by)| by.query(call)))
            .await;

    let booked: u64 =
        answers.iter().map(|it| it.data()["nights_insertMany"]["applied"].as_u64().unwrap()).sum();
    let stays = r#"{ nights_aggregate(filter: {day: {gte: "2027-08-01"}}, groupBy: "guest") { count } }"#;
    let stays = super::ask(&site.admin(), stays).await;
    assert!(
        booked >= 9 && stays == serde_json::json!(vec![serde_json::json!({"count": 3}); booked as usize / 3]),
        "{stays}"
    );
}
