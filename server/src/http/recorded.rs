//! `GET /metrics/{name}/files`, and `GET` and `PUT /metrics/{name}/files/{id}`

use std::sync::Arc;

use allot_store::metrics::{FileLookup, FileNote, FileNotes, SampleQuery};
use allot_store::{Error, error, task};
use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};

use super::{App, answer::Refusal, bearer::SiteCaller, parameters::read_body};

const MAX_NOTE_BYTES: usize = 256 << 10;

type Names = Result<Path<(String, String)>, PathRejection>;

pub async fn samples(
    State(app): State<Arc<App>>,
    caller: SiteCaller,
    metric: Result<Path<String>, PathRejection>,
    query: Result<Query<SampleQuery>, QueryRejection>,
) -> Result<Json<Vec<(String, FileNote)>>, Refusal> {
    let notes = find(&app, &caller, &metric?).await?;
    let Query(query) = query.map_err(|fault| error!(BadInput, "{fault}."))?;
    Ok(Json(task::spawn(async move { notes.samples(query).await }).await.map_err(Error::from)??))
}

pub async fn read(
    State(app): State<Arc<App>>,
    caller: SiteCaller,
    names: Names,
) -> Result<Json<FileLookup>, Refusal> {
    let Path((metric, file)) = names?;
    let notes = find(&app, &caller, &metric).await?;
    // In a task of its own, since a driver future must not be dropped when the client hangs up.
    Ok(Json(task::spawn(async move { notes.read(&file).await }).await.map_err(Error::from)??))
}

pub async fn write(
    State(app): State<Arc<App>>,
    caller: SiteCaller,
    names: Names,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Refusal> {
    let body = read_body(&app, &headers, body, &caller.1).await?;
    let Path((metric, file)) = names?;
    let notes = find(&app, &caller, &metric).await?;
    if body.len() > MAX_NOTE_BYTES {
        return Err(error!(LimitExceeded, "A file's note may take {MAX_NOTE_BYTES} bytes.").into());
    }
    let note = serde_json::from_slice(&body)
        .map_err(|fault| error!(BadInput, "This is no file's note: {fault}."))?;
    notes.write(&file, note).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn find(
    app: &App,
    SiteCaller(caller, account): &SiteCaller,
    metric: &str,
) -> Result<FileNotes, Refusal> {
    account.start()?;
    let handle = app.store.handle(caller, account).await?;
    handle.admit()?;
    Ok(FileNotes::new(handle, metric)?)
}
