//! Every limit on what a site or a request may do, with its default and the setting that changes it.

use std::time::Duration;

use crate::{Error, Result, error, refuse};

macro_rules! limits {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty = $default:expr, $variable:literal;)+) => {
        #[derive(clap::Args, Clone, Debug)]
        #[command(next_help_heading = "Limits")]
        pub struct Limits {
            $(
                $(#[doc = $doc])+
                #[arg(long, env = $variable, value_name = "N", default_value_t = $default)]
                pub $name: $type,
            )+
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default),+ }
            }
        }
    };
}

limits! {
    /// Bytes of query text
    max_query_bytes: usize = 100 << 10, "ALLOT_MAX_QUERY_BYTES";
    /// Depth of a query, input values included
    max_depth: usize = 32, "ALLOT_MAX_DEPTH";
    /// Fields that a query selects, once its fragments are spread
    max_selected_fields: usize = 10_000, "ALLOT_MAX_SELECTED_FIELDS";
    /// Milliseconds that a request may run
    max_request_ms: u64 = 5_000, "ALLOT_MAX_REQUEST_MS";
    /// Items that one request may return, nested lists counted
    max_returned_items: usize = 50_000, "ALLOT_MAX_RETURNED_ITEMS";
    /// Bytes of items that one request may read or return
    max_answer_bytes: usize = 128 << 20, "ALLOT_MAX_ANSWER_BYTES";
    /// Items that a filter on a reference may leave on its narrower side
    max_reference_matches: usize = 50_000, "ALLOT_MAX_REFERENCE_MATCHES";
    /// Conditions in one filter
    max_filter_conditions: usize = 2_000, "ALLOT_MAX_FILTER_CONDITIONS";
    /// Items in one page
    max_page_items: usize = 1_000, "ALLOT_MAX_PAGE_ITEMS";
    /// Items in one bulk write, and events in one recordEvents
    max_bulk_items: usize = 1_000, "ALLOT_MAX_BULK_ITEMS";
    /// Items that one createSite or createSites copies from a template
    max_template_items: u64 = 500_000, "ALLOT_MAX_TEMPLATE_ITEMS";
    /// Bytes of items that one transaction changes, before and after; keep it below a sixteenth of MongoDB's cache
    max_transaction_bytes: usize = 32 << 20, "ALLOT_MAX_TRANSACTION_BYTES";
    /// Bytes in one item's public fields, and in its private ones (at most 7340032)
    max_item_bytes: usize = 512 << 10, "ALLOT_MAX_ITEM_BYTES";
    /// Collections in a site
    max_collections: usize = 1_000, "ALLOT_MAX_COLLECTIONS";
    /// Fields in a collection
    max_fields: usize = 1_000, "ALLOT_MAX_FIELDS";
    /// SORTED fields and plain keys in a collection on shared storage (at most 4)
    max_sorted_fields: usize = 4, "ALLOT_MAX_SORTED_FIELDS";
    /// UNIQUE fields and unique keys in a collection on shared storage (at most 2)
    max_unique_fields: usize = 2, "ALLOT_MAX_UNIQUE_FIELDS";
    /// Significant digits in a DECIMAL (at most 34)
    max_decimal_digits: u64 = 28, "ALLOT_MAX_DECIMAL_DIGITS";
    /// Bytes in an item's id, a label, a metric's or a segment's name, or a segment's value
    max_name_bytes: usize = 2_000, "ALLOT_MAX_NAME_BYTES";
    /// Metrics in a site
    max_metrics: usize = 1_000, "ALLOT_MAX_METRICS";
    /// Segments in a metric
    max_segments: usize = 50, "ALLOT_MAX_SEGMENTS";
    /// Values of one segment that a month keeps by name (at most about 250,000)
    max_segment_values: usize = 100_000, "ALLOT_MAX_SEGMENT_VALUES";
    /// Bytes of a metric's months that one request may read
    max_metric_bytes: usize = 640 << 20, "ALLOT_MAX_METRIC_BYTES";
    /// Buckets in one answer
    max_buckets: usize = 50_000, "ALLOT_MAX_BUCKETS";
    /// Days ahead that an event's time may lie
    max_event_days_ahead: u32 = 1, "ALLOT_MAX_EVENT_DAYS_AHEAD";
    /// Days back that an event's time may lie, unless it is from an admin
    max_event_days_back: u32 = 7, "ALLOT_MAX_EVENT_DAYS_BACK";
}

/// 7.5 MiB, since a change event holds the item both before and after a write, and must fit MongoDB's 16 MB.
pub const MAX_STORED_ITEM_BYTES: usize = 15 << 19;
const MAX_ITEM_BYTES: usize = 7 << 20;

impl Limits {
    /// Refuses settings under which one site could harm the others.
    pub fn check(&self) -> Result<()> {
        if self.max_item_bytes > MAX_ITEM_BYTES {
            refuse!(
                BadInput,
                "--max-item-bytes may be at most {MAX_ITEM_BYTES}, since MongoDB reports a change with the item \
                 before and after it, in 16 MB."
            );
        }
        Ok(())
    }

    pub fn too_many_items(&self) -> Error {
        let limit = self.max_returned_items;
        error!(LimitExceeded, "A request may return {limit} items, nested lists counted. Ask for fewer.")
    }

    pub fn answer_too_large(&self) -> Error {
        let limit = self.max_answer_bytes;
        error!(LimitExceeded, "A request may read and return {limit} bytes of items. Ask for fewer.")
    }

    pub fn request_time(&self) -> Duration {
        Duration::from_millis(self.max_request_ms)
    }
}

pub fn natural(name: &str, number: i64) -> Result<u64> {
    u64::try_from(number).or_else(|_| refuse!(BadInput, "{name} cannot be negative."))
}

pub fn page_size(name: &str, given: Option<i64>, default: usize, limits: &Limits) -> Result<usize> {
    let limit = limits.max_page_items;
    match given.map(|size| natural(name, size)).transpose()? {
        Some(size) if size > limit as u64 => {
            refuse!(LimitExceeded, "{name} is {size}, and a page holds at most {limit}.")
        }
        size => Ok(size.map_or(default.min(limit), |size| size as usize)),
    }
}
