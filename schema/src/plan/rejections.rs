//! The inputs of a list that were not applied.

use allot_store::{Error, Result};

use super::{shape::Shape, unplanned};
use crate::{operation::Selected, output::Output};

pub struct RejectionsPlan(Shape<Member>);

enum Member {
    Index,
    Code,
    Message,
}

impl RejectionsPlan {
    pub fn new(rejected: &Selected) -> Result<Self> {
        let shape = Shape::new(rejected, |member| match member.name() {
            "index" => Ok(Member::Index),
            "code" => Ok(Member::Code),
            "message" => Ok(Member::Message),
            _ => Err(unplanned(member)),
        });
        shape.map(Self)
    }

    pub fn write<'e>(
        &self,
        output: &mut Output<'_>,
        rejections: impl Iterator<Item = (usize, &'e Error)>,
    ) -> Result<()> {
        output.list(rejections, |output, (index, error)| {
            self.0.write(output, |output, member| match member {
                Member::Index => output.value(&index),
                Member::Code => output.value(error.code.as_str()),
                Member::Message => output.value(&error.message),
            })
        })
    }
}
