use allot_store::Result;
use itertools::Itertools;
use serde_json::json;

use super::{berlin, source};
use crate::files::events::{Batch, EventColumns, EventFile};
use crate::files::read::{ReadOptions, Table};

fn batches(file: &str, columns: EventColumns) -> Result<Vec<Batch>> {
    let table = Table::open(source(file.as_bytes()), ReadOptions::default())?;
    let mut batches = Vec::new();
    EventFile::survey(table, "sales", &columns, &berlin())?.batches(|batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok(batches)
}

fn timed() -> EventColumns {
    EventColumns { at: "at".into(), ..Default::default() }
}

#[test]
fn a_row_is_an_event_without_its_empty_cells() {
    let [user, value, count, id] = ["who", "Unit price", "n", "id"].map(|column| Some(column.to_owned()));
    let columns = EventColumns { user, value, count, id, segments: vec!["zip".into()], ..timed() };
    let file = "AT;who;unit_price;n;id;zip\n25.10.2026 12:00;17850.0;2,55;3;a;007\n2026-10-24T12:00Z;;;;;\n";
    let expected = [
        json!({"metric": "sales", "at": "2026-10-25T11:00:00.000Z", "user": "17850", "value": "2.55", "count": 3, "id": "a", "segments": {"zip": "007"}}),
        json!({"metric": "sales", "at": "2026-10-24T12:00:00.000Z", "segments": {}}),
    ];
    assert_eq!(batches(file, columns).unwrap()[0].events, expected);
}

#[test]
fn batch_ids_follow_the_cells_of_the_whole_file() {
    let ids =
        |file: &str| batches(file, timed()).unwrap().into_iter().map(|batch| batch.batch_id).collect_vec();
    let file = format!("at,what\n{}", "2026-01-01,tea\n".repeat(2001));
    let first = ids(&file);

    assert_eq!(first.iter().unique().count(), 3);
    assert_eq!(ids(&file.replace(',', ";").replace('\n', "\r\n")), first);
    assert!(ids(&format!("{file}2026-01-02,tea\n")).iter().all(|id| !first.contains(id)));
}

#[test]
fn a_row_needs_a_time() {
    for (file, fault) in [
        ("at,a\n2026-01-01,x\n,y\n", "Row 3 has no time"),
        ("at,a\n45000,x\n", "row 2, column \"at\", is not a time"),
    ] {
        let message = batches(file, timed()).err().unwrap().message;
        assert!(message.contains(fault), "{message}");
    }
}
