//! A year of a real shop's invoice lines, against answers that were computed from the file by other means.

use serde_json::json;

use super::{PATIENT, ask, define, folded};
use crate::app::{TestApp, real_data};

/// For each month from December 2010, its new customers, and how many of them bought in each later month.
const RETENTION: [&[u32]; 13] = [
    &[948, 362, 317, 367, 341, 376, 360, 336, 336, 374, 354, 474, 260],
    &[421, 101, 119, 102, 138, 126, 110, 108, 131, 146, 155, 63],
    &[380, 94, 73, 106, 102, 94, 97, 107, 98, 119, 35],
    &[440, 84, 112, 96, 102, 78, 116, 105, 127, 39],
    &[299, 68, 66, 63, 62, 71, 69, 78, 25],
    &[279, 66, 48, 48, 60, 68, 74, 29],
    &[235, 49, 44, 64, 58, 79, 24],
    &[191, 40, 39, 44, 52, 22],
    &[167, 42, 42, 42, 23],
    &[298, 89, 97, 36],
    &[352, 93, 46],
    &[321, 43],
    &[41],
];

#[tokio::test]
async fn a_year_of_invoice_lines_gives_the_known_answers() {
    let Some(file) = real_data("retail/online-retail.csv.gz") else { return };
    let app = TestApp::start_with(&PATIENT).await;
    let site = app.site_from(json!({"timeZone": "Europe/London"})).await;
    let admin = site.admin();
    define(&admin, r#"segments: ["Country", "StockCode"], usersBy: ["Country"]"#).await;
    let columns =
        "--at InvoiceDate --user CustomerID --value UnitPrice --segment Country --segment StockCode";
    let record = ["record", file.to_str().unwrap(), "--site", &site.id, "--metric", "m"];
    app.command(&record.into_iter().chain(columns.split(' ')).collect::<Vec<_>>()).await.output();
    folded(&app).await;

    let all = r#"from: "2010-12-01", to: "2011-12-09""#;
    let autumn = r#"from: "2011-10-15", to: "2011-11-13""#;
    let long_day = r#"from: "2011-10-30", to: "2011-10-30""#;
    for (range, count, sum, users) in [
        (all, 541_909, "2498803.974", 4_372),
        (autumn, 65_358, "281535.98", 1_519),
        (&format!(r#"{autumn}, where: {{Country: "Germany"}}"#), 994, "5270.42", 35),
        (long_day, 2_907, "7547.44", 88),
    ] {
        let metric = ask(&admin, range, "total { count sum users }").await;
        assert_eq!(metric["total"], json!({"count": count, "sum": sum, "users": users}), "{range}");
    }

    let fields = r#"total { min max }
        weeks: series(interval: WEEK) { label count sum users }
        countries: breakdown(segment: "Country", first: 3) { distinct rows { value count } }
        codes: breakdown(segment: "StockCode", first: 3) { distinct rows { value count } }"#;
    let year = ask(&admin, all, fields).await;
    let top = |distinct: u32, rows: [(&str, u32); 3]| json!({"distinct": distinct, "rows": rows.map(|(value, count)| json!({"value": value, "count": count}))});
    assert_eq!(year["total"], json!({"min": "-11062.06", "max": "38970"}));
    assert_eq!(
        year["weeks"][5],
        json!({"label": "2011-W01", "count": 7_670, "sum": "60913.67", "users": 236})
    );
    assert_eq!(
        year["countries"],
        top(38, [("United Kingdom", 495_478), ("Germany", 9_495), ("France", 8_557)])
    );
    assert_eq!(year["codes"], top(4_070, [("85123A", 2_313), ("22423", 2_203), ("85099B", 2_159)]));

    let neighbours = format!(r#"{all}, filter: {{segment: "Country", in: ["Germany", "France"]}}"#);
    assert_eq!(
        ask(&admin, &neighbours, "total { count users }").await["total"],
        json!({"count": 18052, "users": 182})
    );
    let cohorts =
        format!(r#"{{ retention(start: {{metric: "m"}}, interval: MONTH, {all}) {{ users returned }} }}"#);
    let expected = RETENTION.map(|users| json!({"users": users[0], "returned": users[1..]}));
    assert_eq!(admin.query(&cohorts).await.data()["retention"], json!(expected));

    let days = ask(&admin, autumn, "series { users }").await;
    assert_eq!(
        days["series"].as_array().unwrap().iter().filter_map(|day| day["users"].as_u64()).sum::<u64>(),
        2_123
    );

    let hours = ask(&admin, long_day, "series(interval: HOUR) { label count }").await;
    assert_eq!(hours["series"].as_array().unwrap().len(), 25);
    assert_eq!(hours["series"][13], json!({"label": "2011-10-30T12:00+00:00", "count": 574}));
}
