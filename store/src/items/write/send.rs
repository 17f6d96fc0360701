//! Sends item writes to MongoDB, and learns what became of each.

use bson::{Document, doc};
use itertools::Itertools;
use mongodb::{
    ClientSession,
    error::{ErrorKind, PartialBulkWriteResult},
    options::{DeleteOneModel, ReplaceOneModel, WriteModel},
};

use crate::{
    Code, Error, Result,
    batch::Batch,
    definitions::Slot,
    error::{mongo_code, refused_inserts, refused_write},
    items::{Item, Partition, index},
    quoted,
    shelf::Shelf,
    sites::Growth,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    Done,
    /// The stored item was not the one that had been read.
    Overtaken,
    /// Another item holds its value in the index of this name.
    Duplicate(String),
}

impl Outcome {
    fn of_failure(code: i32, message: &str) -> Result<Self> {
        let index = message.split_once(" index: ").and_then(|(_, rest)| rest.split(' ').next());
        match index {
            Some(index) if code == mongo_code::DUPLICATE_KEY => Ok(Self::Duplicate(index.to_owned())),
            _ => Err(refused_write(code, message)),
        }
    }
}

/// Concurrent inserts into one physical collection are one command, whichever sites they are for.
pub(crate) struct Inserts;

/// Who chose the ids of some new items.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Ids {
    Given,
    Generated,
}

impl Batch for Inserts {
    /// With the key of a site whose inserts must keep to themselves.
    type Key = (Shelf, Option<String>);
    type Input = Vec<Item>;
    type Output = Result<Vec<Outcome>>;

    const CAPACITY: usize = 1 << 20;

    fn weight(items: &Vec<Item>) -> usize {
        items.iter().map(Item::size).sum()
    }

    async fn run(&self, (shelf, _): &Self::Key, calls: Vec<Vec<Item>>) -> Result<Vec<Self::Output>> {
        let mut outcomes = insert(shelf, &calls.concat(), None).await?.into_iter();
        let per_call = calls.iter().map(|items| outcomes.by_ref().take(items.len()).collect_vec());
        Ok(per_call.map(|outcomes| outcomes.into_iter().collect()).collect())
    }
}

async fn insert(
    shelf: &Shelf,
    items: &[Item],
    session: Option<&mut ClientSession>,
) -> Result<Vec<Result<Outcome>>> {
    let mut outcomes = vec![Ok(Outcome::Done); items.len()];
    let command =
        shelf.insert_many(items.iter().map(|item| item.stored().to_owned())).ordered(session.is_some());
    let sent = match session {
        Some(session) => command.session(session).await,
        None => command.await,
    };
    for refusal in refused_inserts(sent)? {
        outcomes[refusal.index] = Outcome::of_failure(refusal.code, &refusal.message);
    }
    Ok(outcomes)
}

impl Partition {
    /// Refuses to store new items, each in the place of an old one or of none, past the site's quotas.
    pub async fn require_room(&self, puts: Vec<(Option<&Item>, &Item)>) -> Result<()> {
        let mut growth = Growth::default();
        puts.into_iter().for_each(|(old, new)| growth.count(old.map(Item::size), Some(new.size())));
        if self.has_quota { self.store.require_room_for(&self.site, growth).await } else { Ok(()) }
    }

    pub async fn insert(&self, items: Vec<Item>, ids: Ids) -> Result<Vec<Outcome>> {
        match &self.transaction {
            _ if items.is_empty() => Ok(Vec::new()),
            Some(transaction) => {
                transaction.spend(items.iter().map(Item::size).sum())?;
                Box::pin(async {
                    insert(&self.shelf, &items, Some(&mut *transaction.session().await?))
                        .await?
                        .into_iter()
                        .collect()
                })
                .await
            }
            None => {
                // An insert that collides with an open transaction waits for its end, and so does all of its command.
                let mut fields = self.collection.enforced_fields();
                let may_collide =
                    ids == Ids::Given || fields.any(|field| matches!(field.slot, Some(Slot::Unique(_))));
                let key = (self.shelf.clone(), may_collide.then(|| self.site.key.clone()));
                self.store.items.inserts.submit(&key, items).await?
            }
        }
    }

    /// Replaces each old item by a new one, or removes it, if it is still as it was read.
    pub async fn exchange(&self, exchanges: &[(&Item, Option<&Item>)]) -> Result<Vec<Outcome>> {
        if exchanges.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(transaction) = self.transaction.as_ref().filter(|_| are_few_removals(exchanges)) {
            transaction.spend(exchanges.iter().map(|(old, _)| old.size()).sum())?;
            let keys = Vec::from_iter(exchanges.iter().map(|(old, _)| self.prefix().key(old.id())));
            let remove = self.shelf.delete_many(doc! {"_id": {"$in": keys}});
            remove.session(&mut *transaction.session().await?).await?;
            return Ok(vec![Outcome::Done; exchanges.len()]);
        }
        let models = exchanges.iter().map(|(old, new)| self.model(old, *new)).collect::<Result<Vec<_>>>()?;
        let command = self.site.home.cluster.client.bulk_write(models).verbose_results();
        let sent = match &self.transaction {
            Some(transaction) => {
                transaction
                    .spend(exchanges.iter().map(|(old, new)| old.size() + new.map_or(0, Item::size)).sum())?;
                command.session(&mut *transaction.session().await?).await
            }
            None => command.ordered(false).await,
        };
        let mut outcomes = vec![Outcome::Overtaken; exchanges.len()];
        let results = match sent {
            Ok(results) => results,
            Err(error) => match &*error.kind {
                ErrorKind::BulkWrite(failed) if is_only_about_items(&error, failed) => {
                    for (at, failure) in &failed.write_errors {
                        outcomes[*at] = Outcome::of_failure(failure.code, &failure.message)?;
                    }
                    match &failed.partial_result {
                        Some(PartialBulkWriteResult::Verbose(results)) => results.clone(),
                        _ => return Ok(outcomes),
                    }
                }
                _ => return Err(error.into()),
            },
        };
        let replaced =
            results.update_results.iter().filter(|(_, result)| result.matched_count == 1).map(|(at, _)| at);
        let removed =
            results.delete_results.iter().filter(|(_, result)| result.deleted_count == 1).map(|(at, _)| at);
        replaced.chain(removed).for_each(|at| outcomes[*at] = Outcome::Done);
        Ok(outcomes)
    }

    fn model(&self, old: &Item, new: Option<&Item>) -> Result<WriteModel> {
        let (namespace, mut filter) = (self.shelf.namespace(), doc! {"_id": self.prefix().key(old.id())});
        // A transaction notices another's write by itself, and MongoDB finds an item by its key alone much faster.
        if self.transaction.is_none() {
            filter.insert("w", old.stamp());
        }
        Ok(match new {
            Some(new) => {
                let replacement = Document::try_from(new.stored())?;
                ReplaceOneModel::builder()
                    .namespace(namespace)
                    .filter(filter)
                    .replacement(replacement)
                    .build()
                    .into()
            }
            None => DeleteOneModel::builder().namespace(namespace).filter(filter).build().into(),
        })
    }

    /// Names the id or the field that collided, but not the item that it collided with.
    pub fn duplicate(&self, index: &str, item: &Item) -> Error {
        let name = &self.collection.name;
        let (keys, private): (Vec<_>, Vec<_>) = self.collection.fields_of_index(index).unzip();
        Code::AlreadyExists.because(match &keys[..] {
            _ if index == index::BY_KEY => format!("{name} has an item with the _id {}.", quoted(item.id())),
            _ if keys.is_empty() || private.contains(&true) => {
                format!("Another item of {name} has a value of this one's that must be unique.")
            }
            [field] => format!("{name}.{field}: Another item has this value, which must be unique."),
            keys => format!("Another item of {name} has the same {}, which must be unique.", keys.join(", ")),
        })
    }
}

/// One command can name them all, which costs MongoDB less than one for each.
fn are_few_removals(exchanges: &[(&Item, Option<&Item>)]) -> bool {
    exchanges.len() <= crate::items::partition::BATCH_ITEMS && exchanges.iter().all(|(_, new)| new.is_none())
}

/// Otherwise the fate of some writes is unknown.
fn is_only_about_items(error: &mongodb::error::Error, failed: &mongodb::error::BulkWriteError) -> bool {
    let are_duplicates =
        failed.write_errors.values().all(|failure| failure.code == mongo_code::DUPLICATE_KEY);
    are_duplicates && failed.write_concern_errors.is_empty() && std::error::Error::source(error).is_none()
}
