//! What is selected of a list: at the root, or under each of many parents.

use allot_model::{Column, Condition, Direction, Filter, Purpose, Search, Test, refuse};
use allot_store::Result;
use allot_store::items::{Aggregation, Figure, Group, Items, Page, Paging, Window};
use futures::future::{try_join, try_join_all};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Fetched, aggregate::measure, direction, item::ItemPlan, projection::Projection, shape::Shape, unplanned,
};
use crate::operation::Selected;
use crate::output::{Answer, Output};

pub struct ListPlan {
    items: Items,
    filter: Filter,
    search: Option<Search>,
    window: Window,
    shape: Shape<Member>,
    aggregation: Aggregation,
    /// A page and the figures for each parent, if the query selects them.
    pages: Vec<Page>,
    figures: Vec<Group>,
}

enum Member {
    Nodes(ItemPlan),
    Edges(Shape<Edge>),
    PageInfo(Projection),
    Figure(Figure),
}

enum Edge {
    Node(ItemPlan),
    Cursor,
}

impl ListPlan {
    pub fn new(items: Items, selected: &Selected) -> Result<Self> {
        let arguments = &selected.arguments;
        let keys: Vec<_> = arguments.list("orderBy").iter().map(sort_key).flatten_ok().try_collect()?;
        let paging = Paging {
            first: arguments.number("first"),
            after: arguments.text("after"),
            last: arguments.number("last"),
            before: arguments.text("before"),
            offset: arguments.number("offset"),
        };
        let mut aggregation = Aggregation::default();
        let search = super::search(&items, arguments)?;
        Ok(Self {
            filter: items.filter(arguments.get("filter"), Purpose::Read)?,
            window: Window::new(items.order(&keys, search.as_ref())?, &paging, items.limits())?,
            search,
            shape: Shape::new(selected, |member| Member::new(&items, member, &mut aggregation))?,
            aggregation,
            pages: Vec::new(),
            figures: Vec::new(),
            items,
        })
    }

    pub async fn answer(mut self, fetched: &Fetched) -> Result<Answer> {
        self.load(None, fetched).await?;
        Ok(Box::new(move |output| self.write(output, 0)))
    }

    /// `under` is a reference, and the parents for each of which to list the items that refer to it.
    pub async fn load(&mut self, under: Option<(&Column, &[&str])>, fetched: &Fetched) -> Result<()> {
        let wants_pages = self.shape.members().any(|member| !matches!(member, Member::Figure(_)));
        let mut plans = item_plans(&mut self.shape);
        let wanted = Vec::from_iter(plans.iter().flat_map(|plan| plan.columns()).cloned());
        let scope = under.map_or_else(Condition::default, |(reference, parents)| {
            Condition::Test(reference.clone(), Test::In(parents.iter().map(|id| (*id).into()).into()))
        });
        let matching = self
            .items
            .matching(&self.filter, &scope)
            .await?
            .searching(self.search.as_ref(), under.is_some())
            .await?;
        let window = &self.window;
        let pages = async {
            let pages = match under {
                _ if !wants_pages => return Ok(Vec::new()),
                Some((reference, parents)) => {
                    Box::pin(matching.pages_under(reference, parents, window, &wanted)).await?
                }
                None => vec![matching.page(window, &wanted).await?],
            };
            if !plans.is_empty() {
                let items = Vec::from_iter(pages.iter().flat_map(|page| &page.items).cloned());
                fetched.add(items.len(), self.items.limits())?;
                let loads = Vec::from_iter(plans.iter_mut().map(|plan| plan.load(&items, fetched)));
                try_join_all(loads).await?;
            }
            Ok(pages)
        };
        let aggregation = &self.aggregation;
        let figures = async {
            match under {
                _ if !aggregation.has_figures() => Ok(Vec::new()),
                Some((reference, parents)) => {
                    Box::pin(matching.measure_under(reference, parents, aggregation)).await
                }
                None => Box::pin(matching.measure(aggregation)).await.map(|group| vec![group]),
            }
        };
        (self.pages, self.figures) = try_join(pages, figures).await?;
        Ok(())
    }

    pub fn write(&self, output: &mut Output<'_>, parent: usize) -> Result<()> {
        let page = || &self.pages[parent];
        let cursor = |at: usize| self.window.cursor(page(), at);
        self.shape.write(output, |output, member| match member {
            Member::Nodes(plan) => output.list(&page().items, |output, item| plan.write(output, item)),
            Member::Edges(edge) => output.list(page().items.iter().enumerate(), |output, (at, item)| {
                edge.write(output, |output, member| match member {
                    Edge::Node(plan) => plan.write(output, item),
                    Edge::Cursor => output.value(&cursor(at)),
                })
            }),
            Member::PageInfo(projection) => {
                let Page { items, has_next, has_previous, .. } = page();
                let last = items.len().checked_sub(1);
                let [start, end] = [last.and(Some(0)), last].map(|at| at.map(cursor));
                let info = json!({
                    "hasNextPage": has_next, "hasPreviousPage": has_previous, "startCursor": start, "endCursor": end,
                });
                projection.write(output, &info)
            }
            Member::Figure(figure) => output.value(&self.aggregation.figure_of(&self.figures[parent], *figure)?),
        })
    }
}

impl Member {
    fn new(items: &Items, selected: &Selected, aggregation: &mut Aggregation) -> Result<Self> {
        Ok(match selected.name() {
            "nodes" => Self::Nodes(ItemPlan::new(items, selected)?),
            "edges" => Self::Edges(Shape::new(selected, |member| match member.name() {
                "node" => ItemPlan::new(items, member).map(Edge::Node),
                "cursor" => Ok(Edge::Cursor),
                _ => Err(unplanned(member)),
            })?),
            "pageInfo" => Self::PageInfo(Projection::new(selected)?),
            name => {
                Self::Figure(aggregation.figure(items, measure(name), selected.arguments.text("field"))?)
            }
        })
    }
}

fn item_plans(shape: &mut Shape<Member>) -> Vec<&mut ItemPlan> {
    let mut plans = Vec::new();
    for member in shape.members_mut() {
        match member {
            Member::Nodes(plan) => plans.push(plan),
            Member::Edges(edge) => plans.extend(edge.members_mut().filter_map(|member| match member {
                Edge::Node(plan) => Some(plan),
                Edge::Cursor => None,
            })),
            Member::PageInfo(_) | Member::Figure(_) => {}
        }
    }
    plans
}

/// None for an element that unset variables have left empty.
fn sort_key(element: &Value) -> Result<Option<(&str, Direction)>> {
    let given = element.as_object().into_iter().flatten().filter(|(_, way)| !way.is_null());
    match given.at_most_one() {
        Ok(key) => Ok(key.map(|(name, way)| (name.as_str(), direction(way)))),
        Err(_) => {
            refuse!(BadInput, "Each element of orderBy has exactly one field: [{{a: ASC}}, {{b: DESC}}].")
        }
    }
}
