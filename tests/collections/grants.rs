use serde_json::json;

use super::{alter, ask, define, found, save, things};
use crate::app::{Site, TestApp};

const BY_SEAT: &str = r#"{team: {seats: {member: {eq: {claim: "sub"}}}}}"#;

/// Ann has a seat in the team north. Each of `things` belongs to a team.
pub async fn teams(fields: &str) -> Site {
    let site = TestApp::shared().await.site_with(&define("teams", "", "read: ANYONE")).await;
    let team = |more| format!(r#"{{name: "team", type: REFERENCE, references: "teams", {more}}}"#);
    let seat = team(r#"reverse: "seats""#) + r#"{name: "member", type: STRING}"#;
    site.admin().query(&define("seats", &seat, "")).await.data();
    site.admin().query(&define("things", &(team("") + fields), "")).await.data();
    save(&site.admin(), "teams", [json!({"_id": "north"}), json!({"_id": "south"})]).await;
    site.admin().insert("seats", json!({"_id": "anns", "team": "north", "member": "ann"})).await;
    site
}

async fn grant(site: &Site, grants: &str) {
    alter(&site.admin(), &format!("permissions: {{grants: [{grants}]}}")).await.data();
}

#[tokio::test]
async fn one_grant_holds_on_every_path_that_reads() {
    let fields = r#"{name: "text", type: STRING, searchWeight: 1} {name: "about", type: REFERENCE, references: "things", reverse: "replies"}"#;
    let site = teams(fields).await;
    grant(&site, &format!("{{to: MEMBER, can: READ, where: {BY_SEAT}}}")).await;
    let items = [
        json!({"_id": "1", "team": "north", "text": "tea", "about": "2"}),
        json!({"_id": "2", "team": "south", "text": "tea secret", "about": "1"}),
    ];
    save(&site.admin(), "things", items).await;
    let query = r#"{
        things_get(id: "2") { text } node(id: "dGhpbmdzOjI") { id }
        things_list(search: "tea") { totalCount nodes { about { text } replies { totalCount nodes { text } } } }
        through: things_list(filter: {_or: [{about: {text: {contains: "secret"}}}, {replies: {_id: {eq: "2"}}}]}) { totalCount }
        things_aggregate(groupBy: "about") { key count }
    }"#;

    let expected = json!({
        "things_get": null, "node": null, "through": {"totalCount": 0},
        "things_list": {"totalCount": 1, "nodes": [{"about": null, "replies": {"totalCount": 0, "nodes": []}}]},
        "things_aggregate": [{"key": {"about": null}, "count": 1}],
    });
    assert_eq!(site.member("ann").query(query).await.data(), expected);
    assert_eq!(site.visitor().query(query).await.code(), "GRAPHQL_VALIDATION_FAILED");
    assert_eq!(found(&site.sandbox().member("ann"), "").await, "");
}

#[tokio::test]
async fn a_subscription_sends_nothing_once_the_seat_is_gone() {
    let site = teams("").await;
    grant(&site, &format!("{{to: MEMBER, can: READ, where: {BY_SEAT}}} {{to: OWNER, can: READ}}")).await;
    let (admin, mut socket) = (site.admin(), site.member("ann").socket().await);
    socket.subscribe("subscription { things_changes { itemId } }").await;
    socket.settle().await;

    admin.insert("things", json!({"_id": "theirs", "team": "south"})).await;
    admin.insert("things", json!({"_id": "before", "team": "north"})).await;
    assert_eq!(socket.data().await["things_changes"]["itemId"], "before");
    ask(&admin, r#"mutation { seats_remove(id: "anns") { _id } }"#).await;
    admin.insert("things", json!({"_id": "after", "team": "north"})).await;
    admin.insert("things", json!({"_id": "own", "_owner": "ann"})).await;
    assert_eq!(socket.data().await["things_changes"]["itemId"], "own");
}

#[tokio::test]
async fn a_private_field_that_a_grant_names_can_be_set_but_not_learned() {
    let site = things(
        r#"{name: "pin", type: INT, private: true, max: 9999} {name: "n", type: INT}"#,
        "read: ANYONE",
    )
    .await;
    grant(&site, r#"{to: ANYONE, can: [INSERT, UPDATE], fields: ["pin", "n"]}"#).await;
    let visitor = site.visitor();
    let id = visitor.insert("things", json!({"pin": 1234})).await;
    let update = async |change: &str| {
        visitor.query(&format!(r#"mutation {{ things_update(id: "{id}", {change}) {{ n }} }}"#)).await
    };

    update("set: {pin: 7}").await.data();

    assert_eq!(update("set: {pin: 10000}").await.code(), "BAD_INPUT");
    for change in ["increment: {pin: 1}", "set: {n: 1}, if: {pin: {eq: 7}}"] {
        assert_eq!(update(change).await.code(), "GRAPHQL_VALIDATION_FAILED");
    }
    assert_eq!(found(&site.admin(), "filter: {pin: {eq: 7}}").await, id);
    let definition =
        ask(&visitor, r#"{ collection(name: "things") { permissions { grants { fields } } } }"#).await;
    assert_eq!(definition["permissions"]["grants"], json!(null));
}

#[tokio::test]
async fn a_grant_follows_renames_in_any_collection_and_keeps_its_fields_from_removal() {
    let site = teams(r#"{name: "n", type: INT}"#).await;
    grant(
        &site,
        &format!(r#"{{to: MEMBER, can: [READ, UPDATE], where: {BY_SEAT}, fields: "n", set: {{n: 1}}}}"#),
    )
    .await;
    let admin = site.admin();
    admin.insert("things", json!({"_id": "1", "team": "north"})).await;
    let seats = |changes: &str| {
        format!(r#"mutation {{ updateCollection(name: "seats", changes: {{{changes}}}) {{ name }} }}"#)
    };

    admin.query(&seats(r#"changeFields: {name: "member", rename: "who"}"#)).await.data();
    let rename = r#"mutation { updateCollection(name: "things", changes: {
        changeFields: [{name: "team", rename: "crew"}, {name: "n", rename: "m"}]
    }) { permissions { grants { where fields set } } } }"#;

    let shown = json!([{"where": {"crew": {"seats": {"who": {"eq": {"claim": "sub"}}}}}, "fields": ["m"], "set": {"m": 1}}]);
    assert_eq!(ask(&admin, rename).await["permissions"]["grants"], shown);
    for removal in [&*seats(r#"removeFields: "who""#), r#"mutation { removeCollection(name: "seats") }"#] {
        let refused = admin.query(removal).await;
        assert!(
            refused.code() == "BAD_INPUT" && refused.message().contains("things: grants[0]"),
            "{}",
            refused.text
        );
    }
    assert_eq!(found(&site.member("ann"), "").await, "1");
}

#[tokio::test]
async fn a_grant_that_does_not_fit_is_refused() {
    let admin = things(r#"{name: "n", type: INT, required: true, max: 5} {name: "at", type: DATE}"#, "")
        .await
        .admin();
    let faults = [
        ("can: []", "verb"),
        ("can: READ, where: {m: {eq: 1}}", "\"m\""),
        ("can: READ, where: {}", "empty"),
        (r#"can: READ, where: {n: {claim: "filter"}}"#, "operator"),
        (r#"can: READ, where: {n: {eq: {now: "PT0S"}}}"#, "DATE"),
        (r#"can: READ, where: {at: {eq: {now: "soon"}}}"#, "duration"),
        (r#"can: READ, fields: "n""#, "INSERT and UPDATE"),
        (r#"can: UPDATE, fields: "_owner""#, "_owner"),
        ("can: UPDATE, set: {n: 6}", "max"),
        (r#"can: INSERT, fields: "at""#, "required"),
    ];
    for (grant, named) in faults {
        let answer = alter(&admin, &format!("permissions: {{grants: {{to: ANYONE, {grant}}}}}")).await;
        assert!(answer.code() == "BAD_INPUT" && answer.message().contains(named), "{grant}: {}", answer.text);
    }
    let unset = r#"mutation($role: String) { updateCollection(name: "things", changes: {
        permissions: {grants: {to: MEMBER, role: $role, can: READ}}
    }) { name } }"#;
    assert_eq!(admin.query(unset).await.code(), "BAD_INPUT");
    let as_caller = r#"{ things_list(filter: {n: {eq: {claim: "sub"}}}) { totalCount } }"#;
    assert_eq!(admin.query(as_caller).await.code(), "GRAPHQL_VALIDATION_FAILED");
}

#[tokio::test]
async fn visible_takes_claims_and_times() {
    let visible = r#"read: ANYONE, visible: {at: {gte: {now: "-P7D"}}, _not: {n: {eq: {claim: "banned"}}}}"#;
    let site = things(r#"{name: "n", type: INT} {name: "at", type: DATETIME}"#, visible).await;
    let ago = |days: i64| (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).to_string();
    let items = [("new", 1, 6), ("old", 1, 8), ("other", 2, 0)]
        .map(|(id, n, days)| json!({"_id": id, "n": n, "at": ago(days)}));
    save(&site.admin(), "things", items).await;

    for (claim, expected) in [(json!(2), "new"), (json!(3), "new other"), (json!("x"), ""), (json!(null), "")]
    {
        assert_eq!(found(&site.claiming(json!({"banned": claim})), "").await, expected, "{claim}");
    }
}

#[tokio::test]
async fn an_upsert_goes_by_the_value_that_a_grant_sets_and_stays_within_its_grant() {
    let site = teams(r#"{name: "day", type: INT} {name: "n", type: INT}"#).await;
    alter(&site.admin(), r#"keys: {fields: ["team", "day"], unique: true}"#).await.data();
    grant(&site, &format!(r#"{{to: MEMBER, can: [READ, INSERT, UPDATE], where: {BY_SEAT}, set: {{team: {{claim: "team"}}}}}}"#)).await;
    site.admin().insert("things", json!({"team": "south", "day": 1})).await;
    let upsert = r#"mutation { things_upsert(by: ["team", "day"], item: {team: "south", day: 1, n: 1}, increment: {n: 1}) { n team { _id } } }"#;
    let ann = |team: &str| site.claiming(json!({"role": "member", "sub": "ann", "team": team}));

    for n in [1, 2] {
        assert_eq!(ask(&ann("north"), upsert).await, json!({"n": n, "team": {"_id": "north"}}));
    }
    assert_eq!(ann("south").query(upsert).await.code(), "FORBIDDEN");
}

#[tokio::test]
async fn an_upsert_obeys_the_grant_for_what_it_turns_out_to_be_and_tells_outsiders_nothing() {
    let site =
        teams(r#"{name: "day", type: INT} {name: "source", type: STRING} {name: "guest", type: STRING}"#)
            .await;
    alter(&site.admin(), r#"keys: {fields: ["team", "day"], unique: true}"#).await.data();
    let mine = r#"to: MEMBER, where: {team: {_id: {eq: {claim: "team"}}}}"#;
    let set = r#"set: {team: {claim: "team"}}"#;
    grant(
        &site,
        &format!(r#"{{{mine}, can: [READ, INSERT], {set}}} {{{mine}, can: UPDATE, fields: "guest"}}"#),
    )
    .await;
    let upsert =
        |item| format!(r#"mutation {{ things_upsert(by: ["team", "day"], item: {{{item}}}) {{ guest }} }}"#);
    let (ann, eve) =
        (site.claiming(json!({"role": "member", "sub": "ann", "team": "north"})), site.member("eve"));

    ann.query(&upsert(r#"day: 1, source: "web""#)).await.data();

    assert_eq!(ask(&ann, &upsert(r#"day: 1, guest: "Bo""#)).await["guest"], "Bo");
    for (caller, item) in [
        (&ann, r#"day: 1, source: "x""#),
        (&eve, r#"team: "north", day: 1"#),
        (&eve, r#"team: "north", day: 2"#),
    ] {
        assert_eq!(caller.query(&upsert(item)).await.code(), "FORBIDDEN", "{item}");
    }
}

#[tokio::test]
async fn a_private_reference_cannot_be_guessed() {
    let site = things("", "").await;
    site.admin().query(&define("judges", "", "")).await.data();
    alter(
        &site.admin(),
        r#"addFields: {name: "judge", type: REFERENCE, references: "judges", private: true}"#,
    )
    .await
    .data();
    grant(&site, r#"{to: MEMBER, can: [READ, UPDATE], fields: "judge"}"#).await;
    site.admin().insert("things", json!({"_id": "a", "judge": "j2"})).await;

    for guess in ["j1", "j2"] {
        let update = format!(r#"mutation {{ things_update(id: "a", set: {{judge: "{guess}"}}) {{ _id }} }}"#);
        assert_eq!(site.member("eve").query(&update).await.code(), "NOT_FOUND");
    }
}

#[tokio::test]
async fn a_text_is_no_list_and_an_empty_one_is_no_prefix() {
    let site = things(r#"{name: "team", type: STRING}"#, "").await;
    save(
        &site.admin(),
        "things",
        [json!({"_id": "n", "team": "north"}), json!({"_id": "w", "team": "west"})],
    )
    .await;
    let grants = [r#"{notIn: {claim: "barred"}}"#, r#"{startsWith: {claim: "prefix"}}"#];
    grant(&site, &grants.map(|test| format!("{{to: MEMBER, can: READ, where: {{team: {test}}}}}")).concat())
        .await;

    let cases = [
        ("barred", json!(["north"]), "w"),
        ("barred", json!("north,south"), ""),
        ("prefix", json!("no"), "n"),
        ("prefix", json!(""), ""),
    ];
    for (claim, value, seen) in cases {
        let member = site.claiming(json!({"role": "member", "sub": "ann", claim: value}));
        assert_eq!(found(&member, "").await, seen, "{claim}: {value}");
    }
}

#[tokio::test]
async fn a_grant_that_only_sets_can_be_used_and_keeps_its_field() {
    let site = things(r#"{name: "who", type: STRING}"#, "read: ANYONE").await;
    grant(&site, r#"{to: MEMBER, can: UPDATE, fields: [], set: {who: {claim: "sub"}}}"#).await;
    site.admin().insert("things", json!({"_id": "task"})).await;

    assert_eq!(
        ask(&site.member("ann"), r#"mutation { things_update(id: "task") { who } }"#).await["who"],
        "ann"
    );
    assert_eq!(alter(&site.admin(), r#"removeFields: "who""#).await.code(), "BAD_INPUT");
    alter(&site.admin(), r#"removeFields: "who", permissions: {grants: []}"#).await.data();
}
