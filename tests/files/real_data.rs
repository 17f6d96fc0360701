//! Public files, whose right answers were computed apart from Allot.

use std::path::Path;

use serde_json::json;

use super::count;
use crate::app::{Outcome, Site, TestApp, real_data};

async fn import(site: &Site, file: &Path, collection: &str, options: &str) -> Outcome {
    let command = ["import", file.to_str().unwrap(), "--site", &site.id, "--collection", collection];
    site.app.command(&command.into_iter().chain(options.split_whitespace()).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn chinook_is_imported_with_its_references() {
    let Some(directory) = real_data("chinook") else { return };
    let site = TestApp::shared().await.site().await;
    let tables = [
        ("Artist", "artists", 275, "--id ArtistId"),
        ("Album", "albums", 347, "--id AlbumId --field ArtistId=reference:artists"),
        ("Genre", "genres", 25, "--id GenreId"),
        ("MediaType", "media", 5, "--id MediaTypeId"),
        ("Track", "tracks", 3503, "--id TrackId --field AlbumId=reference:albums --field UnitPrice=decimal"),
        ("Employee", "employees", 8, "--id EmployeeId --field ReportsTo=reference:employees"),
        ("Customer", "customers", 59, "--id CustomerId --field SupportRepId=reference:employees"),
        ("Invoice", "invoices", 412, "--id InvoiceId --field CustomerId=reference:customers"),
        ("InvoiceLine", "lines", 2240, "--id InvoiceLineId"),
        ("Playlist", "playlists", 18, "--id PlaylistId"),
        ("PlaylistTrack", "entries", 8715, "--field TrackId=reference:tracks"),
    ];
    for (table, collection, rows, options) in tables {
        import(&site, &directory.join(format!("{table}.csv")), collection, options).await.output();
        assert_eq!(count(&site.admin(), collection).await, rows, "{table}");
    }

    let questions = r#"{
        acdc: tracks_list(filter: {AlbumId: {ArtistId: {Name: {eq: "AC/DC"}}}}) { totalCount }
        anonymous: tracks_list(filter: {Composer: {isNull: true}}) { totalCount }
        longest: tracks_list(orderBy: {Milliseconds: DESC}, first: 1) { nodes { Name Milliseconds } }
        accented: tracks_list(filter: {Name: {contains: "É"}}) { totalCount }
        zeros: customers_list(filter: {PostalCode: {startsWith: "0"}}) { totalCount }
        sales: invoices_aggregate { sum(field: "Total") }
    }"#;
    let answers = json!({
        "acdc": {"totalCount": 18},
        "anonymous": {"totalCount": 977},
        "longest": {"nodes": [{"Name": "Occupation / Precipice", "Milliseconds": 5286953}]},
        "accented": {"totalCount": 49},
        "zeros": {"totalCount": 6},
        "sales": [{"sum": "2328.6"}],
    });
    assert_eq!(site.admin().query(questions).await.data(), answers);
}

#[tokio::test]
async fn spreadsheets_import_with_the_options_that_allot_suggests() {
    let Some(directory) = real_data("spreadsheets") else { return };
    let site = TestApp::shared().await.site().await;
    let sheets = [
        ("movies", 1794, "--null '#N/A'", "domgross_2013 int \"domgross_2013$\""),
        ("avengers", 173, "--encoding windows-1252", "Name_Alias string \"Name/Alias\""),
        ("StarWars", 1186, "--encoding windows-1252", "Han_Solo string"),
    ];
    for (name, rows, option, field) in sheets {
        let file = directory.join(format!("{name}.csv"));
        let advice = import(&site, &file, name, "--dry-run").await.stderr;
        assert!(advice.contains(option), "{advice}");

        let imported = import(&site, &file, name, &option.replace('\'', "")).await;

        let report = imported.output().split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(report.contains(field), "{report}");
        assert_eq!(count(&site.admin(), name).await, rows);
    }
}
