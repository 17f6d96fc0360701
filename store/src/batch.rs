//! Joins concurrent calls into one MongoDB command, with no timer.
//!
//! A call that finds a free lane starts at once, so a lone client waits for nobody. Calls that arrive
//! while the lanes are busy queue up, and leave together. None joins a command that is under way.

use std::{
    collections::{VecDeque, hash_map::Entry},
    hash::Hash,
    panic::AssertUnwindSafe,
    sync::Arc,
};

use foldhash::HashMap;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Error, Result};

/// A kind of command that can serve many callers at once.
pub(crate) trait Batch: Send + Sync + 'static {
    /// Only calls with equal keys share a command.
    type Key: Clone + Eq + Hash + Send + Sync;
    type Input: Send;
    type Output: Send;

    /// How many commands may be under way for one key.
    const LANES: usize;
    /// A command takes calls until their weight passes this.
    const CAPACITY: usize;

    fn weight(input: &Self::Input) -> usize;

    /// One output for each input, in order.
    fn run(
        &self,
        key: &Self::Key,
        inputs: Vec<Self::Input>,
    ) -> impl Future<Output = Result<Vec<Self::Output>>> + Send;
}

pub(crate) struct Batcher<B: Batch> {
    batch: B,
    queues: Mutex<HashMap<B::Key, Queue<B>>>,
}

type Reply<B> = oneshot::Sender<Result<<B as Batch>::Output>>;
type Calls<B> = (Vec<<B as Batch>::Input>, Vec<Reply<B>>);

struct Queue<B: Batch> {
    waiting: VecDeque<(B::Input, Reply<B>)>,
    lanes: usize,
}

impl<B: Batch> Batcher<B> {
    pub fn new(batch: B) -> Arc<Self> {
        Arc::new(Self { batch, queues: Mutex::default() })
    }

    pub async fn submit(self: &Arc<Self>, key: &B::Key, input: B::Input) -> Result<B::Output> {
        let (reply, answer) = oneshot::channel();
        {
            let mut queues = self.queues.lock();
            let queue = queues.entry(key.clone()).or_insert(Queue { waiting: VecDeque::new(), lanes: 0 });
            // If others wait already, a lane is either about to take them or none is free.
            if queue.waiting.is_empty() && queue.lanes < B::LANES {
                queue.lanes += 1;
                tokio::spawn(self.clone().drain(key.clone()));
            }
            queue.waiting.push_back((input, reply));
        }
        answer.await.map_err(|_| Error::internal("a batch ended without answering"))?
    }

    async fn drain(self: Arc<Self>, key: B::Key) {
        while let Some((inputs, replies)) = self.take(&key) {
            let outputs = AssertUnwindSafe(self.batch.run(&key, inputs)).catch_unwind().await;
            match outputs.unwrap_or_else(|_| Err(Error::internal("a batch panicked"))) {
                Ok(outputs) => {
                    replies.into_iter().zip(outputs).for_each(|(to, output)| _ = to.send(Ok(output)))
                }
                Err(error) => replies.into_iter().for_each(|to| _ = to.send(Err(error.clone()))),
            }
        }
    }

    /// The next command's calls; or none, which frees the lane.
    fn take(&self, key: &B::Key) -> Option<Calls<B>> {
        let mut queues = self.queues.lock();
        let Entry::Occupied(mut entry) = queues.entry(key.clone()) else { return None };
        let queue = entry.get_mut();
        let (mut inputs, mut replies, mut weight) = (Vec::new(), Vec::new(), 0);
        while weight < B::CAPACITY
            && let Some((input, reply)) = queue.waiting.pop_front()
        {
            if !reply.is_closed() {
                weight += B::weight(&input);
                inputs.push(input);
                replies.push(reply);
            }
        }
        if inputs.is_empty() {
            queue.lanes -= 1;
            if queue.lanes == 0 {
                entry.remove();
            }
            return None;
        }
        Some((inputs, replies))
    }
}
