//! Pages of the items that match a filter, alone or under each of many parents.

use allot_model::{Column, FieldType, Item, Place, pair, refuse};
use bson::{Bson, Document, RawDocument, doc};
use foldhash::HashMap;
use itertools::Itertools;
use mongodb::options::FindOptions;

use super::window::{Page, Window};
use super::{compile::compile, matching::Matching, search::Words};
use crate::{Result, mongo::indexes};

impl Matching {
    /// The items hold at least the `wanted` columns.
    pub async fn page(&self, window: &Window, wanted: &[Column]) -> Result<Page> {
        if let Some(words) = self.ranking(window) {
            let ranked = Box::pin(self.ranked(words, window.ranks_needed().max(1))).await?;
            return Ok(Box::pin(self.ranked_pages(vec![ranked], window, wanted)).await?.remove(0));
        }
        let partition = self.items.partition();
        let plan = self.plan(&partition, Some(&window.order));
        let (filter, sort) = window.phrase(&plan);
        let options = FindOptions::builder()
            .sort(sort)
            .skip((window.skip > 0).then_some(window.skip))
            .limit(window.limit() as i64)
            .projection(self.projection(window, wanted));
        let mut items = Vec::new();
        let mut keep = |item: Item| {
            self.items.handle.spend(item.size())?;
            items.push(item);
            Ok(true)
        };
        partition.find(filter, plan.hint(), options.build(), &mut keep).await?;
        Ok(window.page(items))
    }

    /// For each parent, a page of the items whose `reference` names it. It is one command for all of them.
    pub async fn pages_under(
        &self,
        reference: &Column,
        parents: &[&str],
        window: &Window,
        wanted: &[Column],
    ) -> Result<Vec<Page>> {
        if let Some(words) = self.ranking(window) {
            return self
                .ranked_pages(self.ranked_under(words, reference, parents).await?, window, wanted)
                .await;
        }
        let (filter, sort) = window.phrase(&self.plan_by_pair());
        let mut children = vec![doc! {"$match": filter}, doc! {"$sort": sort}];
        children.extend((window.skip > 0).then(|| doc! {"$skip": window.skip as i64}));
        children.push(doc! {"$limit": window.limit() as i64});
        children.extend(self.projection(window, wanted).map(|projection| doc! {"$project": projection}));
        let (mut pages, limit) = (vec![Vec::new(); parents.len()], self.items.limits().max_returned_items);
        let mut returned = 0;
        let mut keep = |parent: usize, child: &RawDocument| {
            pages[parent].push(Item::new(child.to_owned()));
            returned += usize::from(pages[parent].len() <= window.size);
            if returned > limit { Err(self.items.limits().too_many_items().into()) } else { Ok(()) }
        };
        self.under(reference, parents, children, window.limit(), &mut keep).await?;
        Ok(pages.into_iter().map(|items| window.page(items)).collect())
    }

    /// Runs some stages on each parent's items, which give up to `most`. `each` gets them with their parent's position.
    pub(super) async fn under(
        &self,
        reference: &Column,
        parents: &[&str],
        children: Vec<Document>,
        most: usize,
        each: &mut (dyn FnMut(usize, &RawDocument) -> Result<()> + Send),
    ) -> Result<()> {
        let partition = self.items.partition();
        let seeds = (0_i64..).zip(pairs(reference, parents)?).map(|(at, pair)| doc! {"at": at, "pair": pair});
        let pipeline = vec![
            doc! {"$documents": {"$literal": Vec::from_iter(seeds)}},
            doc! {"$lookup": {
                "from": partition.physical.name(), "localField": "pair", "foreignField": indexes::BY_PAIR,
                "pipeline": children, "as": "child",
            }},
            doc! {"$unwind": "$child"},
        ];
        let mut keep = |joined: Item| {
            self.items.handle.spend(joined.size())?;
            each(whole(joined.stored(), "at") as usize, joined.stored().get_document("child")?).and(Ok(true))
        };
        partition.aggregate(pipeline, None, parents.len() * most, &mut keep).await
    }

    /// The words that order the list, if they do.
    fn ranking(&self, window: &Window) -> Option<&Words> {
        self.words.as_ref().filter(|_| window.order.is_by_rank)
    }

    /// Fetches a page of each list of ranked ids. It leaves out an item that has stopped matching meanwhile.
    async fn ranked_pages(
        &self,
        ranked: Vec<Vec<String>>,
        window: &Window,
        wanted: &[Column],
    ) -> Result<Vec<Page>> {
        let mut ranks = ranked.iter().map(|ids| window.ranks(ids.len())).collect_vec();
        let mut pages = ranks.iter_mut().map(|ranks| window.cut(ranks)).collect_vec();
        let ids =
            ranks.iter().zip(&ranked).flat_map(|(ranks, ids)| ranks.iter().map(|rank| ids[*rank].as_str()));
        let (ids, mut found) = (ids.unique().collect_vec(), HashMap::default());
        let mut keep = |item: Item| {
            self.items.handle.spend(item.size())?;
            found.insert(item.id().to_owned(), item);
            Ok(true)
        };
        let (partition, projection) = (self.items.partition(), self.projection(window, wanted));
        let _permit = partition.throttle(ids.len()).await?;
        partition.find_among(ids, compile(&self.condition), projection, &mut keep).await?;
        for (page, ranks, ids) in itertools::izip!(&mut pages, ranks, &ranked) {
            let items = ranks.into_iter().filter_map(|rank| Some((rank, found.get(&ids[rank])?.clone())));
            (page.ranks, page.items) = items.unzip();
        }
        Ok(pages)
    }

    /// A projection costs MongoDB more than sending whole items, so there is one only if it leaves out search entries, or
    /// a field that may be large.
    fn projection(&self, window: &Window, wanted: &[Column]) -> Option<Document> {
        let wanted = || wanted.iter().chain(window.order.keys.iter().map(|(column, _)| column));
        let may_be_large = self
            .items
            .collection
            .fields
            .iter()
            .filter(|field| field.list || matches!(field.kind, FieldType::String | FieldType::Json));
        let mut left_out =
            may_be_large.filter(|field| wanted().all(|column| column.place != Place::Field(field.key)));
        if left_out.next().is_none() && self.items.collection.search_revision.is_none() {
            return None;
        }
        let paths = wanted().filter(|column| column.place != Place::Id).map(Column::path);
        Some(paths.map(|path| (path.into_owned(), 1.into())).chain([("_id".into(), 1.into())]).collect())
    }
}

pub(super) fn pairs(reference: &Column, parents: &[&str]) -> Result<Vec<Bson>> {
    if parents.iter().map(|parent| parent.len() + 32).sum::<usize>() > 4 << 20 {
        refuse!(
            LimitExceeded,
            "The items whose referrers are asked for may have 4 MiB of ids. Ask for fewer."
        );
    }
    Ok(parents.iter().map(|parent| pair(reference.pair_key(), *parent).into()).collect())
}

/// MongoDB gives a count in whichever integer type holds it.
pub(crate) fn whole(document: &RawDocument, name: &str) -> u64 {
    let number = document.get_i64(name).or_else(|_| document.get_i32(name).map(i64::from));
    number.map_or(0, i64::unsigned_abs)
}
