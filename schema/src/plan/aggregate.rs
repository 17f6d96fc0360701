//! `_aggregate`: groups, and the figures that are selected of each.

use allot_model::{Condition, Purpose};
use allot_store::Result;
use allot_store::items::{Aggregation, Figure, Items, Measure};
use serde_json::Value;

use super::{direction, shape::Shape};
use crate::{operation::Selected, output::Answer};

enum Member {
    Key,
    Figure(Figure),
}

pub async fn run(items: Items, root: &Selected) -> Result<Answer> {
    let arguments = &root.arguments;
    let filter = items.filter(arguments.get("filter"), Purpose::Read)?;
    let group_by = Vec::from_iter(arguments.list("groupBy").iter().filter_map(Value::as_str));
    let mut aggregation =
        Aggregation::new(&items, &group_by, arguments.number("first"), arguments.number("offset"))?;
    let figure = |aggregation: &mut Aggregation, input: &Value| {
        aggregation.figure(&items, measure(input["by"].as_str().unwrap_or_default()), input["field"].as_str())
    };
    for condition in arguments.list("having") {
        let figure = figure(&mut aggregation, condition)?;
        aggregation.having(&items, figure, &condition["is"])?;
    }
    for key in arguments.list("orderBy") {
        let figure = figure(&mut aggregation, key)?;
        aggregation.order_by(figure, direction(&key["direction"]))?;
    }
    let shape = Shape::new(root, |member| match measure(member.name()) {
        Measure::Key => Ok(Member::Key),
        measure => aggregation.figure(&items, measure, member.arguments.text("field")).map(Member::Figure),
    })?;
    let search = super::search(&items, arguments)?;
    let matching =
        items.matching(&filter, &Condition::default()).await?.searching(search.as_ref(), false).await?;
    let groups = matching.aggregate(&aggregation).await?;
    Ok(Box::new(move |output| {
        output.list(&groups, |output, group| {
            output.count_item()?;
            shape.write(output, |output, member| match member {
                Member::Key => output.value(&aggregation.key_of(group)?),
                Member::Figure(figure) => output.value(&aggregation.figure_of(group, *figure)?),
            })
        })
    }))
}

/// From a field of `Group` or of a connection, or a value of `GroupMeasure`.
pub(super) fn measure(name: &str) -> Measure {
    match name {
        "count" | "totalCount" | "COUNT" => Measure::Count,
        "sum" | "SUM" => Measure::Sum,
        "avg" | "AVG" => Measure::Avg,
        "min" | "MIN" => Measure::Min,
        "max" | "MAX" => Measure::Max,
        _ => Measure::Key,
    }
}
