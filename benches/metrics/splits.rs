//! MongoDB's work for a month in 64 documents, as the server wrote them, and for the same bytes in one.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bson::{Binary, Bson, Document, RawDocumentBuf, doc, spec::BinarySubtype};
use futures::TryStreamExt;
use mongodb::{Collection, options::WriteConcern};

use crate::shop::Shop;

const DAYS_PER_VALUE: usize = 3;
const FOLDS: usize = 128;
const READS: usize = 64;

pub async fn compare(shrink: usize) -> Result<()> {
    let shop = Shop::start(&["--max-segment-values", "200000", "--fold-delay-ms", "500"]).await?;
    println!(
        "| values | documents | largest, KB | fold one event, ms | read the month, ms | read it after that fold, ms |"
    );
    println!("| ---: | ---: | ---: | ---: | ---: | ---: |");
    for (values, key) in [200, 20_000, 200_000].map(|values| values / shrink).into_iter().zip(1..) {
        let event = |number: usize| {
            let (page, day) = (number % values, 1 + (number % values + number / values * 10) % 31);
            format!(
                r#"{{"metric":"of{values}","at":"2024-01-{day:02}T12:00:00Z","value":9.99,"segments":{{"page":"/shop/page-{page}"}}}}"#
            )
        };
        shop.record(values * DAYS_PER_VALUE, event).await?;
        let of_segment = doc! { "_id": { "$regex": format!("^shop@live@{key}@1_") } };
        let splits: Vec<Document> =
            shop.splits().clone_with_type().find(of_segment).await?.try_collect().await?;
        for documents in [vec![joined(&splits)], splits] {
            measure(&shop, values, documents).await?;
        }
    }
    Ok(())
}

/// One document whose every list and binary field holds those of all the splits.
fn joined(splits: &[Document]) -> Document {
    let mut fields = BTreeMap::<String, Bson>::new();
    for (name, value) in splits.iter().flatten() {
        match (fields.get_mut(name), value) {
            (Some(Bson::Binary(all)), Bson::Binary(more)) => all.bytes.extend(&more.bytes),
            (Some(Bson::Array(all)), Bson::Array(more)) => all.extend(more.iter().cloned()),
            _ => _ = fields.insert(name.clone(), value.clone()),
        }
    }
    fields.into_iter().collect()
}

async fn measure(shop: &Shop, values: usize, documents: Vec<Document>) -> Result<()> {
    let month =
        shop.mongo.database("layouts").collection::<Document>(&format!("{values}-in-{}", documents.len()));
    month.insert_many(&documents).await?;
    let month = month.clone_with_type::<RawDocumentBuf>();
    let ids = documents.iter().map(|document| document.get_str("_id")).collect::<Result<Vec<_>, _>>()?;
    let largest =
        documents.iter().map(|document| Ok(document.to_vec()?.len())).collect::<Result<Vec<_>>>()?;
    let read = async |filter: Document| {
        month.find(filter).batch_size(1000).await?.try_for_each(async |_| Ok(())).await.map_err(Into::into)
    };
    let folding = cost(shop, FOLDS, async |round| fold(&month, ids[round % ids.len()], round).await).await?;
    let reading = cost(shop, READS, async |_| read(doc! { "_id": { "$in": &ids } }).await).await?;
    // The last fold changed one document, and a reader that has the month asks only for what is newer.
    let newer = doc! { "_id": { "$in": &ids }, "version": { "$gte": version_after(FOLDS - 1) } };
    let refreshing = cost(shop, READS, async |_| read(newer.clone()).await).await?;
    let kilobytes = largest.into_iter().max().context("no splits were stored")? as f64 / 1e3;
    println!("| {values} | {} | {kilobytes:.1} | {folding:.1} | {reading:.1} | {refreshing:.1} |", ids.len());
    Ok(())
}

/// What a fold asks of MongoDB for one split: read its hashes and one day, and write that day back, one tally longer.
async fn fold(month: &Collection<RawDocumentBuf>, id: &str, round: usize) -> Result<()> {
    let mut session = month.client().start_session().await?;
    session.start_transaction().write_concern(WriteConcern::majority()).await?;
    let read = month.find_one(doc! { "_id": id }).projection(doc! { "hashes": 1, "d15": 1 });
    let stored = read.session(&mut session).await?.context("a split is missing")?;
    let day = stored.get_binary("d15").map(|day| day.bytes).unwrap_or_default();
    let day = Binary { subtype: BinarySubtype::Generic, bytes: [&[round as u8; 8], day].concat() };
    let change = doc! { "$set": { "d15": day, "version": version_after(round) } };
    month.update_one(doc! { "_id": id }, change).session(&mut session).await?;
    Ok(session.commit_transaction().await?)
}

/// Above any that the server wrote.
fn version_after(round: usize) -> i64 {
    1_000_000 + round as i64
}

/// Milliseconds of MongoDB's processor time for one round.
async fn cost(shop: &Shop, rounds: usize, round: impl AsyncFn(usize) -> Result<()>) -> Result<f64> {
    // So that no checkpoint of earlier writes is charged to these rounds.
    shop.mongo.database("admin").run_command(doc! { "fsync": 1 }).await?;
    let before = shop.mongod_cpu().await?;
    for number in 0..rounds {
        round(number).await?;
    }
    Ok((shop.mongod_cpu().await? - before).as_secs_f64() * 1e3 / rounds as f64)
}
