//! `allot site backup` and `allot site restore`

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use futures::stream;
use indicatif::HumanBytes;
use reqwest::{Body, Method, Response};
use tempfile::NamedTempFile;

use super::{client::Client, print, progress};

const UPLOAD_CHUNK_BYTES: u64 = 256 << 10;

/// The file takes its name only once it is whole, so a failure leaves an earlier backup as it was.
pub async fn backup(client: &Client, id: &str, path: &Path) -> Result<()> {
    let unwritable = || format!("cannot write {}", path.display());
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let file = NamedTempFile::new_in(directory).with_context(unwritable)?;
    let response = client.send(client.request(Method::GET, &["sites", id, "backup"])?).await?;
    if is_gzipped(path) {
        let mut encoder = GzEncoder::new(BufWriter::new(file.as_file()), Compression::fast());
        download(client, response, &mut encoder).await?;
        encoder.finish()?.flush()?;
    } else {
        download(client, response, &mut file.as_file()).await?;
    }
    file.as_file().sync_all().with_context(unwritable)?;
    let bytes = file.persist(path).with_context(unwritable)?.metadata()?.len();
    print(format_args!("Backed up the site {id} to {} ({}).", path.display(), HumanBytes(bytes)))
}

async fn download(client: &Client, response: Response, output: &mut impl Write) -> Result<()> {
    let bar = progress::download("Backing up");
    client.download(response, output, &bar).await.context("the backup is incomplete, and was not kept")
}

pub async fn restore(
    client: &Client,
    id: &str,
    path: &Path,
    cluster: Option<&str>,
    replace: bool,
) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(unreadable)?;
    let bar = progress::bar("Restoring", file.metadata()?.len());
    let file = bar.wrap_read(file);
    let mut input: Box<dyn Read + Send> =
        if is_gzipped(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let (failure, failed) = std::sync::mpsc::channel();
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        match input.by_ref().take(UPLOAD_CHUNK_BYTES).read_to_end(&mut chunk) {
            Ok(0) => None,
            Ok(_) => Some(Ok(chunk)),
            Err(error) => {
                _ = failure.send(error);
                Some(Err(io::Error::other("the file could not be read")))
            }
        }
    });
    let request = client
        .request(Method::POST, &["sites", id, "restore"])?
        .query(&[("cluster", cluster), ("replace", replace.then_some("true"))]);
    let outcome = client.send(request.body(Body::wrap_stream(stream::iter(chunks)))).await;
    bar.finish_and_clear();
    if let Ok(error) = failed.try_recv() {
        return Err(error).with_context(unreadable);
    }
    outcome?;
    print(format_args!("Restored {} as the site {id}.", path.display()))
}

fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}
