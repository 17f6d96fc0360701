//! Reads a site from where it lies.

use std::time::{Duration, Instant};

use allot_model::Definitions;
use bson::{Document, RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::ClientSession;
use mongodb::options::{Hint, ReadConcern};

use super::changes::Changes;
use crate::Result;
use crate::mongo::{Chunk, DataKind, Part, SiteStorage};

const CHUNK_DOCUMENTS: usize = 1_000;
const CHUNK_BYTES: usize = 2 << 20;
/// Bounds the memory that the ids of one round take.
const ROUND_WRITES: usize = 100_000;
/// After a round this short, the next has little to do.
const SHORT_ROUND: Duration = Duration::from_millis(100);

pub(crate) trait Sink: Send {
    /// Gets ready for the site's definitions as they are now, and returns them.
    fn refresh_definitions(&mut self) -> impl Future<Output = Result<Definitions>> + Send;

    fn put(&mut self, chunk: Chunk) -> impl Future<Output = Result<()>> + Send;
}

pub(crate) struct Source {
    storage: SiteStorage,
    site: String,
    changes: Changes,
    /// A snapshot session does not override the client's read concern by itself.
    concern: ReadConcern,
}

impl Source {
    /// Gives the sink every document, each as it is when it is read.
    pub async fn copy(storage: &SiteStorage, site: &str, sink: &mut impl Sink) -> Result<Self> {
        let changes = Changes::follow(storage, site).await?;
        let mut source = Self {
            storage: storage.clone(),
            site: site.to_owned(),
            changes,
            concern: ReadConcern::majority(),
        };
        let mut session = storage.cluster.client.start_session().await?;
        // The stream begins at the newest write, which reads see only once a majority has it.
        source.changes.until_now(usize::MAX).await?;
        for part in Part::all(&sink.refresh_definitions().await?) {
            let everything = part.range(site);
            source
                .read(
                    Chunk { part, stale: Vec::new(), documents: Vec::new() },
                    everything,
                    &mut session,
                    sink,
                )
                .await?;
        }
        Ok(source)
    }

    /// Copies what has changed, round after round, until a round is short or no smaller than the last.
    pub async fn catch_up(&mut self, sink: &mut impl Sink) -> Result<()> {
        let mut session = self.storage.cluster.client.start_session().await?;
        let mut last_writes = usize::MAX;
        loop {
            let began = Instant::now();
            let writes = self.round(ROUND_WRITES, &mut session, sink).await?;
            if began.elapsed() < SHORT_ROUND || (last_writes..ROUND_WRITES).contains(&writes) {
                return Ok(());
            }
            last_writes = writes;
        }
    }

    /// Brings the sink to the site's state at one instant, which follows every write acknowledged so far.
    pub async fn finish(mut self, sink: &mut impl Sink) -> Result<()> {
        let mut snapshot = self.storage.cluster.snapshot(&self.storage[DataKind::Inbox]).await?;
        self.concern = ReadConcern::snapshot();
        self.round(usize::MAX, &mut snapshot, sink).await?;
        Ok(())
    }

    /// Returns how many writes it caught up with.
    async fn round(
        &mut self,
        most: usize,
        session: &mut ClientSession,
        sink: &mut impl Sink,
    ) -> Result<usize> {
        let (changed, writes) = self.changes.until_now(most).await?;
        let definitions = sink.refresh_definitions().await?;
        for (part, ids) in changed {
            if !part.is_in(&definitions) {
                continue;
            }
            for stale in Vec::from_iter(ids).chunks(CHUNK_DOCUMENTS) {
                let keys: Vec<bson::Bson> =
                    stale.iter().map(|id| part.key(&self.site, id).try_into()).try_collect()?;
                let chunk = Chunk { part: part.clone(), stale: stale.to_vec(), documents: Vec::new() };
                self.read(chunk, doc! {"_id": {"$in": keys}}, session, sink).await?;
            }
        }
        Ok(writes)
    }

    /// Adds the documents that match to `chunk`, and to further chunks as each fills.
    async fn read(
        &mut self,
        mut chunk: Chunk,
        filter: Document,
        session: &mut ClientSession,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let physical = chunk.part.physical(&self.storage);
        let query =
            physical.find(filter).hint(Hint::Keys(doc! {"_id": 1})).batch_size(CHUNK_DOCUMENTS as u32);
        let (mut cursor, mut bytes) =
            (query.read_concern(self.concern.clone()).session(&mut *session).await?, 0);
        while cursor.advance(session).await? {
            let document: RawDocumentBuf = cursor.current().to_owned();
            let size = document.as_bytes().len();
            if chunk.documents.len() == CHUNK_DOCUMENTS || bytes + size > CHUNK_BYTES {
                let next = Chunk { part: chunk.part.clone(), stale: Vec::new(), documents: Vec::new() };
                sink.put(std::mem::replace(&mut chunk, next)).await?;
                bytes = 0;
            }
            bytes += size;
            chunk.documents.push(document);
        }
        if chunk.stale.is_empty() && chunk.documents.is_empty() { Ok(()) } else { sink.put(chunk).await }
    }
}
