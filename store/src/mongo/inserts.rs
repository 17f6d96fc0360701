//! Concurrent inserts into one physical collection are one command, whichever sites they are for.

use allot_model::Item;
use itertools::Itertools;
use mongodb::ClientSession;

use super::batcher::Batch;
use super::errors::{refused_inserts, refused_write};
use super::mongo_code;
use super::physical::PhysicalCollection;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Done,
    /// The stored item was not the one that had been read.
    Stale,
    /// Another item holds its value in the index of this name.
    Duplicate(String),
    /// It would have left a reference without its item.
    Refused(Error),
}

impl Outcome {
    pub fn of_failure(code: i32, message: &str) -> Result<Self> {
        let index = message.split_once(" index: ").and_then(|(_, rest)| rest.split(' ').next());
        match index {
            Some(index) if code == mongo_code::DUPLICATE_KEY => Ok(Self::Duplicate(index.to_owned())),
            _ => Err(refused_write(code, message)),
        }
    }
}

pub(crate) struct Inserts;

impl Batch for Inserts {
    /// The second part is a site's key, if that site's inserts must not share a command with other sites'.
    type Key = (PhysicalCollection, Option<String>);
    type Input = Vec<Item>;
    type Output = Result<Vec<Outcome>>;

    const CAPACITY: usize = 1 << 20;

    fn weight(items: &Vec<Item>) -> usize {
        items.iter().map(Item::size).sum()
    }

    async fn run(&self, (physical, _): &Self::Key, calls: Vec<Vec<Item>>) -> Result<Vec<Self::Output>> {
        let mut outcomes = insert_items(physical, &calls.concat(), None).await?.into_iter();
        let per_call = calls.iter().map(|items| outcomes.by_ref().take(items.len()).collect_vec());
        Ok(per_call.map(|outcomes| outcomes.into_iter().collect()).collect())
    }
}

pub(crate) async fn insert_items(
    physical: &PhysicalCollection,
    items: &[Item],
    session: Option<&mut ClientSession>,
) -> Result<Vec<Result<Outcome>>> {
    let mut outcomes = vec![Ok(Outcome::Done); items.len()];
    let command =
        physical.insert_many(items.iter().map(|item| item.stored().to_owned())).ordered(session.is_some());
    let sent = match session {
        Some(session) => command.session(session).await,
        None => command.await,
    };
    for refusal in refused_inserts(sent)? {
        outcomes[refusal.index] = Outcome::of_failure(refusal.code, &refusal.message);
    }
    Ok(outcomes)
}
