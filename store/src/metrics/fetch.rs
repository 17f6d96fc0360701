//! Reads splits from MongoDB: whole, or only what some days need.

use std::collections::HashMap;

use allot_model::Days;
use bson::{Bson, RawDocumentBuf, doc};
use itertools::Itertools;
use mongodb::ClientSession;
use mongodb::options::{Hint, ReadConcern};

use super::layout::{Contents, MonthKey, Split, Splits, Stamp, within};
use super::snapshot::Snapshot;
use crate::mongo::{DataKind, PhysicalCollection};
use crate::{Error, Result};

/// A month that is being updated from an older cached version, or fetched for the first time.
pub struct Refresh {
    pub wanted: Stamp,
    pub days: Days,
    pub known_version: Option<i64>,
    pub splits: Splits,
}

pub struct Fetch<'a> {
    pub snapshot: &'a Snapshot,
    pub session: &'a mut ClientSession,
}

impl<'a> Fetch<'a> {
    /// All 64 ids of every month in one `$in`, less the splits that are known.
    pub async fn months(&mut self, months: &mut HashMap<MonthKey, Refresh>) -> Result<()> {
        self.snapshot.spend(months.values().map(|month| month.splits.memory()).sum())?;
        let ids = months.keys().flat_map(|key| Split::all().map(|split| key.id(split))).collect_vec();
        let mut filter = doc! { "_id": { "$in": ids } };
        let known = months.iter().filter_map(|(key, month)| {
            Some(doc! { "_id": within(key.ids()), "version": { "$lte": month.known_version? } })
        });
        if let known @ [_, ..] = known.collect_vec().as_slice() {
            filter.insert("$nor", known);
        }
        let days = Days::from_iter(months.values().flat_map(|month| month.days.iter()));
        let mut query =
            self.splits().find(filter).hint(Hint::Keys(doc! { "_id": 1 })).batch_size(i32::MAX as u32);
        if days != Days::ALL {
            query = query.projection(Contents::projection(days));
        }
        let query = query.read_concern(ReadConcern::snapshot()).max_time(self.snapshot.max_time());
        let (mut cursor, mut nameless) =
            (query.session(&mut *self.session).await?, HashMap::<_, Vec<_>>::new());
        while cursor.advance(self.session).await? {
            let document = cursor.current();
            let id = document.get_str("_id")?;
            let Some((key, split)) =
                MonthKey::of_id(id).filter(|key| months.contains_key(key)).zip(Split::of_id(id))
            else {
                return Err(Error::internal(format!("{id} is no split that was asked for")));
            };
            let month = months.get_mut(&key).expect("it was found above");
            if Stamp::read(document)?.born != month.wanted.born {
                continue;
            }
            let mut contents = Contents::read(document)?;
            if month.days != Days::ALL {
                contents.narrow(month.days);
            }
            if contents.lacks_names() {
                self.snapshot.spend(contents.memory())?;
                nameless.entry(key).or_default().push((split, contents));
            } else {
                self.put(month, split, contents)?;
            }
        }
        for (key, month) in months {
            if let Some(splits) = nameless.remove(key) {
                self.names(key, month, splits).await?;
            }
        }
        Ok(())
    }

    /// Fetches the names of only those values that the splits have tallies of.
    async fn names(
        &mut self,
        key: &MonthKey,
        month: &mut Refresh,
        splits: Vec<(Split, Contents)>,
    ) -> Result<()> {
        let ids = splits.iter().map(|(split, _)| key.id(*split)).collect_vec();
        let positions =
            |contents: &Contents| Bson::from_iter(contents.counters.used().into_iter().map(i32::from));
        let positions = splits.iter().map(|(_, contents)| positions(contents)).collect_vec();
        let own = doc! { "$arrayElemAt": [{ "$literal": positions }, { "$indexOfArray": [{ "$literal": &ids }, "$_id"] }] };
        let names = doc! { "$map": { "input": own, "in": { "$arrayElemAt": ["$$all", "$$this"] } } };
        let pipeline = [
            doc! { "$match": { "_id": { "$in": &ids } } },
            doc! { "$project": { "names": { "$let": { "vars": { "all": "$names" }, "in": names } } } },
        ];
        let query = self
            .splits()
            .aggregate(pipeline)
            .with_type::<RawDocumentBuf>()
            .hint(Hint::Keys(doc! { "_id": 1 }));
        let query = query.read_concern(ReadConcern::snapshot()).max_time(self.snapshot.max_time());
        let mut cursor = query.session(&mut *self.session).await?;
        let mut splits: HashMap<_, _> = ids.into_iter().zip(splits).collect();
        while cursor.advance(self.session).await? {
            let document = cursor.current();
            let Some((split, mut contents)) = splits.remove(document.get_str("_id")?) else { continue };
            let names = document
                .get_array("names")?
                .into_iter()
                .flatten()
                .map(|name| name.as_str().unwrap_or_default());
            contents.set_names(contents.counters.used().into_iter().zip(names));
            self.put(month, split, contents)?;
        }
        Ok(())
    }

    fn put(&self, month: &mut Refresh, split: Split, contents: Contents) -> Result<()> {
        let before = month.splits.memory();
        month.splits.put(split, contents);
        self.snapshot.spend(month.splits.memory().saturating_sub(before))
    }

    fn splits(&self) -> &'a PhysicalCollection {
        &self.snapshot.handle().site().storage[DataKind::Splits]
    }
}
