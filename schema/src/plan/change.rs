//! `_changes`: what one subscriber is told of one write.

use allot_model::ChangeKind;
use allot_store::Result;
use allot_store::items::{Change, Items};

use super::{Fetched, item::ItemPlan, shape::Shape, unplanned};
use crate::{operation::Selected, output::Answer};

pub struct ChangePlan {
    shape: Shape<Member>,
}

enum Member {
    Kind,
    ItemId,
    Item(ItemPlan),
}

impl ChangePlan {
    pub fn new(items: &Items, root: &Selected) -> Result<Self> {
        let shape = Shape::new(root, |member| match member.name() {
            "kind" => Ok(Member::Kind),
            "itemId" => Ok(Member::ItemId),
            "item" => ItemPlan::new(items, member).map(Member::Item),
            _ => Err(unplanned(member)),
        })?;
        Ok(Self { shape })
    }

    pub async fn answer(mut self, Change { kind, item }: Change) -> Result<Answer> {
        let (shown, fetched) = ((kind != ChangeKind::Removed).then(|| item.clone()), Fetched::default());
        for member in Vec::from_iter(self.shape.members_mut()) {
            if let Member::Item(plan) = member {
                plan.load(shown.as_slice(), &fetched).await?;
            }
        }
        Ok(Box::new(move |output| {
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
        }))
    }
}
