//! Counts what each site does, in memory, until that is stored.

use derive_more::AddAssign;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::catalog::Lineage;
use crate::mongo::clock;

const DAY_SECONDS: i64 = 86_400;

#[derive(AddAssign, Clone, Copy, Default)]
pub struct Activity {
    pub requests: u64,
    pub items_written: u64,
    pub events: u64,
    pub bytes_sent: u64,
}

/// By site, and by the second at which the day began in UTC.
type Activities = HashMap<(Lineage, i64), Activity>;

#[derive(Default)]
pub(crate) struct Meter(Mutex<Activities>);

impl Meter {
    pub fn add(&self, site: Lineage, more: Activity) {
        let day = clock::now().as_second() / DAY_SECONDS * DAY_SECONDS;
        *self.0.lock().entry((site, day)).or_default() += more;
    }

    pub fn take(&self) -> Activities {
        std::mem::take(&mut self.0.lock())
    }
}
