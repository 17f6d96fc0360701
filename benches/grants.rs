//! What a page costs under a grant, beside one that anyone may read: `cargo bench --bench grants`.
//!
//! It runs its own MongoDB and server on loopback. `ALLOT_BIN` names another build of the server.

pub mod rig;

use anyhow::{Result, ensure};
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use self::rig::Rig;

const SITE: &str = "marinas";
const TEAMS: &str = r#"mutation {
    teams: createCollection(input: {name: "Teams", fields: [], permissions: {read: ANYONE}}) { name }
    seats: createCollection(input: {name: "Seats", fields: [
        {name: "team", type: REFERENCE, references: "Teams", reverse: "seats"}, {name: "member", type: STRING, index: SORTED}
    ]}) { name }
}"#;
/// Each collection with its permissions, its list's filter, and the most that it should cost beside the first.
const WAYS: [(&str, &str, &str, f64); 3] = [
    ("Anyone", "read: ANYONE", r#"filter: {team: {_id: {eq: "0"}}}"#, 1.0),
    ("Claim", r#"grants: {to: MEMBER, can: READ, where: {team: {_id: {in: {claim: "teams"}}}}}"#, "", 1.2),
    (
        "Seat",
        r#"grants: {to: MEMBER, can: READ, where: {team: {seats: {member: {eq: {claim: "sub"}}}}}}"#,
        "",
        2.0,
    ),
];
const ITEMS_IN_TEAM: u64 = 100;
const CALLS: u32 = 300;
const ROUNDS: u32 = 8;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 1000)]
    teams: u64,
    /// `cargo test --all-targets` runs this too, without the flag.
    #[arg(long, hide = true)]
    bench: bool,
}

async fn fill(rig: &Rig, name: &str, count: u64, item: impl Fn(u64) -> Value) -> Result<()> {
    let insert =
        format!("mutation($items: [{name}_Input!]!) {{ {name}_insertMany(items: $items) {{ applied }} }}");
    for first in (0..count).step_by(1000) {
        rig.ask(SITE, &insert, json!({"items": Vec::from_iter((first..count.min(first + 1000)).map(&item))}))
            .await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { teams, bench: true } = Arguments::parse() else { return Ok(()) };
    let rig = Rig::start(&["--open-pools", "1", rig::UNCACHED]).await?;
    rig.operate("mutation($id: ID!) { createSite(input: {id: $id}) { id } }", json!({"id": SITE})).await?;
    rig.ask(SITE, TEAMS, Value::Null).await?;
    fill(&rig, "Teams", teams, |n| json!({"_id": n})).await?;
    fill(&rig, "Seats", 5 * teams, |n| json!({"team": n % teams, "member": format!("m{n}")})).await?;
    for (name, permissions, ..) in WAYS {
        let fields = r#"{name: "team", type: REFERENCE, references: "Teams"}, {name: "guest", type: STRING}"#;
        let input = format!("{{name: {name:?}, fields: [{fields}], permissions: {{{permissions}}}}}");
        rig.ask(SITE, &format!("mutation {{ createCollection(input: {input}) {{ name }} }}"), Value::Null)
            .await?;
        fill(
            &rig,
            name,
            ITEMS_IN_TEAM * teams,
            |n| json!({"team": n / ITEMS_IN_TEAM, "guest": format!("Guest {n}")}),
        )
        .await?;
    }
    let (http, token) = (
        rig::http_client()?,
        rig.token(json!({"site": SITE, "role": "member", "sub": "m0", "teams": ["0"]}))?,
    );
    let cpu = async || anyhow::Ok(rig.server_cpu()? + rig.mongod_cpu().await?);
    let mut micros = [0.0; 3];
    for (_, at) in itertools::iproduct!(0..ROUNDS, 0..WAYS.len()) {
        let (name, _, filter, _) = WAYS[at];
        let body = rig::body(
            &format!("{{ page: {name}_list(first: 20, {filter}) {{ nodes {{ _id guest }} }} }}"),
            json!({}),
        );
        let call = async |_| {
            let answer = rig::data(&rig::post(&http, rig.site_address, &token, body.clone()).await?)?;
            ensure!(answer["page"]["nodes"][0]["guest"] == "Guest 99", "wrong: {answer}");
            Ok(())
        };
        let before = cpu().await?;
        stream::iter(0..CALLS).map(call).buffer_unordered(16).try_collect::<()>().await?;
        micros[at] += (cpu().await? - before).as_secs_f64() * 1e6 / f64::from(CALLS * ROUNDS);
    }
    println!("\n| read by | CPU, µs | ratio |\n| --- | ---: | ---: |");
    WAYS.iter()
        .zip(micros)
        .for_each(|((name, ..), cost)| println!("| {name} | {cost:.0} | {:.2} |", cost / micros[0]));
    ensure!(
        WAYS.iter().zip(micros).all(|((.., aim), cost)| cost <= aim * micros[0]),
        "a grant costs more than its aim"
    );
    Ok(())
}
