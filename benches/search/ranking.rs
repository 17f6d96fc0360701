//! Compares the first ten matches among Chinook's tracks with those of SQLite FTS5's `bm25`.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{SITE, rig::Rig};

const QUERIES: usize = 50;
const TRACKS: &str = r#"mutation { createCollection(input: {name: "tracks", fields: [
    {name: "name", type: STRING, searchWeight: 3}, {name: "composer", type: STRING, searchWeight: 1}
]}) { name } }"#;

/// Runs a query on the file as the table `tracks`, which is also searchable as `words`.
fn sqlite(file: &Path, query: &str) -> Result<Vec<Value>> {
    let import = format!(".import --csv '{}' tracks", file.display());
    let index = "CREATE VIRTUAL TABLE words USING fts5(Name, Composer); \
                 INSERT INTO words(rowid, Name, Composer) SELECT TrackId, Name, Composer FROM tracks";
    let output = Command::new("sqlite3").args(["-json", ":memory:", &import, index, query]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub async fn compare(rig: &Rig, file: &Path) -> Result<()> {
    let tracks = sqlite(file, "SELECT TrackId AS _id, Name AS name, Composer AS composer FROM tracks")?;
    rig.ask(SITE, TRACKS, Value::Null).await?;
    for items in tracks.chunks(1000) {
        let insert = "mutation($items: [Tracks_Input!]!) { tracks_insertMany(items: $items) { applied } }";
        rig.ask(SITE, insert, json!({"items": items})).await?;
    }
    // Words of random names, with enough matches for their order to matter.
    let (mut random, mut shares) = (StdRng::seed_from_u64(1), Vec::new());
    while shares.len() < QUERIES {
        let name = tracks.choose(&mut random).and_then(|track| track["name"].as_str()).unwrap_or_default();
        let (wanted, mode, joint) =
            [(1, "ALL", " "), (2, "ANY", " OR "), (3, "ANY", " OR ")][shares.len() % 3];
        let words = name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 2)
            .take(wanted)
            .collect_vec();
        if words.len() < wanted {
            continue;
        }
        let phrase = words.iter().map(|word| format!("\"{word}\"")).join(joint);
        let ranked = sqlite(
            file,
            &format!(
                "SELECT '' || rowid AS _id, bm25(words, 3, 1) AS score FROM words('{phrase}*') ORDER BY score"
            ),
        )?;
        if ranked.len() < 20 {
            continue;
        }
        let list = format!(
            r#"{{ found: tracks_list(search: "{}", searchMode: {mode}, first: 10) {{ nodes {{ _id }} }} }}"#,
            words.join(" ")
        );
        let ours = rig.ask(SITE, &list, Value::Null).await?["found"]["nodes"].take();
        let among = |theirs: &[Value]| {
            ours.as_array()
                .into_iter()
                .flatten()
                .filter(|our| theirs.iter().any(|it| it["_id"] == our["_id"]))
                .count()
        };
        let with_ties = ranked.partition_point(|it| it["score"].as_f64() <= ranked[9]["score"].as_f64());
        shares.push([among(&ranked[..10]), among(&ranked[..with_ties])]);
    }
    let [strictly, with_ties] =
        [0, 1].map(|at| shares.iter().map(|share| share[at]).sum::<usize>() * 10 / QUERIES);
    println!(
        "Of the first ten for {QUERIES} queries, {strictly}% are among FTS5's, and {with_ties}% if its ties count."
    );
    ensure!(strictly > 50, "they do not mostly agree");
    Ok(())
}
