//! Items: how they are stored, found and changed. Start at [`Items`].

mod bulk;
mod cached;
mod changes;
mod handle;
pub(crate) mod journal;
mod partition;
mod query;
mod read;
mod ties;
pub(crate) mod unique;
mod write;

pub(crate) use self::bulk::{
    Action, Edit, Head, Phase, Plan, Preflight, STEP_BYTES, Staging, Step, Stepper, Unedited, UniqueValues,
    purge_staged, targets_first, write_staged, write_unstaged,
};
pub use self::changes::{Change, Feed};
pub use self::handle::Items;
pub use self::journal::{History, Version};
pub(crate) use self::partition::Partition;
pub use self::query::{Aggregation, Figure, Group, Measure, Page, Paging, Window};
pub(crate) use self::read::{BATCH_ITEMS, is_last_batch};
pub(crate) use self::ties::{Awaited, Link};
pub(crate) use self::write::{ImportedRow, WriteAction};
pub use self::write::{OnConflict, Patch, PatchInput};
