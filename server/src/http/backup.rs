//! `GET /sites/{id}/backup` and `POST /sites/{id}/restore`, on the operator listener.

use std::{io, sync::Arc};

use allot_store::{error, operations, task};
use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::io::StreamReader;

use super::{App, answer::Refusal, bearer::Operator};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestoreOptions {
    cluster: Option<String>,
    #[serde(default)]
    replace: bool,
}

/// A failure after the first byte breaks the connection, and leaves a file that a restore refuses.
pub async fn backup(
    _: Operator,
    State(app): State<Arc<App>>,
    id: Result<Path<String>, PathRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Path(id) = id?;
    let backup = operations::backup(&app.store, &id).await?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.backup\"")),
    ];
    Ok((headers, Body::from_stream(backup)))
}

pub async fn restore(
    _: Operator,
    State(app): State<Arc<App>>,
    id: Result<Path<String>, PathRejection>,
    options: Result<Query<RestoreOptions>, QueryRejection>,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let Path(id) = id?;
    let Query(options) = options?;
    let stall = app.settings.capacity.stall();
    let chunks = stream::unfold(body.into_data_stream(), move |mut body| async move {
        let chunk = match tokio::time::timeout(stall, body.next()).await {
            Ok(chunk) => chunk?.map_err(io::Error::other),
            Err(elapsed) => Err(elapsed.into()),
        };
        Some((chunk, body))
    });
    let mut upload = StreamReader::new(Box::pin(chunks.fuse()));
    // In a task of its own, since a driver future must not be dropped when the client hangs up.
    let restore = task::spawn(async move {
        match options {
            RestoreOptions { replace: false, cluster } => {
                operations::restore(&app.store, id, cluster, &mut upload).await
            }
            RestoreOptions { cluster: None, .. } => {
                operations::restore_in_place(&app.store, &id, &mut upload).await
            }
            _ => Err(error!(BadInput, "A site that is replaced stays on its cluster. Move it afterwards.")),
        }
    });
    let site = restore.await.map_err(allot_store::Error::from)??;
    Ok(Json(json!({"id": site.id, "timeZone": site.time_zone})))
}
