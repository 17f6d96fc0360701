//! Tokens signed with a secret. Identity providers' are tested with `jose`, in `clients/`.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use super::WHO;
use crate::app::{Outcome, SECRET, TestApp, allot, eventually, sign, unique};

const OTHER_SECRET: &str = "another secret, which only operators know";

fn signed_with(secret: &str, mut claims: Value) -> String {
    claims["exp"] = json!(jiff::Timestamp::now().as_second() + 3600);
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap())
        .unwrap()
}

#[tokio::test]
async fn claims_choose_the_database_and_the_role() {
    let site = TestApp::shared().await.site().await;
    let cases = [
        (json!({"database": null}), "LIVE", "VISITOR"),
        (json!({"database": "sandbox", "role": "member", "sub": "ann"}), "SANDBOX", "MEMBER"),
        (json!({"role": ["editor", "admin", "member"], "aud": "anything"}), "LIVE", "ADMIN"),
        (json!({"role": ["operator"]}), "LIVE", "VISITOR"),
        (json!({"exp": 1e18}), "LIVE", "VISITOR"),
    ];
    for (claims, database, role) in cases {
        let answer = site.claiming(claims).query(WHO).await;

        assert_eq!(answer.data()["site"], json!({"id": site.id, "database": database, "role": role}));
    }
}

#[tokio::test]
async fn a_faulty_token_gets_401_and_its_fault() {
    let app = TestApp::shared().await;
    let (site, now) = (app.site().await, jiff::Timestamp::now().as_second());
    let unsigned =
        format!("eyJhbGciOiJub25lIn0.{}.", sign(json!({"site": site.id})).split('.').nth(1).unwrap());
    let cases = [
        (app.nobody(), "Authorization: Bearer"),
        (app.bearer("hello"), "not a signed JWT"),
        (app.bearer(&unsigned), "not a signed JWT"),
        (app.bearer(&signed_with(OTHER_SECRET, json!({"site": site.id}))), "not signed by a key"),
        (site.claiming(json!({"exp": now - 1})), "expired"),
        (site.claiming(json!({"exp": null})), "claim exp"),
        (site.claiming(json!({"exp": "never"})), "exp"),
        (site.claiming(json!({"nbf": now + 3600})), "nbf"),
        (site.claiming(json!({"site": null})), "no site"),
        (site.claiming(json!({"site": {"$ne": ""}})), "no site"),
        (site.claiming(json!({"role": "root"})), "role"),
        (site.claiming(json!({"role": "operator"})), "no site"),
        (site.claiming(json!({"role": "member", "sub": ""})), "sub"),
        (site.claiming(json!({"database": "admin"})), "database"),
    ];
    for (caller, fault) in cases {
        let answer = caller.query(WHO).await;

        assert_eq!((answer.status, answer.code()), (401, "UNAUTHENTICATED"), "{fault}");
        assert!(answer.message().contains(fault), "{fault}: {}", answer.message());
        assert_eq!(answer.header("www-authenticate"), Some("Bearer"));
    }
}

#[tokio::test]
async fn a_token_that_has_been_accepted_still_expires() {
    let site = TestApp::shared().await.site().await;
    let mut brief = site.visitor();
    eventually("a token is used within its two seconds", async || {
        brief = site.claiming(json!({"exp": jiff::Timestamp::now().as_second() + 2}));
        brief.query(WHO).await.is_ok()
    })
    .await;

    tokio::time::sleep(std::time::Duration::from_secs(2)).await;

    assert_eq!(brief.query(WHO).await.code(), "UNAUTHENTICATED");
}

#[tokio::test]
async fn each_listener_takes_only_its_own_tokens() {
    let app = TestApp::shared().await;
    let admin = app.site().await.admin();

    assert_eq!(admin.at(&app.operator_url()).query("{ pools { name } }").await.code(), "FORBIDDEN");
    assert_eq!(app.operator().at(&app.url()).query(WHO).await.code(), "FORBIDDEN");
    assert_eq!(app.nobody().at(&app.operator_url()).query("{ pools { name } }").await.status, 401);
    assert_eq!(app.nobody().get("/metrics").await.status, 404);
}

#[tokio::test]
async fn with_an_operator_secret_neither_secret_does_the_others_work() {
    let app = TestApp::start_with(&["--operator-secret", OTHER_SECRET]).await;
    let operator =
        |secret| app.bearer(&signed_with(secret, json!({"role": "operator"}))).at(&app.operator_url());
    let admin = |secret| app.bearer(&signed_with(secret, json!({"role": "admin", "site": "shop"})));
    let create = r#"mutation { createSite(input: {id: "shop"}) { id } }"#;

    assert_eq!(operator(SECRET).query(create).await.status, 401);
    assert!(operator(OTHER_SECRET).query(create).await.is_ok());
    assert_eq!(admin(OTHER_SECRET).query(WHO).await.status, 401);
    assert!(admin(SECRET).query(WHO).await.is_ok());
}

#[tokio::test]
async fn a_server_does_not_start_without_sound_keys() {
    let uri = allot_mongod::Mongod::shared().uri_for(&unique("unused"));
    let provider = ["--jwt-issuer", "i", "--jwt-audience", "a", "--jwt-public-key"];
    let cases: [(&[&str], _); 6] = [
        (&[], "--jwt-secret"),
        (&["--jwt-secret", "hunter2"], "--jwt-secret is too short"),
        (&["--jwt-secret", SECRET, "--operator-secret", "hunter2"], "--operator-secret is too short"),
        (&["--jwt-public-key", "key.pem", "--jwt-issuer", "i"], "--jwt-audience"),
        (&[&provider[..], &["Cargo.toml"]].concat(), "Cargo.toml is not an RSA, EC or Ed25519 public key"),
        (&["--jwt-secret", SECRET, "--claim", "role=roles"], "JSON pointer"),
    ];
    for (flags, fault) in cases {
        let outcome = Outcome::of(allot(&["serve", "--mongodb-uri", &uri]).args(flags)).await;

        assert!(outcome.failure().contains(fault), "{fault}: {}", outcome.stderr);
        assert!(!outcome.stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn the_examples_of_the_docs_run() {
    let shop = TestApp::start().await.site_from(json!({"id": "shop"})).await;

    crate::app::docs::run_examples("docs/tokens.md", &shop).await;
}
