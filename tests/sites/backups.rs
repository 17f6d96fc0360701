//! A backup restores as the same site under any id, or not at all.

use reqwest::Method;
use serde_json::json;

use super::shop::{RECORD, contents, move_to, operate, sales, show, stocked};
use crate::app::{Answer, Site, TestApp, eventually, unique};

pub async fn backup(site: &Site) -> Vec<u8> {
    let request = site.app.operator().request(Method::GET, &format!("/sites/{}/backup", site.id));
    request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap().into()
}

pub async fn restore(site: &Site, backup: Vec<u8>) -> Answer {
    Answer::to(site.app.operator().request(Method::POST, &format!("/sites/{}/restore", site.id)).body(backup))
        .await
}

#[tokio::test]
async fn the_commands_copy_a_site_to_another_installation_with_its_users_and_event_ids() {
    let (old, new) = (TestApp::start_with(&["--fold-delay-ms", "0"]).await, TestApp::shared().await);
    let site = stocked(&old, 50).await;
    eventually("the sales are folded", async || old.gauge("allot_unfolded_events").await == 0.0).await;
    operate(&site, "updateSite(ID, limits: {items: 5000}) { id }").await.data();
    let directory = tempfile::tempdir().unwrap();

    for name in ["shop.backup", "shop.backup.gz"] {
        let (file, copy) = (directory.path().join(name), new.site_named(&unique("copy")));
        old.command(&["site", "backup", &site.id, file.to_str().unwrap()]).await.output();
        new.command(&["site", "restore", &copy.id, file.to_str().unwrap()]).await.output();

        assert_eq!(contents(&copy).await, contents(&site).await);
        assert_eq!(show(&copy, "limits { items }").await["limits"]["items"], 5000);
        let again = copy.admin().query_with(RECORD, sales(8..12)).await;
        assert_eq!(again.data()["recordEvents"], json!({"recorded": 2, "duplicates": 2}));
        assert_eq!(
            contents(&copy).await[0]["metric"]["total"],
            json!({"count": 12, "sum": "1.2", "users": 4})
        );
        let taken = new.command(&["site", "restore", &copy.id, file.to_str().unwrap()]).await;
        assert!(taken.failure().contains("ALREADY_EXISTS"), "{taken:?}");
    }
    let missing = directory.path().join("missing");
    assert!(
        old.command(&["site", "backup", "nobody", missing.to_str().unwrap()])
            .await
            .failure()
            .contains("SITE_NOT_FOUND")
    );
    assert_eq!(directory.path().read_dir().unwrap().count(), 2);
}

#[tokio::test]
async fn a_backup_is_one_instant_of_a_site_that_keeps_changing() {
    let site = stocked(&TestApp::shared().await, 1100).await;
    // The first and the last item to be read trade a unique code and some stock, always together.
    let trade = |from: &str, to: &str| {
        format!(
            r#"mutation @atomic {{
                a: products_update(id: "{from}", set: {{code: null}}, increment: {{stock: -7}}) {{ _id }}
                b: products_update(id: "{to}", set: {{code: "c0"}}, increment: {{stock: 7}}) {{ _id }}
            }}"#
        )
    };
    let trader = async {
        for (from, to) in [("p0", "p999"), ("p999", "p0")].into_iter().cycle() {
            site.admin().query(&trade(from, to)).await.data();
        }
    };
    let backups = async { [backup(&site).await, backup(&site).await, backup(&site).await] };
    let backups = tokio::select! { backups = backups => backups, () = trader => unreachable!() };

    for file in backups {
        let copy = site.app.site_named(&unique("copy"));
        assert_eq!(restore(&copy, file).await.status, 200);
        let pair = r#"{ a: products_get(id: "p0") { code stock } b: products_get(id: "p999") { code stock } products_list { totalCount } }"#;
        let found = copy.admin().query(pair).await.data();
        assert_eq!(found["a"]["stock"].as_i64().unwrap() + found["b"]["stock"].as_i64().unwrap(), 999);
        assert!((found["a"]["code"] == "c0") != (found["b"]["code"] == "c0"), "{found}");
        assert_eq!(found["products_list"]["totalCount"], 1100);
    }
}

#[tokio::test]
async fn a_damaged_backup_is_refused_and_leaves_no_half_site() {
    let app = TestApp::start().await;
    let site = stocked(&app, 100).await;
    let (whole, copy) = (backup(&site).await, app.site_named("copy"));
    let early_token = copy.admin();
    assert!(!whole.windows(site.id.len()).any(|window| window == site.id.as_bytes()));
    let flipped =
        |at: usize| whole.iter().enumerate().map(|(index, byte)| byte ^ u8::from(index == at)).collect();

    for (file, cause) in [
        (Vec::new(), "not a backup"),
        (b"id,name\n1,a spreadsheet by mistake\n".to_vec(), "not a backup"),
        (whole[..whole.len() / 2].to_vec(), "cut off"),
        (whole[..whole.len() - 1].to_vec(), "cut off"),
        (flipped(40), "damaged"),
        (flipped(whole.len() * 3 / 4), "damaged"),
        (flipped(whole.len() - 1), "damaged"),
        ([&whole[..], b"more"].concat(), "damaged"),
    ] {
        let answer = restore(&copy, file).await;
        assert!(answer.code() == "BAD_INPUT" && answer.message().contains(cause), "{cause}: {}", answer.text);
        assert_eq!(show(&copy, "id").await, json!(null));
        assert_eq!(app.stored(bson::doc! {"_id.site": {"$regex": "^copy"}}).await.len(), 0);
    }

    assert_eq!(restore(&copy, whole).await.status, 200);
    assert_eq!(contents(&copy).await, contents(&site).await);
    early_token.query("{ site { id } }").await.data();
}

#[tokio::test]
async fn a_restore_whose_server_dies_is_cleared_away_by_another() {
    let app = TestApp::start().await;
    let (whole, doomed) = (backup(&stocked(&app, 100).await).await, app.another().await);
    let (copy, half) = (app.site_named("copy"), whole[..whole.len() * 3 / 4].to_vec());
    let stalled = futures::StreamExt::chain(
        futures::stream::iter([std::io::Result::Ok(half)]),
        futures::stream::pending(),
    );
    tokio::spawn(
        doomed
            .operator()
            .request(Method::POST, "/sites/copy/restore")
            .body(reqwest::Body::wrap_stream(stalled))
            .send(),
    );
    let copied = async || app.stored(bson::doc! {"_id.site": "copy"}).await.len();
    eventually("some is restored", async || copied().await > 0).await;
    assert_eq!(copy.admin().query("{ site { id } }").await.code(), "SITE_NOT_FOUND");

    doomed.kill();

    eventually("it is cleared away", async || copied().await == 0).await;
    assert_eq!(restore(&copy, whole).await.status, 200);
}

#[tokio::test]
async fn a_dedicated_site_is_restored_to_dedicated_storage_and_only_operators_may() {
    let site = stocked(&TestApp::shared().await, 5).await;
    move_to(&site, "storage: DEDICATED").await;
    let copy = site.app.site_named(&unique("copy"));

    assert_eq!(restore(&copy, backup(&site).await).await.status, 200);

    assert_eq!(show(&copy, "placement { storage }").await["placement"]["storage"], "DEDICATED");
    assert_eq!(contents(&copy).await, contents(&site).await);
    let path = format!("/sites/{}/backup", site.id);
    assert_eq!(site.admin().at(&site.app.operator_url()).get(&path).await.code(), "FORBIDDEN");
    assert_eq!(site.app.nobody().at(&site.app.operator_url()).get(&path).await.code(), "UNAUTHENTICATED");
}

#[tokio::test]
async fn a_backup_takes_a_site_s_place_and_its_tokens_stay_as_they_are() {
    let (app, directory) = (TestApp::start().await, tempfile::tempdir().unwrap());
    let (other, file) = (app.another().await, directory.path().join("shop.backup"));
    for storage in ["SHARED", "DEDICATED"] {
        let site = stocked(&app, 5).await;
        let (bytes, before, visitor, member) =
            (backup(&site).await, contents(&site).await, site.on(&other).visitor(), site.member("ann"));
        if storage == "DEDICATED" {
            move_to(&site, "storage: DEDICATED").await;
        }
        operate(&site, "revokeTokens(ID, roles: [MEMBER, ADMIN]) { id }").await.data();
        visitor.insert("products", json!({"code": "spam-since-the-backup"})).await;
        site.admin().query_with(RECORD, sales(10..20)).await.data();
        let replace = async |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            app.command(&["site", "restore", &site.id, file.to_str().unwrap(), "--replace"]).await
        };
        let since = contents(&site).await;
        replace(&bytes[..bytes.len() - 9]).await.failure();
        assert_eq!(contents(&site).await, since);

        for _ in 0..2 {
            replace(&bytes).await.output();
            assert_eq!(contents(&site.on(&other)).await, before);
        }

        visitor.insert("products", json!({"code": "new"})).await;
        assert_eq!(member.query("{ site { id } }").await.code(), "UNAUTHENTICATED");
        assert_eq!(show(&site, "placement { storage }").await["placement"]["storage"], storage);
        let has_spam = async || format!("{:?}", app.stored(bson::doc! {}).await).contains("spam-since");
        eventually("what was replaced is erased", async || !has_spam().await).await;
    }
}
