//! `POST /collections/{name}/import`

mod upload;

use std::{convert::Infallible, sync::Arc, time::Duration};

use allot_model::{Caller, is_legal_name, quoted, refuse};
use allot_store::{Result, admission::Account, task};
use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{App, answer::Refusal, bearer::SiteCaller};
use crate::files::import::{ImportOptions, Job, PROGRESS_TYPE, Report, Tracker};
use crate::files::read::Source;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub async fn import(
    State(app): State<Arc<App>>,
    SiteCaller(caller, account): SiteCaller,
    collection: Result<Path<String>, PathRejection>,
    query: Result<Query<Vec<(String, String)>>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let Path(collection) = collection?;
    let Query(mut query) = query?;
    admit(&app, &caller, &account, &collection).await?;
    if mentions(&headers, CONTENT_TYPE, "multipart/") {
        refuse!(
            BadInput,
            "Send the file itself as the body, and not a form: with curl, --data-binary @FILE."
        );
    }
    let name = query.extract_if(.., |(option, _)| option == "filename").last().unwrap_or_default().1;
    let options = ImportOptions::from_query(&query)?;

    account.start_import().await?;
    let max_bytes = app.settings.capacity.max_import_bytes;
    let (file, length) = upload::receive(body, max_bytes, app.settings.capacity.stall()).await?;
    let tracker = Arc::new(Tracker::new(length));
    let source =
        Source { file, name, max_bytes, progress: tracker.bytes.clone(), account: Some(account.clone()) };
    let abandoned = CancellationToken::new();
    let job =
        Job { store: app.store.clone(), caller, account, collection, options, abandoned: abandoned.clone() };

    // In a task of its own, which outlives a client that hangs up.
    let tracked = tracker.clone();
    let task = task::spawn(async move { job.run(source, &tracked).await });
    let waiting = abandoned.drop_guard();
    let outcome = async move {
        let _waiting = waiting;
        task.await?
    };
    if mentions(&headers, ACCEPT, PROGRESS_TYPE) {
        return Ok(([(CONTENT_TYPE, PROGRESS_TYPE)], stream_progress(outcome, tracker)).into_response());
    }
    Ok(Json(outcome.await?).into_response())
}

fn mentions(headers: &HeaderMap, name: HeaderName, media_type: &str) -> bool {
    headers.get(name).and_then(|types| types.to_str().ok()).is_some_and(|types| types.contains(media_type))
}

/// Refuses what can be refused before the file is sent.
async fn admit(app: &App, caller: &Arc<Caller>, account: &Account, collection: &str) -> Result<()> {
    let handle = app.store.handle(caller, account).await?;
    handle.admit()?;
    handle.require_admin("import")?;
    if !is_legal_name(collection) {
        let rule = "a letter, then letters, digits and underscores";
        refuse!(BadInput, "{} is not a legal name for a collection: {rule}.", quoted(collection));
    }
    Ok(())
}

/// Lines of progress, and then the outcome.
fn stream_progress(
    outcome: impl Future<Output = Result<Report>> + Send + 'static,
    tracker: Arc<Tracker>,
) -> Body {
    let outcome = outcome.map(|outcome| match outcome {
        Ok(report) => json!(report).to_string().into_bytes(),
        Err(error) => allot_schema::Response::from(error).into_body(),
    });
    let outcome = outcome.shared();
    let ticks = stream::unfold(Duration::ZERO, async |wait| {
        tokio::time::sleep(wait).await;
        Some(((), PROGRESS_INTERVAL))
    });
    let progress = ticks.map(move |()| json!({"progress": tracker.progress()}).to_string().into_bytes());
    let lines = progress.take_until(outcome.clone()).chain(stream::once(outcome));
    Body::from_stream(lines.map(|line| Ok::<_, Infallible>([&line[..], b"\n"].concat())))
}
