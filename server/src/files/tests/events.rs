use allot_store::Result;
use allot_store::metrics::{ClearedRows, FileNote};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp, civil::date};
use serde_json::json;

use super::{berlin, source};
use crate::files::events::{Batch, EventColumns, EventFile, Known, Next};
use crate::files::read::{ReadOptions, Table};

const DAY: SignedDuration = SignedDuration::from_hours(24);

fn survey(file: &str, columns: EventColumns) -> Result<EventFile> {
    EventFile::survey(
        Table::open(source(file.as_bytes()), ReadOptions::default())?,
        "sales",
        &columns,
        &berlin(),
    )
}

/// Sends the file's next run on this day, and leaves it unfinished in the note.
fn run(file: &EventFile, note: &mut FileNote, day: i32) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    match file.next(Known { note, now: Timestamp::UNIX_EPOCH + DAY * day, append: false })? {
        Next::Nothing => {}
        Next::Begin(begun, new) => {
            *note = FileNote { run: Some(new), ..*begun };
            return run(file, note, day);
        }
        Next::Send(run) => file.batches(note, &run, |batch| {
            batches.push(batch);
            Ok(())
        })?,
    }
    Ok(batches)
}

fn finish(note: &mut FileNote) {
    note.done = note.run.take().unwrap().up_to;
}

fn batches(file: &str, columns: EventColumns) -> Result<Vec<Batch>> {
    run(&survey(file, columns)?, &mut FileNote::default(), 0)
}

/// The rows that the next run of a log sends, which has a row for each of these days of January.
fn rows(days: &[u8], note: &mut FileNote, day: i32) -> Result<Vec<u64>> {
    let log = format!("at,what\n{}", days.iter().map(|day| format!("2026-01-{day:02} 00:30,tea\n")).join(""));
    Ok(run(&survey(&log, timed())?, note, day)?.into_iter().flat_map(|batch| batch.rows).collect())
}

#[test]
fn only_new_rows_are_sent_however_much_later() {
    let note = &mut FileNote::default();
    assert_eq!(rows(&[1, 1], note, 0).unwrap(), [2, 3]);
    finish(note);

    assert!(rows(&[1, 1], note, 400).unwrap().is_empty());
    for other in [&[1, 2, 3][..], &[1]] {
        assert!(rows(other, note, 400).unwrap_err().message.contains("--append"));
    }
    assert_eq!(rows(&[1, 1, 1, 2], note, 400).unwrap(), [4, 5]);
}

#[test]
fn an_interrupted_run_is_repeated_as_it_was_while_its_ids_are_known() {
    let note = &mut FileNote::default();
    rows(&[1, 2], note, 0).unwrap();

    assert!(rows(&[1, 2, 3], note, 7).unwrap_err().message.contains("interrupted"));
    assert_eq!(rows(&[1, 2, 3], note, 6).unwrap(), [2, 3]);
    finish(note);
    assert_eq!(rows(&[1, 2, 3], note, 6).unwrap(), [4]);
}

#[test]
fn a_cleared_row_is_sent_by_one_run_only() {
    let (note, second) = (&mut FileNote::default(), date(2026, 1, 2));
    rows(&[1, 2, 3], note, 0).unwrap();
    note.cleared.push(ClearedRows { rows: 3, days: allot_model::DayRange { from: second, to: second } });

    assert_eq!(rows(&[1, 2, 3, 2], note, 1).unwrap(), [2, 4]);
    finish(note);
    assert_eq!(rows(&[1, 2, 3, 2], note, 1).unwrap(), [3, 5]);
    finish(note);
    assert!(rows(&[1, 2, 3, 2], note, 1).unwrap().is_empty());
}

/// Why a file would be refused on a day, after another was recorded on day 0.
fn refusal_after(recorded: &EventFile, file: &EventFile, day: i32) -> Option<String> {
    let events = |file: &EventFile| {
        let note = &mut FileNote::default();
        run(file, note, 0).unwrap();
        file.events_of(note, note.run.as_ref().unwrap())
    };
    let ids_since = recorded.has_ids.then_some(Timestamp::UNIX_EPOCH);
    let note = &FileNote {
        sample: events(recorded).sample("another", recorded.part_names()),
        ids_since,
        ..FileNote::default()
    };
    let known = Known { note, now: Timestamp::UNIX_EPOCH + DAY * day, append: false };
    file.check_against(&events(file), known).err().map(|error| error.message)
}

#[test]
fn ids_tell_rows_apart_for_seven_days() {
    let log = |id| survey("at,n\n2026-01-01,1\n", EventColumns { id, ..timed() }).unwrap();
    let (with_ids, without) = (log(Some("n".into())), log(None));

    assert_eq!(refusal_after(&with_ids, &with_ids, 6), None);
    assert!(
        refusal_after(&with_ids, &with_ids, 7).is_some() && refusal_after(&without, &without, 0).is_some()
    );
}

#[test]
fn any_overlap_is_found_and_another_log_of_the_same_time_is_none() {
    let log = |minutes: &mut dyn Iterator<Item = i64>, server: &str| {
        let row = |minute| format!("{},{server}\n", Timestamp::from_second(minute * 60).unwrap());
        let columns = EventColumns { segments: vec!["server".into()], ..timed() };
        survey(&format!("at,server\n{}", minutes.map(row).collect::<String>()), columns).unwrap()
    };
    let recorded = log(&mut (1000..4000), "a");
    let overlapping: [&mut dyn Iterator<Item = i64>; 6] = [
        &mut (3999..5000),
        &mut (0..1500),
        &mut (0..5000),
        &mut (2000..2500).rev(),
        &mut (1100..3900).step_by(10),
        &mut (2000..2001),
    ];
    for (case, minutes) in overlapping.into_iter().enumerate() {
        assert!(refusal_after(&recorded, &log(minutes, "a"), 0).is_some(), "case {case}");
    }
    for (mut minutes, server) in [(4000..5000, "a"), (1000..4000, "b"), (3999..5000, "b")] {
        assert_eq!(refusal_after(&recorded, &log(&mut minutes, server), 0), None);
    }
}

#[test]
fn other_options_hide_no_overlap_and_a_rotated_log_is_none() {
    let log = |rows: &str, segments: &[&str], id: Option<&str>| {
        let rows = rows.split(' ').map(|row| format!("2026-01-01T10:00:0{row},x\n")).join("");
        let (segments, id) = (segments.iter().map(|name| name.to_string()).collect(), id.map(String::from));
        survey(&format!("at,path,more\n{rows}"), EventColumns { segments, id, ..timed() }).unwrap()
    };
    let (rows, both) = ("1,a 1,a 2,a 2,b", ["path", "more"]);
    let recorded = log(rows, &both, None);

    for same in
        [log(rows, &["more", "path"], None), log(rows, &["path"], None), log(rows, &both, Some("path"))]
    {
        assert!(refusal_after(&recorded, &same, 0).is_some());
    }
    assert!(refusal_after(&recorded, &log("2,a 2,b 3,a 3,a", &both, None), 0).is_some());
    assert_eq!(refusal_after(&recorded, &log("2,a 2,c 3,a 3,a", &both, None), 0), None);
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
