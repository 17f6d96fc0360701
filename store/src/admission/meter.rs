//! Counts what each site does, in memory, until that is stored.

use parking_lot::Mutex;

use crate::catalog::{Activities, Activity, Lineage, utc_day};
use crate::mongo::clock;

#[derive(Default)]
pub(crate) struct Meter(Mutex<Activities>);

impl Meter {
    pub fn add(&self, site: Lineage, more: Activity) {
        let day = utc_day(clock::now());
        *self.0.lock().entry((site, day)).or_default() += more;
    }

    pub fn take(&self) -> Activities {
        std::mem::take(&mut self.0.lock())
    }
}
