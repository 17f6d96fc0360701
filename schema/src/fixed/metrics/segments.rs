//! Segments' values, and conditions on them.

use allot_model::quoted;
use allot_store::metrics::read_segments;
use async_graphql::{InputObject, InputValueResult, Name, Scalar, ScalarType, Value};

use crate::fixed::scalars::to_json;

/// What one segment's value must be. All of its parts must hold, and one that is null or left out does not count.
#[derive(InputObject)]
pub struct SegmentCondition {
    /// The segment's name.
    segment: String,
    /// One of these.
    #[graphql(name = "in")]
    among: Option<Vec<String>>,
    /// None of these. An event without the segment matches.
    not_in: Option<Vec<String>>,
    /// Letter case counts.
    starts_with: Option<String>,
    /// Whether the event lacks the segment.
    is_null: Option<bool>,
}

impl From<SegmentCondition> for allot_model::SegmentCondition {
    fn from(SegmentCondition { segment, among, not_in, starts_with, is_null }: SegmentCondition) -> Self {
        Self { segment, among, not_among: not_in, starts_with, is_null }
    }
}

pub struct Segments(Vec<(String, String)>);

impl Segments {
    pub fn conditions(self) -> impl Iterator<Item = allot_model::SegmentCondition> {
        let equals = |(segment, value)| allot_model::SegmentCondition {
            segment,
            among: Some(vec![value]),
            ..Default::default()
        };
        self.0.into_iter().map(equals)
    }
}

/// An object of segment names to values: {country: "DE"}. Numbers and booleans count as their text. In an event, null is absent.
#[Scalar]
impl ScalarType for Segments {
    fn parse(value: Value) -> InputValueResult<Self> {
        let json = to_json(value);
        // Only `where` is read here, and without one of its conditions it would count too much.
        if let Some((name, _)) = json.as_object().into_iter().flatten().find(|(_, value)| value.is_null()) {
            return Err(format!(
                "The segment {} cannot be null. Give a value, or leave it out.",
                quoted(name)
            )
            .into());
        }
        Ok(Self(read_segments(&json)?.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }

    fn to_value(&self) -> Value {
        Value::Object(self.0.iter().map(|(name, value)| (Name::new(name), value.as_str().into())).collect())
    }
}
