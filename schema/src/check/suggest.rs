//! Guesses which field a query meant.

use apollo_compiler::{Name, Schema};
use itertools::Itertools;

/// Longer than any field's name, and short enough to compare with thousands.
const MAX_NAME_BYTES: usize = 100;

/// The field that is nearest to the one that a message calls unknown, if any is near. The schema is that of the
/// caller's role, so nothing hidden is named.
pub fn field<'a>(message: &str, schema: &'a Schema) -> Option<&'a Name> {
    let (unknown, _, parent, _) =
        message.strip_prefix("Cannot query field \"")?.split('"').collect_tuple()?;
    let (unknown, parent) = (unknown.to_lowercase(), schema.get_object(parent)?);
    let most = (unknown.len() <= MAX_NAME_BYTES).then_some(1 + unknown.len() / 4)?;
    let alike = parent.fields.keys().filter(|name| name.len().abs_diff(unknown.len()) <= most);
    let distances = alike.map(|name| (strsim::osa_distance(&unknown, &name.to_lowercase()), name));
    distances
        .filter(|(distance, _)| *distance <= most)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}
