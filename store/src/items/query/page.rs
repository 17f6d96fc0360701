//! Pages of the items that match a filter, alone or under each of many parents.

use allot_model::{
    Column, FieldType, Item, Limits, Order, Place, Position, natural, page_size, pair, refuse,
};
use bson::{Bson, Document, RawDocument, doc};
use mongodb::options::FindOptions;

use super::{index_plan::IndexPlan, matching::Matching};
use crate::{Result, mongo::indexes};

const DEFAULT_PAGE_ITEMS: usize = 50;

/// The paging arguments, as given.
#[derive(Default)]
pub struct Paging<'a> {
    pub first: Option<i64>,
    pub after: Option<&'a str>,
    pub last: Option<i64>,
    pub before: Option<&'a str>,
    pub offset: Option<i64>,
}

/// Checked paging arguments: which part of the ordered items to return.
#[derive(Clone, Debug)]
pub struct Window {
    pub order: Order,
    /// Set for `last`. The items are then read in reverse order.
    backward: bool,
    size: usize,
    skip: u64,
    /// Where reading starts and stops.
    from: Option<Position>,
    to: Option<Position>,
}

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub items: Vec<Item>,
    pub has_next: bool,
    pub has_previous: bool,
}

impl Window {
    pub fn new(order: Order, paging: &Paging<'_>, limits: &Limits) -> Result<Self> {
        let &Paging { first, after, last, before, offset } = paging;
        if first.is_some() && last.is_some() {
            refuse!(BadInput, "Give first or last, not both.");
        }
        let backward = last.is_some() || first.is_none() && before.is_some() && after.is_none();
        let position = |cursor: Option<&str>| cursor.map(|cursor| order.position(cursor)).transpose();
        let (from, to) = if backward { (before, after) } else { (after, before) };
        Ok(Self {
            size: page_size(
                if backward { "last" } else { "first" },
                first.or(last),
                DEFAULT_PAGE_ITEMS,
                limits,
            )?,
            skip: natural("offset", offset.unwrap_or(0))?,
            from: position(from)?,
            to: position(to)?,
            backward,
            order,
        })
    }

    /// MongoDB's filter and sort for the page.
    fn phrase(&self, plan: &IndexPlan<'_>) -> (Document, Document) {
        let reversed = self.backward.then(|| self.order.reversed());
        let order = reversed.as_ref().unwrap_or(&self.order);
        (plan.filter_between(order, self.from.as_ref(), self.to.as_ref()), plan.sort(order))
    }

    /// One item more than the page is read, to learn whether there is another page.
    fn limit(&self) -> i64 {
        self.size as i64 + 1
    }

    fn page(&self, mut items: Vec<Item>) -> Page {
        let (ahead, behind) = (items.len() > self.size, self.from.is_some() || self.skip > 0);
        items.truncate(self.size);
        if self.backward {
            items.reverse();
            return Page { items, has_next: behind, has_previous: ahead };
        }
        Page { items, has_next: ahead, has_previous: behind }
    }
}

impl Matching {
    /// The items hold at least the `wanted` columns.
    pub async fn page(&self, window: &Window, wanted: &[Column]) -> Result<Page> {
        let partition = self.items.partition();
        let plan = IndexPlan::choose(&partition, self.condition.clone(), Some(&window.order));
        let (filter, sort) = window.phrase(&plan);
        let options = FindOptions::builder()
            .sort(sort)
            .skip((window.skip > 0).then_some(window.skip))
            .limit(window.limit())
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
        let partition = self.items.partition();
        let (filter, sort) = window.phrase(&IndexPlan::by_pair(partition.prefix(), self.condition.clone()));
        let mut children = vec![doc! {"$match": filter}, doc! {"$sort": sort}];
        children.extend((window.skip > 0).then(|| doc! {"$skip": window.skip as i64}));
        children.push(doc! {"$limit": window.limit()});
        children.extend(self.projection(window, wanted).map(|projection| doc! {"$project": projection}));
        let seeds = (0_i64..).zip(pairs(reference, parents)?).map(|(at, pair)| doc! {"at": at, "pair": pair});
        let pipeline = vec![
            doc! {"$documents": {"$literal": Vec::from_iter(seeds)}},
            doc! {"$lookup": {
                "from": partition.physical.name(), "localField": "pair", "foreignField": indexes::BY_PAIR,
                "pipeline": children, "as": "child",
            }},
            doc! {"$unwind": "$child"},
        ];
        let (mut pages, limit) = (vec![Vec::new(); parents.len()], self.items.limits().max_returned_items);
        let mut returned = 0;
        let mut keep = |joined: Item| {
            let joined = joined.stored();
            let page = &mut pages[whole(joined, "at") as usize];
            page.push(Item::new(joined.get_document("child")?.to_owned()));
            returned += usize::from(page.len() <= window.size);
            if returned > limit {
                return Err(self.items.limits().too_many_items().into());
            }
            self.items.handle.spend(joined.as_bytes().len()).map(|()| true)
        };
        partition.aggregate(pipeline, None, parents.len() * window.limit() as usize, &mut keep).await?;
        Ok(pages.into_iter().map(|items| window.page(items)).collect())
    }

    /// A projection costs MongoDB more than sending whole items, so there is one only if it leaves out a field that may
    /// be large.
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
        left_out.next()?;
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
