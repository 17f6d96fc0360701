//! The text of values.

use std::fmt::Write;

use super::counters::ValueIndex;

/// A split's values as text, by slot, in one allocation so that a copy is cheap.
#[derive(Clone, Debug, Default)]
pub struct Names {
    text: String,
    ends: Vec<u32>,
    /// Whether only some days' values were read. The others' names are then empty.
    pub is_partial: bool,
}

impl Names {
    pub fn partial<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut all = Self { is_partial: true, ..Self::default() };
        names.for_each(|name| all.push(name));
        all.text.shrink_to_fit();
        all
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.text.reserve_exact(bytes);
    }

    pub fn push(&mut self, name: &str) {
        self.text.push_str(name);
        self.ends.push(self.text.len() as u32);
    }

    pub fn get(&self, value_index: ValueIndex) -> &str {
        let before = &self.ends[..usize::from(value_index)];
        &self.text[before.last().map_or(0, |end| *end as usize)..self.ends[before.len()] as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (ValueIndex, &str)> {
        let mut start = 0;
        (0..).zip(&self.ends).map(move |(value_index, &end)| {
            (value_index, &self.text[std::mem::replace(&mut start, end) as usize..end as usize])
        })
    }

    pub fn memory(&self) -> usize {
        self.text.capacity() + size_of_val(self.ends.as_slice())
    }
}

/// Several segments' values as one: `2:DE-7:Verizon`, where `-` is a segment that the event lacks.
pub fn combination_name<'a>(values: impl IntoIterator<Item = Option<&'a str>>) -> String {
    let mut name = String::new();
    for value in values {
        match value {
            Some(value) => write!(name, "{}:{value}", value.len()).expect("a string takes any text"),
            None => name.push('-'),
        }
    }
    name
}

/// The reverse of [`combination_name`].
pub fn combination_values(mut name: &str) -> impl Iterator<Item = Option<&str>> {
    std::iter::from_fn(move || {
        if let Some(rest) = name.strip_prefix('-') {
            name = rest;
            return Some(None);
        }
        // A search by `split_once` takes longer to start than this takes for a digit or two.
        let digits = name.bytes().position(|byte| byte == b':')?;
        let (length, rest) = (&name[..digits], &name[digits + 1..]);
        let value;
        (value, name) = rest.split_at_checked(length.parse().ok()?)?;
        Some(Some(value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_look_like_the_encoding_come_back_whole() {
        let values = [Some("-"), None, Some(""), Some("2:é"), None];

        assert_eq!(combination_name(values), "1:--0:4:2:é-");
        assert_eq!(combination_values("1:--0:4:2:é-").collect::<Vec<_>>(), values);
    }
}
