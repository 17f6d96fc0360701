//! What is selected of an item: values, the items that it refers to, and those that refer to it.

use allot_model::{Cell, Column, Item, ReverseField, Row};
use allot_store::{Result, items::Items};
use foldhash::{HashMap, HashSet};
use futures::future::{BoxFuture, try_join_all};
use itertools::Itertools;

use super::{Fetched, list::ListPlan, shape::Shape};
use crate::operation::Selected;
use crate::output::{Answer, Output};
use crate::types::node::NodeId;

pub struct ItemPlan(Shape<Member>);

enum Member {
    /// `id`, with the collection's name.
    NodeId(String),
    Value(Column),
    Reference(Box<Reference>),
    Reverse(Box<Reverse>),
}

struct Reference {
    column: Column,
    is_list: bool,
    targets: Items,
    plan: ItemPlan,
    found: HashMap<String, Item>,
}

struct Reverse {
    /// The referrers' reference.
    column: Column,
    list: ListPlan,
    /// Which of the list's pages is each parent's.
    parents: HashMap<String, usize>,
}

impl ItemPlan {
    pub fn new(items: &Items, selected: &Selected) -> Result<Self> {
        Shape::new(selected, |member| Member::new(items, member)).map(Self)
    }

    /// What it reads of each item.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.0.members().filter_map(|member| match member {
            Member::Value(column) => Some(column),
            Member::Reference(reference) => Some(&reference.column),
            Member::NodeId(_) | Member::Reverse(_) => None,
        })
    }

    /// Fetches all that lies below these items.
    pub async fn load(&mut self, items: &[Item], fetched: &Fetched) -> Result<()> {
        let loads = self.0.members_mut().filter_map(|member| match member {
            _ if items.is_empty() => None,
            Member::NodeId(_) | Member::Value(_) => None,
            Member::Reference(reference) => Some(reference.load(items, fetched)),
            Member::Reverse(reverse) => Some(reverse.load(items, fetched)),
        });
        let loads = Vec::from_iter(loads);
        try_join_all(loads).await.map(drop)
    }

    pub fn write(&self, output: &mut Output<'_>, item: &Item) -> Result<()> {
        output.count_item()?;
        let row = item.row();
        self.0.write(output, |output, member| match member {
            Member::NodeId(collection) => output.value(&NodeId::encode(collection, item.id())),
            Member::Value(column) => output.value(&row.cell(column)),
            Member::Reference(reference) => reference.write(output, &row),
            Member::Reverse(reverse) => reverse.list.write(output, reverse.parents[item.id()]),
        })
    }

    /// For a root field that gives one item or null.
    pub async fn answer(mut self, item: Option<Item>, fetched: &Fetched) -> Result<Answer> {
        self.load(item.as_slice(), fetched).await?;
        Ok(Box::new(move |output| output.nullable(item.as_ref(), |output, item| self.write(output, item))))
    }
}

impl Member {
    fn new(items: &Items, selected: &Selected) -> Result<Self> {
        let name = selected.name();
        if name == "id" {
            return Ok(Self::NodeId(items.collection().name.clone()));
        }
        if selected.field.selection_set.is_empty() {
            return items.column(name).map(Self::Value);
        }
        let field = items.collection().fields.iter().find(|field| field.name == name);
        let Some((field, target)) = field.and_then(|field| Some((field, field.references.as_ref()?))) else {
            return Reverse::new(items, selected).map(Box::new).map(Self::Reverse);
        };
        let targets = items.related(target)?;
        Ok(Self::Reference(Box::new(Reference {
            column: items.column(name)?,
            is_list: field.list,
            plan: ItemPlan::new(&targets, selected)?,
            found: HashMap::default(),
            targets,
        })))
    }
}

impl Reference {
    fn load<'a>(&'a mut self, items: &'a [Item], fetched: &'a Fetched) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let limits = self.targets.limits();
            let cells = items.iter().filter_map(|item| item.row().cell(&self.column));
            let ids = HashSet::from_iter(cells.flat_map(Cell::ids));
            if ids.len() > limits.max_returned_items {
                return Err(limits.too_many_items().into());
            }
            let found = self.targets.get(&Vec::from_iter(ids)).await?;
            fetched.add(found.len(), limits)?;
            self.plan.load(&found, fetched).await?;
            self.found = found.into_iter().map(|item| (item.id().to_owned(), item)).collect();
            Ok(())
        })
    }

    fn write(&self, output: &mut Output<'_>, row: &Row<'_>) -> Result<()> {
        output.nullable(row.cell(&self.column), |output, cell| {
            let mut targets = cell.ids().filter_map(|id| self.found.get(id));
            match self.is_list {
                true => output.list(targets, |output, item| self.plan.write(output, item)),
                false => output.nullable(targets.next(), |output, item| self.plan.write(output, item)),
            }
        })
    }
}

impl Reverse {
    fn new(items: &Items, selected: &Selected) -> Result<Self> {
        let (collection, name, handle) = (items.collection(), selected.name(), items.handle());
        let found =
            handle.view().model.reverse_fields(collection, handle.caller().role).find(|it| it.name == name);
        let ReverseField { from, reference, .. } = found.ok_or_else(|| collection.lacks(name))?;
        let referrers = items.related(&from.name)?;
        let column = referrers.column(&reference.name)?;
        Ok(Self { column, list: ListPlan::new(referrers, selected)?, parents: HashMap::default() })
    }

    fn load<'a>(&'a mut self, items: &'a [Item], fetched: &'a Fetched) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let ids = items.iter().map(Item::id).unique().collect_vec();
            self.parents = ids.iter().map(|&id| id.to_owned()).zip(0..).collect();
            self.list.load(Some((&self.column, &ids)), fetched).await
        })
    }
}
