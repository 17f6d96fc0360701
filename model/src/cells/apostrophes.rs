//! The apostrophe that Shopify and others put before a code, so that a spreadsheet does not take it for a number.

/// Where a column's cells have an apostrophe in front.
#[derive(Clone, Copy, Debug, Default)]
pub struct Apostrophes {
    before_a_number: bool,
    lacking_before_a_number: bool,
    lacking_before_text: bool,
}

impl Apostrophes {
    pub fn add(&mut self, text: &str) {
        match text.strip_prefix('\'').filter(|rest| !rest.ends_with('\'')) {
            Some(rest) => self.before_a_number |= is_digits(rest),
            None if is_digits(text) => self.lacking_before_a_number = true,
            None => self.lacking_before_text = true,
        }
    }

    /// Whether every number of the column has one.
    pub fn are_guards(self) -> bool {
        self.before_a_number && !self.lacking_before_a_number
    }

    pub fn are_mixed(self) -> bool {
        self.before_a_number && self.lacking_before_a_number
    }

    /// Before other text, an apostrophe is only dropped if the whole column has them.
    pub fn dropped_from(self, text: &str) -> &str {
        let is_guard = |rest: &&str| self.are_guards() && (!self.lacking_before_text || is_digits(rest));
        text.strip_prefix('\'').filter(is_guard).unwrap_or(text)
    }
}

/// As in a barcode or a phone number.
fn is_digits(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.() ".contains(&byte))
}
