//! Public files, whose right answers were computed apart from Allot.

use std::path::Path;

use super::count;
use crate::app::{Outcome, Site, TestApp, real_data};

async fn import(site: &Site, file: &Path, collection: &str, options: &str) -> Outcome {
    let command = ["import", file.to_str().unwrap(), "--site", &site.id, "--collection", collection];
    site.app.command(&command.into_iter().chain(options.split_whitespace()).collect::<Vec<_>>()).await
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
