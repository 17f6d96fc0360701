//! Joins concurrent calls into one MongoDB command. A command costs about as much as twenty more keys in it.
//!
//! A call that finds no command under way starts at once, so a lone client waits for nobody. Calls that
//! arrive meanwhile queue up, and leave together. None joins a command that is under way.

use std::{collections::VecDeque, hash::Hash, panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use foldhash::HashMap;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::yield_now, time::timeout};
use tracing::{Instrument, Span};

use crate::{Error, Result};

/// How many commands may be under way for one key.
const MAX_LANES: usize = 8;
/// Once a command has taken this long, the calls that wait behind it start another.
const STALLED_AFTER: Duration = Duration::from_millis(20);

/// A kind of command that can serve many callers at once.
pub(crate) trait Batch: Send + Sync + 'static {
    /// Only calls with equal keys share a command.
    type Key: Clone + Eq + Hash + Send + Sync;
    type Input: Send;
    type Output: Send;

    /// A command takes waiting calls until their weights add up to this.
    const CAPACITY: usize;
    /// Once this many calls wait for each command under way, another command is started.
    const CROWD: usize = 12;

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

/// Where a call's outcome goes, and the span of its request.
type Reply<B> = (oneshot::Sender<Result<<B as Batch>::Output>>, Span);
type Calls<B> = (Vec<<B as Batch>::Input>, Vec<Reply<B>>);

struct Queue<B: Batch> {
    waiting: VecDeque<(B::Input, Reply<B>)>,
    weight: usize,
    /// How many commands are under way. Each runs in a task of its own, called a lane.
    lanes: usize,
    /// How many of them have run for longer than [`STALLED_AFTER`].
    stalled: usize,
}

impl<B: Batch> Batcher<B> {
    pub fn new(batch: B) -> Arc<Self> {
        Arc::new(Self { batch, queues: Mutex::default() })
    }

    pub async fn submit(self: &Arc<Self>, key: &B::Key, input: B::Input) -> Result<B::Output> {
        let (reply, answer) = oneshot::channel();
        self.change(key, |queue| {
            queue.weight += B::weight(&input);
            queue.waiting.push_back((input, (reply, Span::current())));
        });
        answer.await.map_err(|_| Error::internal("a batch ended without answering"))?
    }

    /// Changes a key's queue, and then starts another command if the queue needs one.
    fn change<T>(self: &Arc<Self>, key: &B::Key, change: impl FnOnce(&mut Queue<B>) -> T) -> T {
        let empty = Queue { waiting: VecDeque::new(), weight: 0, lanes: 0, stalled: 0 };
        let mut queues = self.queues.lock();
        let queue = queues.entry(key.clone()).or_insert(empty);
        let outcome = change(queue);
        if queue.needs_lane() {
            queue.lanes += 1;
            drop(queues);
            tokio::spawn(self.clone().lane(key.clone()));
        } else if queue.lanes == 0 {
            queues.remove(key);
        }
        outcome
    }

    /// Sends one command.
    async fn lane(self: Arc<Self>, key: B::Key) {
        // Lets the requests that have already arrived get as far as the queue.
        yield_now().await;
        let (inputs, replies) = self.change(&key, Queue::take);
        let first_span = replies.first().map_or_else(Span::none, |(_, span)| span.clone());
        let mut command = pin!(self.send(&key, inputs).instrument(first_span));
        let (outputs, stalled) = match timeout(STALLED_AFTER, &mut command).await {
            Ok(outputs) => (outputs, 0),
            Err(_) => {
                self.change(&key, |queue| queue.stalled += 1);
                (command.await, 1)
            }
        };
        match outputs {
            Ok(outputs) => {
                replies.into_iter().zip(outputs).for_each(|((to, _), output)| _ = to.send(Ok(output)))
            }
            Err(error) => {
                for (at, (to, span)) in replies.into_iter().enumerate() {
                    // The cause was logged under the first request's id, and must be found under each of the others.
                    if let Some(cause) = error.cause.as_ref().filter(|_| at > 0) {
                        tracing::error!(parent: &span, %cause, "internal error");
                    }
                    _ = to.send(Err(error.clone()));
                }
            }
        }
        self.change(&key, |queue| (queue.lanes, queue.stalled) = (queue.lanes - 1, queue.stalled - stalled));
    }

    async fn send(&self, key: &B::Key, inputs: Vec<B::Input>) -> Result<Vec<B::Output>> {
        if inputs.is_empty() {
            return Ok(Vec::new());
        }
        let outputs = AssertUnwindSafe(self.batch.run(key, inputs)).catch_unwind().await;
        outputs.unwrap_or_else(|_| Err(Error::internal("a batch panicked")))
    }
}

impl<B: Batch> Queue<B> {
    fn needs_lane(&self) -> bool {
        let prompt = self.lanes - self.stalled;
        let is_crowded = self.waiting.len() > B::CROWD * prompt || self.weight > B::CAPACITY / 2 * prompt;
        is_crowded && self.lanes < MAX_LANES
    }

    /// The next command's calls, without those whose callers have given up.
    fn take(&mut self) -> Calls<B> {
        let (mut inputs, mut replies, mut weight) = (Vec::new(), Vec::new(), 0);
        while weight < B::CAPACITY
            && let Some((input, reply)) = self.waiting.pop_front()
        {
            let own = B::weight(&input);
            self.weight -= own;
            if !reply.0.is_closed() {
                weight += own;
                inputs.push(input);
                replies.push(reply);
            }
        }
        (inputs, replies)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// Answers each call with all that its command held. A command with a 0 in it never ends.
    struct Echo;

    impl Batch for Echo {
        type Key = ();
        type Input = u8;
        type Output = Vec<u8>;

        const CAPACITY: usize = 100;

        fn weight(_: &u8) -> usize {
            1
        }

        async fn run(&self, (): &(), inputs: Vec<u8>) -> Result<Vec<Vec<u8>>> {
            if inputs.contains(&0) {
                std::future::pending::<()>().await;
            }
            Ok(vec![inputs.clone(); inputs.len()])
        }
    }

    #[tokio::test]
    async fn calls_that_come_together_share_a_command() {
        let batcher = Batcher::new(Echo);

        let answers = join_all([1, 2, 3].map(|input| batcher.submit(&(), input))).await;

        assert!(answers.into_iter().all(|command| command.unwrap() == [1, 2, 3]));
        assert!(batcher.queues.lock().is_empty());
    }

    #[tokio::test]
    async fn a_command_that_hangs_holds_up_no_later_call() {
        let batcher = Batcher::new(Echo);
        assert!(timeout(STALLED_AFTER / 4, batcher.submit(&(), 0)).await.is_err());

        let later = timeout(Duration::from_secs(60), batcher.submit(&(), 1)).await;

        assert_eq!(later.unwrap().unwrap(), [1]);
    }
}
