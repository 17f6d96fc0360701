//! `GET /collections/{name}/export`

use std::sync::Arc;

use allot_model::Caller;
use allot_store::{Error, Result, admission::Account, items::Items, task};
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures::{StreamExt, future, stream};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Map;

use super::{App, answer::Refusal, answer::charged, bearer::SiteCaller};
use crate::files::export::{Format, Writer};

/// A page of items as MongoDB sends it, and as it is written.
const PAGE_BYTES: usize = 32 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportOptions {
    #[serde(default)]
    format: Format,
}

/// A failure after the first byte breaks the connection, so that nobody takes a part for the whole.
pub async fn export(
    State(app): State<Arc<App>>,
    SiteCaller(caller, account): SiteCaller,
    collection: Result<Path<String>, PathRejection>,
    options: Result<Query<ExportOptions>, QueryRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Path(collection) = collection?;
    let Query(ExportOptions { format }) = options?;
    let handle = app.store.handle(&caller, &account).await?;
    handle.admit()?;
    handle.require_admin("export")?;
    let writer = Writer::new(
        format,
        Items::new(&handle, &collection)?.collection().fields_in_order().map(|it| it.name.clone()),
    );

    let (media_type, extension) = match format {
        Format::Csv => ("text/csv; charset=utf-8", "csv"),
        Format::Jsonl => ("application/x-ndjson; charset=utf-8", "jsonl"),
    };
    let headers = [
        (CONTENT_TYPE, media_type.to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{collection}.{extension}\"")),
        (CACHE_CONTROL, "no-store".to_owned()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    account.count_sent(writer.header().len());
    let header = stream::once(future::ok(writer.header().into()));
    let export = Arc::new(Export { app, caller, account, collection, writer });
    let pages = stream::try_unfold(None, move |after| {
        // In a task of its own, since a driver future must not be dropped when the client hangs up.
        let page = task::spawn(export.clone().page(after));
        async { page.await? }
    });
    Ok((headers, Body::from_stream(header.chain(pages))))
}

struct Export {
    app: Arc<App>,
    caller: Arc<Caller>,
    account: Account,
    collection: String,
    writer: Writer,
}

impl Export {
    /// The next part of the file, and the id that it ends with. Each takes a new handle, so that a slow reader holds up
    /// no change to the site.
    async fn page(self: Arc<Self>, after: Option<String>) -> Result<Option<(Bytes, Option<String>)>> {
        let account = self.account.another();
        account.take(PAGE_BYTES.min(self.app.store.memory.work / 8)).await?;
        account.paced(self.write_page(after, &account)).await
    }

    async fn write_page(
        &self,
        after: Option<String>,
        account: &Account,
    ) -> Result<Option<(Bytes, Option<String>)>> {
        let items = Items::new(&self.app.store.handle(&self.caller, account).await?, &self.collection)?;
        let names = self.writer.columns();
        let columns: Vec<_> = names.iter().map(|name| items.column(name)).try_collect()?;
        let (page, mut part) = (items.scan(after.as_deref()).await?, Vec::new());
        for item in &page {
            let (row, mut values) = (item.row(), Map::with_capacity(names.len()));
            for (name, column) in names.iter().zip(&columns) {
                values.insert(name.clone(), serde_json::to_value(row.cell(column)).map_err(Error::internal)?);
            }
            self.writer.write(&values, &mut part);
        }
        Ok(page.last().map(|last| (charged(part, account), Some(last.id().to_owned()))))
    }
}
