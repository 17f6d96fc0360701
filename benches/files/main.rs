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
use tokio::process::Command;

use self::{rig::peak_megabytes, shop::Shop};

const RETAIL_ROWS: u64 = 541_909;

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
    generate(&orders, rows)?;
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
    for job in ["import CSV", "import it again, replacing each item"] {
        time(&shop, job, rows, command("import --collection orders").arg(&orders)).await?;
        expect_orders(&shop, "orders", rows).await?;
    }
    for (format, header_lines) in [("csv", 1), ("jsonl", 0)] {
        let mut exporting = command(&format!("export --collection orders --format {format}"));
        time(&shop, &format!("export as {format}"), rows, exporting.stdout(File::create(&export)?)).await?;
        let lines = BufReader::new(File::open(&export)?).lines().count() as u64;
        ensure!(lines == rows + header_lines, "the export has {lines} lines");
    }
    time(&shop, "import that JSON Lines", rows, command("import --collection copies").arg(&export)).await?;
    expect_orders(&shop, "copies", rows).await?;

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
    Ok(())
}

/// A year of orders, with a column of each common type.
fn generate(path: &Path, rows: u64) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "id,placed,customer,product,quantity,price,paid,country")?;
    for row in 0..rows {
        let (month, day, hour, minute) = (1 + row * 12 / rows, 1 + row % 28, row % 24, row % 60);
        let country = ["Germany", "France", "United Kingdom", "Österreich"][row as usize % 4];
        writeln!(
            file,
            "{row},2024-{month:02}-{day:02} {hour:02}:{minute:02},c{},\"Tea tin no. {}, large\",{},{}.{:02},{},{country}",
            row * 7 % 50_000,
            row % 4000,
            quantity(row),
            row % 200,
            row % 100,
            row % 5 > 0,
        )?;
    }
    Ok(file.flush()?)
}

fn quantity(row: u64) -> u64 {
    1 + row % 9
}

/// Runs a command, and prints its line of the table.
async fn time(shop: &Shop, job: &str, rows: u64, command: &mut Command) -> Result<()> {
    let (began, mut child) = (Instant::now(), command.spawn()?);
    let (id, mut client) = (child.id().context("the command has no id")?, 0);
    let status = loop {
        // A process that has ended reports no memory, so the last reading before that stands.
        client = peak_megabytes(id).unwrap_or(client);
        if let Ok(status) = tokio::time::timeout(Duration::from_millis(20), child.wait()).await {
            break status?;
        }
    };
    ensure!(status.success(), "{job} failed");
    let (seconds, server) = (began.elapsed().as_secs_f64(), shop.server_peak_megabytes()?);
    println!("| {job} | {rows} | {seconds:.1} | {:.0} | {client} | {server} |", rows as f64 / seconds);
    Ok(())
}

async fn expect_orders(shop: &Shop, collection: &str, rows: u64) -> Result<()> {
    let last = rows - 1;
    let query = format!(
        r#"{{ all: {collection}_list {{ totalCount }} last: {collection}_get(id: "{last}") {{ quantity }} }}"#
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
