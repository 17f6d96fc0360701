//! Writes a backup while the site serves.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::Stream;
use itertools::Itertools;
use tokio::sync::mpsc;

use super::{
    Frame,
    frames::{Chain, SIGNATURE},
};
use crate::{
    Code, Result, SiteRecord, Store,
    definitions::Definitions,
    jobs::{Lock, Task},
    refuse,
    transfer::{Chunk, Part, Sink, Source},
};

/// A reader that takes nothing for this long would otherwise keep the site's lock.
const READER_PATIENCE: Duration = Duration::from_secs(60);

impl Store {
    /// The site as it is at one instant near the stream's end. Until then, it keeps its place and its indexes.
    pub async fn backup(
        self: &Arc<Self>,
        id: &str,
    ) -> Result<impl Stream<Item = Result<Bytes>> + Send + use<>> {
        self.existing_site(id).await?;
        let (store, id) = (self.clone(), id.to_owned());
        let lock = tokio::spawn(async move { store.lock(&id).await }).await??;
        let site = self.existing_site(&lock.site).await?;
        self.cluster(&site.placement.cluster)?.reach().await?;
        let (format, (output, mut written)) = (self.catalog.format().await?, mpsc::channel(2));
        tokio::spawn(async move {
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
}

struct Writer {
    lock: Lock,
    /// The installation's, so that every server of it can restore the backup.
    format: i32,
    output: mpsc::Sender<Result<Bytes>>,
    chain: Chain,
    /// As last written.
    definitions: Option<Definitions>,
}

impl Writer {
    async fn write(&mut self, site: SiteRecord) -> Result<()> {
        let home = self.lock.store.home(&site.placement, &site.key)?;
        let SiteRecord { key, time_zone, user_key, limits, jobs, .. } = site;
        self.send(Bytes::from_static(SIGNATURE)).await?;
        self.frame(Frame::Site {
            format: self.format,
            time_zone,
            user_key,
            dedicated: home.is_dedicated(),
            limits,
        })
        .await?;
        for job in jobs {
            if let Task::ClearMetric(clearing) = job.task {
                self.frame(Frame::Clearing(clearing)).await?;
            }
        }
        let mut source = Source::copy(&home, &key, self).await?;
        source.catch_up(self).await?;
        source.finish(self).await?;
        // Had the lock been lost, the site might have been moved away or erased while it was read.
        self.lock.confirm().await?;
        self.frame(Frame::End {}).await
    }

    async fn frame(&mut self, frame: Frame) -> Result<()> {
        let bytes = self.chain.encode(&frame)?;
        self.send(bytes).await
    }

    async fn send(&self, bytes: Bytes) -> Result<()> {
        let sent = self.output.send_timeout(Ok(bytes), READER_PATIENCE).await;
        sent.map_err(|_| Code::Timeout.because("The backup was not read."))
    }
}

impl Sink for Writer {
    async fn redefine(&mut self) -> Result<Definitions> {
        let definitions = self.lock.store.existing_site(&self.lock.site).await?.definitions;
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
        if part == Part::Ledger && self.format == 1 {
            refuse!(Conflict, "The stored format was upgraded during the backup. Make it again.");
        }
        let documents =
            documents.iter().map(|stored| Part::rekeyed(stored, Part::id(stored)?.into())).try_collect()?;
        self.frame(Frame::Chunk(Chunk { part, stale, documents })).await
    }
}
