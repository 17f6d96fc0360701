//! Writes a backup while the site serves.

use std::{sync::Arc, time::Duration};

use allot_model::{Definitions, refuse};
use bytes::Bytes;
use futures::Stream;
use itertools::Itertools;
use tokio::sync::mpsc;

use super::frames::{Chain, SIGNATURE};
use super::{Frame, SiteFrame};
use crate::catalog::{SiteRecord, Task};
use crate::mongo::{Chunk, Part};
use crate::operations::runner::lock_changes;
use crate::operations::transfer::{Sink, Source};
use crate::site::{JobLock, Store};
use crate::{Result, error, task};

/// A client that stops reading for this long is cut off, so that the site's lock is released.
const READER_TIMEOUT: Duration = Duration::from_secs(60);

/// Streams the site as it is at one instant near the stream's end. Until then it cannot be moved or re-indexed.
pub async fn backup(
    store: &Arc<Store>,
    id: &str,
) -> Result<impl Stream<Item = Result<Bytes>> + Send + use<>> {
    store.catalog.existing_site(id).await?;
    let (locker, id) = (store.clone(), id.to_owned());
    let lock = task::spawn(async move { lock_changes(&locker, &id).await }).await??;
    let site = store.catalog.existing_site(&lock.site).await?;
    store.clusters.get(&site.placement.cluster)?.reach().await?;
    let (format, (output, mut written)) = (store.catalog.format().await?, mpsc::channel(2));
    task::spawn(async move {
        let mut writer =
            Writer { lock, format, output: output.clone(), chain: Chain::default(), definitions: None };
        let outcome = writer.write(site).await;
        drop(writer);
        if let Err(error) = outcome {
            _ = output.send(Err(error)).await;
        }
    });
    Ok(futures::stream::poll_fn(move |context| written.poll_recv(context)))
}

struct Writer {
    lock: JobLock,
    /// The format that all servers read, so that any of them can restore the backup.
    format: i32,
    output: mpsc::Sender<Result<Bytes>>,
    chain: Chain,
    /// The definitions in the last frame that had any.
    definitions: Option<Definitions>,
}

impl Writer {
    async fn write(&mut self, site: SiteRecord) -> Result<()> {
        let storage = self.lock.store.clusters.storage(&site.placement, &site.key)?;
        let history_begins = self.lock.store.history_begins(&site).await?.filter(|_| self.format > 1);
        let SiteRecord { key, time_zone, user_key, limits, jobs, .. } = site;
        self.send(Bytes::from_static(SIGNATURE)).await?;
        self.frame(Frame::Site(SiteFrame {
            format: self.format,
            time_zone,
            user_key,
            dedicated: storage.is_dedicated(),
            limits,
        }))
        .await?;
        if let Some(begins) = history_begins {
            self.frame(Frame::HistoryBegins(begins)).await?;
        }
        for job in jobs {
            if let Task::ClearMetric(clearing) = job.task {
                self.frame(Frame::Clearing(clearing)).await?;
            }
        }
        let mut source = Source::copy(&storage, &key, self).await?;
        source.catch_up(self).await?;
        source.finish(self).await?;
        // Had the lock been lost, the site might have been moved away or erased while it was read.
        self.lock.confirm().await?;
        self.frame(Frame::End {}).await
    }

    fn require_format_2_if(&self, is_needed: bool) -> Result<()> {
        if is_needed && self.format == 1 {
            refuse!(Conflict, "The stored format was upgraded during the backup. Make it again.");
        }
        Ok(())
    }

    async fn frame(&mut self, frame: Frame) -> Result<()> {
        let bytes = self.chain.encode(&frame)?;
        self.send(bytes).await
    }

    async fn send(&self, bytes: Bytes) -> Result<()> {
        let sent = self.output.send_timeout(Ok(bytes), READER_TIMEOUT).await;
        sent.map_err(|_| error!(Timeout, "The backup was not read."))
    }
}

impl Sink for Writer {
    async fn refresh_definitions(&mut self) -> Result<Definitions> {
        let definitions = self.lock.store.catalog.existing_site(&self.lock.site).await?.definitions;
        self.require_format_2_if(definitions.need_format_2())?;
        if self.definitions.as_ref() != Some(&definitions) {
            self.frame(Frame::Definitions(definitions.clone())).await?;
            self.definitions = Some(definitions.clone());
        }
        Ok(definitions)
    }

    async fn put(&mut self, Chunk { part, stale, documents }: Chunk) -> Result<()> {
        self.lock.check()?;
        // Fails if the site was removed, since the job that removes it waits for this lock.
        self.lock.store.site(&self.lock.site).await?;
        self.require_format_2_if(matches!(part, Part::Other { kind } if kind.needs_format_2()))?;
        let documents =
            documents.iter().map(|stored| Part::rekeyed(stored, Part::id(stored)?.into())).try_collect()?;
        self.frame(Frame::Chunk(Chunk { part, stale, documents })).await
    }
}
