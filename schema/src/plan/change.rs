//! `_changes`: what one subscriber is told of one write.

use allot_store::{
    Result,
    items::{Change, ChangeKind, Filter, Items, Purpose, Write},
};

use super::{Fetched, item::ItemPlan, shape::Shape, unplanned};
use crate::{operation::Selected, output::Answer};

pub struct ChangePlan {
    pub items: Items,
    filter: Filter,
    shape: Shape<Member>,
}

enum Member {
    Kind,
    ItemId,
    Item(ItemPlan),
}

impl ChangePlan {
    pub fn new(items: Items, root: &Selected) -> Result<Self> {
        let shape = Shape::new(root, |member| match member.name() {
            "kind" => Ok(Member::Kind),
            "itemId" => Ok(Member::ItemId),
            "item" => ItemPlan::new(&items, member).map(Member::Item),
            _ => Err(unplanned(member)),
        })?;
        Ok(Self {
            filter: items.filter(root.arguments.get("filter"), None, Purpose::Subscription)?,
            shape,
            items,
        })
    }

    /// None if the write changes nothing for this subscriber.
    pub async fn run(mut self, write: &Write) -> Result<Option<Answer>> {
        let Some(Change { kind, item }) = self.items.change(write, &self.filter).await? else {
            return Ok(None);
        };
        let (shown, fetched) = ((kind != ChangeKind::Removed).then(|| item.clone()), Fetched::default());
        for member in Vec::from_iter(self.shape.members_mut()) {
            if let Member::Item(plan) = member {
                plan.load(shown.as_slice(), &fetched).await?;
            }
        }
        Ok(Some(Box::new(move |output| {
            self.shape.write(output, |output, member| match member {
                Member::Kind => output.value(match kind {
                    ChangeKind::Inserted => "INSERTED",
                    ChangeKind::Updated => "UPDATED",
                    ChangeKind::Removed => "REMOVED",
                }),
                Member::ItemId => output.value(item.id()),
                Member::Item(plan) => {
                    output.nullable(shown.as_ref(), |output, item| plan.write(output, item))
                }
            })
        })))
    }
}
