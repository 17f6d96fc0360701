//! How fast files go in and out, and in how much memory: `cargo bench --bench files [-- --rows N]`.
//!
//! It runs its own MongoDB and server on loopback, and times the commands as a user runs them. `ALLOT_BIN`
//! names another build of `allot`. If `ALLOT_TEST_DATA` has the retail file, that is recorded too.

#[path = "../rig.rs"]
pub mod rig;
#[path = "../shop.rs"]
pub mod shop;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use tokio::process::Command;

use self::{rig::peak_megabytes, shop::Shop};

const RETAIL_ROWS: u64 = 541_909;
const HEADER: [&str; 8] = ["id", "placed", "customer", "product", "quantity", "price", "paid", "country"];
const COUNTRIES: [&str; 4] = ["Germany", "France", "United Kingdom", "Österreich"];
/// The aims, in rows a second over existing items, and in megabytes for a workbook.
const UNCHANGED_RATE: f64 = 15_000.0;
const CHANGED_RATE: f64 = 5_000.0;
const WORKBOOK_MEGABYTES: u64 = 300;

#[derive(Parser)]
struct Arguments {
    /// Rows of the generated file
    #[arg(long, default_value_t = 1_000_000)]
    rows: u64,
    /// `cargo test --all-targets` runs this too, without the flag.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { rows, bench: true } = Arguments::parse() else { return Ok(()) };
    let directory = tempfile::tempdir()?;
    let (orders, export) = (directory.path().join("orders.csv"), directory.path().join("export"));
    let (repriced, workbook) = (directory.path().join("repriced.csv"), directory.path().join("orders.xlsx"));
    generate(&orders, rows, 0)?;
    generate(&repriced, rows, 1)?;
    generate_workbook(&workbook, rows / 5)?;
    println!("\nThe file has 8 columns and {} MB.\n", fs::metadata(&orders)?.len() / 1_000_000);
    println!("| job | rows | s | rows a second | client's peak, MB | server's peak so far, MB |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");

    // Counting the items afterwards may take longer than a request is usually given.
    let shop = Shop::start(&["--max-request-ms", "60000"]).await?;
    let command = |arguments: &str| {
        let mut command = shop.client();
        command.args(arguments.split(' ')).args(["--site", "shop"]);
        command
    };
    let mut misses = Vec::new();
    let cost =
        time(&shop, "import a workbook", rows / 5, command("import --collection sheet").arg(&workbook))
            .await?;
    expect_orders(&shop, "sheet", rows / 5, 1).await?;
    misses.extend((cost.megabytes >= WORKBOOK_MEGABYTES).then_some("import a workbook"));
    let imports = [
        ("import CSV", &orders, 1, 0.0),
        ("import it again, unchanged", &orders, 1, UNCHANGED_RATE),
        ("import it with every price changed", &repriced, 2, CHANGED_RATE),
    ];
    for (job, file, revision, aim) in imports {
        let cost = time(&shop, job, rows, command("import --collection orders").arg(file)).await?;
        expect_orders(&shop, "orders", rows, revision).await?;
        misses.extend((cost.rate < aim).then_some(job));
    }
    for (format, header_lines) in [("csv", 1), ("jsonl", 0)] {
        let mut exporting = command(&format!("export --collection orders --format {format}"));
        time(&shop, &format!("export as {format}"), rows, exporting.stdout(File::create(&export)?)).await?;
        let lines = BufReader::new(File::open(&export)?).lines().count() as u64;
        ensure!(lines == rows + header_lines, "the export has {lines} lines");
    }
    time(&shop, "import that JSON Lines", rows, command("import --collection copies").arg(&export)).await?;
    expect_orders(&shop, "copies", rows, 1).await?;

    let record = "record --metric orders --at placed --user customer --value price --segment country";
    time(&shop, "record the CSV", rows, command(record).arg(&orders)).await?;
    expect_events(&shop, "orders", 2024, rows).await?;

    if let Some(data) = std::env::var_os("ALLOT_TEST_DATA") {
        let record = "record --metric retail --at InvoiceDate --user CustomerID --value UnitPrice \
                      --segment Country --segment StockCode";
        let file = Path::new(&data).join("retail/online-retail.csv.gz");
        time(&shop, "record Online Retail", RETAIL_ROWS, command(record).arg(file)).await?;
        expect_events(&shop, "retail", 2010, RETAIL_ROWS).await?;
    }
    ensure!(misses.is_empty(), "these missed their aims: {}", misses.join("; "));
    Ok(())
}

/// A year of orders, with a column of each common type. `surcharge` is added to each price.
fn generate(path: &Path, rows: u64, surcharge: u64) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{}", HEADER.join(","))?;
    for row in 0..rows {
        writeln!(
            file,
            "{row},{},c{},\"Tea tin no. {}, large\",{},{}.{:02},{},{}",
            placed(row, rows),
            row * 7 % 50_000,
            row % 4000,
            quantity(row),
            row % 200 + surcharge,
            row % 100,
            row % 5 > 0,
            COUNTRIES[row as usize % 4],
        )?;
    }
    Ok(file.flush()?)
}

/// The same columns. Each row has a text of its own, since a workbook's texts are all in memory.
fn generate_workbook(path: &Path, rows: u64) -> Result<()> {
    let (mut workbook, time) = (Workbook::new(), Format::new().set_num_format("yyyy-mm-dd hh:mm"));
    let sheet = workbook.add_worksheet().write_row(0, 0, HEADER)?;
    for (row, at) in (0..rows).zip(1..) {
        sheet.write(at, 0, row)?.write_with_format(
            at,
            1,
            ExcelDateTime::parse_from_str(&placed(row, rows))?,
            &time,
        )?;
        sheet.write_row(at, 2, [format!("c{}", row * 7 % 50_000), format!("Tea tin no. {row}, large")])?;
        sheet.write(at, 4, quantity(row))?.write(at, 5, (row % 20_000) as f64 / 100.0)?;
        sheet.write(at, 6, row % 5 > 0)?.write(at, 7, COUNTRIES[row as usize % 4])?;
    }
    Ok(workbook.save(path)?)
}

fn placed(row: u64, rows: u64) -> String {
    format!("2024-{:02}-{:02} {:02}:{:02}", 1 + row * 12 / rows, 1 + row % 28, row % 24, row % 60)
}

fn quantity(row: u64) -> u64 {
    1 + row % 9
}

struct Cost {
    /// Rows a second.
    rate: f64,
    /// The client's peak or the server's, whichever is more.
    megabytes: u64,
}

/// Runs a command, and prints its line of the table. The server's peak includes that of a process that it starts.
async fn time(shop: &Shop, job: &str, rows: u64, command: &mut Command) -> Result<Cost> {
    let (began, mut child) = (Instant::now(), command.spawn()?);
    let (id, mut client, mut helper) = (child.id().context("the command has no id")?, 0, 0);
    let status = loop {
        // A process that has ended reports no memory, so the last reading before that stands.
        client = peak_megabytes(id).unwrap_or(client);
        helper =
            helper.max(shop.server_children().into_iter().filter_map(|id| peak_megabytes(id).ok()).sum());
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(50), child.wait()).await {
            break status?;
        }
    };
    ensure!(status.success(), "{job} failed");
    let (seconds, server) = (began.elapsed().as_secs_f64(), shop.server_peak_megabytes()? + helper);
    let rate = rows as f64 / seconds;
    println!("| {job} | {rows} | {seconds:.1} | {rate:.0} | {client} | {server} |");
    Ok(Cost { rate, megabytes: client.max(server) })
}

async fn expect_orders(shop: &Shop, collection: &str, rows: u64, revision: u64) -> Result<()> {
    let last = rows - 1;
    let query = format!(
        r#"{{ all: {collection}_list(filter: {{_revision: {{eq: {revision}}}}}) {{ totalCount }}
              last: {collection}_get(id: "{last}") {{ quantity }} }}"#
    );
    let answer = shop.ask(&query).await?;
    ensure!(
        answer["all"]["totalCount"] == rows && answer["last"]["quantity"] == quantity(last),
        "wrong: {answer}"
    );
    Ok(())
}

async fn expect_events(shop: &Shop, metric: &str, first_year: u16, rows: u64) -> Result<()> {
    let range = format!(r#"from: "{first_year}-01-01", to: "{}-12-31""#, first_year + 1);
    let answer =
        shop.ask(&format!(r#"{{ metric(name: "{metric}", {range}) {{ total {{ count }} }} }}"#)).await?;
    ensure!(answer["metric"]["total"]["count"] == rows, "wrong: {answer}");
    Ok(())
}
