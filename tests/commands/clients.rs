use serde_json::{Value, json};

use crate::app::{Outcome, TestApp, allot, unique};

const NOTES: &str = r#"mutation { createCollection(input: {
    name: "notes", fields: [{name: "text", type: STRING}], permissions: {read: ANYONE}
}) { name } }"#;

#[tokio::test]
async fn a_site_is_created_shown_moved_and_removed() {
    let (app, id) = (TestApp::start().await, unique("shop"));
    let site = async |arguments: &[&str]| app.command(&[&["site"], arguments].concat()).await;

    site(&["create", &id, "--time-zone", "Europe/London"]).await.output();
    assert!(site(&["create", &id]).await.failure().contains("ALREADY_EXISTS"));
    assert!(site(&["create", "x", "--time-zone", "Mars/Olympus"]).await.failure().contains("Mars/Olympus"));
    site(&["move", &id, "--storage", "dedicated"]).await.output();

    let shown: Value = serde_json::from_str(site(&["show", &id]).await.output()).unwrap();
    assert_eq!(shown["placement"]["storage"], "DEDICATED");
    assert_eq!(site(&["list"]).await.output(), format!("{id}\tDEDICATED\tdefault\t-\tEurope/London\n"));

    site(&["remove", &id]).await.output();
    assert_eq!(site(&["list"]).await.output(), "");
    for action in ["show", "remove"] {
        assert!(site(&[action, &id]).await.failure().contains("SITE_NOT_FOUND"));
    }
}

#[tokio::test]
async fn a_token_opens_what_its_flags_name() {
    let site = TestApp::shared().await.site().await;
    let member = ["token", "--site", &site.id, "--role", "member", "--database", "sandbox"];
    assert!(site.app.command(&member).await.failure().contains("--sub"));

    let token = site.app.command(&[&member[..], &["--sub", "ann", "--ttl", "30d"]].concat()).await;

    let answer = site.app.bearer(token.output().trim()).query("{ site { id database role } }").await;
    assert_eq!(answer.data()["site"], json!({"id": site.id, "database": "SANDBOX", "role": "MEMBER"}));
}

#[tokio::test]
async fn a_token_that_disagrees_with_the_flags_is_not_used() {
    let site = TestApp::shared().await.site_with(NOTES).await;
    let token = site.admin().token.unwrap();
    let export = async |flags: &[&str]| {
        site.app.command(&[&["export", "--collection", "notes", "--token", &token], flags].concat()).await
    };

    assert!(export(&[]).await.output().contains("_id,text"));
    assert!(export(&["--site", "other"]).await.failure().contains("--site is other"));
    assert!(export(&["--database", "sandbox"]).await.failure().contains("the database of --token is live"));
}

#[tokio::test]
async fn the_schema_is_that_of_a_role() {
    let site = TestApp::shared().await.site_with(NOTES).await;

    let admins = site.app.command(&["schema", "--site", &site.id]).await;
    let visitors = site.app.command(&["schema", "--site", &site.id, "--role", "visitor"]).await;

    apollo_compiler::Schema::parse_and_validate(admins.output(), "schema.graphql").unwrap();
    assert!(admins.output().contains("notes_insert("));
    assert!(visitors.output().contains("notes_list(") && !visitors.output().contains("notes_insert("));
}

#[tokio::test]
async fn all_sites_are_listed_however_small_the_servers_pages_are() {
    let app = TestApp::start_with(&["--max-page-items", "2"]).await;
    for id in ["a", "b", "c"] {
        app.command(&["site", "create", id]).await.output();
    }

    assert_eq!(app.command(&["site", "list"]).await.output().lines().count(), 3);
}

#[tokio::test]
async fn a_command_that_cannot_reach_its_server_says_what_to_do() {
    let app = TestApp::start().await;
    let empty = tempfile::tempdir().unwrap();
    app.stop().await;

    let unreachable = app.command(&["site", "list"]).await;
    let unsigned = Outcome::of(allot(&["token", "--role", "operator"]).current_dir(&empty)).await;

    assert!(
        unreachable.failure().contains(&app.operator_url())
            && unreachable.failure().contains("--operator-url")
    );
    assert!(unsigned.failure().contains("--jwt-secret"));
}

#[tokio::test]
async fn every_command_has_examples_and_is_completed() {
    let completions = Outcome::of(&mut allot(&["completions", "bash"])).await;
    for command in ["dev", "serve", "token", "site", "import", "export", "record", "schema", "completions"] {
        let help = Outcome::of(&mut allot(&[command, "--help"])).await;
        assert!(help.output().split_once("\nExample").unwrap().1.contains(&format!("allot {command}")));
        assert!(completions.output().contains(&format!("allot,{command})")));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn at_a_terminal_removing_a_site_asks_first() {
    let site = TestApp::shared().await.site().await;
    let at_terminal = async |flags: &str, typed: &str| {
        let remove = format!("{} site remove {} {flags}", allot(&[]).get_program().display(), site.id);
        let mut script = std::process::Command::new("sh");
        script.args([
            "-c",
            r#"echo "$0" | script --quiet --return --command "$1" /dev/null"#,
            typed,
            &remove,
        ]);
        script.env("ALLOT_OPERATOR_URL", site.app.operator_url()).env("ALLOT_JWT_SECRET", crate::app::SECRET);
        let asked = Outcome::of(&mut script).await.stdout.contains("[y/N]");
        (asked, site.app.command(&["site", "show", &site.id]).await.success)
    };

    assert_eq!(at_terminal("", "").await, (true, true));
    assert_eq!(at_terminal("", "y").await, (true, false));
    site.app.site_from(json!({"id": site.id})).await;
    assert_eq!(at_terminal("--yes", "n").await, (false, false));
}
