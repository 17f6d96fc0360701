//! The Chinook sample shop (Luis Rocha, MIT), imported as the README says and asked known questions.

use serde_json::json;

use super::ask;
use crate::app::{TestApp, real_data};

const FILES: [(&str, &str, u32, &[&str]); 11] = [
    ("Artist", "artists", 275, &[]),
    ("Album", "albums", 347, &["ArtistId=reference:artists"]),
    ("Genre", "genres", 25, &[]),
    ("MediaType", "mediaTypes", 5, &[]),
    ("Track", "tracks", 3503, &["AlbumId=reference:albums", "UnitPrice=decimal"]),
    ("Employee", "employees", 8, &["ReportsTo=reference:employees"]),
    ("Customer", "customers", 59, &[]),
    ("Invoice", "invoices", 412, &["CustomerId=reference:customers", "Total=decimal"]),
    ("InvoiceLine", "lines", 2240, &["InvoiceId=reference:invoices", "TrackId=reference:tracks"]),
    ("Playlist", "playlists", 18, &[]),
    ("PlaylistTrack", "entries", 8715, &["PlaylistId=reference:playlists", "TrackId=reference:tracks"]),
];

#[tokio::test]
async fn chinook_gives_its_known_answers() {
    let Some(directory) = real_data("chinook") else { return };
    let site = TestApp::shared().await.site().await;
    let admin = site.admin();
    let count =
        async |list: &str| ask(&admin, &format!("{{ {list} {{ totalCount }} }}")).await["totalCount"].clone();
    for (table, collection, rows, fields) in FILES {
        let (file, id) = (directory.join(format!("{table}.csv")), format!("{table}Id"));
        let mut arguments =
            vec!["import", file.to_str().unwrap(), "--site", &site.id, "--collection", collection];
        arguments.extend(["--id", &id].into_iter().filter(|_| table != "PlaylistTrack"));
        arguments.extend(fields.iter().flat_map(|field| ["--field", field]));
        site.app.command(&arguments).await.output();
        assert_eq!(count(&format!("{collection}_list")).await, rows, "{table}");
    }

    for (list, expected) in [
        (r#"tracks_list(filter: {AlbumId: {ArtistId: {Name: {eq: "AC/DC"}}}})"#, 18),
        (r#"albums_list(filter: {ArtistId: {Name: {eq: "Iron Maiden"}}})"#, 21),
        ("tracks_list(filter: {Composer: {isNull: true}})", 977),
        (r#"tracks_list(filter: {Name: {contains: "love"}})"#, 114),
        (r#"tracks_list(filter: {Name: {contains: "É"}})"#, 2726),
        (r#"tracks_list(filter: {Name: {contains: "("}})"#, 173),
        (r#"customers_list(filter: {PostalCode: {startsWith: "0"}})"#, 6),
    ] {
        assert_eq!(count(list).await, expected, "{list}");
    }
    let questions = r#"{
        longest: tracks_list(orderBy: {Milliseconds: DESC}, first: 2) { nodes { Name Milliseconds } }
        countries: invoices_aggregate(groupBy: "BillingCountry", first: 3, orderBy: {by: SUM, field: "Total", direction: DESC}) {
            key count sum(field: "Total") }
        all: invoices_aggregate { count sum(field: "Total") } }"#;
    let country = |name, count, sum| json!({"key": {"BillingCountry": name}, "count": count, "sum": sum});
    let answers = json!({
        "longest": {"nodes": [
            {"Name": "Occupation / Precipice", "Milliseconds": 5286953},
            {"Name": "Through a Looking Glass", "Milliseconds": 5088838},
        ]},
        "countries": [country("USA", 91, "523.06"), country("Canada", 56, "303.96"), country("France", 35, "195.1")],
        "all": [{"count": 412, "sum": "2328.6"}],
    });
    assert_eq!(admin.query(questions).await.data(), answers);
}
