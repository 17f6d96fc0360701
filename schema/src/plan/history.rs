//! `_history`: a page of earlier versions.

use allot_model::time;
use allot_store::Result;
use allot_store::items::{History, Items};
use serde_json::json;

use super::{Fetched, item::ItemPlan, projection::Projection, shape::Shape, unplanned};
use crate::{operation::Selected, output::Answer};

enum Member {
    Nodes(Shape<VersionMember>),
    PageInfo(Projection),
}

enum VersionMember {
    Until,
    By,
    Removed,
    Item(ItemPlan),
}

pub async fn run(items: Items, root: &Selected, fetched: &Fetched) -> Result<Answer> {
    let mut shape = Shape::new(root, |member| match member.name() {
        "nodes" => Shape::new(member, |member| VersionMember::new(&items, member)).map(Member::Nodes),
        "pageInfo" => Projection::new(member).map(Member::PageInfo),
        _ => Err(unplanned(member)),
    })?;
    let (arguments, after) = (&root.arguments, root.arguments.text("after"));
    let History { versions, has_next } =
        items.history(arguments.text("id"), arguments.number("first"), after).await?;
    let shown = Vec::from_iter(versions.iter().map(|(_, item)| item.clone()));
    fetched.add(shown.len(), items.limits())?;
    for plan in item_plans(&mut shape) {
        plan.load(&shown, fetched).await?;
    }
    let [start, end] =
        [versions.first(), versions.last()].map(|entry| entry.map(|(version, _)| &version.name));
    let info = json!({"hasNextPage": has_next, "hasPreviousPage": after.is_some(), "startCursor": start, "endCursor": end});
    Ok(Box::new(move |output| {
        shape.write(output, |output, member| match member {
            Member::PageInfo(projection) => projection.write(output, &info),
            Member::Nodes(node) => output.list(&versions, |output, (version, item)| {
                node.write(output, |output, member| match member {
                    VersionMember::Until => {
                        output.value(&time::display(version.until.timestamp_millis()).to_string())
                    }
                    VersionMember::By => output.value(&version.by),
                    VersionMember::Removed => output.value(&version.is_removal),
                    VersionMember::Item(plan) => plan.write(output, item),
                })
            }),
        })
    }))
}

impl VersionMember {
    fn new(items: &Items, selected: &Selected) -> Result<Self> {
        match selected.name() {
            "until" => Ok(Self::Until),
            "by" => Ok(Self::By),
            "removed" => Ok(Self::Removed),
            "item" => ItemPlan::new(items, selected).map(Self::Item),
            _ => Err(unplanned(selected)),
        }
    }
}

fn item_plans(shape: &mut Shape<Member>) -> Vec<&mut ItemPlan> {
    let nodes =
        shape.members_mut().filter_map(|it| if let Member::Nodes(node) = it { Some(node) } else { None });
    let members = nodes.flat_map(Shape::members_mut);
    members.filter_map(|it| if let VersionMember::Item(plan) = it { Some(plan) } else { None }).collect()
}
